"""The simpler forms that one parameter set could take, each refitted to the true tables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from pgmcount.counting.walk import sizes_of
from pgmcount.families import Deterministic, NoisyOr, Rules, Sigmoid, StickBreaking, Table
from pgmcount.families.base import Family, Parameters, Task, Weighted
from pgmcount.families.references import References
from pgmcount.families.scope import row_index
from pgmcount.families.values import Values
from pgmcount.language.expressions import constant
from pgmcount.priors.rows import Dirichlet
from pgmcount.shrinking.trees import Tree
from pgmcount.shrinking.truth import Kept, Truth

FREE = 1e-12  # a KL below this is rounding
_ALL_SUBSETS = 8  # parents; more are dropped one by one
_SUBSETS_OF_A_SIZE = 3  # the best, which the compact families are tried on
_MOST_WORK = 3e8  # multiplications in one step of a fit
_SLIGHT = Dirichlet((("concentration", constant(1e-9)),))  # keeps possible what a sample did not show


@dataclass(frozen=True, eq=False)
class Candidate:
    """Its family names nodes and states by their positions among the kept parents, as `Truth.scope` does."""

    family: Family
    kept: Kept
    truth: Truth  # on all the parents
    cost: int
    kl: float
    structure: object = None
    fitted: Parameters | None = None

    @cached_property
    def parameters(self) -> Parameters:
        return self.fitted or _fit(self.family, self.truth.keeping(self.kept), self.structure)


def _weighted(family: Family, truth: Truth) -> Weighted:
    return Weighted(family, truth.scope, truth.cases, truth.weights)


def _fit(family: Family, truth: Truth, structure: object = None) -> Parameters:
    prior = _SLIGHT if not truth.whole and family.prior_kind == "rows" else None
    return family.fit(
        Task([_weighted(family, truth)], truth.scope, structure, prior, tolerance=1e-8, tame=False)
    ).parameters


class Search:
    """``to_beat`` gives the least KL that is known at a cost, and ``offer`` takes a candidate that beats it."""

    def __init__(
        self,
        truth: Truth,
        own: Family,
        allowed: Collection[str],
        to_beat: Callable[[int], float],
        offer: Callable[[Candidate], None],
    ) -> None:
        self.truth, self.own, self.allowed, self.to_beat, self.offer = truth, own, allowed, to_beat, offer
        self.on = cache(truth.keeping)
        self.everyone = tuple(range(len(truth.shape)))

    def _may(self, family: type[Family]) -> bool:
        """A node may always keep its family; and a table is what is left of any without parents."""
        return family.names[0] in self.allowed or isinstance(self.own, family)

    def run(self) -> None:
        subsets = self._subsets()
        for kept in subsets:
            self._tables(kept)
        if Rules.names[0] in self.allowed:
            self._rules()
        for size in range(1, len(self.everyone) + 1):
            some = sorted((kept for kept in subsets if len(kept) == size), key=lambda kept: self.on(kept).least_kl)
            for kept in some[:_SUBSETS_OF_A_SIZE]:
                for family in self._compact(self.on(kept)):
                    self._refit(family, kept)

    def _subsets(self) -> list[Kept]:
        if "arcs" not in self.allowed:
            return [self.everyone]
        if len(self.everyone) <= _ALL_SUBSETS:
            return [kept for size in range(len(self.everyone) + 1) for kept in combinations(self.everyone, size)]
        # By what each parent tells on its own, since a sample shows too few cases of many parents together.
        ranked = sorted(self.everyone, key=lambda n: self.on((n,)).least_kl)
        sizes = {*range(_ALL_SUBSETS), *np.linspace(_ALL_SUBSETS, len(ranked), 12).astype(int).tolist()}
        found = [tuple(sorted(ranked[:size])) for size in sorted(sizes)]
        kept = self.everyone
        while self.truth.whole and kept:
            kept = min(combinations(kept, len(kept) - 1), key=lambda fewer: self.on(fewer).least_kl)
            found.append(kept)
        return list(dict.fromkeys(found))

    def _consider(self, candidate: Candidate) -> None:
        if candidate.kl < self.to_beat(candidate.cost) - FREE:
            self.offer(replace(candidate, kl=0.0) if candidate.kl < FREE else candidate)

    def _tables(self, kept: Kept) -> None:
        truth = self.on(kept)
        rows, support = truth.scope.rows, truth.weights > 0
        if rows > (1 << 16 if truth.whole else 64):
            return
        if self._may(Deterministic) and truth.whole and (support.sum(1) == 1).all():
            self._consider(Candidate(Deterministic(), kept, self.truth, 0, truth.least_kl))
        if self.own == Table(zeros="structural") and truth.whole:
            allowed = np.eye(1, truth.size, dtype=bool).repeat(rows, 0)
            allowed[row_index(truth.shape, truth.cases)] = support
            self._consider(Candidate(self.own, kept, self.truth, int(allowed.sum()) - rows, truth.least_kl, allowed))
        self._consider(Candidate(Table(), kept, self.truth, (truth.size - 1) * rows, truth.least_kl))

    def _rules(self) -> None:
        if self.to_beat(2 * (self.truth.size - 1)) <= self.truth.least_kl + FREE:
            return
        for kl, conditions in Tree(self.truth).rules():
            cost = (self.truth.size - 1) * len(conditions)
            if kl < self.to_beat(cost) - FREE:
                used = tuple(sorted(set().union(*conditions))) if "arcs" in self.allowed else self.everyone
                renumbered = [{used.index(n): states for n, states in one.items()} for one in conditions]
                self._consider(Candidate(Rules(), used, self.truth, cost, kl, renumbered))

    def _compact(self, truth: Truth) -> Iterator[Family]:
        for coding in ("linear", "dummy") if max(truth.shape) > 2 else ("dummy",):
            if self._may(StickBreaking) and truth.size > 2:
                yield from (StickBreaking(coding=coding, slopes=slopes) for slopes in ("shared", "separate"))
            if self._may(Sigmoid):
                yield Sigmoid(coding=coding)
            elif self._may(StickBreaking) and truth.size == 2:
                yield StickBreaking(coding=coding)
        if self._may(NoisyOr):
            yield from _gates(truth)

    def _refit(self, family: Family, kept: Kept) -> None:
        truth = self.on(kept)
        sizes = sizes_of((truth.size, 0), [(size, 0) for size in truth.shape])
        # Shared slopes are fitted through the derivatives of separate ones, so they take as long.
        untied = replace(family, slopes="separate") if isinstance(family, StickBreaking) else family
        cost, unknowns = (one.count(sizes, Values({}, {})) for one in (family, untied))
        if truth.least_kl >= self.to_beat(cost) - FREE or (truth.cases.n + unknowns) * unknowns**2 > _MOST_WORK:
            return
        parameters = _fit(family, truth)
        chances = family.probabilities(parameters, truth.scope, truth.cases)[truth.weights > 0]
        if chances.all():  # as floats too, what was possible must stay so
            kl = truth.best - float(truth.weights[truth.weights > 0] @ np.log(chances))
            self._consider(Candidate(family, kept, self.truth, cost, kl, fitted=parameters))


def _gates(truth: Truth) -> Iterator[NoisyOr]:
    """The node's reference is its first or its last state. The parents' are those under which it stays there most."""
    totals = truth.weights.sum(1)
    for own in (0, truth.size - 1):
        stays = truth.weights[:, own]
        calmest = int((stays / totals).argmax())
        together = tuple(int(column[calmest]) for column in truth.cases.parents)
        apart = tuple(
            int((np.bincount(column, stays) / np.maximum(np.bincount(column, totals), 1e-300)).argmax())
            for column in truth.cases.parents
        )
        for states in dict.fromkeys([together, apart]):
            reference = References((("own", str(own)), *((str(n), str(k)) for n, k in enumerate(states))))
            causeless = np.logical_and.reduce([c == k for c, k in zip(truth.cases.parents, states, strict=True)])
            if truth.whole and not np.delete(truth.weights[causeless], own, axis=1).any():
                yield NoisyOr(reference, leak=False)
            yield NoisyOr(reference)
