"""The tables of the built-in families in long decimals, for a block that they share with a formula that needs those."""

from __future__ import annotations

import numpy as np

from pgmcount.dimension import links
from pgmcount.dimension.fields import Precise
from pgmcount.dimension.functions import sigmoid
from pgmcount.families.algebraic import Algebraic
from pgmcount.families.base import Numbers
from pgmcount.families.deterministic import Deterministic
from pgmcount.families.linear import Linear
from pgmcount.families.noisy_or import NoisyOr
from pgmcount.families.rational import Rational
from pgmcount.families.rows import RowFamily
from pgmcount.families.scope import Scope, every_row
from pgmcount.families.sigmoid import Sigmoid
from pgmcount.inference.elimination import Array


def free_table(field: Precise, family: Algebraic, point: Array, numbers: Numbers | None, scope: Scope) -> Rational:
    """Like `Algebraic.rational`, at a ``point`` of numbers between 0 and 1."""
    if isinstance(family, Linear):
        return _regression(field, family, point - field.constants(0.5), scope)
    if isinstance(family, NoisyOr):
        return _noisy_or(field, family, point, scope)
    assert isinstance(family, RowFamily | Deterministic)
    return _affine(field, family, point / scope.node.size, numbers, scope)


def fixed_table(field: Precise, family: Algebraic, numbers: Numbers, scope: Scope) -> Array:
    """Like `Algebraic.exact_table`."""
    if isinstance(family, NoisyOr):  # its table in floats is a product only up to their rounding
        at_most = field.distributions(numbers["causes"]).cumsum(axis=1)
        return _noisy_or(field, family, at_most[:, :-1].ravel(), scope).table
    return field.distributions(family.table(numbers, scope))


def _affine(field: Precise, family: Algebraic, point: Array, numbers: Numbers | None, scope: Scope) -> Rational:
    """A table whose cells are its parameters, or 1 less their sum. Its exact form at 0 tells which are which."""
    at_zero = family.rational(np.zeros(len(point), np.int64), numbers, scope)
    slopes = field.constants(np.where(at_zero.slopes == 1, 1, -1))
    cells = field.constants(at_zero.table).ravel()
    np.add.at(cells, at_zero.cells, slopes * point[at_zero.columns])
    return at_zero._replace(table=cells.reshape(at_zero.table.shape), slopes=slopes)


def _regression(field: Precise, family: Linear, point: Array, scope: Scope) -> Rational:
    design = field.constants(family.design(scope, every_row(scope.shape)))
    ties = family.ties(scope)
    predictors = design @ point[ties]
    if not isinstance(family, Sigmoid):
        shares = field.each(sigmoid, predictors)
        slopes = field.note(shares * (1 - shares))
        return links.of_breaks(field, _by_features(shares, design[:, :, None] * slopes[:, None, :], ties))
    # The reference state has the score 0, and no parameter.
    reference = family.reference.of_node(scope)
    scores = np.insert(predictors, reference, 0, axis=1)
    is_free = np.arange(scope.node.size) != reference
    slopes = design[:, :, None] * is_free.astype(int)
    return links.of_scores(field, _by_features(scores, slopes, np.insert(ties, reference, 0, axis=1)))


def _noisy_or(field: Precise, family: NoisyOr, point: Array, scope: Scope) -> Rational:
    """The point holds each cause's chance of staying at or below each level but the highest.

    The derivatives are by its logarithms, which only scales the Jacobian's columns.
    """
    present = family.present(scope, every_row(scope.shape)).astype(int)[:, :, None]
    ties = np.arange(len(point)).reshape(present.shape[1], scope.node.size - 1)
    at_most = field.note(np.where(present, point[ties], 1).prod(axis=1))
    by_level = links.of_cumulative(field, _by_features(at_most, present * at_most[:, None, :], ties))
    return links.in_order(by_level, family.levels(scope))


def _by_features(values: Array, slopes: Array, ties: Array) -> Rational:
    """``values`` (rows, states), with ``slopes`` (rows, features, states) by the columns in ``ties``."""
    rows, features, states = np.nonzero(slopes)
    return Rational(values, rows * values.shape[1] + states, ties[features, states], slopes[rows, features, states])
