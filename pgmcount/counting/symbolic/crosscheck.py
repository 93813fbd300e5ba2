"""Checking the derived terms against plain unrolling, at small sizes.

A wrong formula is worse than none. So a chain of M nodes is unrolled at an ordinary small M, and at M = 1, 2 and 3,
where the edges of a plate meet. If any of these counts differs from the terms' value, the closed form is given up.
"""

from __future__ import annotations

from collections.abc import Sequence

from pgmcount.counting import walk
from pgmcount.counting.symbolic import numeric
from pgmcount.counting.symbolic.algebra import NoClosedForm
from pgmcount.counting.symbolic.terms import Term, value_of
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.trials import trials
from pgmcount.errors import PgmcountError
from pgmcount.language.expressions import Env
from pgmcount.model.model import Model
from pgmcount.model.unroll import unroll

_MAX_UNROLLED_NODES = 400
_EDGE_SIZES = (1, 2, 3)


def check_against_unrolling(declaration: Declaration, terms: Sequence[Term], only_single_nodes: bool) -> list[Env]:
    """Compare ``terms``, which count the declared parameters, with unrolling. Raises NoClosedForm if they differ.

    Returns the values of the symbols at which they were compared. Values at which the network is faulty or large are
    passed over. So is a long file that has ``only_single_nodes``, where no sum or region can have gone wrong.
    """
    if only_single_nodes and len(declaration.entries) > _MAX_UNROLLED_NODES:
        return []
    max_nodes = max(_MAX_UNROLLED_NODES, len(declaration.entries))
    checked_sizes = []
    for env in _small_sizes(declaration):
        try:
            graph = unroll(declaration.entries, env, max_nodes)
            if not graph.whole:
                continue
            unrolled_count = walk.walk_model(Model(declaration, graph), is_formula=False).total()
            derived_count = value_of(terms, env)
        except (PgmcountError, numeric.TooLong):
            continue
        if not numeric.are_equal(derived_count, unrolled_count):
            raise NoClosedForm("the one that was derived failed its check at small sizes")
        checked_sizes.append(env)
    return checked_sizes


def _small_sizes(declaration: Declaration) -> list[Env]:
    """Ordinary small values, and the same with every symbol that shapes the graph set to each of the edge sizes."""
    ordinary = next(trials(declaration, {}))
    constants = {name: value for name, value in declaration.env.items() if name not in declaration.whole_symbols}

    graph_symbols: set[str] = set()
    for entry in declaration.entries:
        for expr in entry.index_expressions():
            graph_symbols |= expr.names
    graph_symbols.intersection_update(ordinary)

    sizes: list[Env] = [{**ordinary, **constants}]
    if graph_symbols:
        scalar_symbols = graph_symbols.difference(declaration.list_symbols)
        for size in _EDGE_SIZES:
            sizes.append({**ordinary, **dict.fromkeys(scalar_symbols, size), **constants})
    return sizes
