"""The faults of formulas that show only when they are evaluated are found on loading."""

import warnings

import pytest

import pgmcount
from pgmcount import PgmcountError

SIZES = [None, 3, 100, 20_000, 10**9]


def child(parameters, symbols=(), structure_only=False, parent=None, **keys):
    nodes = {"a": parent or {"states": 3}, "b": {"states": 3, "parents": "a", **keys}}
    return pgmcount.from_dict({"symbols": symbols, "parameters": parameters, "nodes": nodes}, structure_only)


def chain(size, array, formula, parents="x[i-1]", **symbols):
    plate = {"for": "i = 1..M", "states": 2, "parents": parents, "probability": formula}
    symbols = {"M": size, **symbols}
    return pgmcount.from_dict({"symbols": symbols, "parameters": {array: "real"}, "nodes": {"x[i]": plate}})


def warnings_of(make, *args, **keys):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        make(*args, **keys)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"probability": "p if b == a else 1 - p"}, r"not to 1, given a = 0, at p = "),
        ({"probability": "p"}, "suits two states"),
        ({"break": "p*a"}, "leaves 0 to 1, given a = 2"),
        ({"cumulative": "p/(b + 1)"}, "leaves 0 to 1"),
        ({"score": "p*b/a"}, "undefined, given a = 0"),
    ],
)
def test_a_row_that_is_no_distribution(keys, message):
    with pytest.raises(PgmcountError, match=message):
        child({"p": "probability"}, **keys)


def test_a_formula_that_holds_only_for_some_parameters_needs_values():
    def linear(gain, **options):
        parameters = {"base": {"kind": "probability", "values": 0.1}, "gain": {"kind": "probability", **gain}}
        return child(parameters, states=2, probability="base + gain*a", **options)

    assert linear({"values": 0.2}).table("b")[2, 1] == pytest.approx(0.5)
    assert linear({"values": 0.2}, structure_only=True).array("gain") is None
    with pytest.raises(PgmcountError, match="`values`"):
        linear({})
    with pytest.raises(PgmcountError, match=r"given a = 2, at base = 0\.1, gain = 0\.5"):
        linear({"values": 0.5})


def test_the_last_row_of_a_wide_node_is_tried():
    nodes = {
        "x[i]": {"for": "i = 1..60", "states": 2},
        "y": {"states": 2, "parents": "x[1..60]", "probability": "sum(x[i], i = 1..60)/59"},
    }
    with pytest.raises(PgmcountError, match="leaves 0 to 1"):
        pgmcount.from_dict({"nodes": nodes})


def test_a_gaussian_parent_may_be_meant_to_be_positive():
    gaussian = {"family": "gaussian", "fixed": True}
    assert child({"w": "real"}, parent=gaussian, score="w*b*log(a - 1)").parents("b") == ("a",)
    with pytest.raises(PgmcountError, match="not to 1"):
        child({"w": "real"}, parent=gaussian, probability="sigmoid(w*b*a)")


def test_a_variance_must_be_positive():
    nodes = {"x": {"family": "gaussian", "mean": 0, "variance": "v"}}
    with pytest.raises(PgmcountError, match="the variance of x is -"):
        pgmcount.from_dict({"parameters": {"v": "real"}, "nodes": nodes})


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("formula", "message"),
    [("sigmoid(w[i+1])", "there is no w"), ("sigmoid(w[i-1])", r"no w\[0\]"), ("sigmoid(w[i]*x[i-2])", "no parent")],
)
def test_an_index_off_by_one_at_any_size(size, formula, message):
    with pytest.raises(PgmcountError, match=message):
        chain(size, "w[1..M]", formula)


@pytest.mark.parametrize("size", SIZES)
def test_a_sound_formula_loads_quietly_at_any_size(size):
    assert warnings_of(chain, size, "w[1..M]", "sigmoid(w[i]*x[i-1])") == []


def test_a_formula_may_hold_only_at_the_set_sizes():
    assert chain(20_000, "w[1..M - 10000]", "sigmoid(w[(i + 1)//2])").symbols["M"] == 20_000


@pytest.mark.parametrize("size", [None, 10**9])
def test_a_moderate_size_is_kept_beside_one_that_cannot_be_unrolled(size):
    assert chain(size, "w[1..M, 1..J]", "sigmoid(w[i, 50])", J=50).symbols["J"] == 50
    with pytest.raises(PgmcountError, match=r"no w\[\d+,51\].*tried at M = "):
        chain(size, "w[1..M, 1..J]", "sigmoid(w[i, J + 1])", J=50)


def test_a_long_sum_is_not_worked_out():
    assert chain(3, "w", "sigmoid(sum(w/k, k = 1..L))", L=10**9).symbols["L"] == 10**9


def test_bind_tries_the_new_sizes():
    with pytest.raises(PgmcountError, match=r"no w\[4\]"):
        chain(3, "w[1..3]", "sigmoid(w[i])").bind(M=4)


@pytest.mark.parametrize(
    ("size", "array", "formula", "parents", "unused"),
    [
        (1000, "w[0..M]", "sigmoid(w[i])", "x[i-1]", "w[0],"),
        (4, "w[1..M]", "sigmoid(w[i] if i != 2 else 0)", "x[i-1]", "w[2],"),
        (30, "w[1..M]", "sigmoid(sum(w[j]*x[j], j = 1..i-1))", "x[1..i-1]", "w[30],"),
        (2, "w[1..2, 1..2]", "sigmoid(sum(w[i,j], j = 1..i))", "x[i-1]", "w[1,2],"),
    ],
)
def test_elements_that_no_node_uses(size, array, formula, parents, unused):
    (message,) = warnings_of(chain, size, array, formula, parents)
    assert f"no node uses {unused} of" in message


def test_elements_that_states_choose():
    assert warnings_of(child, {"w[0..2, 0..2]": "real"}, score="w[a,b]") == []
    (message,) = warnings_of(child, {"w[0..2]": "real"}, **{"break": "sigmoid(w[b])"})
    assert "no node uses w[2], of" in message
    (message,) = warnings_of(child, {"w[0..3]": "real"}, score="b*w[k]", where={"k": "a + 1"})
    assert "no node uses w[0], of" in message


def test_no_warning_rests_on_a_sample_of_rows():
    nodes = {
        "x[i]": {"for": "i = 1..40", "states": 2},
        "y": {"states": 2, "parents": "x[1..40]", "probability": "p[sum(x[i], i = 1..40)]"},
    }
    assert warnings_of(pgmcount.from_dict, {"parameters": {"p[0..40]": "probability"}, "nodes": nodes}) == []
