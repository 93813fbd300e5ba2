"""Which gaps cannot be summed over, and what to say of the rows that gaps cost."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pgmcount.errors import PgmcountError, Place, warn
from pgmcount.model.graph import Graph
from pgmcount.model.model import Model
from pgmcount.network import Network, declaration_of, entries_with_values

_MUCH = 0.1  # of the rows


def needed_nodes(net: Network, graph: Graph) -> set[str]:
    """The nodes of a ``graph`` of ``net`` that a row cannot do without: inputs, and gaussian nodes with children."""
    with_values = entries_with_values(net)
    maybe_inputs = [group for group in graph.groups if group.entry.fixed and group.entry not in with_values]
    needed: set[int] = set()
    if maybe_inputs:
        model = Model(declaration_of(net), graph)
        needed.update(*(group.nodes for group in maybe_inputs if model.sets_of(group)[0].is_input))
    for group in graph.groups:
        parents = np.unique(np.asarray(group.parents, np.int64)).tolist()
        needed.update(parent for parent in parents if graph.variables[parent].dimensions)
    return {graph.names[node] for node in needed}


def nothing_left(unit: str, gaps: Counter[str], left_out: float, keep_gaps: bool, place: Place) -> PgmcountError:
    """The error when every row or sequence, as ``unit`` says, is left out. ``gaps`` counts those by column."""
    message = f"the data have no complete {unit}"
    if not gaps:
        return PgmcountError(message, place, f"Each {unit} has a gap that another of the networks cannot take.")
    name, n_gaps = gaps.most_common(1)[0]
    if keep_gaps:
        advice = "Even --keep-gaps needs every fixed input, and every gaussian node that has children."
    else:
        advice = "--keep-gaps sums over what is missing."
    return PgmcountError(message, place, f"{name} is missing in {n_gaps:,} of {left_out:,}. {advice}")


def warn_of_many_left_out(what: str, used: float, left_out: float, keep_gaps: bool, place: Place) -> None:
    """Warn if more than a tenth were left out. ``what`` says what they are."""
    if left_out <= _MUCH * (used + left_out):
        return
    share = f"{left_out:,.10g} of {used + left_out:,.10g} {what}"
    if keep_gaps:
        warn(f"{share} in a fixed input or a gaussian node with children, and are left out", place)
    else:
        warn(f"{share}, and are left out; --keep-gaps uses them", place)
