"""Counting shared sets.

A node's set is named by its key: the label's subscripts, and how many parents each reference loses at each end. A cell
is projected onto its keys, and the keys that earlier cells have are taken away. What is left is summed over.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import sympy

from pgmcount.counting.symbolic.algebra import Formula, Index, NoClosedForm, formula, has_index, is_zero, substitute
from pgmcount.counting.symbolic.arrays import indices_of
from pgmcount.counting.symbolic.cells import Cell, Kept, Run
from pgmcount.counting.symbolic.guards import Guards, between
from pgmcount.counting.symbolic.regions import Walk, project, quotient, subtract, unfold, walks
from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry, Reference, Span, subscripted
from pgmcount.families.base import Sizes
from pgmcount.language.expressions import Expr

Slot = tuple[int, int, int]  # a reference, one of its axes, and an end of the range there
_WIDEST_SPELT_OUT = 32


def prepared(entries: Sequence[Entry]) -> list[Entry]:
    """The entries of one label. Short ranges are spelt out where their patterns could not be compared otherwise."""
    periodic = any(
        _periodic(subscript, entry) for entry in entries if entry.share for subscript in entry.share.subscripts
    )
    if not periodic and len(set(map(_layout, entries))) == 1:
        return list(entries)
    return [
        replace(entry, parents=tuple(one for parent in entry.parents for one in _spelt_out(parent)))
        for entry in entries
    ]


def _layout(entry: Entry) -> Hashable:
    return tuple(tuple(affine.width(s) for s in parent.subscripts if isinstance(s, Span)) for parent in entry.parents)


def _spelt_out(parent: Reference) -> list[Reference]:
    choices = []
    for subscript in parent.subscripts:
        if not isinstance(subscript, Span):
            choices.append([subscript])
        elif (gap := affine.gap(subscript.high, subscript.low)) is not None and gap < _WIDEST_SPELT_OUT:
            choices.append([affine.combine((1, subscript.low), (1, n)) for n in range(gap + 1)])
        else:
            return [parent]
    return [parent._replace(subscripts=one, text=subscripted(parent.name, one)) for one in product(*choices)]


def new_sets(cells: Sequence[Cell], each: Sequence[Formula]) -> Iterator[list[tuple[Walk, Formula]]]:
    """For each cell of one label: loops over the sets that no earlier cell has, and the count of each such set."""
    losses = [_losses(cell) for cell in cells]
    if len({_layout(cell.entry) for cell, (dropped, lost) in zip(cells, losses, strict=True) if dropped or lost}) > 1:
        raise NoClosedForm
    slots = sorted({slot for _, lost in losses for slot in lost})
    earlier: defaultdict[Hashable, list[Guards]] = defaultdict(list)
    for cell, (dropped, lost), count in zip(cells, losses, each, strict=True):
        assert cell.entry.share is not None
        subscripts = cell.entry.share.subscripts
        keys = [Index(f"#k{n}") for n in range(len(subscripts) + len(slots))]
        key = [*(formula(s, cell.entry.indices) for s in subscripts), *(lost.get(slot, sympy.S.Zero) for slot in slots)]
        count = _in_keys(count, cell, keys, key)
        found, seen = [], earlier[dropped, len(subscripts)]
        for region in _key_regions(cell, subscripts, keys, key):
            found += [(walk, count) for part in subtract(region, seen) for walk in walks(keys, part)]
            seen.append(region)
        yield found


def _losses(cell: Cell) -> tuple[tuple[int, ...], dict[Slot, Formula]]:
    """The references that lose everything, and what the ranges among the others lose at their ends."""
    lost: dict[Slot, Formula] = {}
    for n, kept in enumerate(cell.parents):
        for axis, (low, high) in zip(kept.target.ranges, _box(kept), strict=False):
            first, last = kept.target.ends[axis]
            lost |= {(n, axis, 0): sympy.expand(low - first), (n, axis, 1): sympy.expand(last - high)}
    dropped = tuple(n for n, kept in enumerate(cell.parents) if not kept.runs)
    return dropped, {slot: amount for slot, amount in lost.items() if amount != 0}


def _box(kept: Kept) -> list[tuple[Formula, Formula]]:
    """The ranges that a reference keeps. Runs in neighbouring pieces of an array are joined."""
    boxes = [_run_box(run) for run in kept.runs]
    while len(boxes) > 1:
        pairs = ((a, b) for a in boxes for b in boxes if len(a) == 1 and is_zero(b[0][0] - a[0][1] - 1))
        a, b = next(pairs, ([], []))
        if not a:
            raise NoClosedForm
        boxes = [box for box in boxes if box is not a and box is not b] + [[(a[0][0], b[0][1])]]
    return boxes[0] if boxes else []


def _run_box(run: Run) -> list[tuple[Formula, Formula]]:
    axes = [limit.index for limit in run.limits]
    if any(limit.only or limit.low.has(*axes) or limit.high.has(*axes) for limit in run.limits):
        raise NoClosedForm
    return [(limit.low, limit.high) for limit in run.limits]


def _in_keys(count: Formula, cell: Cell, keys: list[Formula], key: list[Formula]) -> Formula:
    """A set's count in terms of its key, which must decide it."""
    indices = indices_of(cell.entry)
    equations = [part - name for name, part in zip(keys, key, strict=True)]
    equations += [guard.expr for guard in cell.guards if guard.opposite in cell.guards]
    for n in range(len(equations)):
        equation = sympy.expand(equations[n])
        for index, sign in product(indices, (1, -1)):
            if equation.has(index) and not (equation - sign * index).has(index):
                solved = {index: index - sign * equation}
                count, equations = substitute(count, solved), [substitute(e, solved) for e in equations]
                break
    if count.free_symbols & set(indices):
        count = sympy.expand(count, multinomial=False)
    if count.free_symbols & set(indices):
        raise NoClosedForm
    return count


