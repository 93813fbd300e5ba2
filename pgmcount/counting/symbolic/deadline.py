"""A time limit on the search for a closed form.

The cases of a plate can multiply beyond any use. So the search runs inside `time_limit`, and its costly steps call
`check_time`. When time is up the search ends in NoClosedForm, and the count comes from unrolling.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pgmcount import limits
from pgmcount.counting.symbolic.algebra import NoClosedForm

_SECONDS_PER_ENTRY = 0.001
_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit(entry_count: int = 0) -> Iterator[None]:
    """Set a deadline for the block, with extra time for a file of ``entry_count`` entries. An earlier one stands."""
    seconds = limits.CLOSED_FORM_SECONDS + entry_count * _SECONDS_PER_ENTRY
    token = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def check_time() -> None:
    """Raise NoClosedForm if the deadline has passed."""
    if time.monotonic() > _deadline.get():
        raise NoClosedForm
