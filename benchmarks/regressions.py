"""A sigmoid node with very many parents, against scikit-learn's Newton solver."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

import pgmcount

_PARENTS = 1_000


def _cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _against_newton(case: str, rows: int, weights_sd: float) -> list[str]:
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(0)
    design = rng.integers(2, size=(rows, _PARENTS))
    log_odds = (design - 0.5) @ rng.normal(0, weights_sd, _PARENTS)
    outcome = (rng.logistic(size=rows) < log_odds).astype(int)
    data = {f"x[{number}]": column for number, column in enumerate(design.T, 1)} | {"y": outcome}
    child = {"states": 2, "family": "sigmoid", "parents": f"x[1..{_PARENTS}]"}
    net = pgmcount.from_dict({"nodes": {"x[i]": {"for": f"i = 1..{_PARENTS}", "states": 2}, "y": child}})
    peer = LogisticRegression(C=math.inf, solver="newton-cholesky", tol=1e-8)

    with threadpool_limits(1):
        ours = _cpu_seconds(lambda: pgmcount.fit(net, data))
        theirs = _cpu_seconds(lambda: peer.fit(design, outcome))
    return [f"{rows:,} rows, {case}", f"{ours:.2g} s", f"{theirs:.2g} s", f"{ours / theirs:.1f}"]


def measures() -> list[list[str]]:
    return [
        ["data", "pgmcount", "scikit-learn", "ratio"],
        _against_newton("weak weights", 3_000, 0.05),
        _against_newton("separated", 3_000, 0.5),
        _against_newton("weak weights", 10_000, 0.05),
    ]
