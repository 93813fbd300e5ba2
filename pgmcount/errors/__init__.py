"""Errors and warnings. `places` holds what they point at, and `wording` the phrases that they use."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Sequence
from types import TracebackType
from typing import Any

from pgmcount.errors.places import Place, Source
from pgmcount.errors.wording import abridged, listing, plural, printable, quote, suggest

__all__ = [
    "MOST_PROBLEMS",
    "PgmcountError",
    "PgmcountNote",
    "PgmcountWarning",
    "Place",
    "Problems",
    "Source",
    "describe",
    "listing",
    "note",
    "optional",
    "placed",
    "plural",
    "printable",
    "quote",
    "suggest",
    "warn",
]

MOST_PROBLEMS = 20  # reading stops once this many independent errors are known


class PgmcountError(Exception):
    """Every error that input can cause: a faulty file, a wrong argument, or a request past a limit.

    ``str(error)`` gives each of its `errors` with the place, the line of the file and the hint.
    An error can be pickled with all its attributes, so it can come back from another process.

    Parameters
    ----------
    message : str
        What is wrong.
    place : Place, optional
        Where it is wrong. It gives `file`, `line` and `column`.
    hint : str, optional
        How to mend it.

    Attributes
    ----------
    message : str
        What is wrong, without the place or the hint.
    hint : str or None
        How to mend it, if that is known.
    file : str or None
        The name of the file at fault. For a network given as Python mappings, it is the path of keys instead.
    line : int or None
        The line of the fault, counted from 1. None if the fault has no single line.
    column : int or None
        The column of the fault, counted from 1. None if the fault has no single column.
    errors : list of PgmcountError
        This error, and then the independent ones that were found with it, in the order of their lines.

    Examples
    --------
    >>> print(PgmcountError("a node cannot have 0 states", hint="Give it 1 or more."))
    a node cannot have 0 states
      Give it 1 or more.
    """

    def __init__(self, message: str, place: Place | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self._place = place
        self._others: Sequence[PgmcountError] = ()

    @property
    def file(self) -> str | None:
        """The name of the file at fault, or None."""
        if self._place is None:
            return None
        return self._place.source.name

    @property
    def line(self) -> int | None:
        """The line of the fault, counted from 1, or None."""
        if self._place is None:
            return None
        return self._place.line or None

    @property
    def column(self) -> int | None:
        """The column of the fault, counted from 1, or None."""
        if self._place is None:
            return None
        return self._place.column or None

    @property
    def errors(self) -> list[PgmcountError]:
        """This error, and then the independent ones that were found with it."""
        return [self, *self._others]

    def __str__(self) -> str:
        return "\n\n".join(describe(error) for error in self.errors)

    def __reduce__(self) -> tuple[Any, ...]:
        # By default, unpickling calls the class with the message, but a subclass may take other arguments.
        return _without_init, (type(self), self.args), self.__dict__


def _without_init(kind: type[PgmcountError], args: tuple[object, ...]) -> PgmcountError:
    """An error whose attributes are yet to be filled in by `pickle`."""
    return kind.__new__(kind, *args)


def describe(error: PgmcountError) -> str:
    """The text of ``error`` without its other errors: the place, the message, the line of the file and the hint."""
    lines = [_headline(error.message, error._place)]
    if error._place:
        lines.extend(error._place.excerpt())
    if error.hint:
        lines.extend(f"  {abridged(line)}" for line in error.hint.split("\n"))
    return "\n".join(lines)


def _headline(message: str, place: Place | None) -> str:
    if place:
        return f"{printable(str(place))}: {abridged(message)}"
    return abridged(message)


class placed:
    """``with placed(place):`` gives that place to an error raised in the block, unless it has one already.

    It is entered for every value that is read, so it is a class: `contextlib.contextmanager` is slower.
    """

    def __init__(self, place: Place | None) -> None:
        self.place = place

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, PgmcountError) and error._place is None:
            error._place = self.place


class Problems:
    """Collects independent errors, so that they are reported together. It is true once it holds any.

    ``with problems:`` notes a `PgmcountError` raised in the block, and carries on after the block.
    """

    def __init__(self) -> None:
        self._errors: dict[tuple[object, ...], PgmcountError] = {}

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if not isinstance(error, PgmcountError):
            return False
        self.add(error)
        return True

    def __bool__(self) -> bool:
        return bool(self._errors)

    def add(self, error: PgmcountError) -> None:
        """Note ``error`` and those that it carries. Once there are `MOST_PROBLEMS`, raise them all."""
        for fault in error.errors:
            # A fault in a plate or a default comes up once for every node, so only the first at a place is kept.
            key = (fault._place,) if fault.line else (fault.file, fault.message)
            self._errors.setdefault(key, fault)
        if len(self._errors) >= MOST_PROBLEMS:
            self.raise_all()

    def raise_all(self) -> None:
        """Raise the error that comes first in the file, carrying the others. Do nothing if there are none."""
        if not self._errors:
            return
        first, *others = sorted(self._errors.values(), key=_position)
        for other in others:
            other._others = ()
        first._others = others
        raise first from None


def _position(error: PgmcountError) -> tuple[int, int]:
    return error.line or 0, error.column or 0


class PgmcountWarning(UserWarning):
    """The category of pgmcount's warnings: the input was accepted, but may not say what was meant.

    Notes of what was done on your behalf, such as reading a file as Latin-1, are in this category too.
    ``warnings.simplefilter("error", PgmcountWarning)`` turns both into exceptions, and ``"ignore"`` hides them.

    Parameters
    ----------
    message : str
        The text of the warning, which ``str(warning)`` gives back. It begins with the place, if there is one.
    """


class PgmcountNote(PgmcountWarning):
    """Something that was done on the user's behalf."""


def warn(message: str, place: Place | None = None) -> None:
    """Issue ``message`` as a `PgmcountWarning`, led by its ``place``."""
    warnings.warn(_headline(message, place), PgmcountWarning, stacklevel=2)


def note(message: str, place: Place | None = None) -> None:
    """Issue ``message`` as a `PgmcountNote`, led by its ``place``."""
    warnings.warn(_headline(message, place), PgmcountNote, stacklevel=2)


def optional(module: str, extra: str, purpose: str) -> Any:
    """Import and return a ``module`` that may be missing, or raise an error that says how to install it.

    ``extra`` is the extra of pgmcount that brings it, or empty if none does.
    ``purpose`` says what needs it, and begins the message.
    """
    try:
        return importlib.import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        hint = f'In pgmcount\'s folder, run: pip install ".[{extra}]"' if extra else f"Run: pip install {library}"
        raise PgmcountError(f"{purpose} needs {library}, which is not installed", hint=hint) from None
