"""The posterior of sticks with independent Beta breaks: the clusters' weights, and the rows of tables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma

from pgmcount import sticks
from pgmcount.support.arrays import Floats


class Breaks(NamedTuple):
    """Beta shapes ``a`` and ``b``, of shape (..., breaks), and the log-evidence of the counts that led to them."""

    a: Floats
    b: Floats
    log_evidence: float

    @classmethod
    def after(cls, a: Floats, b: Floats, counts: Floats) -> Breaks:
        """The posterior from a prior's shapes and from ``counts``, of shape (..., breaks + 1)."""
        taken = a + counts[..., :-1]
        passed = b + sticks.tail_sums(counts)
        return cls(taken, passed, float((betaln(taken, passed) - betaln(a, b)).sum()))

    def expected_logs(self) -> Floats:
        """E[log piece], of shape (..., breaks + 1)."""
        of_total = digamma(self.a + self.b)
        return sticks.log_pieces(digamma(self.a) - of_total, digamma(self.b) - of_total)

    def means(self) -> Floats:
        """E[piece], of shape (..., breaks + 1)."""
        total = self.a + self.b
        return np.exp(sticks.log_pieces(np.log(self.a / total), np.log(self.b / total)))
