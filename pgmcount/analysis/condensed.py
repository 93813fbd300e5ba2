"""A long network of plain nodes in brief, so that its variants are made and counted once for each kind of node.

Nodes are of one kind if every reduction treats them alike. The first of a kind stays, and the second stands for all
the rest. It takes two, since sharing counts a set on the first of its nodes and nothing on the others.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.declaration.lookup import Lookup


class Condensed(NamedTuple):
    """Some entries of a network, and how many of its nodes each stands for."""

    declaration: Declaration
    weights: list[int]


def condense(declaration: Declaration) -> Condensed | None:
    """The network in brief. None if it has a plate, an array, a range of parents, or a symbolic size."""
    entries = declaration.entries
    if (
        declaration.whole_symbols
        or declaration.arrays
        or any(entry.plate or entry.states.infinite for entry in entries)
    ):
        return None
    lookup = Lookup(entries)
    shape_of = _numbered_shapes(entries)

    weights: Counter[Entry] = Counter()
    kinds_seen: set[Hashable] = set()
    second_of_kind: dict[Hashable, Entry] = {}
    needed_parents: dict[Entry, None] = {}
    for entry in entries:
        parents = lookup.single_parents(entry)
        if parents is None:
            return None
        kind = _kind(entry, shape_of[entry], [shape_of[parent] for parent in parents])
        representative = second_of_kind.setdefault(kind, entry) if kind in kinds_seen else entry
        weights[representative] += 1
        if representative is entry:
            kinds_seen.add(kind)
            needed_parents.update(dict.fromkeys(parents))

    stubs = [_stub(parent) for parent in needed_parents if parent not in weights]
    return Condensed(declaration.with_entries([*weights, *stubs]), [*weights.values(), *[0] * len(stubs)])


def _numbered_shapes(entries: Sequence[Entry]) -> dict[Entry, int]:
    """For each entry, a number that it has in common with those of the same family and states."""
    numbers: dict[Hashable, int] = {}
    shape_of = {}
    previous = None
    for entry in entries:
        # Neighbours in a long file mostly hold the very same objects, and hashing those is slow.
        if previous and entry.family is previous.family and entry.states is previous.states:
            shape_of[entry] = shape_of[previous]
        else:
            shape_of[entry] = numbers.setdefault((entry.family, entry.states), len(numbers))
        previous = entry
    return shape_of


def _kind(entry: Entry, shape: int, parent_shapes: list[int]) -> Hashable:
    """A key for the entry's kind. An entry whose count may depend on more than shapes is a kind of its own."""
    if entry.share or entry.values or entry.family.reference.chosen:
        return entry
    # Localising sorts the elements of an array, so which of them comes last depends on their subscripts.
    if len(set(parent_shapes)) > 1 and any(parent.subscripts for parent in entry.parents):
        return entry
    return shape, entry.fixed, *parent_shapes


def _stub(entry: Entry) -> Entry:
    """A node that is left out, as its children see it. A label of its own keeps it from sharing with any other."""
    return Entry(entry.name, entry.states, family=entry.family, subscripts=entry.subscripts, share=entry.own_label)
