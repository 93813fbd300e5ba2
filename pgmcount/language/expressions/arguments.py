"""The check of a whole number that a caller gives, such as a seed or a number of rows."""

from __future__ import annotations

from numbers import Real
from typing import Any

from pgmcount.errors import PgmcountError


def whole(what: str, value: object, least: int, most: int = 10**18) -> int:
    """``value`` as an int, if it is a whole number from ``least`` to ``most``. A float such as 1e6 is one; True is not.

    Anything else raises an error, which calls the argument ``what``.
    """
    if isinstance(value, Real) and not isinstance(value, bool):
        number: Any = value  # the type stubs of Real lack these operations
        if least <= number <= most and number % 1 == 0:
            return int(number)
    raise PgmcountError(f"{what} cannot be {value!r}", hint=f"Give a whole number from {least} to {most:.0e}.")
