"""The standard errors of rows and gaussians whose cases were all observed. They need only the counts."""

from __future__ import annotations

import numpy as np

from pgmcount.families.base import Fitted
from pgmcount.families.gaussian import Gaussian
from pgmcount.fitting.information.errors import Errors, is_near_boundary


def of_rows(fitted: Fitted) -> Errors:
    """A cell is a binomial proportion of its row's cases."""
    assert fitted.seen is not None
    rows = fitted.numbers["rows"]
    counts = np.broadcast_to(fitted.seen[:, None], rows.shape).ravel()
    cells = rows.ravel()
    errors = Errors.of_variances(cells * (1 - cells) / np.where(counts > 0, counts, 1))
    return errors.without(counts == 0, "not identifiable").without(is_near_boundary(cells), "boundary")


def of_gaussian(family: Gaussian, fitted: Fitted) -> Errors:
    """From n cases, a mean has the variance Σᵢᵢ/n, and a covariance (ΣᵢᵢΣⱼⱼ + Σᵢⱼ²)/n."""
    assert fitted.seen is not None
    means, covariances = fitted.numbers["means"], fitted.numbers["covariances"]
    if family.has_matrices:
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        of_one_case = variances[:, :, None] * variances[:, None, :] + covariances**2
    else:
        variances = covariances.reshape(len(means), -1)
        of_one_case = 2 * covariances**2
    if family.covariance == "spherical":
        of_one_case = of_one_case / means.shape[1]

    behind_covariances = fitted.seen.sum(keepdims=True) if family.covariance == "tied" else fitted.seen
    counts = np.concatenate([fitted.seen.repeat(means.shape[1]), behind_covariances.repeat(covariances[0].size)])
    spreads = np.concatenate([np.broadcast_to(variances, means.shape).ravel(), of_one_case.ravel()])
    errors = Errors.of_variances(spreads / np.where(counts > 0, counts, 1))
    return errors.without(counts == 0, "not identifiable")
