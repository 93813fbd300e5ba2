"""Data in the long layout, once read: sequences of steps, laid end to end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmcount.support.arrays import Column, Floats, Ints

ID, TIME = ".id", ".time"  # the columns that `sample` writes


class Track(NamedTuple):
    """The nodes of an array that differ in their first index alone: ``y[t,2]`` for all t is ``Track("y", (2,))``."""

    array: str
    further: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """Its column in the long layout: ``x``, or ``y[2]``."""
        return f"{self.array}[{','.join(map(str, self.further))}]" if self.further else self.array

    def node_at(self, index: int) -> str:
        """The name of its node with this first index."""
        return f"{self.array}[{','.join(map(str, (index, *self.further)))}]"


@dataclass(frozen=True)
class Sequences:
    """Sequences laid end to end, each with its steps in order. None is empty, and none has the weight 0.

    Columns are as in a `Batch` with gaps: states' positions of a signed type, with `GAP`, or a gaussian node's values
    with a last axis for its dimensions, with NaN. Hidden arrays and nodes have no column.

    Attributes
    ----------
    columns
        By track, its cells at all the steps, of shape (steps,) or (steps, dimensions). Where an array starts later
        or ends earlier than the sequence, the steps at which it has no node hold gaps.
    lengths
        The steps of each sequence, of shape (sequences,).
    outside
        By the name of a node outside the plate, its cell for each sequence: (sequences,) or (sequences, dimensions).
    weights
        How many cases each sequence stands for, of shape (sequences,). None if each is one.
    lines
        Each step's position among the lines of the data, from 0, of shape (steps,).
    first_index
        The first index of the nodes at the first step of a sequence.
    symbol
        The symbol that ends the first index. None if a number does; then all the sequences have one length.
    symbol_offset
        A sequence of n steps is the network with ``symbol`` set to ``n + symbol_offset``.
    """

    columns: dict[Track, Column]
    lengths: Ints
    outside: dict[str, Column]
    weights: Floats | None
    lines: Ints
    first_index: int = 1
    symbol: str | None = None
    symbol_offset: int = 0

    @property
    def starts(self) -> Ints:
        """The position of each sequence's first step, of shape (sequences,)."""
        return np.cumsum(self.lengths) - self.lengths
