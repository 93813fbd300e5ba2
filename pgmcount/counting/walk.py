"""Counting in integers, node by node. It serves plain networks and those without a closed form, and checks the rest."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pgmcount import limits
from pgmcount.counting.count import Count
from pgmcount.counting.tally import Block, Tally, owners
from pgmcount.declaration.entries import Entry
from pgmcount.declaration.lookup import Lookup
from pgmcount.families.base import Amount, Sizes
from pgmcount.families.values import Values
from pgmcount.language.expressions import Env
from pgmcount.model.sets import ParameterSet, Unrolled

Size = tuple[int, int]  # states and dimensions


class Row(NamedTuple):
    """One node."""

    entry: Entry
    name: str
    parents: Sequence[str]
    size: int
    rows: int
    each: int
    counted: bool  # whether its set is counted on it


def count_of(entry: Entry, sizes: Sizes, env: Env) -> Amount:
    return 0 if entry.fixed else entry.family.count(sizes, Values(entry.values, env))


def sizes_of(own: Size, parents: Sequence[Size]) -> Sizes:
    states = [size for size, _ in parents]
    scores, covariates = len(states) - states.count(1), sum(width for _, width in parents)
    return Sizes(own[0], int(own[0] > 1), own[1], math.prod(states), sum(states) - len(states), scores, covariates)


def unrolled_rows(unrolled: Unrolled) -> list[Row]:
    rows = []
    for node in unrolled.nodes.values():
        owner = unrolled.set_of[node].owner
        sizes = sizes_of(node.variable[2:], [parent.variable[2:] for parent in node.parents])
        each = count_of(owner.entry, sizes, owner.env)
        rows.append(
            Row(node.entry, node.name, [p.name for p in node.parents], sizes.states, sizes.rows, each, node is owner)
        )
    return rows


def counts_by_set(unrolled: Unrolled) -> dict[ParameterSet, int]:
    each = {row.name: row.each for row in unrolled_rows(unrolled)}
    return {one: each[one.owner.name] for one in unrolled.sets}


def plain_rows(entries: Sequence[Entry], env: Env) -> list[Row] | None:
    """The rows of a network that needs no unrolling and has no symbol in a size; else None."""
    lookup, sizes = Lookup(entries), {}
    for entry in entries:
        width = entry.family.width
        if entry.plate or entry.size_names or (entry.subscripts and any(s.names for s in entry.subscripts)):
            return None
        if entry.share and any(subscript.names for subscript in entry.share.subscripts):
            return None
        sizes[entry] = entry.states.size.integer({}), width.integer({}) if width else 0
    rows, counted_on = [], owners(entries)
    for entry in entries:
        sources = [None if parent.needs else lookup.single(parent) for parent in entry.parents]
        if None in sources:
            return None
        owner = counted_on[entry.share] if entry.share else entry
        own = sizes_of(sizes[entry], [sizes[source] for source in sources if source])
        parents = [parent.text for parent in entry.parents]
        rows.append(Row(entry, entry.title, parents, own.states, own.rows, count_of(owner, own, env), owner is entry))
    return rows


class Walked(Tally):
    def __init__(self, rows: Sequence[Row], is_formula: bool) -> None:
        self.rows = rows
        self._count = cache(lambda number: Count(number, is_formula))
        self._is_formula = is_formula

    def total(self) -> int:
        return sum(row.each for row in self.rows if row.counted)

    def parameters(self) -> Count:
        return self._count(self.total())

    def nodes(self) -> Count:
        return self._count(len(self.rows))

    def arcs(self) -> Count:
        return self._count(sum(len(row.parents) for row in self.rows))

    def joint(self) -> Count:
        sizes = Counter(row.size for row in self.rows)
        if self._is_formula and sum(n * math.log10(size) for size, n in sizes.items()) >= limits.DIGITS:
            from pgmcount.counting.symbolic.derive import product_less_one

            return product_less_one(sizes)
        return self._count(math.prod(size**n for size, n in sizes.items()) - 1)

    def blocks(self) -> Iterator[Block]:
        groups: dict[Hashable, list[Row]] = {}
        for row in self.rows:
            groups.setdefault((row.entry, len(row.parents), row.each), []).append(row)
        for first, *rest in groups.values():
            sets = first.counted + sum(row.counted for row in rest)
            name = f"{first.name} and {len(rest):,} more" if rest else first.name
            parents = [parent.text for parent in first.entry.parents] if rest and first.parents else first.parents
            counts = [self._count(number) for number in (sets, first.each, sets * first.each)]
            yield Block.of(first.entry, name, parents, counts, _shape=(first.size, first.rows))


class Unknown(Tally):
    """No formula could be written, and the network cannot be unrolled."""

    def parameters(self) -> Count:
        return Count(None)

    nodes = arcs = joint = parameters

    def blocks(self) -> Iterator[Block]:
        return iter(())
