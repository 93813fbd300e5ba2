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
from pgmcount.errors import PgmcountError
from pgmcount.language.expressions import Env
from pgmcount.model.sets import Unrolled
from pgmcount.model.unroll import unroll
from pgmcount.model.validate import trials
from pgmcount.network import Network

_MAX_UNROLLED_NODES = 400
_EDGE_SIZES = (1, 2, 3)


def check_against_unrolling(net: Network, terms: Sequence[Term], only_single_nodes: bool) -> list[Env]:
    """Compare ``terms``, which count the parameters of ``net``, with unrolling. Raises NoClosedForm if they differ.

    Returns the values of the symbols at which they were compared. Values at which the network is faulty or large are
    passed over. So is a long file that has ``only_single_nodes``, where no sum or region can have gone wrong.
    """
    if only_single_nodes and len(net.entries) > _MAX_UNROLLED_NODES:
        return []
    max_nodes = max(_MAX_UNROLLED_NODES, len(net.entries))
    checked_sizes = []
    for env in _small_sizes(net):
        try:
            unrolled = Unrolled.of(unroll(net.entries, env, max_nodes))
            if not unrolled.whole:
                continue
            unrolled_count = walk.Walked(walk.unrolled_rows(unrolled), is_formula=False).total()
            derived_count = value_of(terms, env)
        except (PgmcountError, numeric.TooLong):
            continue
        if not numeric.are_equal(derived_count, unrolled_count):
            raise NoClosedForm
        checked_sizes.append(env)
    return checked_sizes


def _small_sizes(net: Network) -> list[Env]:
    """Ordinary small values, and the same with every symbol that shapes the graph set to each of the edge sizes."""
    ordinary = next(trials(net, {}))
    constants = {name: value for name, value in net.env.items() if name not in net.whole_symbols}

    graph_symbols: set[str] = set()
    for entry in net.entries:
        for expr in entry.index_expressions():
            graph_symbols |= expr.names
    graph_symbols.intersection_update(ordinary)

    sizes: list[Env] = [{**ordinary, **constants}]
    if graph_symbols:
        scalar_symbols = graph_symbols.difference(net.list_symbols)
        for size in _EDGE_SIZES:
            sizes.append({**ordinary, **dict.fromkeys(scalar_symbols, size), **constants})
    return sizes
