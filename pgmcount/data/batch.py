"""Some rows of data, as a column for each node."""

from __future__ import annotations

from dataclasses import dataclass

from pgmcount.support.arrays import Column, Floats


@dataclass(frozen=True)
class Batch:
    """Some rows of data.

    Attributes
    ----------
    columns
        By node: its states' numbers, of shape (rows,), or a gaussian node's values, of shape (rows, dimensions).
    weights
        How many cases each row stands for, of shape (rows,). None if each is one case.
    """

    columns: dict[str, Column]
    weights: Floats | None = None
