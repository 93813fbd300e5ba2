"""Exact arithmetic on arrays, modulo a prime that is small enough for products to fit 64 bits."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

Residues = NDArray[np.int64]
PRIME = 2**31 - 1


def reduced(numbers: Residues) -> Residues:
    return numbers - numbers // PRIME * PRIME  # NumPy divides by a constant several times faster than it takes %


def times(a: Residues, b: Residues) -> Residues:
    return reduced(a * b)


def power(base: Residues, exponents: Residues | int) -> Residues:
    result = np.ones(np.broadcast_shapes(base.shape, np.shape(exponents)), np.int64)
    for bit in range(int(np.max(exponents, initial=0)).bit_length()):
        result, base = np.where((exponents >> bit) & 1, times(result, base), result), times(base, base)
    return result


def inverse(numbers: Residues) -> Residues:
    return power(numbers, PRIME - 2)


def running_product(numbers: Residues) -> Residues:
    """Along the last axis, beginning with the empty product."""
    found = np.ones((*numbers.shape[:-1], numbers.shape[-1] + 1), np.int64)
    for k in range(numbers.shape[-1]):
        found[..., k + 1] = times(found[..., k], numbers[..., k])
    return found


def distributions(rows: NDArray[np.float64]) -> Residues:
    """Rows of probabilities as the fractions that were meant: 0.1 is a tenth, and 0.333... a third."""
    distinct, positions = np.unique(rows, return_inverse=True)
    fractions = map(_meant, distinct.tolist())
    found = np.array([f.numerator * pow(f.denominator, PRIME - 2, PRIME) % PRIME for f in fractions], np.int64)
    found = found[positions].reshape(rows.shape)
    return times(found, inverse(reduced(found.sum(-1, keepdims=True))))


def _meant(number: float) -> Fraction:
    simple = Fraction(number).limit_denominator(10**6)
    return simple if abs(simple - number) <= 1e-15 and (simple or not number) else Fraction(f"{number:.15g}")


def product(a: Residues, b: Residues) -> Residues:
    """A matrix product. In halves of 16 bits its sums are exact as floats, which multiply far faster."""
    (a_high, a_low), (b_high, b_low) = (((m >> 16).astype(float), (m & 0xFFFF).astype(float)) for m in (a, b))
    high, middle = (a_high @ b_high).astype(np.int64), (a_high @ b_low + a_low @ b_high).astype(np.int64)
    return reduced(2 * high + (reduced(middle) << 16) + (a_low @ b_low).astype(np.int64))  # 2^32 is 2


class RowSpace:
    """The span of some rows, in reduced echelon form. Only the columns without a pivot are kept."""

    def __init__(self, columns: int) -> None:
        self.pivots, self.free = np.empty(0, int), np.arange(columns)
        self.rest = np.empty((0, columns), np.int64)

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def add(self, rows: Residues) -> None:
        rows, pivots = _echelon(reduced(rows[:, self.free] - product(rows[:, self.pivots], self.rest)))
        left = np.delete(np.arange(len(self.free)), pivots)
        rows = rows[:, left]
        self.rest = np.vstack([reduced(self.rest[:, left] - product(self.rest[:, pivots], rows)), rows])
        self.pivots, self.free = np.append(self.pivots, self.free[pivots]), self.free[left]

    def undetermined(self) -> NDArray[np.intp]:
        """The columns in which some vector of the null space is not 0."""
        return np.append(self.free, self.pivots[self.rest.any(1)])


def _echelon(rows: Residues) -> tuple[Residues, NDArray[np.intp]]:
    kept, pivots = [], []
    for n in range(len(rows)):
        if rows[n].any():
            pivot = int((rows[n] != 0).argmax())
            row = reduced(rows[n] * pow(int(rows[n, pivot]), -1, PRIME))
            rows = reduced(rows - rows[:, pivot, None] * row)
            rows[n] = row
            kept.append(n)
            pivots.append(pivot)
    return rows[kept], np.array(pivots, np.intp)
