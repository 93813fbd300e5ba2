"""A noisy gate whose cause would be the healthy state gets a warning."""

import warnings

import pytest
from helpers import network

import pgmcount


def gate(pump_states, leak_states=("no", "yes"), **keys):
    values = {"leak": 0.01, "effects": {"Pump": 0.5}}
    leak = {"states": list(leak_states), "parents": "Pump", "family": "noisy-or", **values, **keys}
    return network(Pump={"states": pump_states, "table": [0.5, 0.5]}, Leak=leak)


def test_a_healthy_state_as_the_cause():
    with pytest.warns(pgmcount.PgmcountWarning, match="takes 'OK' for the cause.*reference: {Pump: OK}"):
        gate(["failed", "OK"])


def test_a_healthy_state_as_the_effect():
    with pytest.warns(pgmcount.PgmcountWarning, match="takes 'intact' for the effect.*reference: {Leak: intact}"):
        gate(["ok", "failed"], ["burst", "intact"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("states", [["ok", "failed"], ["off", "normal"], ["good", "normal"], ["red", "green"]])
def test_other_states_are_beyond_doubt(states):
    assert gate(states).table("Leak")[0, 1] == pytest.approx(0.01)


@pytest.mark.parametrize("reference", ["failed", "ok"])
@pytest.mark.parametrize("suffix", ["yaml", "xdsl"])
def test_a_choice_settles_it_also_in_a_saved_file(tmp_path, reference, suffix):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*is listed first")
        pgmcount.save(gate(["failed", "ok"], reference={"Pump": reference}), tmp_path / f"gate.{suffix}")
        net = pgmcount.load(tmp_path / f"gate.{suffix}")
    assert net.table("Leak")[net.states("Pump").index(reference), 1] == pytest.approx(0.01)
