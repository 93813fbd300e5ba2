"""The priors on real numbers: weights, and the means and covariances of gaussian nodes."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from pgmcount.errors import PgmcountError
from pgmcount.language.expressions import Env
from pgmcount.priors.base import Prior, Rule
from pgmcount.support.arrays import Floats

_TINY = 1e-100  # a Gamma of a small shape can round to 0, and its inverse has to stay finite


class Normal(Prior):
    name = "normal"
    about = "Mean 0 and this standard deviation, on every bias and weight: {normal: 1}."
    kind = "weights"
    rules: ClassVar = {"sd": Rule()}

    def check(self, env: Env, size: int) -> None:
        self.number("sd", env)


class NormalInverseWishart(Prior):
    """Σ ~ InverseWishart(df, scale × identity), and the mean ~ Normal(mean, Σ / strength)."""

    name = "normal-inverse-wishart"
    about = "The base measure of a mixture: {normal-inverse-wishart: {mean: 0, strength: 0.1, df: 4, scale: 1}}."
    kind = "gaussian"
    rules: ClassVar = {
        "mean": Rule("finite", -math.inf, lists=True, default=0),
        "strength": Rule(default=0.1),
        "df": Rule(),
        "scale": Rule(default=1),
    }

    def check_keys(self) -> None:
        """Each has a default; that of df depends on the node."""

    def df(self, env: Env, dimensions: int) -> float:
        return dimensions + 2 if self.given("df") is None else self.number("df", env)

    def check(self, env: Env, size: int) -> None:
        self.numbers("mean", env, size), self.number("strength", env), self.number("scale", env)
        if self.df(env, size) <= size - 1:
            message = f"df of the {self.name} prior is {self.df(env, size):g}, too few for {size} dimensions"
            raise PgmcountError(message, self.place, f"Give more than {size - 1}; the default is {size + 2}.")

    def variances(self, env: Env, dimensions: int, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Independent draws of one diagonal entry."""
        squares = rng.chisquare(self.df(env, dimensions) - dimensions + 1, shape)
        return self.number("scale", env) / np.maximum(squares, _TINY)

    def matrices(self, env: Env, dimensions: int, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """By Bartlett's decomposition, the inverse is A Aᵀ / scale for a triangle A."""
        triangle, diagonal = np.tril(rng.standard_normal(shape), -1), np.arange(dimensions)
        squares = rng.chisquare(self.df(env, dimensions) - diagonal, shape[:-1])
        triangle[..., diagonal, diagonal] = np.sqrt(np.maximum(squares, _TINY))
        inverse = np.linalg.inv(triangle)
        return np.asarray(self.number("scale", env) * (inverse.swapaxes(-1, -2) @ inverse))
