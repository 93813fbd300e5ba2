"""Errors, warnings and notes, on standard error."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

import typer

from pgmcount.cli import terminal
from pgmcount.errors import MOST_PROBLEMS, PgmcountError, PgmcountNote, PgmcountWarning, describe

_MOST_WARNINGS = 10


def say(kind: str, colour: str, text: str) -> None:
    """Print ``kind: text``, with the kind in `colour` on a terminal that shows colours."""
    label = f"{kind}:"
    shows_colours = sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if shows_colours:
        label = typer.style(label, fg=colour, bold=True)
    _print(f"{label} {text}")


def _print(line: str) -> None:
    try:
        print(line, file=sys.stderr)
    except OSError:  # nobody is listening, which changes neither the work nor its status
        terminal.abandon(sys.stderr)


def report_error(error: PgmcountError) -> None:
    """Print each of the problems that `error` holds, with blank lines between them."""
    for position, problem in enumerate(error.errors):
        if position > 0:
            _print("")
        say("error", "red", describe(problem))
    if len(error.errors) >= MOST_PROBLEMS:
        _print(f"\nStopped after {len(error.errors)} errors.")


def report_warnings() -> None:
    """From here on, print each of our warnings and notes once, without the line of Python that raised it."""
    warnings.simplefilter("always", PgmcountWarning)
    warnings.showwarning = _WarningPrinter().show


class _WarningPrinter:
    """Takes the place of `warnings.showwarning`, to which it passes other libraries' warnings."""

    def __init__(self) -> None:
        self.show_foreign_warning = warnings.showwarning
        self.seen_notes: set[str] = set()
        self.seen_warnings: set[str] = set()

    def show(self, message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, PgmcountNote):
            self.show_note(str(message))
        elif issubclass(category, PgmcountWarning):
            self.show_warning(str(message))
        else:
            self.show_foreign_warning(message, category, *args, **kwargs)

    def show_note(self, text: str) -> None:
        if text not in self.seen_notes:
            self.seen_notes.add(text)
            say("note", "cyan", text)

    def show_warning(self, text: str) -> None:
        if text in self.seen_warnings:
            return
        self.seen_warnings.add(text)
        if len(self.seen_warnings) <= _MOST_WARNINGS:
            say("warning", "yellow", text)
        elif len(self.seen_warnings) == _MOST_WARNINGS + 1:
            say("warning", "yellow", "further warnings are left out")