def _periodic(subscript: Expr, entry: Entry) -> tuple[Formula, Formula, Formula] | None:
    """a, c and the offset of a subscript a % c + offset."""
    moving = [(term, c) for term, c in affine.terms(subscript).items() if term.names & entry.indices]
    if len(moving) != 1 or moving[0][0].op != "%" or moving[0][1] != 1 or moving[0][0].args[1].names & entry.indices:
        return None
    a, c = (formula(arg, entry.indices) for arg in moving[0][0].args)
    return a, c, formula(affine.combine((1, subscript), (-1, moving[0][0])))


def _key_regions(cell: Cell, subscripts: Sequence[Expr], keys: list[Formula], key: list[Formula]) -> Iterator[Guards]:
    """The keys that a cell has, as regions that may overlap."""
    periods = {keys[n]: found for n, subscript in enumerate(subscripts) if (found := _periodic(subscript, cell.entry))}
    # A periodic subscript is first followed before its remainder is taken.
    unwound = {name: Index(f"{name}u") for name in periods}
    parts = [periods[name][0] if name in periods else part for name, part in zip(keys, key, strict=True)]
    for chosen, case in unfold(parts, cell.guards):
        equal = (
            g for name, part in zip(keys, chosen, strict=True) for g in between(unwound.get(name, name), part, part)
        )
        regions = [project(indices_of(cell.entry), (*cell.guards, *case, *equal))]
        for name, (_, c, offset) in periods.items():
            regions = [part for region in regions for part in _wound(region, unwound[name], c, name - offset)]
        yield from regions


def _wound(region: Guards, a: Formula, c: Formula, remainder: Formula) -> Iterator[Guards]:
    """Replace a by a % c. Every remainder turns up in the first two periods that the range touches."""
    for walk in walks([a], region, tight=True):
        (limit,) = walk.limits
        if limit.only:
            raise NoClosedForm
        first = quotient(limit.low, c, walk.guards)
        small = limit.low.is_Integer and not first.is_Integer and 0 <= limit.low <= 8
        for period in range(int(limit.low) + 2) if small else (first, first + 1):
            inside = between(remainder + c * period, limit.low, limit.high)
            yield (*walk.guards, *between(remainder, 0, c - 1), *inside)


def agreements(cells: Sequence[Cell]) -> list[Formula]:
    """The equations that sharing asks of the symbols, where two entries write one size differently."""
    plain = [cell for cell in cells if cell.entry.share and not cell.entry.share.subscripts]
    return equal_sizes([cell.sizes for cell in plain if not any(_losses(cell))])


def equal_sizes(sizes: Sequence[Sizes]) -> list[Formula]:
    found = []
    for name in ("states", "dimensions", "rows"):
        first, *others = dict.fromkeys(getattr(one, name) for one in sizes) or [sympy.S.Zero]
        found += [
            sympy.Eq(first, other) for other in others if not has_index(other - first) and not is_zero(other - first)
        ]
    return [equation for equation in found if equation.free_symbols]
