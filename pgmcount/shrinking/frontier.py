"""The knapsack: the least KL at each number of parameters, for some parameter sets together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from pgmcount.support.arrays import Column, Floats

T = TypeVar("T")


@dataclass(frozen=True)
class Frontier(Generic[T]):
    """Points of rising cost and falling KL.

    A point is one of ``choices``, at ``first``, where ``second`` is -1; else a point of each of the two ``parts``.
    """

    costs: Column
    kls: Floats
    first: Column
    second: Column
    choices: tuple[T, ...] = ()
    parts: tuple[Frontier[T], ...] = ()

    @classmethod
    def of(cls, cost: int, choice: T) -> Frontier[T]:
        return cls(np.array([cost]), np.zeros(1), np.zeros(1, int), np.full(1, -1), (choice,))

    def point_within(self, cost: int) -> int:
        """The best point that costs no more, or -1."""
        return int(self.costs.searchsorted(min(cost, self.costs[-1]), "right")) - 1

    def kl_within(self, cost: int) -> float:
        return float(self.kls[point]) if (point := self.point_within(cost)) >= 0 else np.inf

    def with_choice(self, cost: int, kl: float, choice: T) -> Frontier[T]:
        """The choice has to beat `kl_within` its cost."""
        before, after = self.costs < cost, self.kls < kl
        columns = zip((self.costs, self.kls, self.first, self.second), (cost, kl, len(self.choices), -1), strict=True)
        costs, kls, first, second = (np.concatenate([old[before], [new], old[after]]) for old, new in columns)
        return Frontier(costs, kls, first, second, (*self.choices, choice), self.parts)

    def __add__(self, other: Frontier[T]) -> Frontier[T]:
        few, many = sorted((self, other), key=lambda one: len(one.costs))
        steps, shifts = many.costs - many.costs[0], few.costs - few.costs[0]
        spread = np.repeat(many.kls, np.diff(steps, append=steps[-1] + 1))
        kls = np.full(len(spread) + shifts[-1], np.inf)
        first = np.zeros(len(kls), np.int32)
        for n, (shift, kl) in enumerate(zip(shifts.tolist(), few.kls.tolist(), strict=True)):
            window, tried = slice(shift, shift + len(spread)), spread + kl
            better = tried < kls[window]
            np.copyto(kls[window], tried, where=better)
            np.copyto(first[window], n, where=better)
        kept = np.flatnonzero(kls < np.minimum.accumulate(np.append(np.inf, kls[:-1])))
        second = steps.searchsorted(kept - shifts[first[kept]], "right") - 1
        return Frontier(kept + few.costs[0] + many.costs[0], kls[kept], first[kept], second, (), (few, many))

    def chosen(self, point: int) -> Iterator[T]:
        waiting = [(self, point)]
        while waiting:
            frontier, at = waiting.pop()
            if frontier.second[at] < 0:
                yield frontier.choices[frontier.first[at]]
            else:
                waiting += zip(frontier.parts, (frontier.first[at], frontier.second[at]), strict=True)


def total(frontiers: Sequence[Frontier[T]]) -> Frontier[T]:
    middle = len(frontiers) // 2
    return total(frontiers[:middle]) + total(frontiers[middle:]) if middle else frontiers[0]
