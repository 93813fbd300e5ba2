"""Newton's method for the families that are linear in their features. Each step is one pass over the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from pgmcount.support.arrays import Column, Floats

_STEPS = 100
_STILL_MOVING = 0.05  # at a true maximum the steps vanish; under separation each adds about 1 to a predictor


class Slopes(NamedTuple):
    """A log-likelihood with its derivatives by each case's predictors.

    Its Hessian has -d on the diagonal, and v vᵀ off it.
    """

    value: float
    gradient: Floats
    d: Floats
    v: Floats | None = None


# Each case's features, led by a 1 for the bias; its weight; and the function of all their predictors.
Part = tuple[Floats, Floats, Callable[[Floats], Slopes]]


class Regression:
    """``ties`` numbers the parameter of each feature and predictor; shared slopes repeat a number.

    The ``continuous`` features are standardised inside, so that their units do not matter.
    """

    def __init__(self, parts: Callable[[], Iterable[Part]], ties: Column, continuous: Column, tolerance: float) -> None:
        self.parts, self.ties, self.size = parts, ties, int(ties.max()) + 1
        self.seen: Floats = np.sum([weights @ ((x != 0) | continuous) for x, weights, _ in parts()], axis=0)
        self.tolerance = tolerance * max(1, self.seen[0] / 100)
        self.centres, self.units = np.zeros(len(ties)), np.ones(len(ties))
        self.leaps = np.empty(0)
        if continuous.any():
            # By medians, since one far value would leave all the others the same to the last digits.
            self.centres = continuous * np.median([np.median(x, axis=0) for x, _, _ in parts()], axis=0)
            gaps = [np.quantile(np.abs(x - self.centres), [0.5, 1], axis=0) for x, _, _ in parts()]
            usual, widest = np.median(gaps, axis=0)[0], np.max(gaps, axis=0)[1]
            self.units = np.where(usual > 0, usual, np.where(widest > 0, widest, np.inf)) ** continuous
            self.leaps = 100.0 ** np.arange(1, np.log10(max(1, (widest / self.units).max())) / 2)[::-1]
        self.to_raw = np.diag(1 / self.units)
        self.to_raw[0] -= self.centres / self.units

    def under_prior(self, sd: float) -> Floats:
        """The mode under a normal prior on each bias and weight, in the features' own units."""
        first = np.unique(self.ties, return_index=True)[1]
        raw = np.kron(self.to_raw, np.eye(self.ties.shape[1]))[first] / min(max(sd, 1e-100), 1e100)
        return self.maximum(self._tied(raw.T @ raw))[0]

    def maximum(self, penalty: Floats | float = 0.0) -> tuple[Floats, bool]:
        """The best coefficients under the penalty θᵀPθ/2, and whether they were still running away."""
        matrix = np.asarray(penalty if np.ndim(penalty) else penalty * np.eye(self.size))
        theta = step = np.zeros(self.size)
        value, gradient, curvature = self._at(theta, matrix)
        for _ in range(_STEPS):
            step = _solved(curvature, gradient, self.seen[0])
            done = gradient @ step < self.tolerance
            # A far value can make the steps tiny long before the maximum, so much longer ones are tried at the end.
            lengths = self.leaps if done else 0.25 ** np.arange(12)
            longest = max(10, np.abs(theta).max()) / max(np.abs(step).max(), 1e-300)
            for length in lengths[lengths < longest] if done else lengths * min(1, longest):
                if (tried := self._at(theta + length * step, matrix))[0] > value + 10 * self.tolerance * done:
                    theta, (value, gradient, curvature) = theta + length * step, tried
                    break
            else:
                theta = theta + step * (done and np.abs(step).max() < _STILL_MOVING)
                break
        return self.to_raw @ theta[self.ties], bool(np.abs(step).max() > _STILL_MOVING)

    def _tied(self, matrix: Floats) -> Floats:
        """A matrix over all the coefficients as one over the parameters."""
        if self.size == self.ties.size:
            return matrix
        spread = np.eye(self.size)[self.ties.ravel()]
        return np.asarray(spread.T @ matrix @ spread)

    def _at(self, theta: Floats, penalty: Floats) -> tuple[float, Floats, Floats]:
        (features, width), value = self.ties.shape, 0.0
        gradient, curvature = np.zeros(self.ties.shape), np.zeros((self.ties.size,) * 2)
        blocks = curvature.reshape(features, width, features, width)
        for raw, _, slopes_at in self.parts():
            x = (raw - self.centres) / self.units
            slopes = slopes_at(x @ theta[self.ties])
            value += slopes.value
            gradient += x.T @ slopes.gradient
            if slopes.v is not None and width > 1:
                outer = (x[:, :, None] * slopes.v[:, None, :]).reshape(len(x), -1)
                blocks -= (outer.T @ outer).reshape(blocks.shape) * ~np.eye(width, dtype=bool)[:, None, :]
            for k in range(width):
                blocks[:, k, :, k] += (x.T * slopes.d[:, k]) @ x
        pull = penalty @ theta
        return (
            value - float(theta @ pull) / 2,
            np.bincount(self.ties.ravel(), gradient.ravel()) - pull,
            self._tied(curvature) + penalty,
        )


def _solved(curvature: Floats, gradient: Floats, total: float) -> Floats:
    """The slight damping leaves alone what the data say nothing about."""
    scale = np.sqrt(np.maximum(np.diag(curvature), 1e-13 * total))
    scaled = curvature / scale / scale[:, None] + 1e-11 * np.eye(len(scale))
    return np.asarray(np.linalg.solve(scaled, gradient / scale) / scale)
