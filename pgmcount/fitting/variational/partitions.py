"""Rough partitions of a mixture's rows, for an ascent to start from. Each gives a label for every row."""

from __future__ import annotations

import numpy as np

from pgmcount.fitting.variational.mixture import Mixture
from pgmcount.support.arrays import Floats, Ints, Mask

_POWER_STEPS = 8


def statistics_of(mixture: Mixture, labels: Ints | Mask) -> Floats:
    """A cluster for each label that occurs."""
    return mixture.statistics((labels == np.unique(labels)[:, None]).astype(float))


def by_nearest_centre(mixture: Mixture, n_clusters: int, rng: np.random.Generator) -> Ints:
    """Up to ``n_clusters`` parts, round centres that are drawn as in k-means++."""
    points, weights = mixture.points, mixture.weights
    squares = np.asarray((points * points).sum(1)).ravel()
    distances = np.full(len(weights), np.inf)
    nearest = np.zeros(len(weights), int)
    chances = weights
    for cluster in range(n_clusters):
        row = rng.choice(len(weights), p=chances / chances.sum())
        centre = np.ones(1) @ points[[row]]  # a dense vector, also from sparse points
        to_centre = np.maximum(squares - 2 * (points @ centre) + squares[row], 0)
        nearest[to_centre < distances] = cluster
        distances = np.minimum(distances, to_centre)
        chances = weights * distances
        if not chances.any():
            break
    return nearest


def along_principal_axis(mixture: Mixture, rng: np.random.Generator) -> Mask:
    """The two sides of the mean. Power iteration finds the axis."""
    points, shares = mixture.points, mixture.weights / mixture.total_weight
    positions = rng.standard_normal(len(shares))
    for _ in range(_POWER_STEPS):
        axis = points.T @ (shares * (positions - shares @ positions))
        positions = points @ (axis / (np.linalg.norm(axis) or 1))
    return np.asarray(positions > shares @ positions)
