"""The numbers of an expression, and the operations on them.

Numbers are exact, as ints or fractions, until a fractional power makes a float. One that grows past the limit on
digits raises OverflowError, which the caller turns into a message that names the expression.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction

from pgmcount import limits
from pgmcount.errors import PgmcountError

Number = int | Fraction | float
_TOO_LARGE = 10**limits.DIGITS


def show(number: Number) -> str:
    """``number`` as text that reads back as the same number: a decimal where a short one is exact.

    >>> show(Fraction(1, 8)), show(Fraction(1, 3))
    ('0.125', '1/3')
    """
    if isinstance(number, Fraction) and abs(number) < 1e300:
        decimal = repr(float(number))
        if Fraction(decimal) == number:
            return decimal
    return str(number)


def normalised(number: Number) -> Number:
    """``number`` as an int if it is whole, and otherwise as it is. Raises OverflowError if it is too large."""
    if isinstance(number, float):
        if not math.isfinite(number):
            raise OverflowError
        return int(number) if number.is_integer() else number
    if abs(number.numerator) >= _TOO_LARGE or number.denominator >= _TOO_LARGE:
        raise OverflowError
    return number.numerator if number.denominator == 1 else number


def _divide(dividend: Number, divisor: Number) -> Number:
    return Fraction(dividend) / divisor


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, int) and not isinstance(base, float):
        # The size is checked first, since working out 9^9^9 would take too long.
        base_digits = math.log10(max(abs(base.numerator), base.denominator))
        if abs(exponent) * base_digits > limits.DIGITS:
            raise OverflowError
        return Fraction(base) ** exponent
    if base < 0:
        raise PgmcountError("a negative number has no fractional power")
    return float(float(base) ** float(exponent))


OPERATIONS: dict[str, Callable[..., Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "//": operator.floordiv,
    "%": operator.mod,
    "^": _power,
    "negative": operator.neg,
    "min": lambda *operands: min(operands),
    "max": lambda *operands: max(operands),
}
