"""Counting the sets of parameters that nodes share.

Nodes with one label share a set if they agree on its *key*: the label's subscripts, and how many parents each range
loses at each end. Each cell is projected onto its keys, the keys of earlier cells are taken away, and what is left is
summed over.

With the parents x[i-r..i-1] and a plain label, node i loses r + 1 - i parents at the low end while i <= r. So the keys
are the losses 0..r, and there are r + 1 sets however long the plate is. The one with loss k has K**(r - k) rows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import sympy

from pgmcount.counting.symbolic.algebra import Formula, NoClosedForm, has_index
from pgmcount.counting.symbolic.arrays import Interval
from pgmcount.counting.symbolic.cells import Cell, ClippedReference, ParentRun
from pgmcount.counting.symbolic.guards import Guards
from pgmcount.counting.symbolic.keys import as_periodic, count_by_key, key_of, key_regions
from pgmcount.counting.symbolic.loops import loop_nests
from pgmcount.counting.symbolic.masks import is_zero
from pgmcount.counting.symbolic.regions import subtract
from pgmcount.counting.symbolic.terms import Term
from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry, Reference, Span, subscripted
from pgmcount.families.base import Sizes

_MAX_SPELT_OUT_WIDTH = 32


class _RangeEnd(NamedTuple):
    """One end of one range among an entry's parents."""

    reference_position: int
    axis_position: int
    is_high: bool


class _Losses(NamedTuple):
    """The parents that the nodes of a cell lose at the edges of arrays."""

    dropped_references: tuple[int, ...]  # the positions of those that lose all their parents
    clipped_ends: dict[_RangeEnd, Formula]  # how many are lost at each end that loses any

    @property
    def any_lost(self) -> bool:
        return bool(self.dropped_references or self.clipped_ends)


def with_comparable_parents(entries: Sequence[Entry]) -> list[Entry]:
    """Return ``entries``, which have one label, in a form in which their losses can be compared.

    If they write their parents differently, or the label has a remainder, short ranges are spelt out: x[i-2..i-1]
    becomes x[i-2], x[i-1].
    """
    if not any(map(_has_periodic_label, entries)) and len(set(map(_layout, entries))) == 1:
        return list(entries)
    rewritten_entries = []
    for entry in entries:
        parents: list[Reference] = []
        for parent in entry.parents:
            parents.extend(_spelt_out(parent))
        rewritten_entries.append(replace(entry, parents=tuple(parents)))
    return rewritten_entries


def _has_periodic_label(entry: Entry) -> bool:
    return entry.share is not None and any(as_periodic(subscript, entry) for subscript in entry.share.subscripts)


def _layout(entry: Entry) -> Hashable:
    """The widths of the ranges in each reference. Losses mean the same only in entries of equal layout."""
    layout = []
    for parent in entry.parents:
        widths = [affine.width(subscript) for subscript in parent.subscripts if isinstance(subscript, Span)]
        layout.append(tuple(widths))
    return tuple(layout)


def _spelt_out(parent: Reference) -> list[Reference]:
    """A reference for each listed node, or the reference itself if a range is long or of symbolic width."""
    subscripts_by_axis = []
    for subscript in parent.subscripts:
        if not isinstance(subscript, Span):
            subscripts_by_axis.append([subscript])
            continue
        last_offset = affine.gap(subscript.high, subscript.low)
        if last_offset is None or last_offset >= _MAX_SPELT_OUT_WIDTH:
            return [parent]
        elements = [affine.combine((1, subscript.low), (1, offset)) for offset in range(last_offset + 1)]
        subscripts_by_axis.append(elements)
    return [
        parent._replace(subscripts=subscripts, text=subscripted(parent.name, subscripts))
        for subscripts in product(*subscripts_by_axis)
    ]


