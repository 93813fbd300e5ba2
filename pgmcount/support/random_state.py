"""Leaving the state of Python's `random` module as the caller seeded it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Undo the draws that another library makes from `random` inside the block."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
