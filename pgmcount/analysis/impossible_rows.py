"""The parameters that no data can teach, because they stand in table rows that cannot occur."""

from __future__ import annotations

import warnings

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, PgmcountWarning, note
from pgmcount.families import Table
from pgmcount.language.expressions import MissingValue
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import TooLarge
from pgmcount.network import Network, declaration_of, entries_with_values, model_of
from pgmcount.support.arrays import Mask

_MOST_NODES = 10_000  # exact inference on more takes many seconds


def free_tables(net: Network) -> list[ParameterSet]:
    """The sets of ``net`` that are tables and not fixed. Empty if they are too large to go through."""
    tables = [each for each in model_of(net).sets if isinstance(each.family, Table) and not each.fixed]
    return tables if sum(table.owner.scope.rows * len(table.nodes) for table in tables) <= limits.CELLS else []


def parameters_in_impossible_rows(net: Network) -> int:
    """The free parameters of the table rows of ``net`` that exact inference shows to have probability 0."""
    from pgmcount.inference.marginals import exact_marginals

    declaration = declaration_of(net)
    has_functions = any(not entry.family.prior_kind for entry in declaration.entries)
    if declaration.missing or not (has_functions or entries_with_values(net)):
        return 0
    try:
        if len(model_of(net).graph.names) > _MOST_NODES:
            note(f"past {_MOST_NODES:,} nodes, the forecast also counts any table rows that cannot occur")
            return 0
        with_values = _with_all_values(net) if free_tables(net) else None
        if with_values is None:
            return 0
        marginals = exact_marginals(model_of(with_values))
    except (TooLarge, MissingValue, PgmcountError):
        return 0

    parameters = 0
    for table in free_tables(with_values):
        if all(node in marginals for node in table.nodes):
            is_impossible = np.all([marginals[node] == 0 for node in table.nodes], axis=0)
            parameters += _parameters_in(table, is_impossible)
    return parameters


def _with_all_values(net: Network) -> Network | None:
    """The network, with drawn values where it has none. These have no zeros, so they rule out no further row."""
    from pgmcount.sampling.sample import sample

    without_values = [each for each in model_of(net).sets if each.numbers is None and not each.is_input]
    if not without_values:
        return net
    arrays = declaration_of(net).arrays
    if any(each.declared_prior for each in without_values) or any(array.prior for array in arrays):
        return None  # a sparse prior draws values that round to 0
    with warnings.catch_warnings(action="ignore", category=PgmcountWarning):
        return sample(net, 1, 0).network


def _parameters_in(table: ParameterSet, rows: Mask) -> int:
    """The free parameters in the marked ``rows`` of a table."""
    assert isinstance(table.family, Table)
    row_count = int(rows.sum())
    support = table.family.support
    cells = row_count * table.owner.scope.node.size if support is None else int(support[rows].sum())
    return cells - row_count
