"""How long work says how far it is. The library shows nothing; the command line installs a display."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]  # is called with each further amount of work that is done
Display = Callable[[str, float | None], AbstractContextManager[Advance]]  # takes the arguments of `task`


@contextmanager
def silent(title: str, total: float | None) -> Iterator[Advance]:
    """The display that shows nothing."""
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=silent)


def task(title: str, total: float | None) -> AbstractContextManager[Advance]:
    """Show a task on the current display for the length of a block: ``with task(title, total) as advance:``.

    ``total`` is the whole amount of work, or None if that is unknown. Call ``advance(amount)`` as each part is done.
    """
    show = display.get()
    return show(title, total)
