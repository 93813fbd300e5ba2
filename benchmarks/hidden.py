"""EM on wide rows against StepMix and pyAgrum, on one thread and in seconds of the processor."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from measure import SCRATCH, classic

import pgmcount

_ROWS, _ITEMS, _CLASSES = 100_000, 20, 5
_ALARM_ROWS = 1_000


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def _latent_classes(shares: np.ndarray, chances: np.ndarray) -> pgmcount.Network:
    """``chances`` has that of a 1, by class and item."""
    nodes: dict[str, Any] = {"z": {"states": len(shares), "hidden": True, "table": shares.tolist()}}
    for item, by_class in enumerate(chances.T):
        table = np.column_stack([1 - by_class, by_class]).tolist()
        nodes[f"x{item}"] = {"states": "0..1", "parents": "z", "table": table}
    return pgmcount.loads(json.dumps({"nodes": nodes}))


def _against_stepmix() -> list[str]:
    """Both start from StepMix's values after one step, and run until they converge by their own defaults."""
    import pandas as pd
    from stepmix.stepmix import StepMix

    rng = np.random.default_rng(0)
    chances = rng.uniform(0.1, 0.9, (_CLASSES, _ITEMS))
    answers = (rng.random((_ROWS, _ITEMS)) < chances[rng.integers(_CLASSES, size=_ROWS)]).astype(np.int8)
    data = pd.DataFrame(answers).add_prefix("x")

    def stepmix(**options: int) -> Any:
        return StepMix(_CLASSES, measurement="binary", random_state=0, progress_bar=0, **options).fit(answers)

    start = stepmix(max_iter=1).get_parameters()
    net = _latent_classes(start["weights"], start["measurement"]["pis"])
    fitted, ours = _timed(lambda: pgmcount.fit(net, data, starts=1))
    peer, theirs = _timed(stepmix)
    shortfall = peer.score(answers) * _ROWS - fitted.log_likelihood
    if shortfall > 0.01:
        raise SystemExit(f"StepMix reached a log-likelihood that is higher by {shortfall:.3g}")
    return [
        f"{_ROWS:,} rows, {_ITEMS} binary items, {_CLASSES} classes",
        f"{ours:.3g} s, {fitted.iterations} steps",
        f"StepMix: {theirs:.3g} s, {peer.n_iter_} steps",
        f"{ours / theirs:.2g}",
    ]


def _against_pyagrum() -> list[str]:
    """Each one's whole time, divided by its steps. pyAgrum is stopped after two."""
    import pyagrum

    path, data = classic("alarm"), SCRATCH / "alarm-with-gaps.csv"
    net = pgmcount.load(path)
    rows = pgmcount.sample(net, _ALARM_ROWS, seed=0).to_pandas().astype(str)
    rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2, "?").to_csv(data, index=False)

    network = pyagrum.loadBN(str(path))
    learner = pyagrum.BNLearner(str(data), network, ["?"])
    learner.setNumberOfThreads(1)
    learner.useSmoothingPrior(1e-9)  # it refuses a row that the data never show
    learner.useEM(1e-10, 0)
    learner.EMsetMaxIter(2)
    fitted, ours = _timed(lambda: pgmcount.fit(net, data, keep_gaps=True, starts=1))
    _, theirs = _timed(lambda: learner.learnParameters(network))
    ours /= fitted.iterations
    theirs /= learner.EMnbrIterations()
    what = f"a step on alarm, {_ALARM_ROWS:,} rows, a fifth of the cells blank"
    return [what, f"{ours:.3g} s", f"pyAgrum: {theirs:.3g} s", f"{ours / theirs:.2g}"]


def measures() -> list[list[str]]:
    from threadpoolctl import threadpool_limits

    table = [["job", "pgmcount", "yardstick", "ratio"]]
    for peer, measure in (("stepmix", _against_stepmix), ("pyagrum", _against_pyagrum)):
        with threadpool_limits(1):
            table.append(measure() if find_spec(peer) else [f"{peer} is not installed", "", "", ""])
    return table
