"""A network as the long layout sees it: its tracks, and the nodes outside the plate. No long plate is unrolled."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from pgmcount.data.sequences import Track
from pgmcount.declaration.axis import Axis
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.declaration.trials import trials
from pgmcount.errors import PgmcountError, placed
from pgmcount.families.scope import Variable
from pgmcount.model.graph import Graph, Node
from pgmcount.model.indices import Indices
from pgmcount.model.unroll import unroll
from pgmcount.support.arrays import Column, Ints


class Role(IntEnum):
    """What a track has at one step."""

    ABSENT = 0
    HIDDEN = 1
    OBSERVED = 2
    NEEDED = 3  # observed, and a gap in it cannot be summed over


def track_of(node: Node) -> Track:
    """The track of a node of an array."""
    return Track(node.entry.name, node.subscripts[1:])


def by_track(entry: Entry, indices: Indices) -> dict[Track, tuple[Ints, Ints]]:
    """An entry's nodes at these ``indices``, by track: their positions among those, and their first subscripts."""
    if not indices.count:
        return {}
    times, *further = (indices.evaluate(subscript) for subscript in entry.subscripts)
    if not further:
        return {Track(entry.name): (np.arange(indices.count), times)}
    subscripts = np.stack(further)
    order = np.lexsort(subscripts[::-1])
    changes = np.flatnonzero(np.diff(subscripts[:, order]).any(axis=0)) + 1
    return {
        Track(entry.name, tuple(subscripts[:, positions[0]].tolist())): (positions, times[positions])
        for positions in np.split(order, changes)
    }


def short_graph(declaration: Declaration, axis: Axis) -> Graph:
    """The nodes at a small length, without their values, which may suit one length only."""
    assert axis.symbol is not None
    unset = declaration.with_settings({axis.symbol: None})
    errors = []
    for env in [*trials(unset, unset.env), *([] if declaration.missing else [declaration.env])]:
        try:
            return unroll(declaration.entries, env)
        except PgmcountError as error:
            errors.append(error)
    raise errors[0]


class Tracks:
    """The columns of the long layout, from a ``graph`` of any length. Hidden nodes have some only ``with_hidden``.

    Attributes
    ----------
    nodes
        By track, a node of it that is in the data.
    outside
        The nodes that have one value for each sequence.
    needed
        The tracks in which a gap cannot be summed over, each with the entry whose nodes that holds for.
    """

    def __init__(self, declaration: Declaration, axis: Axis, graph: Graph, with_hidden: bool = False) -> None:
        self._declaration = declaration
        self._axis = axis
        self.nodes: dict[Track, Node] = {}
        self.outside: list[Node] = []
        self.needed: set[tuple[Entry, Track]] = set()
        for group in graph.groups:
            if group.entry.hidden and not with_hidden:
                continue
            if group.entry.name in axis.arrays:
                for track, (positions, _) in by_track(group.entry, group.indices).items():
                    node = graph.node(int(group.nodes[positions[0]]))
                    _require_same_states(self.nodes.setdefault(track, node), node)
            else:
                self.outside += map(graph.node, group.nodes)
        if not with_hidden:
            self.outside = [node for node in self.outside if node.name not in declaration.hidden_elements]

    def variables(self) -> list[Variable]:
        """A variable for each column, under the column's name. Those outside the plate come first."""
        along = [node.variable._replace(name=track.name) for track, node in self.nodes.items()]
        return [*(node.variable for node in self.outside), *along]

    def roles(self, n_steps: int) -> dict[Track, Column]:
        """By track, its `Role` at each step of a sequence of this length."""
        roles = {track: np.zeros(n_steps, np.int8) for track in self.nodes}
        observed_arrays = {track.array for track in roles}
        for entry in self._declaration.entries:
            if entry.name not in observed_arrays:
                continue
            for track, steps in self._steps_of(entry, n_steps).items():
                if track in roles:
                    observed = Role.NEEDED if (entry, track) in self.needed else Role.OBSERVED
                    roles[track][steps] = Role.HIDDEN if entry.hidden else observed
                elif not entry.hidden:
                    message = f"the further indices of {entry.title} grow with its first, so it has no long layout"
                    raise PgmcountError(message, entry.at("for"), "Use the wide layout, with a column for each node.")
        for name in self._declaration.hidden_elements:
            array, _, subscripts = name.removesuffix("]").partition("[")
            if array in observed_arrays:
                index, *further = map(int, subscripts.split(","))
                step = index - self._axis.first
                roles[Track(array, tuple(further))][step : step + 1] = Role.HIDDEN
        return roles

    def _steps_of(self, entry: Entry, n_steps: int) -> dict[Track, Column]:
        """The steps, from 0, at which an entry has a node on each track."""
        indices = Indices({**self._declaration.env, **self._axis.settings(n_steps)}, {}, 1)
        with placed(entry.at("for")):
            for index, span in entry.plate:
                indices = indices.extended(index, *indices.span(span))
            indices = indices.satisfying(entry.condition)
            tracks = by_track(entry, indices)
        steps_by_track = {track: times - self._axis.first for track, (_, times) in tracks.items()}
        # A sequence may end before its first, single nodes do.
        return {track: steps[(steps >= 0) & (steps < n_steps)] for track, steps in steps_by_track.items()}


def _require_same_states(first: Node, other: Node) -> None:
    if first.variable[1:] != other.variable[1:]:
        message = f"{first.name} and {other.name} differ in their states, so they cannot have one column"
        raise PgmcountError(message, other.entry.at("states"), "Use the wide layout, with a column for each node.")
