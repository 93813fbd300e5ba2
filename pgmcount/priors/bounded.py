"""The priors on the elements of named arrays that are positive, or are probabilities."""

from __future__ import annotations

from typing import ClassVar

from pgmcount.language.expressions import Env
from pgmcount.priors.base import Prior, Rule


class _TwoNumbers(Prior):
    """A prior that is written with a list of its two hyperparameters."""

    in_order = True

    def pair(self, env: Env) -> tuple[float, float]:
        """The two hyperparameters, in the order of the rules, and checked against them."""
        first, second = self.rules
        return self.number(first, env), self.number(second, env)

    def check(self, env: Env, size: int) -> None:
        self.pair(env)


class Gamma(_TwoNumbers):
    """Independent gamma distributions, whose mean is shape / rate."""

    name = "gamma"
    about = "The shape and the rate, for every element of a positive array: {gamma: [2, 1]}."
    kind = "positive"
    rules: ClassVar = {"shape": Rule(), "rate": Rule()}


class Beta(_TwoNumbers):
    """Independent beta distributions, whose mean is a / (a + b)."""

    name = "beta"
    about = "The shapes a and b, for every element of an array of probabilities: {beta: [1, 4]}."
    kind = "probability"
    rules: ClassVar = {"a": Rule(), "b": Rule()}
