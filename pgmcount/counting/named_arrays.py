"""The free parameters of a named array at set sizes, in integers.

Only the axes that a later range or the condition uses are gone through. The lengths of the others are multiplied, so
a rectangular array costs the same at any size.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmcount import limits
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry, Span
from pgmcount.declaration.parameters import ArrayEntry
from pgmcount.errors import placed
from pgmcount.language.expressions import Env
from pgmcount.model.indices import Indices
from pgmcount.model.unroll import TooLarge
from pgmcount.support.arrays import Column

_COPIES = "#copies"  # a column beside the indices: how many points of the multiplied axes each point stands for
_ROW = "#row"  # another, which numbers the rows of a simplex


class CountedArray(NamedTuple):
    """A named array, and what it adds to the count."""

    entry: ArrayEntry
    users: list[Entry]  # the entries whose formulas name it
    free: int


def count_arrays(declaration: Declaration) -> list[CountedArray]:
    """The arrays of ``declaration``, counted at the values of its symbols. Raises what `free_parameters` does."""
    users = declaration.array_users
    return [
        CountedArray(array, users[array.name], free_parameters(array, declaration.env)) for array in declaration.arrays
    ]


def free_parameters(array: ArrayEntry, env: Env) -> int:
    """The free parameters of ``array`` where the symbols have the values in ``env``.

    Raises `TooLarge` if it is ragged or has a condition, and is too large to go through.
    """
    if array.fixed:
        return 0
    points = Indices(env, {_COPIES: np.ones(1, object)}, 1)
    with placed(array.place):
        for index, span in array.axes[:-1]:
            points = _along(points, array, index, span)
        rows = points
        points = _with_column(rows, _ROW, np.arange(rows.count))
        for index, span in array.axes[-1:]:
            points = _along(points, array, index, span)
        points = points.satisfying(array.condition)

    elements = int(points.columns[_COPIES].sum())
    if array.kind != "simplex":
        return elements
    occupied_rows = np.unique(points.columns[_ROW])
    return elements - int(rows.columns[_COPIES][occupied_rows].sum())


def _along(points: Indices, array: ArrayEntry, index: str, span: Span) -> Indices:
    """The points with one more axis. Those at which its range is empty are left out."""
    lows, lengths = points.span(span)
    is_in_a_range = any(index in other.names for _, other in array.axes)
    is_in_condition = array.condition is not None and index in array.condition.names
    if not is_in_a_range and not is_in_condition:
        copies = points.columns[_COPIES] * lengths.astype(object)
        return _with_column(points, _COPIES, copies).select(np.flatnonzero(lengths))
    lengths = np.minimum(lengths, limits.ELEMENTS + 1).astype(np.int64)
    if lengths.sum() > limits.ELEMENTS:
        message = f"counting the elements of {array.name} would take more than {limits.ELEMENTS:,} steps"
        raise TooLarge(message, array.place, "Use smaller sizes.")
    return points.extended(index, lows, lengths)


def _with_column(points: Indices, name: str, column: Column) -> Indices:
    return Indices(points.symbols, {**points.columns, name: column}, points.count)
