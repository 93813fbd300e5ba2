"""Gaussian children under a normal-inverse-Wishart prior, and those of them whose dimensions are independent."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln

from pgmcount.families.base import Numbers
from pgmcount.support.arrays import Floats, Ints

LOG_TWO_PI = float(np.log(2 * np.pi))


class BaseMeasure(NamedTuple):
    """A normal-inverse-Wishart prior whose scale is a diagonal matrix. Each array has the shape (dimensions,).

    The data are held as offsets from ``origin``, their mean, so that sums of squares keep their digits.
    ``mean`` is such an offset too. ``spread`` has the data's standard deviations.
    """

    mean: Floats
    strength: float
    df: float
    scale: Floats
    origin: Floats
    spread: Floats


class GaussianSet:
    """The nodes of one parameter set. ``values`` has the shape (dimensions, nodes, rows), with NaN for a gap.

    Each node of each row is one observation. With ``is_pooled``, the covariance is spherical or tied.
    """

    def __init__(self, values: Floats, prior: BaseMeasure, is_pooled: bool) -> None:
        self.values = values
        self.prior = prior
        self.is_pooled = is_pooled
        self.dimensions, self.n_nodes, self.n_rows = values.shape
        self.observations = values.reshape(self.dimensions, -1)

    def where(self, rows: Ints) -> Self:
        return type(self)(self.values[:, :, rows], self.prior, self.is_pooled)

    def points(self) -> Floats:
        standardised = self.values / self.prior.spread[:, None, None]
        return np.nan_to_num(standardised).reshape(-1, self.n_rows).T

    def by_observation(self, by_row: Floats) -> Floats:
        """From (clusters, rows) to (clusters, observations)."""
        return by_row if self.n_nodes == 1 else np.tile(by_row, self.n_nodes)

    def by_row(self, by_observation: Floats) -> Floats:
        """The sum over the nodes of each row."""
        if self.n_nodes == 1:
            return by_observation
        return np.asarray(by_observation.reshape(-1, self.n_nodes, self.n_rows).sum(1))


def covariance_divisor(df: Floats, dimensions: int) -> Floats:
    """What an inverse Wishart's scale is divided by to give its mean or, where it has none, its mode."""
    return np.where(df > dimensions + 1, df - dimensions - 1, df + dimensions + 1)


class VariancePosterior(NamedTuple):
    """Normal-inverse-gamma. The arrays have the shape (clusters, dimensions); spherical ``df`` and ``scales``, 1."""

    means: Floats
    strengths: Floats
    df: Floats
    scales: Floats
    log_evidence: float


class Variances(GaussianSet):
    """A diagonal or spherical covariance. The statistics are each dimension's count, sum and sum of squares."""

    def __init__(self, values: Floats, prior: BaseMeasure, is_pooled: bool) -> None:
        super().__init__(values, prior, is_pooled)
        known = np.nan_to_num(values)
        self._features = np.concatenate([(~np.isnan(values)).sum(1), known.sum(1), (known**2).sum(1)])
        self.width = len(self._features)

    def statistics(self, cases: Floats, posterior: VariancePosterior | None, clusters: slice) -> Floats:
        return np.asarray(cases @ self._features.T)

    def posterior(self, statistics: Floats) -> VariancePosterior:
        prior = self.prior
        counts, sums, squares = statistics.reshape(-1, 3, self.dimensions).swapaxes(0, 1)
        strengths = prior.strength + counts
        means = (prior.strength * prior.mean + sums) / strengths
        scatters = np.maximum(squares + prior.strength * prior.mean**2 - strengths * means**2, 0)
        prior_scale = prior.scale
        if self.is_pooled:
            counts, scatters = counts.sum(1, keepdims=True), scatters.sum(1, keepdims=True)
            prior_scale = prior_scale.mean(keepdims=True)
        prior_df = prior.df - self.dimensions + 1  # that of a diagonal entry of the matrix
        df, scales = prior_df + counts, prior_scale + scatters

        of_means = np.log(prior.strength / strengths).sum() / 2
        of_variances = gammaln(df / 2) - df / 2 * np.log(scales / 2)
        of_variances -= gammaln(prior_df / 2) - prior_df / 2 * np.log(prior_scale / 2)
        log_evidence = of_means + of_variances.sum() - counts.sum() * LOG_TWO_PI / 2
        return VariancePosterior(means, strengths, df, scales, float(log_evidence))

    def expected_log_densities(self, posterior: VariancePosterior, clusters: slice) -> Floats:
        means, df, scales = posterior.means[clusters], posterior.df[clusters], posterior.scales[clusters]
        precisions = np.broadcast_to(df / scales, means.shape)
        log_precisions = digamma(df / 2) - np.log(scales / 2)
        constants = log_precisions - LOG_TWO_PI - 1 / posterior.strengths[clusters] - precisions * means**2
        coefficients = np.hstack([constants / 2, precisions * means, -precisions / 2])
        return np.asarray(coefficients @ self._features)

    def numbers(self, posterior: VariancePosterior) -> list[Numbers]:
        variances = posterior.scales / covariance_divisor(posterior.df, 1)
        means = posterior.means + self.prior.origin
        return [{"means": means, "covariances": variances[:, 0] if self.is_pooled else variances}]
