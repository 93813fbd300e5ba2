"""A named array at set sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmcount.declaration.parameters import ArrayEntry
from pgmcount.support.arrays import Column, Ints

ABSENT = -1  # in place of an element's position


@dataclass(frozen=True, eq=False)
class NamedArray:
    """The elements of an array. Its values are a flat vector with a number for each, in this order."""

    entry: ArrayEntry
    subscripts: Ints  # (elements, axes), rising, with the last axis changing fastest

    def __len__(self) -> int:
        return len(self.subscripts)

    def positions(self, subscripts: Sequence[Column]) -> Ints:
        """The positions of the elements with these subscripts, which broadcast; `ABSENT` where there is none."""
        lows, box = self._box
        inside = np.array(True)
        offsets = []
        for along, low, length in zip(subscripts, lows.tolist(), box.shape, strict=True):
            inside = inside & (along >= low) & (along < low + length)
            offsets.append(np.clip(along - low, 0, length - 1))
        return np.where(inside, box[tuple(offsets)], ABSENT)

    @cached_property
    def _box(self) -> tuple[Ints, Ints]:
        """The least subscript on each axis, and from there to the greatest, each element's position."""
        axes = self.subscripts.shape[1]
        if not len(self):
            return np.zeros(axes, np.int64), np.full((1,) * axes, ABSENT)
        lows = self.subscripts.min(axis=0)
        box = np.full(self.subscripts.max(axis=0) - lows + 1, ABSENT)
        box[tuple((self.subscripts - lows).T)] = np.arange(len(self)) if axes else 0
        return lows, box
