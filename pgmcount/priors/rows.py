"""The priors on rows of probabilities. Each is a stick whose breaks are independent Betas."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pgmcount import limits, sticks
from pgmcount.errors import PgmcountError
from pgmcount.language.expressions import Env
from pgmcount.priors.base import Prior, Rule
from pgmcount.support.arrays import Floats

Support = NDArray[np.bool_]


class RowPrior(Prior):
    kind = "rows"

    @abstractmethod
    def breaks(self, env: Env, support: Support, rows: int) -> tuple[Floats, Floats]:
        """The shapes (a, b) of each row's K - 1 breaks.

        ``support`` marks the cells that may be above 0, and ``rows`` is the product of the parents' sizes.
        """

    def check(self, env: Env, size: int) -> None:
        for key, _ in self.hyper:
            self.numbers(key, env, size)

    def mean(self, env: Env, support: Support, rows: int, counts: Floats) -> Floats:
        """The posterior mean. Each break stays a Beta: it gains its own state's count, and those of the later ones."""
        a, b = self.breaks(env, support, rows)
        a, b = a + counts[..., :-1], b + sticks.tail_sums(counts)
        total = np.maximum(a + b, 1e-300)
        with np.errstate(divide="ignore"):
            return np.exp(sticks.log_pieces(np.log(a / total), np.log(np.where(a > 0, b / total, 1))))

    def draw(self, env: Env, support: Support, rows: int, size: tuple[int, ...], rng: np.random.Generator) -> Floats:
        return sticks.break_sticks(*self.breaks(env, support, rows), size, rng)


class Dirichlet(RowPrior):
    name = "dirichlet"
    about = "One concentration for every state, or a list: {dirichlet: 0.5}."
    rules: ClassVar = {"concentration": Rule(lists=True)}

    def concentrations(self, env: Env, states: int, rows: int) -> Floats:
        return self.numbers("concentration", env, states)

    def breaks(self, env: Env, support: Support, rows: int) -> tuple[Floats, Floats]:
        alpha = support * self.concentrations(env, support.shape[-1], rows)
        return alpha[..., :-1], sticks.tail_sums(alpha)


class BDeu(Dirichlet):
    name = "bdeu"
    about = "This many imagined cases, spread evenly over the cells of the table: {bdeu: 10}."
    rules: ClassVar = {"cases": Rule()}

    def concentrations(self, env: Env, states: int, rows: int) -> Floats:
        return np.full(states, max(self.number("cases", env) * (1 / (states * rows)), 1e-300))


class Stick(RowPrior):
    """Pitman-Yor breaks, Beta(1 − discount, alpha + k × discount); or any others, Beta(a_k, b_k)."""

    name = "stick-breaking"
    about = "Write {stick-breaking: 2}, or under it {alpha: 2, discount: 0.25}, or {a: [1, 2], b: [3, 1]}."
    rules: ClassVar = {
        "alpha": Rule("above minus the discount", -1),
        "discount": Rule("from 0 to below 1", 0, 1, default=0),
        "tolerance": Rule("between 0 and 1", high=1, default=1e-9),
        "a": Rule(lists=True),
        "b": Rule(lists=True),
    }

    @property
    def is_endless(self) -> bool:
        """Whether it says what every break is, however many there are."""
        return self.given("alpha") is not None

    def check_keys(self) -> None:
        keys = {key for key, _ in self.hyper}
        if keys != {"a", "b"} and (not self.is_endless or keys & {"a", "b"}):
            raise PgmcountError(f"the {self.name} prior needs either alpha, or both a and b", self.place, self.about)

    def check(self, env: Env, size: int) -> None:
        self._shapes(env, 0 if self.is_endless else size - 1)
        self.number("tolerance", env)

    def pitman_yor(self, env: Env) -> tuple[float, float]:
        alpha, discount = self.number("alpha", env), self.number("discount", env)
        if alpha + discount <= 0:
            message = f"alpha of the {self.name} prior is {alpha:g}"
            raise PgmcountError(message, self.place, "Give a positive number, or one above minus the discount.")
        return alpha, discount

    def _shapes(self, env: Env, count: int) -> tuple[Floats, Floats]:
        if self.is_endless:
            return sticks.pitman_yor_shapes(*self.pitman_yor(env), count)
        return self.numbers("a", env, count), self.numbers("b", env, count)

    def breaks(self, env: Env, support: Support, rows: int) -> tuple[Floats, Floats]:
        a, b = self._shapes(env, support.shape[-1] - 1)
        if self.is_endless and not support.all():  # the stick is broken among the states that are allowed
            b = b[np.maximum(np.cumsum(support[..., :-1], axis=-1) - 1, 0)]
        return a * support[..., :-1], b * (sticks.tail_sums(support.astype(float)) > 0)

    def leftover(self, env: Env, breaks: int) -> float:
        """The mass that is expected beyond so many breaks."""
        if not self.is_endless:
            a, b = self._shapes(env, breaks)
            return float(np.prod(b / (a + b)))
        alpha, d = self.pitman_yor(env)
        if d == 0:
            return math.exp(-min(breaks, 10**300) * math.log1p(1 / alpha))
        import mpmath

        with mpmath.workdps(40 + int(math.log10(abs(alpha) + 1) - math.log10(d)) + len(str(breaks))):
            start = mpmath.mpf(alpha) / d
            return float(mpmath.rf(start + 1, breaks) / mpmath.rf(start + 1 / mpmath.mpf(d), breaks))

    def states_for(self, env: Env, tolerance: float, most: int = 10**18) -> int:
        """The fewest states, up to ``most``, whose last is expected to get less than this much."""
        low, high = 0, 1
        while high < most and self.leftover(env, high) >= tolerance:
            low, high = high, 2 * high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.leftover(env, middle) >= tolerance else (low, middle)
        return min(high + 1, most)

    def cut(self, env: Env) -> int:
        """The states that stand in for infinitely many."""
        return self.states_for(env, self.number("tolerance", env), limits.STICK)
