"""Where the nodes of entries and arrays are, as regions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import sympy

from pgmcount.counting.symbolic.algebra import Formula, Index, NoClosedForm, formula, has_index, substitute
from pgmcount.counting.symbolic.guards import Guards, at_least, between, implies
from pgmcount.counting.symbolic.regions import unfold
from pgmcount.declaration.entries import Entry, Reference, Span, ends
from pgmcount.declaration.lookup import Lookup

Ends = tuple[Formula, Formula]


@cache
def axis(n: int) -> Formula:
    """The n-th subscript of a parent."""
    return Index(f"#p{n}")


def indices_of(entry: Entry) -> list[Formula]:
    return [Index(index) for index, _ in entry.plate]


def size_of(entry: Entry) -> tuple[Formula, Formula]:
    """The number of states and of dimensions."""
    width = entry.family.width
    return formula(entry.states.size, entry.indices), formula(width, entry.indices) if width else sympy.S.Zero


def domains(entry: Entry) -> Iterator[Guards]:
    """The entry's plate, as one region or, where its ranges have a min or a max, as several."""
    bounds = [formula(end, entry.indices) for _, span in entry.plate for end in span]
    for chosen, guards in unfold(bounds, ()):
        ranges = zip(indices_of(entry), chosen[::2], chosen[1::2], strict=True)
        yield (*(guard for index, low, high in ranges for guard in between(index, low, high)), *guards)


class Piece(NamedTuple):
    """A part of an array: the range on each axis, and the nodes' sizes, in terms of the axes."""

    box: tuple[Ends, ...]
    conditions: tuple[Formula, ...]  # each is 0 or more
    size: tuple[Formula, Formula]
    entry: Entry

    def contains(self, point: Sequence[Formula]) -> Guards:
        at = {axis(n): value for n, value in enumerate(point)}
        inside = (gap for n, (low, high) in enumerate(self.box) for gap in (axis(n) - low, high - axis(n)))
        return tuple(at_least(substitute(gap, at)) for gap in (*inside, *self.conditions))

    def size_at(self, point: Sequence[Formula]) -> list[Formula]:
        return [substitute(size, {axis(n): value for n, value in enumerate(point)}) for size in self.size]


def _pieces(entry: Entry) -> Iterator[Piece]:
    subscripts = [formula(subscript, entry.indices) for subscript in entry.subscripts]
    spans = dict(zip(indices_of(entry), (span for _, span in entry.plate), strict=True))
    solved, box = {}, []
    for n, subscript in enumerate(subscripts):
        index = next((index for index in spans if index not in solved and subscript.has(index)), None)
        if index is None:
            box.append((subscript, subscript))
            continue
        offset = subscript - index
        if has_index(offset):
            raise NoClosedForm
        solved[index] = axis(n) - offset
        box.append(
            (formula(spans[index].low, entry.indices) + offset, formula(spans[index].high, entry.indices) + offset)
        )
    size = tuple(substitute(size, solved) for size in size_of(entry))
    for chosen, guards in unfold([substitute(end, solved) for pair in box for end in pair], ()):
        conditions = tuple(guard.expr for guard in guards)
        yield Piece(tuple(zip(chosen[::2], chosen[1::2], strict=True)), conditions, (size[0], size[1]), entry)


def _joined(a: Piece, b: Piece) -> Piece | None:
    """One piece for two, where the second begins just after the first: z[1] and z[2..T] are z[1..T]."""
    differing = [n for n in range(len(a.box)) if a.box[n] != b.box[n]]
    if len(differing) != 1 or a.size != b.size or a.conditions or b.conditions:
        return None
    (n,) = differing
    (low, middle), (start, high) = a.box[n], b.box[n]
    if start - middle != 1 or not all(implies((), at_least(end + 1, begin)) for begin, end in (a.box[n], b.box[n])):
        return None
    return a._replace(box=(*a.box[:n], (low, high), *a.box[n + 1 :]))


class Arrays:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup = lookup
        self._found: dict[str, list[Piece]] = {}

    def pieces(self, name: str) -> list[Piece]:
        if name not in self._found:
            pieces: list[Piece] = []
            for piece in (piece for entry in self.lookup.arrays[name] for piece in _pieces(entry)):
                for other in pieces[::-1][:8]:
                    if joined := _joined(other, piece) or _joined(piece, other):
                        pieces.remove(other)
                        piece = joined
                pieces.append(piece)
            self._found[name] = pieces
        return self._found[name]

    def reached_by(self, reference: Reference) -> list[Piece]:
        if reference.subscripts:
            return self.pieces(reference.name)
        (entry,) = self.lookup.sources(reference)
        return [Piece((), (), size_of(entry), entry)]


class Target(NamedTuple):
    """What a reference lists, in the part of a plate where ``case`` holds."""

    ends: list[Ends]
    ranges: list[int]  # the axes on which it is a range
    needs: Guards
    case: Guards

    @property
    def point(self) -> list[Formula]:
        return [axis(n) if n in self.ranges else low for n, (low, _) in enumerate(self.ends)]

    @property
    def axes(self) -> list[Formula]:
        return [axis(n) for n in self.ranges]

    @property
    def listed(self) -> Guards:
        return (*(guard for n in self.ranges for guard in between(axis(n), *self.ends[n])), *self.needs)


def targets(reference: Reference, entry: Entry, context: Guards) -> Iterator[Target]:
    exprs = [formula(end, entry.indices) for subscript in reference.subscripts for end in ends(subscript)]
    ranges = [n for n, subscript in enumerate(reference.subscripts) if isinstance(subscript, Span)]
    for chosen, case in unfold([*exprs, *(formula(need, entry.indices) for need in reference.needs)], context):
        pairs = list(zip(chosen[: len(exprs) : 2], chosen[1 : len(exprs) : 2], strict=True))
        yield Target(pairs, ranges, tuple(at_least(need, 1) for need in chosen[len(exprs) :]), case)
