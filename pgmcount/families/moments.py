"""The sufficient statistics of a gaussian node, gathered a block of cases at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmcount.support.arrays import Column, Floats


@dataclass
class Moments:
    """The count, the mean and the scatter of the observations in each row, where a row is a setting of the parents.

    Attributes
    ----------
    counts
        Of shape (rows,).
    means
        Of shape (rows, dimensions).
    scatters
        The sums of the outer products of the deviations from the mean, of shape (rows, dimensions, dimensions);
        or only their diagonals, of shape (rows, dimensions).
    """

    counts: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def none(cls, rows: int, dimensions: int, matrices: bool) -> Moments:
        """The moments of no observations. The scatters are whole ``matrices``, or else diagonals."""
        scatter_shape = (dimensions, dimensions) if matrices else (dimensions,)
        return cls(counts=np.zeros(rows), means=np.zeros((rows, dimensions)), scatters=np.zeros((rows, *scatter_shape)))

    def add(self, rows: Column, observed: Floats) -> None:
        """Add the cases ``observed``, of shape (n, dimensions), each to its row in ``rows``, of shape (n,).

        The block's scatter is taken about its own means, and then merged by Chan's update. That keeps its digits
        where the mean is far larger than the spread.
        """
        block_counts = np.bincount(rows, minlength=len(self.counts))
        block_means = np.zeros_like(self.means)
        np.add.at(block_means, rows, observed / block_counts[rows, None])
        deviations = observed - block_means[rows]
        np.add.at(self.scatters, rows, self._outer_products(deviations, np.ones(len(rows))))
        self.shift(block_counts.astype(float), block_means)

    def shift(self, counts: Floats, means: Floats) -> None:
        """Add to each row ``counts`` observations, of shape (rows,), that all lie at its point in ``means``.

        ``means`` broadcasts to (rows, dimensions).
        """
        total_counts = self.counts + counts
        new_share = counts / np.maximum(total_counts, 1e-300)
        difference = means - self.means
        self.scatters += self._outer_products(difference, self.counts * new_share)
        self.means += difference * new_share[:, None]
        self.counts = total_counts

    def _outer_products(self, vectors: Floats, weights: Floats) -> Floats:
        """Each vector's weighted outer product with itself, as a matrix or a diagonal, to match the scatters."""
        weighted = vectors * weights[:, None]
        if self.scatters.ndim == 3:
            return weighted[:, :, None] * vectors[:, None, :]
        return weighted * vectors
