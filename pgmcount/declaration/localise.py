"""Keeping the last r of an entry's listed parents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from pgmcount.declaration import affine
from pgmcount.declaration.entries import ONE, ZERO, Entry, Reference, Span, ends, subscripted
from pgmcount.language.expressions import Expr, constant

Starts = Mapping[tuple[str, int], Expr | None]  # each array's lowest subscript along each axis, where it is known
Kept = list[tuple[Reference, Reference]]  # each new reference, after the one that it comes from


def last_parents(entry: Entry, r: int, starts: Starts) -> Kept:
    kept: Kept = []
    room = constant(r)
    for reference in reversed(_in_rising_order(entry.parents)):
        if affine.at_least(ZERO, room, entry.plate):
            break
        kept[:0] = [(reference, part) for part in _last(reference, room, r, entry, starts)][::-1]
        room = _less(room, _listed(reference, entry), entry)
    return kept


def _less(room: Expr, taken: Expr, entry: Entry) -> Expr:
    if taken.op == "max":  # kept apart, so that the room is seen to be at most what it was
        return Expr("min", (room, affine.combine((1, room), (-1, taken.args[0]))))
    return affine.combine((1, room), (-1, taken))


def _in_rising_order(parents: tuple[Reference, ...]) -> list[Reference]:
    """References to one array that differ by constants change places among themselves."""
    kin: defaultdict[object, list[int]] = defaultdict(list)
    offsets = {}
    for n, parent in enumerate(parents):
        if parent.subscripts:
            highs = [affine.terms(ends(subscript).high) for subscript in parent.subscripts]
            offsets[n] = [high.pop(ONE, 0) for high in highs]
            kin[parent.name, *(frozenset(high.items()) for high in highs)].append(n)
    ordered = list(parents)
    for places in kin.values():
        for place, n in zip(places, sorted(places, key=offsets.__getitem__), strict=True):
            ordered[place] = parents[n]
    return ordered


def _listed(reference: Reference, entry: Entry) -> Expr:
    count = ONE
    for subscript in reference.subscripts:
        if isinstance(subscript, Span):
            size = affine.larger(affine.width(subscript), ZERO, entry.plate)
            count = size if count == ONE else affine.combine((1, Expr("*", (count, size))))
    return count


def _last(reference: Reference, room: Expr, r: int, entry: Entry, starts: Starts) -> Iterator[Reference]:
    """The references that give the last ``room`` parents of this one, last first. ``room`` is at most r."""
    axes = [axis for axis, subscript in enumerate(reference.subscripts) if isinstance(subscript, Span)]
    if not axes:
        yield _needing(reference, entry, room)
    elif affine.at_least(room, _listed(reference, entry), entry.plate):
        yield reference
    elif len(axes) == 1:
        yield _cut(reference, axes[0], room, entry, starts)
    else:
        span = ends(reference.subscripts[axes[0]])
        for back in range(r):
            if affine.at_least(ZERO, room, entry.plate) or affine.at_least(
                constant(back), affine.width(span), entry.plate
            ):
                break
            row = _with(reference, axes[0], affine.combine((1, span.high), (-1, back)))
            row = _needing(row, entry, affine.combine((1, affine.width(span)), (-1, back)))
            yield from _last(row, room, r, entry, starts)
            room = _less(room, _listed(row, entry), entry)


def _cut(reference: Reference, axis: int, room: Expr, entry: Entry, starts: Starts) -> Reference:
    span = ends(reference.subscripts[axis])
    low = affine.combine((1, span.high), (-1, room), (1, 1))
    start = starts.get((reference.name, axis))
    if span.high.names & entry.indices and start and affine.at_least(start, span.low, entry.plate):
        # The range began where the array does. It keeps its width, and the edge drops what lies outside.
        loose = tuple(sorted({*reference.loose, axis})) if room != ONE else reference.loose
        return _with(reference._replace(loose=loose), axis, span.high if room == ONE else Span(low, span.high))
    if room == ONE:
        return _needing(_with(reference, axis, span.high), entry, affine.width(span))
    return _with(reference, axis, Span(affine.larger(span.low, low, entry.plate), span.high))


def _with(reference: Reference, axis: int, subscript: Expr | Span) -> Reference:
    subscripts = (*reference.subscripts[:axis], subscript, *reference.subscripts[axis + 1 :])
    return reference._replace(subscripts=subscripts, text=subscripted(reference.name, subscripts))


def _needing(reference: Reference, entry: Entry, need: Expr) -> Reference:
    if affine.at_least(need, 1, entry.plate):
        return reference
    return reference._replace(needs=(*reference.needs, need))


def array_starts(entries: tuple[Entry, ...]) -> Starts:
    starts: dict[tuple[str, int], Expr | None] = {}
    for entry in entries:
        spans = dict(entry.plate)
        for axis, subscript in enumerate(entry.subscripts):
            low: Expr | None = spans[subscript.name].low if subscript.name in spans else subscript
            known = starts.get((entry.name, axis), low)
            usable = low is not None and known is not None and not low.names & entry.indices
            starts[entry.name, axis] = _lower(known, low) if usable else None
    return starts


def _lower(a: Expr | None, b: Expr | None) -> Expr | None:
    assert a is not None and b is not None
    return a if affine.at_least(b, a, ()) else b if affine.at_least(a, b, ()) else None
