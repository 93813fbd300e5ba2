"""Noisy-OR and noisy-MAX: each cause acts alone, and the node takes the highest level that any gives it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from pgmcount import sticks
from pgmcount.errors import PgmcountError, plural
from pgmcount.families import gates, references
from pgmcount.families.base import (
    REFERENCE,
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
    prepared,
)
from pgmcount.families.rational import Rational, monomial_cells, monomials, of_monomials
from pgmcount.families.scope import Cases, Scope, Variable, every_row
from pgmcount.families.values import Values, by_parent, keyed_by_parent
from pgmcount.language import document
from pgmcount.language.document import Item, Pairs, Scalar
from pgmcount.language.expressions import Env
from pgmcount.priors import Prior, RowPrior
from pgmcount.support import modular
from pgmcount.support.arrays import Column, Floats, consecutive
from pgmcount.support.modular import Residues


@dataclass(frozen=True)
class NoisyOr(Family):
    """``causes`` has a row for each non-reference state of each parent, then one for the leak. Columns go by level."""

    names = ("noisy-or", "noisy-max")
    options: ClassVar = {
        "leak": Key("false: the node stays in its reference state without a cause."),
        "reference": REFERENCE,
    }
    value_keys: ClassVar = {
        "leak": "The node's distribution without a cause (for two states, one number), or false.",
        "effects": "For each parent, a row for each non-reference state: the node under that cause alone.",
    }
    prior_kind = "rows"

    leak: bool = True

    @classmethod
    def configure(cls, keys: Given, names: Collection[str]) -> tuple[Self, Given]:
        family, values = super().configure(keys, names)
        leak = keys.get("leak")
        if isinstance(leak, Scalar) and leak.text.lower() in document.FLAGS:
            return replace(family, leak=document.flag(leak)), {k: v for k, v in values.items() if k != "leak"}
        return family, values

    def count(self, sizes: Sizes, values: Values) -> Amount:
        return (sizes.states - 1) * (sizes.dummies + int(self.leak))

    def levels(self, scope: Scope) -> Column:
        """Each state's level. As the order is kept or reversed, it is also each level's state."""
        return references.levels(scope.node, self.reference.of_node(scope))

    def _slices(self, scope: Scope) -> list[slice]:
        return consecutive(parent.size - 1 for parent in scope.parents)

    def _causes(self, scope: Scope) -> int:
        return sum(scope.shape) - len(scope.parents) + self.leak

    def reference_states(self, scope: Scope) -> dict[str, str]:
        self.levels(scope)
        return self.reference.names(scope, own=True)

    def read(self, values: Values, scope: Scope) -> Parameters:
        if not values.given:
            return Parameters()
        place = next(iter(values.given.values())).place
        if self.leak and "leak" not in values.given:
            raise PgmcountError(
                f"{scope.title} has `effects`, but no `leak`", place, "Give the leak, or write leak: false."
            )
        if scope.rows > 1 and "effects" not in values.given:
            raise PgmcountError(f"{scope.title} has a `leak`, but no `effects`", place, "Give both, or neither.")
        self.reference_states(scope)
        rows = []
        items = by_parent(values.given["effects"], scope, "effects") if "effects" in values.given else []
        for parent, item in zip(scope.parents, items, strict=False):
            name = f"the effect of {parent.name} on {scope.node.name}"
            rows += [self._row(values, one, scope, name) for one in (_effects(*item, parent) if item else [])]
        if self.leak:
            rows.append(self._row(values, values.given["leak"], scope, f"the leak of {scope.node.name}"))
        return Parameters({"causes": np.reshape(rows, (-1, scope.node.size))})

    def _row(self, values: Values, item: Item, scope: Scope, name: str) -> Floats:
        if scope.node.size != 2 or not isinstance(item, Scalar):
            return values.distribution(item, scope.node, name)[self.levels(scope)]
        chance = values.number(item)
        if not 0 <= chance <= 1:
            raise PgmcountError(f"{name} is {chance:g}", item.place, "Give a probability, from 0 to 1.")
        return np.array([1 - chance, chance])

    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        causes = parameters["causes"]
        rows = causes[:, 1] if scope.node.size == 2 else causes[:, self.levels(scope)]
        effects = keyed_by_parent([rows[part] for part in self._slices(scope)], scope)
        return ({"leak": rows[-1]} if self.leak else {}) | ({"effects": effects} if effects or not self.leak else {})

    def cells(self, scope: Scope, structure: Any) -> int:
        return self._causes(scope) * scope.node.size

    def draw(
        self, structure: Any, scope: Scope, prior: Prior, env: Env, size: tuple[int, ...], rng: np.random.Generator
    ) -> Numbers:
        assert isinstance(prior, RowPrior)
        support = np.ones((self._causes(scope), scope.node.size), bool)
        return {"causes": prior.draw(env, support, scope.rows, size, rng)[..., self.levels(scope)]}

    def active(self, scope: Scope) -> list[Column]:
        """For each parent and each of its states, its row of ``causes``; -1 for the reference."""
        found = zip(scope.parents, self.reference.of_parents(scope), self._slices(scope), strict=True)
        ranks = [(references.ranks(parent, reference), rows.start) for parent, reference, rows in found]
        return [np.where(rank > 0, start + rank - 1, -1) for rank, start in ranks]

    def _present(self, scope: Scope, cases: Cases) -> Floats:
        """Marks each case's causes."""
        found = np.zeros((cases.n, self._causes(scope) + 1))
        found[:, -2:-1] = self.leak
        for rows, column in zip(self.active(scope), cases.parents, strict=True):
            found[np.arange(cases.n), rows[column]] = 1
        return found[:, :-1]

    def fit(self, task: Task) -> Fitted:
        """A prior has no exact posterior mean here. It counts as imagined cases in which each cause acts alone."""
        scope, count = task.scope, self._causes(task.scope)
        if not count or scope.node.size == 1:
            return Fitted(Parameters({"causes": np.ones((count, scope.node.size))}))
        imagined = []
        if isinstance(task.prior, RowPrior):
            support = np.ones((count, scope.node.size), bool)
            a, b = task.prior.breaks(task.env, support, scope.rows)
            cases = task.prior.mean(task.env, support, scope.rows, 0.0 * support) * (a + b)[:, :1]
            imagined = [(np.eye(count), cases[:, self.levels(scope)])]

        def part(one: Weighted) -> tuple[Floats, Floats]:
            assert isinstance(one.family, NoisyOr)
            return one.family._present(one.scope, one.cases), one.outcome[:, one.family.levels(one.scope)]

        parts = prepared(task.data, part)
        causes = gates.fit_causes(lambda: chain(parts(), imagined), self.leak, task.tolerance)
        return Fitted(Parameters({"causes": causes}), np.sum([weights.sum(1) @ x for x, weights in parts()], axis=0))

    def describe(self, parameters: Parameters) -> str:
        kind = "MAX" if parameters["causes"].shape[1] > 2 else "OR"
        return f"a noisy-{kind}{'' if self.leak else ' without a leak'}"

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        causes = (
            f"the cause {parent.name} = {parent.states[rows.tolist().index(row)]}"
            for parent, rows in zip(scope.parents, self.active(scope), strict=True)
            if row in rows
        )
        return next(causes, "the leak"), listed(parameters["causes"][row, self.levels(scope)])

    def has_zeros(self, parameters: Parameters, fixed: bool) -> bool:
        return fixed or not self.leak

    def rational(self, point: Residues, parameters: Parameters, scope: Scope) -> Rational:
        """The point holds each cause's chance of staying at or below each level but the highest."""
        ties, size = np.arange(len(point)).reshape(self._causes(scope), scope.node.size - 1), scope.node.size
        present = self._present(scope, every_row(scope.shape)).astype(np.int64)
        at_most = monomials(point[ties], present)
        table = modular.reduced(np.diff(at_most, prepend=0, append=1))
        signs = np.eye(size, size - 1, dtype=np.int64) - np.eye(size, size - 1, -1, np.int64)
        slopes, levels = modular.reduced(signs * at_most[:, None, :]), self.levels(scope)
        return of_monomials(table[:, levels], slopes[:, levels], present, ties)

    def exact_table(self, parameters: Parameters, scope: Scope) -> Residues:
        at_most = modular.reduced(modular.distributions(parameters["causes"]).cumsum(1))
        return self.rational(at_most[:, :-1].ravel(), parameters, scope).table

    def rational_cells(self, scope: Scope) -> int:
        return monomial_cells(scope)

    def probabilities(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        # The chance of staying at or below a level is a product over the causes, so its logarithm is a sum.
        logs = _log_at_most(parameters["causes"])
        logs = np.concatenate([logs, np.zeros((*logs.shape[:-2], 1, scope.node.size))], axis=-2)
        total = np.array(np.broadcast_to(logs[(*cases.lead, -1 - self.leak)], (cases.n, scope.node.size)))
        for rows, column in zip(self.active(scope), cases.parents, strict=True):
            total += logs[(*cases.lead, rows[column])] if cases.lead else logs[rows].take(column, axis=0)
        found = np.exp(total)
        with np.errstate(invalid="ignore"):
            found[:, 1:] *= np.nan_to_num(-np.expm1(np.minimum(total[:, :-1] - total[:, 1:], 0)))
        return np.asarray(np.abs(found[:, self.levels(scope)]))


def _log_at_most(rows: Floats) -> Floats:
    """log P(level ≤ k), from whichever side keeps its digits."""
    below = np.cumsum(rows, axis=-1)
    above = np.zeros_like(rows)
    above[..., :-1] = sticks.tail_sums(rows)
    with np.errstate(divide="ignore"):
        return np.where(below < 0.5, np.log(below), np.log1p(-np.minimum(above, 1)))


def _effects(item: Item, fills: bool, parent: Variable) -> list[Item]:
    """A parent's rows, one for each of its non-reference states."""
    count, inner = parent.size - 1, document.items(item)
    if fills:
        return [item] * count
    if count == 1 and len(inner) != 1:
        return [item]
    if len(inner) != count or (count > 1 and isinstance(item, Pairs)):
        message = f"{parent.name} needs {plural(count, 'row')} in `effects`, but has {len(inner)}"
        raise PgmcountError(message, item.place, "List one for each of its states but the reference.")
    return inner
