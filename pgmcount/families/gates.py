"""Fitting a noisy gate.

A noisy-MAX is a noisy-OR for each level above the lowest: does any cause reach this level, given that none passes it?
With t = -log P(a cause fails), each is concave in t ≥ 0, and projected Newton steps solve them side by side.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from pgmcount.support.arrays import Floats

Parts = Callable[[], Iterable[tuple[Floats, Floats]]]  # which causes each case has, and its weights by level
_STEPS = 60
_WEAKEST, _STRONGEST = 1e-12, 27.0  # so that, in floats too, what has been seen stays possible
_CERTAIN = 800.0


def fit_causes(parts: Parts, leak: bool, tolerance: float) -> Floats:
    """Each cause's distribution over the levels. The leak, if there is one, is the last cause."""
    reached, below = (sum(x.T @ _counts(weights)[side] for x, weights in parts()) for side in (0, 1))
    assert isinstance(reached, np.ndarray)
    assert isinstance(below, np.ndarray)
    certain = (below == 0) & (reached > 0)
    floors = _WEAKEST * (reached > 0)
    floors[: -1 if leak else 0] = 0
    low, high = np.where(certain, _CERTAIN, floors), np.where(certain, _CERTAIN, _STRONGEST * (reached > 0))
    start = np.log1p(reached / np.maximum(below, 1e-200)) / 2
    t = _maximum(parts, np.clip(np.maximum(start, 1e-6), low, high), low, high, tolerance * max(1, below.max() / 100))
    at_most = np.exp(-np.cumsum(t[:, ::-1], axis=1)[:, ::-1])
    return np.column_stack([at_most[:, 0], -np.expm1(-t) * np.column_stack([at_most[:, 1:], np.ones(len(t))])])


def _counts(weights: Floats) -> tuple[Floats, Floats]:
    return weights[:, 1:], np.cumsum(weights[:, :-1], axis=1)


def _at(parts: Parts, t: Floats) -> tuple[Floats, Floats, Floats]:
    """For each level: the log-likelihood, its gradient, and minus its Hessian."""
    value, gradient, curvature = np.zeros(t.shape[1]), np.zeros(t.shape), np.zeros((t.shape[1], len(t), len(t)))
    for x, weights in parts():
        (reached, below), total = _counts(weights), np.maximum(x @ t, 1e-100)
        chance = -np.expm1(-total)
        pull = reached * np.exp(-total) / chance
        value += (reached * np.log(chance) - below * total).sum(0)
        gradient += x.T @ (pull - below)
        curvature += (x.T * (pull / chance).T[:, None, :]) @ x
    return value, gradient, curvature


def _maximum(parts: Parts, t: Floats, low: Floats, high: Floats, tolerance: float) -> Floats:
    value, gradient, curvature = _at(parts, t)
    damping, diagonal = np.full(t.shape[1], 1e-3), np.arange(len(t))
    for _ in range(_STEPS):
        free = ~(((t <= low) & (gradient <= 0)) | ((t >= high) & (gradient >= 0))).T
        system = curvature * free[:, None, :] * free[:, :, None]
        # Damping in proportion to the gradient keeps a step short where the likelihood is nearly straight.
        system[:, diagonal, diagonal] *= 1 + damping[:, None]
        system[:, diagonal, diagonal] += damping[:, None] * (np.abs(gradient) / (t + 1e-3)).T + ~free + 1e-200
        step = np.linalg.solve(system, (gradient.T * free)[..., None])[..., 0].T
        if ((gradient * step).sum(0) * (1 + damping) < tolerance).all():
            break
        tried = np.clip(t + step, low, high)
        found = _at(parts, tried)
        better = found[0] >= value
        t, value, gradient = (
            np.where(better, new, old) for new, old in zip((tried, *found), (t, value, gradient), strict=False)
        )
        curvature = np.where(better[:, None, None], found[2], curvature)
        damping = np.clip(np.where(better, damping / 8, np.maximum(damping * 16, 0.1)), 1e-9, 1e12)
    return t
