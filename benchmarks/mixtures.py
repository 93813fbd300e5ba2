"""`fit` with `states: inf` against scikit-learn, on one thread and in seconds of the processor."""

from __future__ import annotations

import time
import warnings
from importlib.util import find_spec

import numpy as np

import pgmcount

_PEER_COMPONENTS = 20
_JOBS = [  # rows, dimensions, clusters, covariance
    (1_000, 2, 3, "full"),
    (10_000, 5, 6, "full"),
    (10_000, 20, 8, "diagonal"),
    (50_000, 2, 5, "full"),
]


def _measure(n_rows: int, dimensions: int, n_clusters: int, covariance: str) -> list[str]:
    import pandas as pd
    from sklearn.mixture import BayesianGaussianMixture

    rng = np.random.default_rng(0)
    centres = rng.normal(0, 5, (n_clusters, dimensions))
    points = centres[rng.integers(n_clusters, size=n_rows)] + rng.standard_normal((n_rows, dimensions))
    data = pd.DataFrame(points).add_prefix("y")
    stick = {"states": "inf", "prior": {"stick-breaking": 1}, "hidden": True}
    child = {"family": "gaussian", "dimensions": dimensions, "covariance": covariance, "parents": "z"}
    net = pgmcount.from_dict({"nodes": {"z": stick, "y": child}})
    peer = BayesianGaussianMixture(
        n_components=_PEER_COMPONENTS,
        covariance_type=covariance.replace("diagonal", "diag"),
        weight_concentration_prior=1,
        random_state=0,
    )
    pgmcount.fit(net, data[:20], columns={"y": list(data)}, starts=1)  # which does the imports

    start = time.process_time()
    fitted = pgmcount.fit(net, data, columns={"y": list(data)})
    middle = time.process_time()
    peer.fit(points)
    ours, theirs = middle - start, time.process_time() - middle
    return [
        f"{n_rows:,} rows, {n_clusters} clusters, D = {dimensions}, {covariance}",
        f"{ours:.2g} s, {fitted.clusters} clusters",
        f"{theirs:.2g} s, {len(np.unique(peer.predict(points)))} clusters",
        f"{ours / theirs:.2g}",
    ]


def measures() -> list[list[str]]:
    table = [["job", "pgmcount", "scikit-learn", "ratio"]]
    if not find_spec("sklearn"):
        return [*table, ["scikit-learn is not installed", "", "", ""]]
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return table + [_measure(*job) for job in _JOBS]
