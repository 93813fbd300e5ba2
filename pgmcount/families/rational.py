"""A table as a rational function of its parameters, at one point, modulo the prime."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmcount.families.scope import Scope
from pgmcount.support import modular
from pgmcount.support.arrays import Column
from pgmcount.support.modular import Residues


class Rational(NamedTuple):
    """The table, of shape (rows, states), and the entries of its Jacobian that are not 0."""

    table: Residues
    cells: Column
    columns: Column  # the parameters
    slopes: Residues

    @classmethod
    def constant(cls, table: Residues) -> Rational:
        return cls(table, *np.empty((3, 0), np.int64))


def of_rows(point: Residues, support: Column, row_of: Column) -> Rational:
    """Every cell of ``support`` is a parameter but the last of each row, which is 1 less the others."""
    size = support.shape[1]
    last = size - 1 - support[:, ::-1].argmax(1)
    free = support & (np.arange(size) != last[:, None])
    rows, numbers = np.zeros((2, *free.shape), np.int64)
    rows[free], numbers[free] = point, np.arange(len(point))
    rows[np.arange(len(rows)), last] = modular.reduced(1 - rows.sum(1))
    cases, states = np.nonzero(free[row_of])
    cells = np.concatenate([cases * size + states, cases * size + last[row_of[cases]]])
    columns, slopes = np.tile(numbers[row_of[cases], states], 2), np.repeat([1, modular.PRIME - 1], len(cases))
    return Rational(rows[row_of], cells, columns, slopes)


def monomial_cells(scope: Scope) -> int:
    """About how many numbers `of_monomials` holds: each parent has one feature at a time."""
    return scope.rows * scope.node.size**2 * (1 + len(scope.parents))


def monomials(point: Residues, features: Residues) -> Residues:
    """For each case and predictor, the product over the features of ``point ** feature``."""
    found = np.ones((len(features), point.shape[1]), np.int64)
    for base, exponents in zip(point, features.T, strict=True):
        found = modular.times(found, modular.power(base, np.arange(exponents.max() + 1)[:, None])[exponents])
    return found


def of_monomials(table: Residues, slopes: Residues, features: Residues, ties: Column) -> Rational:
    """``slopes`` are by the logarithms of the `monomials`. So are the Jacobian's, which changes no rank."""
    cases, present = np.nonzero(features)
    entries = modular.times(slopes[cases], features[cases, present, None, None])
    cells = cases[:, None, None] * table.shape[1] + np.arange(table.shape[1])[:, None]
    cells, columns = (np.broadcast_to(a, entries.shape)[entries != 0] for a in (cells, ties[present, None]))
    return Rational(table, cells, columns, entries[entries != 0])
