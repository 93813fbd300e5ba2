"""A vector of real numbers, normal in each row of its discrete parents."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError
from pgmcount.families.base import (
    Amount,
    Family,
    Fitted,
    Given,
    Key,
    Numbers,
    Parameters,
    Sizes,
    Task,
    Weighted,
    listed,
)
from pgmcount.families.moments import Moments
from pgmcount.families.scope import Cases, Scope, row_index
from pgmcount.families.values import Values, by_row
from pgmcount.language import document
from pgmcount.language.document import Array, Item, Pairs
from pgmcount.language.expressions import Env, Expr, constant
from pgmcount.priors import NormalInverseWishart, Prior
from pgmcount.support.arrays import Floats

_SINGULAR = (
    "has rows with too few different observations for a covariance, so its likelihood has no maximum. "
    "They get the covariance of all the data, in the scores too; a prior would avoid that"
)


@dataclass(frozen=True)
class Gaussian(Family):
    """``means`` has a row of D numbers for each row of the parents, and ``covariances`` an item; tied, just one."""

    names = ("gaussian",)
    options: ClassVar = {
        "dimensions": Key("The length of the vector: a number or an expression; 1 when absent."),
        "covariance": Key("The shape of the covariances.", ("full", "diagonal", "spherical", "tied")),
    }
    value_keys: ClassVar = {
        "means": "D numbers for each row: listed with the last parent changing fastest, or keyed by states.",
        "covariances": "For each row a matrix, D variances or one variance, by the shape. Tied: one matrix in all.",
    }
    prior_kind = "gaussian"
    parameterises = False
    continuous = True

    dimensions: Expr = constant(1)
    covariance: str = "full"

    @classmethod
    def configure(cls, keys: Given, names: Collection[str]) -> tuple[Self, Given]:
        family, values = super().configure(keys, names)
        if "dimensions" in keys:
            family = replace(family, dimensions=document.expression(keys["dimensions"], names))
        return family, values

    @property
    def row_keys(self) -> tuple[str, ...]:
        return ("means",) if self.covariance == "tied" else ("means", "covariances")

    @property
    def width(self) -> Expr:
        return self.dimensions

    def put(self, env: Env) -> Self:
        return replace(self, dimensions=self.dimensions.put(env))

    def count(self, sizes: Sizes, values: Values) -> Amount:
        rows, d = sizes.rows, sizes.dimensions
        matrix = d * (d + 1) // 2 if isinstance(d, int) else d * (d + 1) / 2
        return (
            rows * d + {"full": rows * matrix, "diagonal": rows * d, "spherical": rows, "tied": matrix}[self.covariance]
        )

    def _shape(self, scope: Scope) -> tuple[int, ...]:
        """Of ``covariances``."""
        d = scope.node.dimensions
        each = {"diagonal": (d,), "spherical": ()}.get(self.covariance, (d, d))
        return 1 if self.covariance == "tied" else scope.rows, *each

    def read(self, values: Values, scope: Scope) -> Parameters:
        if not values.given:
            return Parameters()
        if missing := [key for key in self.value_keys if key not in values.given]:
            message = f"{scope.title} has some of its values, but no `{missing[0]}`"
            raise PgmcountError(message, next(iter(values.given.values())).place, "Give both, or neither.")
        means, _ = _stacked(values, "means", scope, (scope.rows, scope.node.dimensions))
        covariances, items = _stacked(values, "covariances", scope, self._shape(scope))
        if (faulty := np.flatnonzero(~_is_covariance(covariances))).size:
            row = int(faulty[0])
            name = scope.row_name(row) if len(covariances) > 1 else scope.node.name
            hint = "Variances are positive, and a matrix is symmetric and positive definite."
            raise PgmcountError(f"{name} has no valid covariance", items[row % len(items)].place, hint)
        return Parameters({"means": means, "covariances": covariances})

    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        return {
            key: parameters[key] if scope.parents and key in self.row_keys else parameters[key][0]
            for key in self.value_keys
        }

    def cells(self, scope: Scope, structure: Any) -> int:
        return scope.rows * scope.node.dimensions + int(np.prod(self._shape(scope), dtype=object))

    def draw(
        self, structure: Any, scope: Scope, prior: Prior, env: Env, size: tuple[int, ...], rng: np.random.Generator
    ) -> Numbers:
        assert isinstance(prior, NormalInverseWishart)
        d, (count, *each) = scope.node.dimensions, self._shape(scope)
        draw = prior.matrices if len(each) == 2 else prior.variances
        covariances = draw(env, d, (*size, count, *each), rng)
        roots, noise = self._roots(covariances), rng.standard_normal((*size, scope.rows, d))
        spread = (roots @ noise[..., None])[..., 0] if len(each) == 2 else roots * noise
        means = prior.numbers("mean", env, d) + spread / np.sqrt(prior.number("strength", env))
        return {"means": means, "covariances": covariances}

    def _roots(self, covariances: Floats) -> Floats:
        """Standard deviations along a last axis, or matrices A whose A Aᵀ is the covariance."""
        if self.covariance in ("diagonal", "spherical"):
            return np.sqrt(covariances if self.covariance == "diagonal" else covariances[..., None])
        try:
            return np.asarray(np.linalg.cholesky(covariances), float)
        except np.linalg.LinAlgError:  # a prior with few degrees of freedom can draw a matrix that rounds to singular
            variances, axes = np.linalg.eigh(covariances)
            return np.asarray(axes * np.sqrt(np.maximum(variances, 0))[..., None, :])

    def generator(self, parameters: Parameters, scope: Scope) -> Callable[[Cases, Floats], Floats]:
        roots = self._roots(parameters["covariances"])

        def generate(cases: Cases, noise: Floats) -> Floats:
            rows = row_index(scope.shape, cases)
            found: Floats = parameters["means"][(*cases.lead, rows)]
            at = (*cases.lead, 0 if self.covariance == "tied" else rows)
            if self.covariance in ("diagonal", "spherical"):
                return np.asarray(found + roots[at] * noise)
            for column in range(noise.shape[1]):  # not a matrix product, whose rounding may depend on the batch
                found += roots[..., column][at] * noise[:, column, None]
            return found

        return generate

    def fit(self, task: Task) -> Fitted:
        scope, d, prior = task.scope, task.scope.node.dimensions, task.prior
        matrices = self.covariance in ("full", "tied")
        moments, overall = Moments.none(scope.rows, d, matrices), Moments.none(1, d, matrices)
        for part in task.data:
            moments.add(row_index(scope.shape, part.cases), part.outcome)
            overall.add(np.zeros(part.cases.n, int), part.outcome)
        seen = moments.counts
        if isinstance(prior, NormalInverseWishart):
            moments.shift(np.full(scope.rows, prior.number("strength", task.env)), prior.numbers("mean", task.env, d))
            scatters, counts = self._pooled(moments.scatters, seen)
            extra = prior.df(task.env, d) - d - 1
            counts = counts + np.where(counts + extra > 0, extra, extra + 2 * d + 2)  # the mode, where there is no mean
            covariances = (scatters + prior.number("scale", task.env) * (np.eye(d) if matrices else 1)) / counts
            return Fitted(Parameters({"means": moments.means, "covariances": covariances}), seen)
        covariances, usual = (
            np.divide(*self._pooled(m.scatters, np.maximum(m.counts, 1e-300))) for m in (moments, overall)
        )
        if not _is_regular(usual, overall.means).all():
            hint = "Give it a prior, or a simpler `covariance`, or make it `fixed`."
            raise PgmcountError(f"the data of {scope.node.name} do not vary in every direction", hint=hint)
        singular = ~_is_regular(covariances, overall.means)
        covariances[singular] = usual
        numbers = {"means": np.where(seen[:, None] > 0, moments.means, overall.means), "covariances": covariances}
        return Fitted(Parameters(numbers), seen, _SINGULAR if (singular & (seen > 0)).any() else "")

    def _pooled(self, scatters: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The squares behind each item of ``covariances``, and how many they are."""
        if self.covariance == "tied":
            return scatters.sum(0, keepdims=True), np.asarray(counts.sum())
        if self.covariance == "spherical":
            return scatters.sum(1), counts * scatters.shape[1]
        return scatters, counts.reshape(-1, *[1] * (scatters.ndim - 1))

    def log_likelihoods(self, parameters: Parameters, part: Weighted) -> Floats:
        rows = row_index(part.scope.shape, part.cases)
        roots, gaps = self._roots(parameters["covariances"]), part.outcome - parameters["means"][rows]
        at = rows * (self.covariance != "tied")
        if roots.ndim == 3:
            noise = (np.linalg.inv(roots)[at] @ gaps[..., None])[..., 0]
            logs = np.linalg.slogdet(roots)[1][at, None] / gaps.shape[1]
        else:
            noise, logs = gaps / roots[at], np.log(roots)[at]
        return np.asarray(-(noise**2 + np.log(2 * np.pi)) / 2 - logs)

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        return scope.given(row), f"the mean {listed(parameters['means'][row], '')}"

    def inexact(self, parameters: Parameters, fixed: bool) -> str:
        return "is a gaussian node"

    def probabilities(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        raise PgmcountError(f"{scope.node.name} is continuous, and has no states")


def _stacked(values: Values, key: str, scope: Scope, shape: tuple[int, ...]) -> tuple[Floats, list[Item]]:
    """The numbers of all rows, and the items that they come from."""
    item, what = values.given[key], f"`{key}` of {scope.node.name}"
    if np.prod(shape, dtype=object) > limits.CELLS:
        raise PgmcountError(f"{what} would have more than {limits.CELLS:,} numbers", item.place, "Use smaller sizes.")
    if isinstance(item, Array) and item.numbers.shape in (shape, (*scope.shape, *shape[1:])):
        return values.array(Array(item.numbers.reshape(shape), item.place), shape, what), [item]
    if shape[0] == 1 and not isinstance(item, Pairs):
        return values.array(item, shape, what), [item]
    items = by_row(item, scope, key) if shape[0] == scope.rows else [item]
    return np.array([values.array(one, shape[1:], what) for one in items]), items


def _is_regular(rows: Floats, means: Floats) -> Any:
    """Whether an estimate has more spread than rounding would give, in every direction."""
    variances = np.diagonal(rows, axis1=1, axis2=2) if rows.ndim == 3 else rows.reshape(len(rows), -1)
    regular = (variances > 1e-26 * means**2 + 1e-290).all(1)
    deviations = np.sqrt(np.maximum(variances, 1e-290))
    if rows.ndim < 3:
        return regular
    return regular & (np.linalg.eigvalsh(rows / deviations[:, None] / deviations[:, :, None])[:, 0] > 1e-10)


def _is_covariance(rows: Floats) -> Any:
    if rows.ndim < 3:
        return (rows.reshape(len(rows), -1) > 0).all(1)
    deviations = np.sqrt(np.maximum(np.diagonal(rows, axis1=1, axis2=2), 1e-300))
    with np.errstate(over="ignore"):  # as correlations, so that units do not matter
        scaled = np.clip(rows / deviations[:, None] / deviations[:, :, None], -2, 2)
    symmetric = np.abs(scaled - scaled.transpose(0, 2, 1)).max((1, 2)) < 1e-6
    return symmetric & (np.linalg.eigvalsh(scaled)[:, 0] > -1e-12) & (deviations > 1e-150).all(1)
