"""The sufficient statistics of a gaussian node, gathered a block of cases at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmcount.support.arrays import Column, Floats

# Up to so many dimensions, a matrix for each case costs less than a Python loop over the rows, which may be many.
FEW_DIMENSIONS = 3


class ByRow(NamedTuple):
    """Cases, grouped by their row."""

    order: Column  # the cases' positions, sorted by row
    rows: Column  # the rows that have cases, rising
    starts: Column  # where each of those begins in ``order``
    sizes: Column  # how many cases it has

    @classmethod
    def of(cls, rows: Column) -> ByRow:
        """Group the cases that are in these ``rows``, of shape (n,)."""
        order = np.argsort(rows, kind="stable")
        starts = np.flatnonzero(np.diff(rows[order].astype(np.int64), prepend=-1))
        return cls(order, rows[order[starts]], starts, np.diff(starts, append=len(rows)))

    def spans(self) -> list[slice]:
        """Each row's stretch of ``order``."""
        return [slice(start, start + size) for start, size in zip(self.starts, self.sizes, strict=True)]


@dataclass
class Moments:
    """The count, the mean and the scatter of the observations in each row, where a row is a setting of the parents.

    Attributes
    ----------
    counts
        The sums of the observations' weights, of shape (rows,).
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

    def add(self, rows: Column, observed: Floats, weights: Floats | None = None) -> None:
        """Add the cases ``observed``, of shape (n, dimensions), each to its row in ``rows``, of shape (n,).

        ``weights``, of shape (n,), are 1 if not given. The block's scatter is taken about its own means, and then
        merged by Chan's update. That keeps its digits where the mean is far larger than the spread.
        """
        if weights is None:
            weights = np.ones(len(rows))
        elif not weights.all():
            counted = weights > 0
            rows, observed, weights = rows[counted], observed[counted], weights[counted]
        if not len(rows):
            return
        groups = ByRow.of(rows)
        observed, weights = observed[groups.order], weights[groups.order]
        counts = np.add.reduceat(weights, groups.starts)
        # Measured from a row's first case, values that are all equal have a scatter of exactly 0.
        origins = observed[groups.starts]
        offsets = observed - origins.repeat(groups.sizes, axis=0)
        mean_offsets = np.add.reduceat(offsets * weights[:, None], groups.starts) / counts[:, None]
        deviations = offsets - mean_offsets.repeat(groups.sizes, axis=0)
        if self.scatters.ndim == 3 and observed.shape[1] > FEW_DIMENSIONS:
            scaled = deviations * np.sqrt(weights)[:, None]
            for row, span in zip(groups.rows, groups.spans(), strict=True):
                self.scatters[row] += scaled[span].T @ scaled[span]
        else:
            self.scatters[groups.rows] += np.add.reduceat(self._outer_products(deviations, weights), groups.starts)
        self.shift(counts, origins + mean_offsets, groups.rows)

    def shift(self, counts: Floats, means: Floats, rows: Column | slice = slice(None)) -> None:
        """Add to each of these ``rows`` so many observations as ``counts`` says, all at its point in ``means``.

        ``counts`` has the shape (rows,), and ``means`` broadcasts to (rows, dimensions).
        """
        total_counts = self.counts[rows] + counts
        new_share = counts / np.maximum(total_counts, 1e-300)
        difference = means - self.means[rows]
        self.scatters[rows] += self._outer_products(difference, self.counts[rows] * new_share)
        self.means[rows] += difference * new_share[:, None]
        self.counts[rows] = total_counts

    def overall(self) -> Moments:
        """The moments of all the observations together, as one row."""
        whole = Moments.none(1, self.means.shape[1], matrices=self.scatters.ndim == 3)
        whole.add(np.zeros(len(self.counts), int), self.means, self.counts)
        whole.scatters += self.scatters.sum(axis=0)
        return whole

    def _outer_products(self, vectors: Floats, weights: Floats) -> Floats:
        """Each vector's weighted outer product with itself, as a matrix or a diagonal, to match the scatters."""
        weighted = vectors * weights[:, None]
        if self.scatters.ndim == 3:
            return weighted[:, :, None] * vectors[:, None, :]
        return weighted * vectors
