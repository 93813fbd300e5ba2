"""Fitted and drawn values lie apart from the structure, which keeps its plates and its symbols."""

import pickle

import numpy as np
import pytest
from helpers import assert_mean, network, plate

import pgmcount
from pgmcount import PgmcountError, analyse, fit, sample

CHAIN = {"x[i]": plate("K", "x[i-1]", share=True)}
HMM = {**CHAIN, "y[i]": plate(2, "x[i]", share=True)}
each_network = pytest.mark.parametrize("nodes", [CHAIN, HMM], ids=["chain", "hmm"])


def fitted(nodes):
    blank = network({"K": 3, "M": 4}, **nodes)
    return fit(blank, sample(blank, 300, seed=0)).network


@each_network
def test_a_fitted_network_keeps_its_symbols_and_can_grow(nodes, tmp_path):
    net = fitted(nodes)
    pgmcount.save(net, tmp_path / "net.yaml")
    for short in (net, pgmcount.load(tmp_path / "net.yaml")):
        assert dict(short.symbols) == {"K": 3, "M": 4}
        long = short.bind(M=500)
        assert analyse(long).parameters.value == analyse(net).parameters.value
        assert np.allclose(long.table("x[1]"), net.table("x[1]"))
        assert np.allclose(long.table("x[500]"), net.table("x[2]"))


def test_a_longer_network_samples_from_the_fitted_tables():
    net = fitted(HMM)
    rows = sample(net.bind(M=500), 4000, seed=1)
    for child, parent, table in (("x[500]", "x[499]", net.table("x[2]")), ("y[500]", "x[500]", net.table("y[1]"))):
        is_in_state = rows[child][:, None] == np.arange(table.shape[1])
        assert_mean(is_in_state - table[rows[parent]], 0)


@each_network
def test_other_numbers_of_states_are_refused(nodes):
    with pytest.raises(PgmcountError, match=r"values of x\[1\] are for other numbers of states"):
        fitted(nodes).bind(K=4)


def test_a_plate_with_values_for_each_node_cannot_grow():
    with pytest.raises(PgmcountError, match=r"none for x\[5\]"):
        fitted({"x[i]": plate("K", "x[i-1]")}).bind(M=5)


def test_nodes_that_a_fit_leaves_alone_do_not_stop_a_plate_from_growing():
    copies = plate("K", "x[i]", family="deterministic", function="max")
    noise = plate(2, fixed=True, table=[0.25, 0.75])
    long = fitted({**CHAIN, "copy[i]": copies, "noise[i]": noise}).bind(M=9)
    assert np.array_equal(long.table("copy[9]"), np.eye(3))
    assert long.table("noise[9]").tolist() == [0.25, 0.75]


def test_a_reduction_drops_only_the_values_of_the_entries_that_change():
    net = fitted({"x[i]": plate("K", "x[i-2..i-1]", share=True), "y[i]": plate(2, "x[i]", share=True)})
    local = net.localise(1)
    assert local.values("x[4]") is None
    assert np.array_equal(local.table("y[4]"), net.table("y[4]"))

    net = fitted({**CHAIN, "y[i]": plate(2, "x[i]", family="sigmoid")})
    assert net.share().values("y[4]") is None
    assert np.array_equal(net.share().table("x[4]"), net.table("x[4]"))
    assert net.parameterise("sigmoid").values("x[4]") is None
    assert np.array_equal(net.parameterise("sigmoid").table("y[4]"), net.table("y[4]"))


def test_an_error_can_be_pickled_with_its_place_and_its_companions():
    with pytest.raises(PgmcountError) as raised:
        pgmcount.loads("nodes:\n  a: {states: 2, parents: nobody}\n  b: {states: 2, parents: nothing}\n")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.hint) == (str(raised.value), raised.value.hint)
    assert [error.line for error in copy.errors] == [2, 3]
