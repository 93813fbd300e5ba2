"""Drawing from rows of probabilities. A row is a stick, and a draw is the piece on which a uniform number falls.

The piece is found by binary search or, where many draws are made, in a guide table of the number's top byte.
Both ways give the same state.
"""

from __future__ import annotations

import threading

import numpy as np

from pgmcount.sampling.stream import BITS, LOW_BITS, Uniforms, Words
from pgmcount.support.arrays import Column, Floats, narrowest

BYTE_VALUES = 256
# A guide table pays for its building only within these bounds.
_MOST_GUIDE_CELLS = 1 << 24
_MOST_GUIDE_CELLS_PER_DRAW = 8
_FEWEST_GUIDED_DRAWS = 2000
_FEW_CELLS = 1000  # so few breaks are all compared, which takes the fewest calls
# NumPy hands Python's lock over at every call. Two threads that both make short calls do little but pass it.
_SHORT_CALLS = threading.Lock()


def breaks_of(rows: Floats) -> Words:
    """The cumulative probabilities of ``rows``, scaled to integers up to 2^63. Both have the shape (..., K).

    The rows need not sum to 1. The last column of the result is 2^63, which no uniform number reaches.
    """
    ends = np.cumsum(rows, axis=-1)
    # Dividing by the last sum puts the end of the last possible state at exactly 1, so no impossible one is drawn.
    ends /= ends[..., -1:].copy()
    ends *= 2.0**BITS
    return ends.astype(np.uint64)


def search(breaks: Words, rows: Column, uniform: Words) -> Column:
    """Each case's state, of shape (n,): how many breaks of its row are at or below its uniform number.

    ``breaks``, of shape (rows, K), comes from `breaks_of`. ``rows`` and ``uniform``, of shape (n,), have each case's
    row and number. All the cases go through the log2(K) steps of a binary search together.
    """
    states = breaks.shape[-1]
    if len(rows) * states <= _FEW_CELLS:
        passed = breaks.take(rows, axis=0) <= uniform[:, None]
        return np.asarray(passed.argmin(1))
    flat_breaks = breaks.reshape(-1)
    row_starts = np.multiply(rows, states, dtype=np.intp)
    candidates = states  # how many consecutive states a case may still be in
    lowest = row_starts.copy()  # where the first of them is in the flat breaks, for each case
    while candidates > 1:
        half = candidates // 2
        # This is flat_breaks[lowest + half - 1], without the array of sums or a check of the bounds.
        passed = flat_breaks[half - 1 :].take(lowest, mode="clip") <= uniform
        lowest += passed if half == 1 else passed * half  # a multiplication by 1 would cost a pass over the cases
        candidates -= half
    lowest -= row_starts
    return lowest


def guide_pays(shape: tuple[int, ...], draws: int) -> bool:
    """Whether so many draws repay a guide to a table of this shape, which is (rows, K)."""
    rows, states = shape
    is_small = BYTE_VALUES * rows <= min(_MOST_GUIDE_CELLS_PER_DRAW * draws, _MOST_GUIDE_CELLS)
    states_fit_a_byte = states < BYTE_VALUES
    return is_small and states_fit_a_byte and draws >= _FEWEST_GUIDED_DRAWS


class Sticks:
    """``rows`` of probabilities, of shape (..., K), made ready to be drawn from ``n`` times in all.

    Attributes
    ----------
    size
        K, the number of states.
    breaks
        The rows' `breaks_of`, of shape (rows, K).
    guide
        The guide table, of shape (rows × 256,), or None where one would not pay. For each row and top byte it has
        the state that is drawn, or K where the byte alone does not settle that.
    """

    def __init__(self, rows: Floats, n: int) -> None:
        self.size = rows.shape[-1]
        self.breaks = breaks_of(rows.reshape(-1, self.size))
        self.guide = self._guide_table() if guide_pays(self.breaks.shape, n) else None
        self._top_byte_suffices = self.guide is not None and self.guide.max() < self.size
        # Shifting out the bit of 2^63 leaves nothing where every break is at one of the stick's ends.
        self._is_deterministic = self._top_byte_suffices and not (self.breaks << np.uint64(64 - BITS)).any()

    def _guide_table(self) -> Column:
        top_bytes, low_bits = np.divmod(self.breaks, np.uint64(1 << LOW_BITS))
        ends = top_bytes.astype(np.intp)
        # Each state fills the cells from the top byte of the break before it up to that of its own.
        states = np.tile(np.arange(self.size, dtype=np.uint8), len(ends))
        cells_per_state = np.diff(ends, prepend=0).reshape(-1)
        guide = np.repeat(states, cells_per_state)
        # A break with low bits lies inside a cell, which it leaves undecided.
        rows, columns = np.nonzero(low_bits)
        guide[BYTE_VALUES * rows + ends[rows, columns]] = self.size
        return guide

    def draw(self, rows: Column, stream: Uniforms, start: int, out: Column) -> None:
        """Write each case's state to ``out``, of shape (n,). ``rows``, of shape (n,), says which row it is drawn from.

        Case i uses the number of ``stream`` at ``start + i``.
        """
        if self.guide is None or len(out) * self.size <= _FEW_CELLS:
            out[:] = search(self.breaks, rows, stream.uniform(start, len(out)))
            return
        if self._is_deterministic:
            state_of_row = self.guide[::BYTE_VALUES]
            state_of_row.take(rows, out=out, mode="clip")
            return

        top_bytes = stream.top(start, len(out))
        if len(self.breaks) == 1:
            cells = top_bytes
        else:
            cells = np.multiply(rows, BYTE_VALUES, dtype=narrowest(len(self.guide)), casting="unsafe")
            cells |= top_bytes
        self.guide.take(cells, out=out, mode="clip")
        if self._top_byte_suffices:
            return

        (undecided,) = (out == self.size).nonzero()
        if len(undecided):
            with _SHORT_CALLS:
                uniform = stream.completed(top_bytes[undecided], start, undecided)
                out[undecided] = search(self.breaks, rows[undecided], uniform)
