"""Some rows of data, as a column for each node."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmcount.support.arrays import Column, Floats, Mask

GAP = -1  # in the place of a state's position


def gaps_in(column: Column) -> Mask:
    """Which cells are gaps, in the column's own shape."""
    return np.isnan(column) if column.dtype.kind == "f" else np.asarray(column == GAP)


@dataclass(frozen=True)
class Batch:
    """Some rows of data.

    Attributes
    ----------
    columns
        By node: its states' positions, of shape (rows,), or a gaussian node's values, of shape (rows, dimensions).
        Where a batch has gaps, they are `GAP` among positions and NaN among values.
    weights
        How many cases each row stands for, of shape (rows,). None if each is one case.
    """

    columns: dict[str, Column]
    weights: Floats | None = None

    def cases(self, rows: Mask) -> float:
        """How many cases the marked rows stand for."""
        if self.weights is None:
            return int(np.count_nonzero(rows))
        return float(self.weights[rows].sum())
