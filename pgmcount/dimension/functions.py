"""The formulas' functions, with their derivatives, on decimals of the context's precision."""

from __future__ import annotations

import decimal
from collections.abc import Callable
from decimal import Decimal


def _by_mpmath(name: str, x: Decimal) -> Decimal:
    """One of the special functions that `decimal` lacks."""
    import mpmath

    if not x.is_finite():
        return Decimal("NaN")
    with mpmath.workdps(decimal.getcontext().prec + 5):
        try:
            result = getattr(mpmath, name)(mpmath.mpf(str(x)))
        except ValueError:  # a pole
            return Decimal("NaN")
        return +Decimal(str(result))


def sigmoid(x: Decimal) -> Decimal:
    return 1 / (1 + (-x).exp())


def _sigmoid_slope(x: Decimal) -> Decimal:
    odds = (-abs(x)).exp()
    return odds / (1 + odds) ** 2


def _factorial(x: Decimal) -> Decimal:
    return _by_mpmath("factorial", x)


def _log_factorial_slope(x: Decimal) -> Decimal:
    return _by_mpmath("digamma", x + 1)


def _choose(n: Decimal, k: Decimal) -> Decimal:
    """The binomial coefficient, by the gamma function. It is 0 where k or n - k is a negative whole number."""
    return _factorial(n) * _by_mpmath("rgamma", k + 1) * _by_mpmath("rgamma", n - k + 1)


def _floor_quotient(a: Decimal, b: Decimal) -> Decimal:
    return (a / b).to_integral_value(decimal.ROUND_FLOOR)


VALUES: dict[str, Callable[..., Decimal]] = {
    "exp": Decimal.exp,
    "log": Decimal.ln,
    "sqrt": Decimal.sqrt,
    "abs": Decimal.copy_abs,
    "sigmoid": sigmoid,
    "tanh": lambda x: 2 * sigmoid(2 * x) - 1,
    "softplus": lambda x: (1 + x.exp()).ln(),
    "normal_cdf": lambda x: _by_mpmath("ncdf", x),
    "factorial": _factorial,
    "choose": _choose,
    "//": _floor_quotient,
    "%": lambda a, b: a - b * _floor_quotient(a, b),
    "min": lambda *operands: min(operands),
    "max": lambda *operands: max(operands),
}

# The derivative by each argument in turn.
SLOPES: dict[str, list[Callable[..., Decimal]]] = {
    "exp": [Decimal.exp],
    "log": [lambda x: 1 / x],
    "sqrt": [lambda x: 1 / (2 * x.sqrt())],
    "abs": [Decimal(1).copy_sign],
    "sigmoid": [_sigmoid_slope],
    "tanh": [lambda x: 4 * _sigmoid_slope(2 * x)],
    "softplus": [sigmoid],
    "normal_cdf": [lambda x: _by_mpmath("npdf", x)],
    "factorial": [lambda x: _factorial(x) * _log_factorial_slope(x)],
    "choose": [
        lambda n, k: _choose(n, k) * (_log_factorial_slope(n) - _log_factorial_slope(n - k)),
        lambda n, k: _choose(n, k) * (_log_factorial_slope(n - k) - _log_factorial_slope(k)),
    ],
    "//": [lambda a, b: Decimal(0)] * 2,
    "%": [lambda a, b: Decimal(1), lambda a, b: -_floor_quotient(a, b)],
}
