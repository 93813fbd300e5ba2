"""What a number of rows will leave unseen."""

import math

import pytest
from helpers import assert_mean, example, network, plate

import pgmcount
from pgmcount import fit, sample


def test_the_forecast_of_unseen_rows_comes_true(classic):
    net = pgmcount.load(classic("child"))
    forecast = pgmcount.analyse(net, rows=100).forecast
    assert_mean([fit(net, sample(net, 100, seed)).unseen_rows for seed in range(30)], forecast.unseen_rows)
    assert (forecast.expected_kl, forecast.rows_needed) == (230 / 200, 11_500)
    assert pgmcount.analyse(example("chain"), kl=0.001).forecast.rows_needed == 28_000


@pytest.mark.parametrize("parent", ["h", "g[i]"])
def test_the_forecast_knows_that_shared_nodes_move_together(parent):
    copy = plate(2, "h", "i = 1..20", family="deterministic", function="or")
    x = plate(2, parent, "i = 1..20", share=True, table=[[0.9, 0.1], [0.5, 0.5]])
    net = network(h={"states": 2, "table": [0.99, 0.01]}, **{"g[i]": copy, "x[i]": x})
    assert math.isclose(pgmcount.analyse(net, rows=50).forecast.unseen_rows, 0.99**50, abs_tol=0.02)
