"""Rule trees, grown by splitting whichever leaf gains most."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgmcount.families.rules import Condition
from pgmcount.shrinking.truth import Truth, gains
from pgmcount.support.arrays import Column, Floats

_MOST_LEAVES = 200
_MOST_SPLIT_CELLS = 1 << 25


class Leaf(NamedTuple):
    condition: Condition
    cases: Column
    weights: Floats
    value: float
    split: int | None  # its best, where there is one worth making
    gain: float


class Tree:
    def __init__(self, truth: Truth) -> None:
        self.truth = truth
        # A split parts one state of a parent from the others, or the states before one from the rest.
        self.splits = [
            (n, states)
            for n, size in enumerate(truth.shape)
            if size > 1 and size * size * 2 + size * truth.cases.n <= _MOST_SPLIT_CELLS // len(truth.shape)
            for states in (*np.eye(size, dtype=bool)[: size if size > 2 else 1], *np.tri(size, dtype=bool)[1:-2])
        ]
        sides = [states[truth.cases.parents[n]] for n, states in self.splits]
        self.sides = np.array(sides, bool).reshape(len(sides), truth.cases.n).T

    def rules(self) -> Iterator[tuple[float, list[Condition]]]:
        """Lists of rules, each with its KL. The last rule of each has no condition."""
        leaves = [self._leaf({}, np.arange(self.truth.cases.n))]
        while len(leaves) < _MOST_LEAVES and (open_ := [n for n, one in enumerate(leaves) if one.split is not None]):
            if len(leaves) in (4, 6, 8, 12, 16, 32, 64):
                yield from self._gathered(leaves)
            n = max(open_, key=lambda n: leaves[n].gain)
            leaves[n : n + 1] = self._halves(leaves[n])
            yield self.truth.best - sum(leaf.value for leaf in leaves), [*(leaf.condition for leaf in leaves[:-1]), {}]
        yield from self._gathered(leaves)

    def _leaf(self, condition: Condition, cases: Column) -> Leaf:
        weights, sides = self.truth.weights[cases], self.sides[cases].T
        total = weights.sum(0)
        value = float(gains(total))
        usable = sides.any(1) & ~sides.all(1)
        if not usable.any() or gains(weights).sum() - value < 1e-14:
            return Leaf(condition, cases, total, value, None, 0)
        split = np.where(usable, gains(sides @ weights) + gains(~sides @ weights), -np.inf)
        return Leaf(condition, cases, total, value, int(split.argmax()), float(split.max()) - value)

    def _halves(self, leaf: Leaf) -> list[Leaf]:
        assert leaf.split is not None
        (n, states), side = self.splits[leaf.split], self.sides[leaf.cases, leaf.split]
        return [
            self._leaf({**leaf.condition, n: allowed & leaf.condition.get(n, True)}, leaf.cases[chosen])
            for allowed, chosen in ((states, side), (~states, ~side))
        ]

    def _gathered(self, leaves: list[Leaf]) -> Iterator[tuple[float, list[Condition]]]:
        """Leaves that are alike need no rules of their own: the last rule takes them all."""
        if len(leaves) < 3:
            return
        weights, values = np.array([leaf.weights for leaf in leaves]), np.array([leaf.value for leaf in leaves])
        losses = values + values[:, None] - gains(weights + weights[:, None])
        seed = int(np.sort(losses, axis=1)[:, : 2 + len(leaves) // 4].sum(1).argmin())
        left, rest, value = [n for n in range(len(leaves)) if n != seed], weights[seed], values[seed]
        while len(left) > 1:
            joined = gains(rest + weights[left])
            n = int((joined - values[left]).argmax())
            rest, value = rest + weights[left.pop(n)], joined[n]
            yield self.truth.best - value - values[left].sum(), [*(leaves[n].condition for n in left), {}]
