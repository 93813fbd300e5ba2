"""What `shrink` fits to: each row of a parameter set's true tables, weighted by how likely it is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmcount.families.scope import Cases, Group, Numbered, Scope, Variable, cases_at, row_index
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import Node
from pgmcount.sampling.marginals import Marginals, cases_of
from pgmcount.support.arrays import Floats

Kept = tuple[int, ...]  # positions of parents
_TABLE_CELLS = 1 << 21  # a larger table is known only at sampled cases
_SAMPLED_CASES = 10_000
_UNSEEN = 1e-3  # the weight, in sampled rows, that keeps all the rows possible which a sample did not show


@dataclass(frozen=True, eq=False)
class Truth:
    """``weights`` holds P(case, state), summed over the nodes. Cases that cannot occur are left out."""

    shape: tuple[int, ...]
    cases: Cases
    weights: Floats
    best: float  # the expected log-probability under the true tables; a candidate's KL is its shortfall
    whole: bool = True  # False where other cases may occur too

    @cached_property
    def scope(self) -> Scope:
        """Nodes and states go by their positions, so that the nodes of a set need not agree in their names."""
        parents = tuple(Variable(str(n), Numbered(size), size) for n, size in enumerate(self.shape))
        groups = tuple(Group(str(n), range(n, n + 1)) for n in range(len(parents)))
        return Scope(Variable("own", Numbered(self.size), self.size), parents, groups, "own")

    @property
    def size(self) -> int:
        return int(self.weights.shape[1])

    def keeping(self, kept: Kept) -> Truth:
        shape = tuple(self.shape[n] for n in kept)
        cases = Cases([self.cases.parents[n] for n in kept], self.cases.n)
        return Truth(shape, *_merged(shape, cases, self.weights), self.best, self.whole)

    def __add__(self, other: Truth) -> Truth:
        columns = [np.concatenate(pair) for pair in zip(self.cases.parents, other.cases.parents, strict=True)]
        both = _merged(
            self.shape, Cases(columns, self.cases.n + other.cases.n), np.vstack([self.weights, other.weights])
        )
        return Truth(self.shape, *both, self.best + other.best, self.whole and other.whole)

    @cached_property
    def least_kl(self) -> float:
        """That of a full table on these parents, which nothing on them can beat."""
        return self.best - float(gains(self.weights).sum())


def _merged(shape: Sequence[int], cases: Cases, weights: Floats) -> tuple[Cases, Floats]:
    keys = np.zeros(cases.n, np.int64)
    for start in range(0, len(shape), 2):  # renumbered as it goes, so that no key overflows
        part = Cases(cases.parents[start : start + 2], cases.n)
        keys = keys * math.prod(shape[start : start + 2]) + row_index(shape[start : start + 2], part).astype(np.int64)
        keys = np.unique(keys, return_inverse=True)[1] if keys.max() >> 24 else keys
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return cases.part(order[starts]), np.add.reduceat(weights[order], starts)


def gains(weights: Floats) -> Floats:
    """The expected log-probability of each row of weights under its own shares."""
    totals = np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    return np.asarray((weights * np.log(np.maximum(weights / totals, 1e-300))).sum(-1))


def is_wide(node: Node) -> bool:
    return node.table_cells > _TABLE_CELLS


def truth_of(node: Node, parameters: ParameterSet, marginals: Marginals) -> Truth:
    scope = node.scope
    if is_wide(node):
        cases = cases_of(node, marginals.sampled).part(slice(_SAMPLED_CASES))
        chances = np.full(cases.n, 1 / cases.n)
    else:
        chances = marginals.of_rows(node)
        if node not in marginals.exact:
            chances = np.maximum(chances, _UNSEEN / marginals.sampled.n / len(chances))
        cases, chances = cases_at(scope.shape, np.flatnonzero(chances)), chances[chances > 0]
    weights = node.entry.family.probabilities(parameters.parameters, scope, cases) * chances[:, None]
    return Truth(scope.shape, cases, weights, float(gains(weights).sum()), not is_wide(node))
