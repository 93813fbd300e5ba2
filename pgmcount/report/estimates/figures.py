"""Estimates in as many digits as they deserve, and their intervals."""

from __future__ import annotations

import math
from collections.abc import Iterable

from pgmcount.fitting.records.record import Estimate

_Z = 1.959964  # the normal quantile for an interval of 95%
_MOST_DECIMALS = 7
_LARGEST_IN_FULL = 1e10


def decimals_for(estimates: Iterable[Estimate]) -> int:
    """The decimals for numbers that stand together: enough for the one that needs most."""
    return max(map(_decimals, estimates), default=3)


def _decimals(estimate: Estimate) -> int:
    """Two digits of the error, or without one three of the value. Probabilities have three decimals or more."""
    error = estimate.standard_error
    if estimate.kind == "probability":
        return min(max(3, -_exponent(error)), _MOST_DECIMALS) if error else 3
    if error:
        return max(0, 1 - _exponent(error))
    if estimate.reason == "boundary" or not estimate.value:
        return 2
    return max(0, 2 - _exponent(estimate.value))


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number))) if math.isfinite(number) else 0


def written(number: float, decimals: int) -> str:
    """The number with a true minus sign, and none before a zero."""
    is_tiny = decimals > _MOST_DECIMALS and 0 < abs(number) < 1e-3
    if is_tiny or abs(number) >= _LARGEST_IN_FULL:
        return f"{number:.3e}".replace("-", "−")
    return f"{number:z,.{min(decimals, _MOST_DECIMALS)}f}".replace("-", "−")


def interval(estimate: Estimate, constraint: str = "real") -> tuple[float, float] | None:
    """Wald's interval of 95%, if there is an error.

    Under a ``constraint`` it is made from the logarithm or the log-odds, so that all its values are possible.
    """
    if estimate.standard_error is None:
        return None
    value, margin = estimate.value, _Z * estimate.standard_error
    if constraint == "positive":
        factor = math.exp(min(margin / value, 700))
        return value / factor, value * factor
    if constraint in ("probability", "simplex"):
        factor = math.exp(min(margin / (value * (1 - value)), 700))
        odds_against = (1 - value) / value
        return 1 / (1 + odds_against * factor), 1 / (1 + odds_against / factor)
    return value - margin, value + margin
