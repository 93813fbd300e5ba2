"""The state that a real value means, for a node that has levels, as Netica's may."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise


def state_at(value: float, levels: Sequence[float], state_count: int) -> int | None:
    """The position of the state that a value means, or None.

    Parameters
    ----------
    value
        The real value.
    levels
        The value of each state or, if there is one more, the ends of the states' intervals, rising or falling.
    state_count
        The node's number of states.
    """
    if len(levels) != state_count + 1:
        return levels.index(value) if value in levels else None
    intervals = [sorted(ends) for ends in pairwise(levels)]
    for position, (low, high) in enumerate(intervals):
        if low <= value < high or low == value == high:
            return position
    # An upper end belongs to its interval only if no other interval starts there.
    for position, (_, high) in enumerate(intervals):
        if value == high:
            return position
    return None
