"""The rank of rows of long decimals, where a wide gap parts what is there from the rounding errors."""

from __future__ import annotations

from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from pgmcount.dimension.fields import Precise
from pgmcount.inference.elimination import Array


class PreciseRowSpace:
    """The span of the rows that have been added, like `modular.RowSpace`. It keeps a basis in reduced echelon form.

    A remainder is a new direction if it shows in the first third of the digits, and is nothing if it shows only in the
    last sixth. Any other is left out, and sets ``has_faint_rows``: the rank is then only a lower bound.
    """

    def __init__(self, columns: int, field: Precise) -> None:
        self._field = field
        self._least_pivot = Decimal(f"1e-{field.digits // 3}")
        self._pivot_columns = np.empty(0, int)
        self._free_columns = np.arange(columns)
        self._basis: Array = np.empty((0, columns), object)  # of shape (rank, free columns)
        self.has_faint_rows = False

    @property
    def rank(self) -> int:
        return len(self._pivot_columns)

    def add(self, rows: Array) -> None:
        """Widen the span by ``rows``, of shape (n, columns)."""
        for row in rows:
            if len(self._free_columns):
                # A row is never scaled up, since it may be nothing but rounding errors.
                self._add_row(row / max(Decimal(1), abs(row).max()))

    def _add_row(self, row: Array) -> None:
        remainder = row[self._free_columns] - row[self._pivot_columns] @ self._basis
        pivot = int(abs(remainder).argmax())
        size = abs(remainder[pivot])
        if size < self._least_pivot:
            self.has_faint_rows |= size >= self._field.noise
            return
        unit_row = remainder / remainder[pivot]
        old_rows = self._basis - self._basis[:, pivot, None] * unit_row
        self._basis = np.delete(np.vstack([old_rows, unit_row]), pivot, axis=1)
        self._pivot_columns = np.append(self._pivot_columns, self._free_columns[pivot])
        self._free_columns = np.delete(self._free_columns, pivot)

    def undetermined(self) -> NDArray[np.intp]:
        """The numbers of the columns in which some vector of the null space is not 0."""
        magnified_noise = np.asarray(self._field.noise / self._least_pivot)
        depends_on_free = (abs(self._basis) > magnified_noise).any(axis=1)
        return np.append(self._free_columns, self._pivot_columns[depends_on_free])
