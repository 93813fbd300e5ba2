"""How often one row of data draws from a distribution: once for each node without parents that shares it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry, Span, length
from pgmcount.errors import note
from pgmcount.language.expressions import Env, MissingValue

_MOST_POINTS = 200_000  # of a plate, where its labels have to be worked out one by one

_NodesByLabel = Counter[tuple[int, ...]]  # by the subscripts of the label


class _TooManyPoints(Exception):
    """A plate is too long to go through."""


class DrawsPerRow:
    """Counts the draws from the distributions of ``declaration``, going through each entry at most once."""

    def __init__(self, declaration: Declaration) -> None:
        self._env = declaration.env
        self._roots: defaultdict[tuple[str, bool], list[Entry]] = defaultdict(list)
        for entry in declaration.entries:
            if entry.share and not entry.parents:
                self._roots[entry.share.key].append(entry)
        self._draws: dict[Entry, int | None] = {}

    def of(self, entry: Entry) -> int | None:
        """The draws from the most used of the distributions of ``entry``. None where that is not known."""
        if not entry.share or entry.parents:
            return 1
        if entry not in self._draws:
            sharers = self._roots[entry.share.key]
            self._draws |= dict.fromkeys(sharers)
            try:
                self._draws |= _draws_of_sharers(sharers, self._env)
            except MissingValue:
                pass
            except _TooManyPoints:
                note(f"the clusters of {entry.title} are left out: its label is on over {_MOST_POINTS:,} nodes")
        return self._draws[entry]


def _draws_of_sharers(sharers: Sequence[Entry], env: Env) -> dict[Entry, int]:
    nodes_by_entry = {entry: _nodes_by_label(entry, env, is_alone=len(sharers) == 1) for entry in sharers}
    all_nodes: _NodesByLabel = Counter()
    for nodes in nodes_by_entry.values():
        all_nodes.update(nodes)
    return {entry: max([1, *(all_nodes[label] for label in nodes)]) for entry, nodes in nodes_by_entry.items()}


def _nodes_by_label(entry: Entry, env: Env, is_alone: bool) -> _NodesByLabel:
    """How many of an entry's nodes have each label. If it ``is_alone`` under it, labels that are alike are left out."""
    assert entry.share is not None
    subscripts = entry.share.subscripts
    in_ranges = {name for _, span in entry.plate for name in span.names}
    if entry.condition:
        in_ranges |= entry.condition.names
    in_arithmetic = {name for subscript in subscripts if subscript.op != "name" for name in subscript.names}
    in_label = {name for subscript in subscripts for name in subscript.names}

    listed, multiplied = [], []
    for index, span in entry.plate:
        if index not in in_label | in_ranges:
            multiplied.append(span)
        elif is_alone and index not in in_arithmetic | in_ranges:
            listed.append((index, Span(span.low, span.low)))  # each value of the index has as many nodes as the first
        else:
            listed.append((index, span))

    nodes: _NodesByLabel = Counter()
    points = _points(listed, env)
    for point in islice(points, _MOST_POINTS):
        if entry.condition and not entry.condition.holds(point):
            continue
        label = tuple(subscript.integer(point) for subscript in subscripts)
        nodes[label] += math.prod(length(span.integers(point)) for span in multiplied)
    if next(points, None) is not None:
        raise _TooManyPoints
    return nodes


def _points(plate: Sequence[tuple[str, Span]], env: Env) -> Iterator[Env]:
    """``env`` with each combination of values of the plate's indices."""
    if not plate:
        yield env
        return
    (index, span), *inner = plate
    for value in span.integers(env):
        yield from _points(inner, {**env, index: value})
