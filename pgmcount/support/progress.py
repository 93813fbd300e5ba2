"""How long work says how far it is. The library shows nothing; the command line installs a display."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]


@contextmanager
def silent(title: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Callable[[str, float | None], AbstractContextManager[Advance]]] = ContextVar(
    "display", default=silent
)


def task(title: str, total: float | None) -> AbstractContextManager[Advance]:
    """Gives a function to call with each amount of work that is done."""
    return display.get()(title, total)
