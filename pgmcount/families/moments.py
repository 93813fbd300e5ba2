"""Fitting gaussian nodes: the count, the mean and the scatter of the observations in each row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmcount.support.arrays import Column, Floats


@dataclass
class Moments:
    counts: Floats
    means: Floats
    scatters: Floats  # about the means: matrices, or only their diagonals

    @classmethod
    def none(cls, rows: int, dimensions: int, matrices: bool) -> Moments:
        return cls(np.zeros(rows), np.zeros((rows, dimensions)), np.zeros((rows, *[dimensions] * (1 + matrices))))

    def squares(self, vectors: Floats, weights: Floats) -> Floats:
        weighted = vectors * weights[:, None]
        return np.asarray(weighted[:, :, None] * vectors[:, None, :] if self.scatters.ndim == 3 else weighted * vectors)

    def add(self, rows: Column, observed: Floats) -> None:
        """By Chan's update, which keeps its digits where the mean is far larger than the spread."""
        counts, means = np.bincount(rows, minlength=len(self.counts)), np.zeros_like(self.means)
        np.add.at(means, rows, observed / counts[rows, None])
        np.add.at(self.scatters, rows, self.squares(observed - means[rows], np.ones(len(rows))))
        self.shift(counts.astype(float), means)

    def shift(self, counts: Floats, means: Floats) -> None:
        """Add so many observations at these points."""
        share, gap = counts / np.maximum(self.counts + counts, 1e-300), means - self.means
        self.scatters += self.squares(gap, self.counts * share)
        self.means += gap * share[:, None]
        self.counts = self.counts + counts