def new_sets(cells: Sequence[Cell], counts_per_set: Sequence[Formula]) -> Iterator[tuple[Term, ...]]:
    """Yield, for each cell in turn, the terms that sum the parameters of the sets which no earlier cell has.

    ``cells`` are all those of one label. ``counts_per_set`` has the count of a node's set in each of them, in terms of
    its entry's indices. Raises NoClosedForm if the cells' losses cannot be compared.
    """
    losses_by_cell = {cell: _losses(cell) for cell in cells}
    clipped_layouts = {_layout(cell.entry) for cell in cells if losses_by_cell[cell].any_lost}
    if len(clipped_layouts) > 1:
        raise NoClosedForm
    clipped_anywhere: set[_RangeEnd] = set()
    for losses in losses_by_cell.values():
        clipped_anywhere.update(losses.clipped_ends)
    range_ends = sorted(clipped_anywhere)

    counted_keys: defaultdict[Hashable, list[Guards]] = defaultdict(list)
    for cell, count_per_set in zip(cells, counts_per_set, strict=True):
        losses = losses_by_cell[cell]
        lost_at_ends = [losses.clipped_ends.get(end, sympy.S.Zero) for end in range_ends]
        key = key_of(cell.entry, lost_at_ends)
        summand = count_by_key(count_per_set, cell, key)

        # Cells can have a set in common only if they drop the same references, and their keys are of one length.
        counted = counted_keys[losses.dropped_references, len(key)]
        terms = []
        for region in key_regions(cell, key):
            for new_keys in subtract(region, counted):
                for nest in loop_nests(list(key), new_keys):
                    terms.append(Term(summand, nest))
            counted.append(region)
        yield tuple(terms)


def _losses(cell: Cell) -> _Losses:
    dropped_references = []
    clipped_ends = {}
    for position, clipped in enumerate(cell.parents):
        if not clipped.runs:
            dropped_references.append(position)
            continue
        for axis_position, kept in zip(clipped.target.range_positions, _kept_box(clipped), strict=True):
            listed = clipped.target.box[axis_position]
            lost_below = sympy.expand(kept.low - listed.low)
            lost_above = sympy.expand(listed.high - kept.high)
            if lost_below != 0:
                clipped_ends[_RangeEnd(position, axis_position, is_high=False)] = lost_below
            if lost_above != 0:
                clipped_ends[_RangeEnd(position, axis_position, is_high=True)] = lost_above
    return _Losses(tuple(dropped_references), clipped_ends)


def _kept_box(clipped: ClippedReference) -> list[Interval]:
    """What is left of each range of a reference. Runs in neighbouring pieces of an array are joined."""
    boxes = [_box_of(run) for run in clipped.runs]
    while len(boxes) > 1:
        before, after = _adjacent_pair(boxes)
        boxes = [box for box in boxes if box is not before and box is not after]
        boxes.append([Interval(before[0].low, after[0].high)])
    return boxes[0]


def _adjacent_pair(boxes: list[list[Interval]]) -> tuple[list[Interval], list[Interval]]:
    """Two boxes of one axis, of which the second begins just after the first."""
    for before, after in product(boxes, boxes):
        if len(before) == 1 and is_zero(after[0].low - before[0].high - 1):
            return before, after
    raise NoClosedForm


def _box_of(run: ParentRun) -> list[Interval]:
    axes = [loop.variable for loop in run.loops]
    for loop in run.loops:
        if loop.filters or loop.low.has(*axes) or loop.high.has(*axes):  # the run is not rectangular
            raise NoClosedForm
    return [Interval(loop.low, loop.high) for loop in run.loops]


def required_equations(cells: Sequence[Cell]) -> list[Formula]:
    """Return the equations that the symbols must satisfy for ``cells``, which have one label, to share a set.

    Only cells that have a label without subscripts, and lose no parent, are sure to meet in one set.
    """
    sizes = []
    for cell in cells:
        label = cell.entry.share
        if label and not label.subscripts and not _losses(cell).any_lost:
            sizes.append(cell.sizes)
    return size_equations(sizes)


def size_equations(sizes: Sequence[Sizes]) -> list[Formula]:
    """Return the equations under which nodes of these ``sizes`` have sets of one shape, such as K = V."""
    if not sizes:
        return []
    equations = []
    for field_name in ("states", "dimensions", "rows"):
        first, *others = dict.fromkeys(getattr(node_sizes, field_name) for node_sizes in sizes)
        for other in others:
            difference = other - first
            if not has_index(difference) and not is_zero(difference):
                equations.append(sympy.Eq(first, other))
    return [equation for equation in equations if equation.free_symbols]
