"""Boxes of plain numbers round the parts of an array, which show at a glance that two parts cannot meet.

An array may be declared in hundreds of pieces, and algebra on every pair of them would take minutes. An extent may be
too large, but never too small, so the algebra is needed only where two extents overlap.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pgmcount.declaration import affine
from pgmcount.declaration.entries import Span, ends
from pgmcount.language.expressions import Expr

Extent = list[tuple[int, int]]  # on each axis, the lowest and the highest subscript
FAR = 2**62  # stands for every number beyond it, and for an end that is not known
WHOLE_AXIS = (-FAR, FAR)


def extent_of(subscripts: Sequence[Expr | Span], plate: Sequence[tuple[str, Span]]) -> Extent:
    """A box that holds all the values of ``subscripts`` over ``plate``, at any values of the symbols."""
    extent = []
    for low, high in map(ends, subscripts):
        lowest = affine.lower_bound(low, plate)
        negated_highest = affine.lower_bound(Expr("negative", (high,)), plate)
        extent.append(axis_extent(lowest, None if negated_highest is None else -negated_highest))
    return extent


def axis_extent(lowest: int | None, highest: int | None) -> tuple[int, int]:
    """The extent on one axis. None is an end that is not known."""
    return -FAR if lowest is None else _clipped(lowest), FAR if highest is None else _clipped(highest)


def _clipped(number: int) -> int:
    return max(-FAR, min(number, FAR))


class Extents:
    """The ``extents`` of the parts of one array, of which there is at least one."""

    def __init__(self, extents: Sequence[Extent]) -> None:
        bounds = np.array(extents, np.int64)  # (parts, axes, 2)
        self._lowest, self._highest = bounds[..., 0], bounds[..., 1]

    def overlapping(self, extent: Extent) -> list[int]:
        """The positions of the parts that may have a point in ``extent``, in rising order."""
        lowest, highest = np.array(extent, np.int64).T
        overlaps = (self._lowest <= highest) & (self._highest >= lowest)
        return [int(position) for position in np.flatnonzero(overlaps.all(axis=1))]
