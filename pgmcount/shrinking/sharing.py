"""The search over all parameter sets. Sets of one shape are joined greedily, the most alike first.

Each join may share one set or keep its two halves apart, so the knapsack stays exact over this tree of groups.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from pgmcount.families.scope import row_index
from pgmcount.model.sets import ParameterSet
from pgmcount.sampling.marginals import Marginals
from pgmcount.shrinking import frontier
from pgmcount.shrinking.candidates import Candidate, Search
from pgmcount.shrinking.frontier import Frontier
from pgmcount.shrinking.truth import Truth, gains, truth_of
from pgmcount.support import progress

_COMPARED_AT_ONCE = 128
_COMPARED_CELLS = 1 << 16


class Choice(NamedTuple):
    sets: tuple[ParameterSet, ...]
    candidate: Candidate | None  # None leaves the one set as it is


@dataclass
class _Group:
    sets: tuple[ParameterSet, ...]
    truth: Truth
    frontier: Frontier[Choice]

    def search(self, allowed: Collection[str]) -> _Group:
        def offer(candidate: Candidate) -> None:
            self.frontier = self.frontier.with_choice(candidate.cost, candidate.kl, Choice(self.sets, candidate))

        Search(self.truth, self.sets[0].family, allowed, lambda cost: self.frontier.kl_within(cost), offer).run()
        return self


def search(costs: dict[ParameterSet, int], marginals: Marginals, allowed: Collection[str]) -> Frontier[Choice]:
    with progress.task("Searching", len(costs) * (1 + ("sharing" in allowed))) as advance:

        def searched(group: _Group) -> _Group:
            advance(1)
            return group.search(allowed)

        groups = []
        for one, cost in costs.items():
            truth = reduce(add, (truth_of(node, one, marginals) for node in one.nodes))
            groups.append(searched(_Group((one,), truth, Frontier.of(cost, Choice((one,), None)))))
        if "sharing" in allowed:
            groups = _shared(groups, searched)
        if "sharing" in allowed and "arcs" in allowed:  # without their parents, more sets have one shape
            groups = _shared([replace(group, truth=group.truth.keeping(())) for group in groups], searched)
        return frontier.total([group.frontier for group in groups])


def _shared(groups: Iterable[_Group], searched: Callable[[_Group], _Group]) -> list[_Group]:
    """Only sets whose states have the same names are tied: between others it would mean nothing."""
    shapes: defaultdict[Hashable, list[_Group]] = defaultdict(list)
    for group in groups:
        nodes = [(node, *node.parents[: len(group.truth.shape)]) for one in group.sets for node in one.nodes]
        names = frozenset(tuple(node.variable.states for node in family) for family in nodes)
        small = group.truth.whole and group.truth.scope.rows * group.truth.size <= _COMPARED_CELLS
        shapes[names if small and len(names) == 1 else id(group)].append(group)
    found = []
    for alike in shapes.values():
        while len(alike) > 1:
            alike = [
                _joined(alike[n : n + _COMPARED_AT_ONCE], searched) for n in range(0, len(alike), _COMPARED_AT_ONCE)
            ]
        found += alike
    return found


def _joined(groups: list[_Group], searched: Callable[[_Group], _Group]) -> _Group:
    tables = np.zeros((len(groups), groups[0].truth.scope.rows, groups[0].truth.size))
    for table, group in zip(tables, groups, strict=True):
        table[row_index(group.truth.shape, group.truth.cases)] = group.truth.weights
    values, gone = gains(tables).sum(1), np.zeros(len(groups), bool)
    losses = np.full((len(groups),) * 2, np.inf)

    def compare(a: int) -> None:
        losses[a] = losses[:, a] = np.where(gone, np.inf, values + values[a] - gains(tables + tables[a]).sum(1))
        losses[a, a] = np.inf

    for a in range(len(groups)):
        compare(a)
    for _ in groups[1:]:
        a, b = sorted(divmod(int(losses.argmin()), len(groups)))
        one, other = groups[a], groups[b]
        groups[a] = searched(_Group(one.sets + other.sets, one.truth + other.truth, one.frontier + other.frontier))
        tables[a] += tables[b]
        values[a], gone[b], losses[b], losses[:, b] = gains(tables[a]).sum(), True, np.inf, np.inf
        compare(a)
    return groups[0]
