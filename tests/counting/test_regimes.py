"""The formulas are those of the sizes that the user means."""

import pytest
import sympy
from helpers import example, parsed

from pgmcount import analyse, from_dict


def two_eras(**sizes):
    early = {"for": "t = 1..B", "states": 2, "parents": "y[t-1]"}
    late = {"for": "u = B+1..N", "states": 2, "parents": "y[u-2..u-1]"}
    return from_dict({"symbols": ["B", "N"], "nodes": {"y[t]": early, "y[u]": late}}).bind(**sizes)


def equal(formula, text):
    return sympy.expand(formula - parsed(text)) == 0


@pytest.mark.parametrize("sizes", [{}, {"B": 7}, {"N": 50}, {"B": 7, "N": 50}])
def test_no_plate_is_taken_to_be_empty(sizes):
    report = analyse(two_eras(**sizes))
    assert equal(report.parameters.formula, "1 + 2*(B - 1) + 4*(N - B)")
    assert report.nodes.formula == report.what_if.independent.formula == parsed("N")
    assert report.baselines.joint.formula == parsed("2**N - 1")


def test_set_sizes_may_empty_a_plate():
    report = analyse(two_eras(B=9, N=4))
    assert (report.parameters.formula, report.nodes.formula) == (parsed("2*B - 1"), parsed("B"))


def test_a_window_wider_than_its_plate_gives_the_full_joint():
    count = analyse(example("order-r-chain").bind(K=3, M=2, r=5)).parameters
    assert (count.value, count.formula) == (8, parsed("K**M - 1"))


def test_a_shared_chain_of_one_node_has_no_transitions():
    count = analyse(example("shared-chain").bind(K=3, M=1)).parameters
    assert (count.value, count.formula) == (2, parsed("K - 1"))


def test_the_general_formula_stays_at_the_edge_if_it_holds_there():
    assert equal(analyse(example("chain").bind(M=1)).parameters.formula, "K - 1 + K*(K - 1)*(M - 1)")


def test_a_plate_is_longer_than_its_dilated_windows():
    inputs = {"for": "t = 1..T", "states": 2}
    layers = {"for": "l = 1..L, t = 1..T", "states": 2, "parents": "h[l-1, t-3^(l-1)]", "share": "layer[l]"}
    count = analyse(from_dict({"symbols": ["L", "T"], "nodes": {"h[0, t]": inputs, "h[l, t]": layers}})).parameters
    assert equal(count.formula, "T + 3*L")
    assert str(count.valid) == "T >= 3**(L - 1) + 1"


def test_a_list_may_be_set_while_its_plate_has_no_length():
    chain = {"for": "i = 1..M", "states": "V[i]", "parents": "x[i-1]"}
    last = {"states": "V[M]", "parents": "x[M]"}
    report = analyse(from_dict({"symbols": {"M": None, "V": [2, 3, 4]}, "nodes": {"x[i]": chain, "y": last}}))
    assert report.nodes.formula == parsed("M + 1")
    assert "Free parameters" in str(report)
