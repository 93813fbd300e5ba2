"""Finding the equal rows among columns, without sorting where the cells are small whole numbers."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pgmcount.support.arrays import Column, Ints

_LARGEST_CODE = 1 << 62


def distinct_rows(columns: Iterable[Column], n_rows: int) -> tuple[Ints, Ints]:
    """The first row of each kind, of shape (kinds,), and each row's kind, of shape (rows,).

    Each column has the shape (rows,). NaN equals NaN. The columns are taken one at a time.
    """
    codes = np.zeros(n_rows, np.int64)
    n_codes = 1
    for column in columns:
        digits, base = _as_digits(column)
        if n_codes * base > _LARGEST_CODE:
            codes, n_codes = _ranks(codes)
        codes *= base
        codes += digits
        n_codes *= base
    if n_codes > n_rows:
        codes, n_codes = _ranks(codes)
    firsts = np.full(n_codes, n_rows)
    np.minimum.at(firsts, codes, np.arange(n_rows))
    occurs = firsts < n_rows
    return firsts[occurs], (np.cumsum(occurs) - 1)[codes]


def _as_digits(column: Column) -> tuple[Ints, int]:
    """Numbers from 0 that are equal where the cells are, and a bound on them."""
    if column.dtype.kind in "biu":
        lowest, highest = int(column.min()), int(column.max())
        if highest - lowest < len(column):
            return column.astype(np.int64) - lowest, highest - lowest + 1
    return _ranks(column)


def _ranks(column: Column) -> tuple[Ints, int]:
    values, ranks = np.unique(column, return_inverse=True)
    return ranks, len(values)
