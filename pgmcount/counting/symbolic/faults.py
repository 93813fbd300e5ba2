"""The values of the symbols at which a network is faulty. Formulas leave them out, and setting them is an error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from pgmcount.counting.symbolic.algebra import Formula, Index, NoClosedForm
from pgmcount.counting.symbolic.arrays import Arrays, Target, axis, domains, indices_of, size_of, targets
from pgmcount.counting.symbolic.guards import Guards, at_least, between, feasible, is_positive
from pgmcount.counting.symbolic.regions import project, subtract, unfold
from pgmcount.declaration.entries import Entry, Reference
from pgmcount.errors import PgmcountError, Place


class Fault(NamedTuple):
    guards: Guards
    message: str
    place: Place | None
    hint: str

    def error(self) -> PgmcountError:
        return PgmcountError(f"at these sizes, {self.message}", self.place, self.hint)


def find(entries: Iterable[Entry], arrays: Arrays) -> tuple[list[Fault], bool]:
    """The faults, and whether they are all: a search that needs more than linear guards is given up."""
    searches: list[Callable[[], Iterator[Fault]]] = []
    names = set()
    for entry in entries:
        searches += [partial(search, entry, arrays) for search in (_empty, _outside, _twice)]
        if entry.subscripts and entry.name not in names and len(arrays.lookup.arrays[entry.name]) > 1:
            names.add(entry.name)
            searches.append(partial(_overlaps, entry.name, arrays))
    faults, complete = [], True
    for search in searches:
        try:
            faults += [fault for fault in search() if feasible(fault.guards)]
        except NoClosedForm:
            complete = False
    return faults, complete


def _empty(entry: Entry, arrays: Arrays) -> Iterator[Fault]:
    size = size_of(entry)[entry.family.continuous]
    for domain in () if is_positive(size) else domains(entry):
        for (chosen,), case in unfold([size], domain):
            guards = project(indices_of(entry), (*domain, *case, at_least(0, chosen)))
            yield Fault(
                guards, f"a node of {entry.title} has a size below 1", entry.at("states"), "It needs at least 1."
            )


def _listings(entry: Entry, reference: Reference, context: Guards = ()) -> Iterator[tuple[Target, Guards]]:
    for domain in [context] if context else domains(entry):
        for target in targets(reference, entry, domain):
            yield target, (*domain, *target.case, *target.listed)


def _outside(entry: Entry, arrays: Arrays) -> Iterator[Fault]:
    for reference in entry.parents:
        if arrays.lookup.single(reference):
            continue
        message = f"a parent {reference.text} of {entry.title} is outside the array {reference.name}"
        hint = f"Extend the plate of {reference.name}, or declare the nodes at the edge on their own."
        for target, listed in _listings(entry, reference):
            for region in _strays(reference, entry, target, listed, arrays):
                yield Fault(project([*indices_of(entry), *target.axes], region), message, reference.place, hint)


def _strays(reference: Reference, entry: Entry, target: Target, listed: Guards, arrays: Arrays) -> Iterator[Guards]:
    pieces = arrays.reached_by(reference)
    if not reference.loose or entry.values:
        yield from subtract(listed, [piece.contains(target.point) for piece in pieces])
        return
    others = [Index(f"#o{n}") for n in range(len(target.ends))]
    for n in set(range(len(others))) - set(reference.loose):
        # Arithmetic on another axis is no excuse for a coordinate that the array has nowhere.
        free = [*others[:n], *others[n + 1 :]]
        reach = [project(free, piece.contains([*free[:n], target.point[n], *free[n:]])) for piece in pieces]
        for piece in pieces:
            yield from subtract(listed + project(others, piece.contains(others)), reach)


def _twice(entry: Entry, arrays: Arrays) -> Iterator[Fault]:
    """A node that is listed twice, or is its own parent."""
    itself = Reference(entry.name, entry.subscripts, entry.title)
    listed = [parent for parent in entry.parents if parent.subscripts]
    moving = [parent for parent in listed if parent.is_range or any(s.names for s in parent.subscripts)]
    pairs = [*combinations(moving, 2), *((a, b) for a in moving for b in listed if b not in moving)]
    for a, b in [*pairs, *((parent, itself) for parent in listed)]:
        if a.name == b.name and len(a.subscripts) == len(b.subscripts):
            message = f"{a.text} and {b.text} of {entry.title} name the same parent"
            message = f"a node of {entry.title} is its own parent, which is a cycle" if b is itself else message
            for guards in _meetings(entry, a, b, arrays):
                yield Fault(guards, message, a.place, "Choose other sizes, or mend the indices.")


def _meetings(entry: Entry, a: Reference, b: Reference, arrays: Arrays) -> Iterator[Guards]:
    for first, region in _listings(entry, a):
        for second in targets(b, entry, region):
            same = [g for value, ends in zip(first.point, second.ends, strict=True) for g in between(value, *ends)]
            both = (*region, *second.case, *second.needs, *same)
            for piece in arrays.reached_by(a) if feasible(both) else ():
                yield project([*indices_of(entry), *first.axes], both + piece.contains(first.point))


def _overlaps(name: str, arrays: Arrays) -> Iterator[Fault]:
    pieces = arrays.pieces(name)
    point: Sequence[Formula] = [axis(n) for n in range(len(pieces[0].box))]
    moving = [piece for piece in pieces if any(low != high or low.free_symbols for low, high in piece.box)]
    for a, b in [*combinations(moving, 2), *((a, b) for a in moving for b in pieces if b not in moving)]:
        message = f"{a.entry.title} and {b.entry.title} declare the same node"
        guards = project(point, a.contains(point) + b.contains(point))
        yield Fault(guards, message, b.entry.at("for"), "Make the ranges in `for` leave each other out.")
