"""A fit to sequences, step by step, against one to the same data in wide rows, where the network is unrolled."""

import numpy as np
import pandas as pd
import pytest

import pgmcount

LENGTH, N_SEQUENCES = 6, 150
HIDDEN_CHAIN = """
symbols: {T: 6}
nodes:
  z[1]: {states: 2, hidden: true, table: [0.6, 0.4]}
  z[t]: {for: t = 2..T, states: 2, parents: 'z[t-1]', share: true, hidden: true, table: [[0.9, 0.1], [0.2, 0.8]]}
"""
OUTPUTS = {
    "table": "  x[t]: {for: t = 1..T, states: 3, parents: 'z[t]', share: true, table: [[.8, .1, .1], [.1, .2, .7]]}",
    "gaussian": "  x[t]: {for: t = 1..T, family: gaussian, parents: 'z[t]', share: true, means: [[0], [3]],"
    " covariances: [[[1]], [[2]]]}",
    "formula": "  x[t]: {for: t = 1..T, states: 2, parents: 'z[t], x[t-1]',"
    " score: 'x[t] * (a + b * z[t] + c * x[t-1])'}\n"
    "parameters: {a: {kind: real, values: -2}, b: {kind: real, values: 4}, c: {kind: real, values: 0.5}}",
}


@pytest.mark.parametrize("share_of_gaps", [0, 0.1])
@pytest.mark.parametrize("output", OUTPUTS)
def test_both_layouts_reach_the_same_maximum(output, share_of_gaps):
    net = pgmcount.loads(HIDDEN_CHAIN + OUTPUTS[output])
    rng = np.random.default_rng(0)
    names = [f"x[{step}]" for step in range(1, LENGTH + 1)]
    wide = pgmcount.sample(net, N_SEQUENCES, seed=0).to_pandas()[names].astype(float)
    wide = wide.mask(rng.random(wide.shape) < share_of_gaps)
    wide["cases"] = rng.integers(1, 4, N_SEQUENCES)
    long = pd.DataFrame(
        {
            "who": np.repeat(np.arange(N_SEQUENCES), LENGTH),
            "cases": np.repeat(wide["cases"].to_numpy(), LENGTH),
            "x": wide[names].to_numpy().ravel(),
        }
    )
    by_rows = pgmcount.fit(net, wide, weights="cases", keep_gaps=True, starts=1)
    by_steps = pgmcount.fit(net, long, id="who", weights="cases", keep_gaps=True, starts=1)
    assert by_steps.log_likelihood == pytest.approx(by_rows.log_likelihood, abs=1e-3)
    assert by_steps.parameters == by_rows.parameters
    np.testing.assert_allclose(by_steps.network.table("z[6]"), by_rows.network.table("z[6]"), atol=2e-3)
