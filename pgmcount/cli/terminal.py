"""Results to standard output; errors, warnings and notes to standard error."""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from pgmcount.errors import MOST_PROBLEMS, PgmcountError, PgmcountNote, PgmcountWarning, describe
from pgmcount.support import progress

if TYPE_CHECKING:
    from pgmcount.results import Result

_MOST_WARNINGS = 10
_QUIET_SECONDS = 0.7


def say(kind: str, colour: str, text: str) -> None:
    label = f"{kind}:"
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        label = typer.style(label, fg=colour, bold=True)
    print(label, text, file=sys.stderr)


def report_error(error: PgmcountError) -> None:
    for n, one in enumerate(error.errors):
        print(file=sys.stderr, end="\n" if n else "")
        say("error", "red", describe(one))
    if len(error.errors) >= MOST_PROBLEMS:
        print(f"\nStopped after {len(error.errors)} errors.", file=sys.stderr)


def report_warnings() -> None:
    """Print each of our warnings once, and without the line of Python that raised it."""
    seen: set[str] = set()
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if not issubclass(category, PgmcountWarning):
            usual(message, category, *rest, **more)
        elif issubclass(category, PgmcountNote):
            if str(message) not in notes:
                notes.add(str(message))
                say("note", "cyan", str(message))
        elif str(message) not in seen:
            seen.add(str(message))
            if len(seen) <= _MOST_WARNINGS + 1:
                say(
                    "warning",
                    "yellow",
                    str(message) if len(seen) <= _MOST_WARNINGS else "further warnings are left out",
                )

    notes: set[str] = set()
    warnings.simplefilter("always", PgmcountWarning)
    warnings.showwarning = show


@contextmanager
def standard_output(streamed: bool = False) -> Iterator[None]:
    """A reader that has seen enough, such as head, ends the command quietly."""
    if streamed and sys.stdout.isatty():
        progress.display.set(progress.silent)  # a bar would be drawn over the rows
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more when it exits
        if not isinstance(error, BrokenPipeError):
            raise PgmcountError(f"cannot write the output: {error.strerror}") from None


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """Graphviz and its font library write their own remarks straight to standard error."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


@contextmanager
def progress_bar(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """It appears once the work has taken a moment, and goes when that is done."""
    start, done = time.monotonic(), 0.0
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and time.monotonic() > start + _QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(title, total=total)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def show(result: Result, format: str, **options: Any) -> None:
    from pgmcount import report

    with standard_output():
        if format != "text":
            sys.stdout.buffer.write(
                report.render(result, format, **options).encode("utf-8", "backslashreplace") + b"\n"
            )
            return
        from rich.console import Console

        from pgmcount.report import text

        console = Console(highlight=False, color_system=None if os.environ.get("NO_COLOR") else "auto")
        if not console.is_terminal and "COLUMNS" not in os.environ:
            console.width = 100
        with console.capture() as captured:
            text.show(report.page_of(result, **options), console)
        sys.stdout.write(captured.get())
