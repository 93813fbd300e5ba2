"""`shrink` changes the nodes round a formula, and leaves the formula and its arrays as they are."""

import numpy as np
import pytest
from helpers import joint
from scipy.special import rel_entr

import pgmcount
from pgmcount import PgmcountError, PgmcountWarning

MIXED = """
symbols: {M: 3}
parameters: {bias: real, "weight[1..M]": real}
nodes:
  x[i]: {for: i = 1..M, states: 2, parents: "x[i-1]"}
  y:
    states: 2
    parents: x[1..M]
    probability: sigmoid(bias + sum(weight[i]*x[i], i = 1..M)/M)
  z: {states: 2, parents: [y, "x[M]"]}
"""


@pytest.fixture
def net():
    return pgmcount.sample(pgmcount.loads(MIXED), 0, seed=0).network


@pytest.mark.parametrize("budget", [5, 8, 11])
def test_the_arrays_are_counted_and_kept(net, budget, tmp_path):
    with pytest.warns(PgmcountWarning, match="formula nodes stay as they are: y"):
        result = pgmcount.shrink(net, budget)
    pgmcount.save(result.network, tmp_path / "small.yaml")
    small = pgmcount.load(tmp_path / "small.yaml")
    assert result.original_parameters == 5 + 4 + 4
    assert pgmcount.analyse(small).parameters.value == result.parameters <= budget
    np.testing.assert_array_equal(small.array("weight"), net.array("weight"))
    np.testing.assert_allclose(small.table("y"), net.table("y"))
    assert result.kl == pytest.approx(rel_entr(joint(net), joint(small)).sum())


def test_no_budget_cuts_into_the_arrays(net):
    with pytest.warns(PgmcountWarning), pytest.raises(PgmcountError, match="the smallest has 5"):
        pgmcount.shrink(net, 3)
