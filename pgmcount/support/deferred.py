"""Work that waits until its result is wanted."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Deferred(Generic[T]):
    """Calling it does the ``work`` once, and lets go of what that needed. A copy or a pickle holds just the result."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._lock = Lock()

    def __call__(self) -> T:
        with self._lock:
            result = self._work()
            self._work = partial(_same, result)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (partial(_same, self()),)


def _same(result: T) -> T:
    return result
