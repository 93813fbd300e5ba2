"""From a declared network to the terms of its counts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import groupby

import sympy

from pgmcount.counting import walk
from pgmcount.counting.count import Count
from pgmcount.counting.symbolic import faults, numeric, sharing, sums, validity
from pgmcount.counting.symbolic.algebra import Formula, NoClosedForm, Several, formula, power, substitute
from pgmcount.counting.symbolic.arrays import Arrays, domains, indices_of, size_of
from pgmcount.counting.symbolic.cells import Cell, cells, element
from pgmcount.counting.symbolic.count import ALWAYS, Regime, SymbolicCount, Term, value_of
from pgmcount.counting.symbolic.guards import time_limit
from pgmcount.counting.symbolic.regions import Walk, partition, walks
from pgmcount.counting.tally import Block, Tally, owners
from pgmcount.declaration.entries import Entry
from pgmcount.declaration.lookup import Lookup
from pgmcount.errors import PgmcountError
from pgmcount.families.base import Family, Sizes
from pgmcount.families.values import Values
from pgmcount.language.expressions import Env, MissingValue
from pgmcount.model.sets import Unrolled
from pgmcount.model.unroll import unroll
from pgmcount.model.validate import trials
from pgmcount.network import Network

_CHECKED_NODES = 400


@dataclass(slots=True)
class _Part:
    """A cell, or a single node, with its terms."""

    entry: Entry
    parents: Sequence[object]
    each: Formula
    arcs: Formula
    nodes: Sequence[Walk] = (ALWAYS,)
    sets: Sequence[tuple[Walk, Formula]] = field(default_factory=list)


class Derived(Tally):
    """Raises NoClosedForm where the method fails, and PgmcountError where the symbols' values meet a fault."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.arrays = Arrays(Lookup(net.entries))
        self.equations: list[Formula] = []
        with time_limit(len(net.entries)):
            singles = self._singles()
            rest = [entry for entry in net.entries if entry not in singles]
            parts = self._cells(rest)
            self.parts = [
                part for entry in net.entries for part in ([singles[entry]] if entry in singles else parts[entry])
            ]
            sized = {entry.states.size: entry for entry in singles if entry.size_names}.values()
            found, self.finds_all_faults = faults.find([*rest, *sized], self.arrays)
            self.faults = found
            self._raise_faults(net.env)
            guards = [g for part in self.parts for w in (*part.nodes, *(w for w, _ in part.sets)) for g in w.guards]
            regions = [fault.guards for fault in found]
            large = validity.large_sizes(net, [*guards, *(guard for region in regions for guard in region)], regions)
            self.parts = [
                part for _, same in groupby(self.parts, lambda p: p.entry) for part in _sorted(list(same), large)
            ]
            points = list(self._checked_points())
        self.regime = Regime(net.env, net.whole_symbols, large, regions, self.equations, points)

    # The terms.

    def _singles(self) -> dict[Entry, _Part]:
        """Single nodes whose parents are single nodes need no regions, and there may be very many."""
        lookup, entries = self.arrays.lookup, self.net.entries
        sources = {entry: [None if p.needs else lookup.single(p) for p in entry.parents] for entry in entries}
        hard = {entry for entry in entries if entry.plate or None in sources[entry] or _has_symbolic_index(entry)}
        labels = {entry.share.key for entry in hard if entry.share}
        easy = [entry for entry in entries if entry not in hard and not (entry.share and entry.share.key in labels)]
        counted_on, size, each_of = owners(easy), cache(size_of), cache(_each_without_values)
        sizes = {entry: _single_sizes(size(entry), tuple(size(s) for s in sources[entry] if s)) for entry in easy}
        parts = {}
        for entry in easy:
            owner = counted_on[entry.share] if entry.share else entry
            if sizes[entry] != sizes[owner]:
                self.equations += sharing.equal_sizes([sizes[owner], sizes[entry]])
            plain = not owner.family.counts_values and not owner.fixed
            each = (
                each_of(owner.family, sizes[entry])
                if plain
                else sympy.S(walk.count_of(owner, sizes[entry], self.net.env))
            )
            parents = [parent.text for parent in entry.parents]
            parts[entry] = _Part(
                entry, parents, each, sympy.Integer(len(parents)), sets=[(ALWAYS, each)][: owner is entry]
            )
        return parts

    def _cells(self, entries: Sequence[Entry]) -> Mapping[Entry, list[_Part]]:
        parts: defaultdict[Entry, list[_Part]] = defaultdict(list)
        labels: defaultdict[Hashable, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.share:
                labels[entry.share.key].append(entry)
                continue
            for cell in cells(entry, self.arrays):
                part = self._part(cell)
                part.sets = [(nodes, part.each) for nodes in part.nodes]
                parts[entry].append(part)
        for members in labels.values():
            # Values decide the count of a set, so the entry that gives them comes first.
            members.sort(key=lambda entry: not entry.values)
            found = [
                (e, cell)
                for e, ready in zip(members, sharing.prepared(members), strict=True)
                for cell in cells(ready, self.arrays)
            ]
            shared = [self._part(cell) for _, cell in found]
            new = sharing.new_sets([cell for _, cell in found], [part.each for part in shared])
            for (entry, _), part, part.sets in zip(found, shared, new, strict=True):
                parts[entry].append(part)
                if not part.sets and entry.family.counts_values:  # it has the set of the entry with the values
                    part.each = shared[0].each
            self.equations += sharing.agreements([cell for _, cell in found])
        return parts

    def _part(self, cell: Cell) -> _Part:
        entry = cell.entry
        if entry.family.counts_values and entry.value_names & entry.indices:
            raise NoClosedForm
        each = sympy.S(walk.count_of(entry, cell.sizes, self.net.env))
        nodes = list(walks(indices_of(entry), cell.guards))
        return _Part(entry, [kept for kept in cell.parents if kept.runs], each, cell.arcs, nodes)

    def _terms(self, of: Callable[[_Part], list[Term]]) -> list[tuple[Hashable, Term]]:
        return [(part.entry, term) for part in self.parts for term in of(part)]

    # Checks.

    def _raise_faults(self, env: Env) -> None:
        for fault in self.faults:
            try:
                if validity.holds(fault.guards, env):
                    raise fault.error()
            except MissingValue:
                continue

    def _checked_points(self) -> Iterator[Env]:
        """Compare with unrolling at small sizes: above every guard, and at the edges below."""
        net = self.net
        if all(part.nodes == (ALWAYS,) for part in self.parts) and len(self.parts) > _CHECKED_NODES:
            return
        usual = next(trials(net, {}))
        constants = {name: value for name, value in net.env.items() if name not in net.whole_symbols}
        indices = {name for entry in net.entries for expr in entry.index_expressions() for name in expr.names}
        edges = [{**usual, **dict.fromkeys(indices & usual.keys() - net.list_symbols, size)} for size in (1, 2, 3)]
        for env in ({**point, **constants} for point in [usual, *edges][: 4 if indices & usual.keys() else 1]):
            try:
                unrolled = Unrolled.of(unroll(net.entries, env, max(_CHECKED_NODES, len(net.entries))))
                if not unrolled.whole:
                    continue
                expected = walk.Walked(walk.unrolled_rows(unrolled), False).total()
                found = value_of([term for _, term in self._terms(_parameters)], env)
            except (PgmcountError, numeric.TooLong):
                continue
            if not numeric.same(found, expected):
                raise NoClosedForm
            yield env

    # The counts.

    def parameters(self) -> Count:
        return SymbolicCount(self._terms(_parameters), self.regime)

    def parameters_at(self, bound: Network) -> Count:
        self._raise_faults(bound.env)
        return SymbolicCount(self._terms(_parameters), replace(self.regime, env=bound.env))

    def nodes(self) -> Count:
        return SymbolicCount([(e, Term(sympy.S.One, nodes)) for e, nodes in self._whole_entries()], self.regime)

    def arcs(self) -> Count:
        return SymbolicCount(self._terms(lambda part: [Term(part.arcs, nodes) for nodes in part.nodes]), self.regime)

    def _whole_entries(self) -> Iterator[tuple[Entry, Walk]]:
        for entry in self.net.entries:
            found = (
                (w for domain in domains(entry) for w in walks(indices_of(entry), domain)) if entry.plate else [ALWAYS]
            )
            yield from ((entry, nodes) for nodes in found)

    def joint(self) -> Count:
        counts = Counter((formula(e.states.size, e.indices), nodes) for e, nodes in self._whole_entries())
        factors: defaultdict[tuple[object, ...], list[Formula]] = defaultdict(list)
        for (size, nodes), n in counts.items():
            factors[nodes.guards].append(power(sums.product(size, nodes.limits), n))
        products = [sympy.Mul(*same) for same in factors.values()]
        cases = partition((), list(factors))  # type: ignore[arg-type]
        terms = [Term(sympy.Mul(*(products[n] for n in live)) - 1, Walk((), guards)) for guards, live in cases]
        return SymbolicCount([(None, term) for term in terms], self.regime)

    def blocks(self) -> Iterator[Block]:
        counts = cache(self._block_counts)
        for part in self.parts:
            here = self._live(part)
            usual = [nodes for nodes in part.nodes if validity.holds(nodes.guards, self.regime.large)]
            if here or usual:
                found = counts(tuple(part.sets), _each(part.each, here or usual), bool(usual))
                names = ", ".join(_names(part.entry, nodes) for nodes in here or usual or ())
                yield Block.of(part.entry, names, [str(parent) for parent in part.parents], found, _occupied=here != [])

    def _live(self, part: _Part) -> list[Walk] | None:
        """The walks that have nodes at the symbols' values, or None where those do not say."""
        try:
            return [nodes for nodes in part.nodes if validity.holds(nodes.guards + nodes.occupied, self.net.env)]
        except MissingValue:
            return None

    def _block_counts(self, sets: tuple[tuple[Walk, Formula], ...], each: Formula, usual: bool) -> list[Count]:
        regime = self.regime if usual else replace(self.regime, large={**self.regime.large, **self.net.env})
        terms = [[Term(sympy.S.One, w) for w, _ in sets], [Term(each)], [Term(count, w) for w, count in sets]]
        return [SymbolicCount([(None, term) for term in some], regime) for some in terms]


def _each(each: Formula, walks: Sequence[Walk]) -> Formula:
    """With the value put in of an index that has only one."""
    for limit in reversed(walks[0].limits) if len(walks) == 1 else ():
        each = substitute(each, {limit.index: limit.low}) if limit.low == limit.high else each
    return each


def _sorted(parts: list[_Part], sizes: Env) -> list[_Part]:
    """An entry's parts, by their first nodes."""

    def first(part: _Part) -> list[numeric.Value]:
        env = dict(sizes)
        for limit in part.nodes[0].limits if part.nodes else ():
            env[limit.index.name] = numeric.evaluate(limit.low, env)
        return [env.get(index, 0) for index, _ in part.entry.plate]

    return sorted(parts, key=first) if len(parts) > 1 else parts


def _has_symbolic_index(entry: Entry) -> bool:
    return any(expr.names for expr in entry.index_expressions())


def _parameters(part: _Part) -> list[Term]:
    return [Term(count, sets) for sets, count in part.sets]


@lru_cache(maxsize=4096)
def _single_sizes(own: tuple[Formula, Formula], parents: tuple[tuple[Formula, Formula], ...]) -> Sizes:
    counts = Counter(parents).items()
    return Sizes(
        states=own[0],
        several=Several(own[0]),
        dimensions=own[1],
        rows=sympy.Mul(*(power(size, n) for (size, _), n in counts)),
        dummies=sympy.Add(*(n * (size - 1) for (size, _), n in counts)),
        scores=sympy.Add(*(n * Several(size) for (size, _), n in counts)),
        covariates=sympy.Add(*(n * width for (_, width), n in counts)),
    )


def _each_without_values(family: Family, sizes: Sizes) -> Formula:
    return sympy.S(family.count(sizes, Values({}, {})))


def _names(entry: Entry, nodes: Walk) -> str:
    """The nodes of a walk, as x[2..M]."""
    if not entry.plate:
        return entry.title
    ends = []
    for subscript in (formula(subscript, entry.indices) for subscript in entry.subscripts):
        low = high = subscript
        for limit in reversed(nodes.limits):
            if subscript.has(limit.index) or limit.low == limit.high:
                low, high = substitute(low, {limit.index: limit.low}), substitute(high, {limit.index: limit.high})
        ends.append((low, high))
    return ("some of " if any(limit.only for limit in nodes.limits) else "") + element(entry.name, ends)


def product_less_one(sizes: Mapping[int, int]) -> Count:
    """The full joint of a network of plain nodes, where it is too large to write out."""
    product = sympy.Mul(*(power(size, n) for size, n in sizes.items()))
    return SymbolicCount([(None, Term(product - 1))], Regime({}, ()))
