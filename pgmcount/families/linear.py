"""What the regression families share: a bias plus the weights of the parents' features."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError
from pgmcount.families import references
from pgmcount.families.base import (
    REFERENCE,
    Amount,
    Family,
    Fitted,
    Key,
    Numbers,
    Parameters,
    Sizes,
    Task,
    Weighted,
    listed,
    prepared,
)
from pgmcount.families.rational import Rational, monomial_cells, monomials, of_monomials
from pgmcount.families.regression import Regression, Slopes
from pgmcount.families.scope import Cases, Scope, Variable, every_row
from pgmcount.families.values import Values, by_parent, keyed_by_parent
from pgmcount.language.document import Item
from pgmcount.language.expressions import Env
from pgmcount.priors import Prior
from pgmcount.support import modular
from pgmcount.support.arrays import Column, Floats, consecutive
from pgmcount.support.modular import Residues

CODING = Key("dummy: a feature for each non-reference state of a parent; linear: its level.", ("dummy", "linear"))
_TAMING = 10  # the standard deviation of the prior that holds separated weights, on standardised features
_SEPARATED = (
    "is separated: its parents rule out a state in some of the data, so its best weights are infinite. "
    "A weak prior keeps them finite; choose your own with prior: {normal: 2}"
)


@dataclass(frozen=True)
class Linear(Family):
    """``bias`` has K - 1 numbers. ``weights`` has a row for each feature, of K - 1 numbers or of one."""

    options: ClassVar = {"coding": CODING, "reference": REFERENCE}
    value_keys: ClassVar = {
        "bias": "K - 1 numbers: the predictors when every parent is in its reference state.",
        "weights": "For each parent, a list over its features of lists over the K - 1 predictors.",
    }
    prior_kind = "weights"
    takes_continuous = True

    coding: str = "dummy"

    @abstractmethod
    def log_probabilities(self, eta: Floats, scope: Scope) -> Floats:
        """From the K - 1 predictors of each case to its K states."""

    @abstractmethod
    def derivatives(self, weights: Floats, scope: Scope, eta: Floats) -> Slopes:
        """The log-likelihood of cases with these weights in each state, and its derivatives."""

    def slopes_per_feature(self, states: Amount, several: Amount) -> Amount:
        return states - 1

    def count(self, sizes: Sizes, values: Values) -> Amount:
        features = sizes.covariates + (sizes.scores if self.coding == "linear" else sizes.dummies)
        slopes = self.slopes_per_feature(sizes.states, sizes.several)
        return slopes * (features + 1) if slopes == sizes.states - 1 else sizes.states - 1 + slopes * features

    def _features(self, parent: Variable) -> int:
        return parent.dimensions or (min(parent.size - 1, 1) if self.coding == "linear" else parent.size - 1)

    def _slices(self, scope: Scope) -> list[slice]:
        """Each parent's rows of the weights."""
        return consecutive(map(self._features, scope.parents))

    def _shape(self, scope: Scope) -> tuple[int, int]:
        size = scope.node.size
        return sum(map(self._features, scope.parents)), self.slopes_per_feature(size, int(size > 1))

    def _code(self, parent: Variable, reference: int) -> tuple[Column, Column]:
        """For each state of a parent: which of its features is not 0, and that feature's value."""
        if self.coding == "linear":
            return np.zeros(parent.size, int), references.levels(parent, reference)
        ranks = references.ranks(parent, reference)
        return np.maximum(ranks - 1, 0), np.minimum(ranks, 1)

    def reference_states(self, scope: Scope) -> dict[str, str]:
        return self.reference.names(scope, own=False)

    def read(self, values: Values, scope: Scope) -> Parameters:
        if not values.given:
            return Parameters()
        features, slopes = self._shape(scope)
        for key in ("bias", "weights") if features else ("bias",):
            if key not in values.given:
                message = f"{scope.title} has some of its values, but no `{key}`"
                place = next(iter(values.given.values())).place
                raise PgmcountError(message, place, "Give both `bias` and `weights`, or neither.")
        bias = values.array(values.given["bias"], (scope.node.size - 1,), "the bias")
        weights = np.zeros((features, slopes))
        if "weights" in values.given:
            items = by_parent(values.given["weights"], scope, "weights")
            for parent, rows, item in zip(scope.parents, self._slices(scope), items, strict=True):
                if item:
                    weights[rows] = _weights(values, *item, weights[rows].shape, parent)
        parameters = Parameters({"bias": bias, "weights": weights})
        # One case is enough to meet any fault in the reference states.
        first = [np.zeros((1, p.dimensions)) if p.dimensions else np.zeros(1, int) for p in scope.parents]
        self.probabilities(parameters, scope, Cases(first, 1))
        return parameters

    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        weights = keyed_by_parent([parameters["weights"][rows] for rows in self._slices(scope)], scope)
        return {"bias": parameters["bias"], **({"weights": weights} if weights else {})}

    def cells(self, scope: Scope, structure: Any) -> int:
        features, slopes = self._shape(scope)
        return scope.node.size - 1 + features * slopes

    def draw(
        self, structure: Any, scope: Scope, prior: Prior, env: Env, size: tuple[int, ...], rng: np.random.Generator
    ) -> Numbers:
        sd = prior.number("sd", env)
        shapes = {"bias": (scope.node.size - 1,), "weights": self._shape(scope)}
        return {key: rng.normal(0, sd, (*size, *shape)) for key, shape in shapes.items()}

    def predictors(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        """Of shape (cases, K - 1). Terms are added one by one, so that a case's result is the same in any batch."""
        eta = np.array(np.broadcast_to(parameters["bias"][cases.lead], (cases.n, scope.node.size - 1)))
        chosen = self.reference.of_parents(scope)
        for parent, reference, rows, column in zip(
            scope.parents, chosen, self._slices(scope), cases.parents, strict=True
        ):
            weights = parameters["weights"][..., rows, :]
            for dimension in range(parent.dimensions):
                eta += column[:, dimension, None] * weights[(*cases.lead, dimension)]
            if parent.size > 1:
                feature, value = self._code(parent, reference)
                terms = weights[..., feature, :] * value[:, None]
                eta += terms[(*cases.lead, column)] if cases.lead else terms.take(column, axis=0)
        return eta

    def probabilities(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        return np.exp(self.log_probabilities(self.predictors(parameters, scope, cases), scope))

    def log_likelihoods(self, parameters: Parameters, part: Weighted) -> Floats:
        return part.outcome * self.log_probabilities(self.predictors(parameters, part.scope, part.cases), part.scope)

    def _design(self, scope: Scope, cases: Cases) -> Floats:
        """Each case's features, after a 1 for the bias."""
        found = np.zeros((cases.n, 1 + self._shape(scope)[0]))
        found[:, 0], features = 1, found[:, 1:]
        chosen = self.reference.of_parents(scope)
        for parent, reference, rows, column in zip(
            scope.parents, chosen, self._slices(scope), cases.parents, strict=True
        ):
            if parent.dimensions:
                features[:, rows] = column
            elif parent.size > 1:
                feature, value = self._code(parent, reference)
                features[np.arange(cases.n), rows.start + feature[column]] = value[column]
        return found

    def _ties(self, scope: Scope) -> Column:
        """The number of the parameter of each feature and predictor."""
        (features, slopes), width = self._shape(scope), scope.node.size - 1
        weights = np.arange(features * slopes).reshape(features, slopes).repeat(width // max(slopes, 1), axis=1)
        return np.vstack([np.arange(width), width + weights])

    def fit(self, task: Task) -> Fitted:
        (features, slopes), width = self._shape(task.scope), task.scope.node.size - 1
        if not width:
            return Fitted(Parameters({"bias": np.zeros(0), "weights": np.zeros((features, 0))}))
        if (features + 1) * width > limits.WEIGHTS:
            message = f"{task.scope.node.name} has more than {limits.WEIGHTS:,} weights, too many to fit"
            raise PgmcountError(message, hint="Give it fewer parents or states, or `coding: linear`.")

        def design(one: Weighted) -> tuple[Floats, Floats, Callable[[Floats], Slopes]]:
            assert isinstance(one.family, Linear)
            derivatives = partial(one.family.derivatives, one.outcome, one.scope)
            return one.family._design(one.scope, one.cases), one.outcome.sum(1), derivatives

        continuous = np.repeat(
            [p.dimensions > 0 for p in task.scope.parents], list(map(self._features, task.scope.parents))
        )
        regression = Regression(
            prepared(task.data, design), self._ties(task.scope), np.append(False, continuous) > 0, task.tolerance
        )

        def parameters(found: Floats) -> Parameters:
            return Parameters({"bias": found[0], "weights": found[1:, :slopes]})

        if task.prior:
            return Fitted(parameters(regression.under_prior(task.prior.number("sd", task.env))), regression.seen)
        found, separated = regression.maximum()
        tamed = parameters(regression.maximum(_TAMING**-2)[0]) if separated and task.tame else None
        return Fitted(parameters(found), regression.seen, _SEPARATED if separated else "", tamed)

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        if not row:
            return "the bias", listed(parameters["bias"], "")
        n, rows = next((n, rows) for n, rows in enumerate(self._slices(scope)) if row <= rows.stop)
        parent, name = scope.parents[n], f"the weight of {scope.parents[n].name}"
        if self.coding == "dummy" and parent.states:
            ranks = references.ranks(parent, self.reference.of_parents(scope)[n]).tolist()
            name += f" = {parent.states[ranks.index(row - rows.start)]}"
        return name, listed(parameters["weights"][row - 1], "")

    @abstractmethod
    def exact_rows(self, odds: Residues, scope: Scope) -> tuple[Residues, Residues]:
        """From exp(predictors) to each case's probabilities, and their logarithms' slopes by the predictors."""

    def inexact(self, parameters: Parameters, fixed: bool) -> str:
        return f"is a fixed {self.name} node with values" if fixed else ""

    def has_zeros(self, parameters: Parameters, fixed: bool) -> bool:
        return False

    def rational(self, point: Residues, parameters: Parameters, scope: Scope) -> Rational:
        """The point holds the exponentials of the weights, in which the table is rational."""
        features, ties = self._design(scope, every_row(scope.shape)).astype(np.int64), self._ties(scope)
        table, slopes = self.exact_rows(monomials(point[ties], features), scope)
        return of_monomials(table, modular.times(table[..., None], slopes), features, ties)

    def rational_cells(self, scope: Scope) -> int:
        return monomial_cells(scope)


def _weights(values: Values, item: Item, fills: bool, shape: tuple[int, ...], parent: Variable) -> Floats | float:
    weights = values.number(item) if fills else values.array(item, shape, f"the weights of {parent.name}")
    if np.any(np.abs(weights) > 1e100):
        raise PgmcountError(f"a weight of {parent.name} is too large to add up", item.place, "Keep it below 1e100.")
    return weights
