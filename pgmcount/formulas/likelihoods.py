"""The log-likelihood of weighted cases as a function of a formula's values, with its derivatives by them.

Those values are the *predictors*, of shape (predictors, cases). ``counts`` has the weight of each case in each state,
of shape (states, cases). Predictors that give no distribution have a log-likelihood of minus infinity.

Where a formula can leave the distributions, a ``barrier`` above 0 adds that multiple of the logarithm of every
probability. It lets a search slide along the edge, where it would otherwise stick.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pgmcount.support.arrays import Floats

_ROUNDING = 1e-12  # a probability may be this far below 0
_SUM_TOLERANCE = 1e-6
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

# A formula that ends in one of these functions is taken without it, since 1 - sigmoid(40) is 0 in floats.
SQUASHES = ("sigmoid", "normal_cdf")


class Slopes(NamedTuple):
    """A log-likelihood, its gradient by the predictors, and their Fisher information.

    For one case the information is a matrix over the predictors. It has ``diagonal`` on its diagonal and
    ``neighbours``, which is shorter by one, on either side; less the outer product of ``coupling`` with itself.
    """

    value: float
    gradient: Floats
    diagonal: Floats
    neighbours: Floats | None = None
    coupling: Floats | None = None
    is_valid: bool = True  # whether every case has a distribution


def of_probabilities(chances: Floats, counts: Floats, barrier: float) -> Slopes:
    """The predictors are the probabilities of all the states."""
    is_valid = bool((chances > -_ROUNDING).all() and (np.abs(chances.sum(axis=0) - 1) < _SUM_TOLERANCE).all())
    is_possible = chances > np.finfo(float).tiny * 1e20  # so that dividing by it does not overflow
    divisor = np.where(is_possible, chances, np.inf)
    value = float(special.xlogy(counts, np.where(is_possible, chances, 0)).sum())
    gradient = counts / divisor
    information = counts.sum(axis=0) / divisor
    if barrier:
        margins = chances + _ROUNDING
        value += barrier * float(np.log(margins).sum())
        gradient += barrier / margins
        information += barrier / margins**2
    return Slopes(value if is_valid else -math.inf, gradient, information, is_valid=is_valid)


def of_scores(scores: Floats, counts: Floats) -> Slopes:
    """The predictors are the logarithms of the states' weights."""
    shifted = scores - scores.max(axis=0)
    weights = np.exp(shifted)
    total_weight = weights.sum(axis=0)
    chances = weights / total_weight
    cases = counts.sum(axis=0)
    is_valid = not np.isnan(total_weight).any()
    value = _weighted_sum(counts, shifted - np.log(total_weight)) if is_valid else -math.inf
    expected = cases * chances
    return Slopes(value, counts - expected, expected, coupling=np.sqrt(cases) * chances, is_valid=is_valid)


def of_breaks(predictors: Floats, counts: Floats, squash: str | None, barrier: float) -> Slopes:
    """After the ``squash``, if any, the predictors are the shares that all states but the last take of what is left."""
    taken = counts[:-1]
    passed = np.cumsum(counts[:0:-1], axis=0)[::-1]
    if squash is None:
        shares = np.stack([predictors, 1 - predictors])
        both = of_probabilities(shares, np.stack([taken, passed]), barrier)
        return both._replace(gradient=both.gradient[0] - both.gradient[1], diagonal=both.diagonal.sum(axis=0))

    if squash == "sigmoid":
        log_lesser_share = -np.log1p(np.exp(-np.abs(predictors)))
        log_share = log_lesser_share + np.minimum(predictors, 0)
        log_rest = log_lesser_share - np.maximum(predictors, 0)
        rise, fall = np.exp(log_rest), np.exp(log_share)  # the sizes of the slopes of the two logarithms
    else:
        log_share, log_rest = special.log_ndtr(predictors), special.log_ndtr(-predictors)
        log_density = -(predictors**2) / 2 - _LOG_ROOT_TWO_PI
        rise, fall = np.nan_to_num(np.exp([log_density - log_share, log_density - log_rest]), posinf=0)
    is_valid = not np.isnan(predictors).any()
    value = _weighted_sum(taken, log_share) + _weighted_sum(passed, log_rest) if is_valid else -math.inf
    return Slopes(value, taken * rise - passed * fall, (taken + passed) * rise * fall, is_valid=is_valid)


def of_cumulative(predictors: Floats, counts: Floats, squash: str | None, barrier: float) -> Slopes:
    """After the ``squash``, if any, the predictors are the chances of each state but the last, or an earlier one."""
    if squash is None:
        below, above, density = predictors, 1 - predictors, np.ones(predictors.shape)
    elif squash == "sigmoid":
        below, above = special.expit(predictors), special.expit(-predictors)
        density = below * above
    else:
        below, above = special.ndtr(predictors), special.ndtr(-predictors)
        density = np.exp(-(predictors**2) / 2 - _LOG_ROOT_TWO_PI)
    from_below = np.diff(below, axis=0, prepend=0, append=1)
    from_above = -np.diff(above, axis=0, prepend=1, append=0)
    is_in_upper_tail = np.insert(below > 0.5, 0, False, axis=0)  # where differences from above keep more digits
    by_state = of_probabilities(np.where(is_in_upper_tail, from_above, from_below), counts, barrier)
    return by_state._replace(
        gradient=density * (by_state.gradient[:-1] - by_state.gradient[1:]),
        diagonal=density**2 * (by_state.diagonal[:-1] + by_state.diagonal[1:]),
        neighbours=-density[:-1] * density[1:] * by_state.diagonal[1:-1],
    )


def of_gaussian(predictors: Floats, observed: Floats, weights: Floats) -> Slopes:
    """The predictors are the mean and the variance. ``observed`` and ``weights`` have the shape (cases,)."""
    mean, variance = predictors
    is_valid = bool(np.isfinite(predictors).all() and (variance > 0).all())
    residuals = observed - mean
    squared_z = residuals**2 / variance
    value = -float(weights @ (_LOG_ROOT_TWO_PI + (np.log(variance) + squared_z) / 2)) if is_valid else -math.inf
    gradient = weights * np.stack([residuals, (squared_z - 1) / 2]) / variance
    # Fisher's own has 1 for squared_z. This has the same expectation, and keeps the steps from a poor start moderate.
    of_variance = (1 + squared_z) / (4 * variance**2)
    return Slopes(value, gradient, weights * np.stack([1 / variance, of_variance]), is_valid=is_valid)


def _weighted_sum(counts: Floats, logarithms: Floats) -> float:
    """A state of no weight adds nothing, even if it is impossible."""
    return float((counts * np.where(counts > 0, logarithms, 0)).sum())
