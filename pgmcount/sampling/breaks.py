"""Drawing from rows of probabilities. A row is a stick, and a draw is the piece on which a uniform number falls."""

from __future__ import annotations

import threading

import numpy as np

from pgmcount.sampling.stream import BITS, LOW_BITS, Stream, Words
from pgmcount.support.arrays import Column, Floats, narrowest

_LARGEST_GUIDE = 1 << 24
# NumPy hands Python's lock over at every call. Two threads that both make short calls do little but pass it.
_SHORT_CALLS = threading.Lock()


def breaks_of(rows: Floats) -> Words:
    """Where each state ends, as an integer up to 2^63. The last column is 2^63, which no uniform number reaches."""
    ends = np.cumsum(rows, axis=-1)
    # Dividing by the last sum puts the end of the last possible state at exactly 1, so no impossible one is drawn.
    ends /= ends[..., -1:].copy()
    ends *= 2.0**BITS
    return ends.astype(np.uint64)


def search(breaks: Words, rows: Column, uniform: Words) -> Column:
    """For each case, how many of its row's breaks are at or below its number. It takes log2(K) steps."""
    size = left = breaks.shape[-1]
    flat, start = breaks.reshape(-1), np.multiply(rows, size, dtype=np.intp)
    at = start.copy()
    while left > 1:
        half = left // 2
        passed = flat[half - 1 :].take(at, mode="clip") <= uniform
        at += passed if half == 1 else passed * half
        left -= half
    at -= start
    return at


class Sticks:
    """A list of rows, ready to be drawn from ``n`` times in all."""

    def __init__(self, rows: Floats, n: int) -> None:
        self.size = rows.shape[-1]
        self.breaks = breaks_of(rows.reshape(-1, self.size))
        cells = 256 * len(self.breaks)
        pays = cells <= min(8 * n, _LARGEST_GUIDE) and n >= 2000 and self.size < 256
        self.guide = self._guide() if pays else None
        self.is_final = self.guide is not None and self.guide.max() < self.size  # the top byte settles every draw
        self.is_certain = self.is_final and not (self.breaks << np.uint64(64 - BITS)).any()  # no byte matters at all

    def _guide(self) -> Column:
        """For each row and top byte: the state, or K where a break lies inside that byte's stretch."""
        bytes_, inside = np.divmod(self.breaks, np.uint64(1 << LOW_BITS))
        ends = bytes_.astype(np.intp)
        states = np.tile(np.arange(self.size, dtype=np.uint8), len(ends))
        guide = np.repeat(states, np.diff(ends, prepend=0).reshape(-1))
        rows, columns = np.nonzero(inside)
        guide[256 * rows + ends[rows, columns]] = self.size
        return guide

    def draw(self, rows: Column, stream: Stream, start: int, out: Column) -> None:
        if self.guide is None:
            out[:] = search(self.breaks, rows, stream.uniform(start, len(out)))
            return
        if self.is_certain:
            self.guide[::256].take(rows, out=out, mode="clip")
            return
        index = top = stream.top(start, len(out))
        if len(self.breaks) > 1:
            index = np.multiply(rows, 256, dtype=narrowest(len(self.guide)), casting="unsafe")
            index |= top
        self.guide.take(index, out=out, mode="clip")
        if not self.is_final and len(undecided := np.flatnonzero(out == self.size)):
            with _SHORT_CALLS:
                out[undecided] = search(
                    self.breaks, rows[undecided], stream.completed(top[undecided], start, undecided)
                )
