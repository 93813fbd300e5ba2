"""The estimates of a fit: their labels, and their errors against peers, plain likelihoods and coverage."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.peers import peer
from scipy import special, stats

import pgmcount
from pgmcount import limits

pytestmark = pytest.mark.filterwarnings("ignore::pgmcount.PgmcountWarning")

INPUT = {"family": "gaussian", "fixed": True}


def network(parameters=None, **nodes):
    return pgmcount.from_dict({"nodes": nodes} | ({"parameters": parameters} if parameters else {}))


def by_label(fit):
    return {estimate.label: estimate for estimate in fit.estimates}


def reasons(fit):
    return {estimate.label: estimate.reason for estimate in fit.estimates}


def assert_errors(fit, labels, log_likelihood):
    """The errors of the labelled numbers are those from second differences of a likelihood that takes them."""
    estimates = [by_label(fit)[label] for label in labels]
    centre = np.array([estimate.value for estimate in estimates])
    errors = np.array([estimate.standard_error for estimate in estimates], float)
    assert log_likelihood(centre) == pytest.approx(fit.log_likelihood, abs=1e-4)
    steps = np.diag(errors / 300)
    hessian = np.empty(steps.shape)
    for i, j in np.ndindex(hessian.shape):
        corners = [a * b * log_likelihood(centre + a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1)]
        hessian[i, j] = sum(corners) / (4 * steps[i, i] * steps[j, j])
    assert errors == pytest.approx(np.sqrt(np.diag(np.linalg.inv(-hessian))), rel=3e-3)


def regression_data(states, n=400):
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=n), rng.integers(0, 3, n)
    latent = x + 0.5 * (g == 2) + rng.logistic(size=n)
    return pd.DataFrame({"x": x, "g": g, "y": np.digitize(latent, np.linspace(-1, 1, states - 1))})


def classes(k, items):
    return network(z={"states": k, "hidden": True}, **{item: {"states": 2, "parents": "z"} for item in items})


def answers(n, items, seed=0):
    rng = np.random.default_rng(seed)
    chances = np.where(rng.random(n) < 0.7, 0.2, 0.85)
    return pd.DataFrame({item: (rng.random(n) < chances).astype(int) for item in items})


@pytest.mark.parametrize("states", [2, 4])
def test_softmax_agrees_with_statsmodels_for_a_covariate_far_from_0(states):
    data = regression_data(states).assign(x=lambda table: table.x + 2000)
    design = np.column_stack([np.ones(len(data)), data.x, data.g == 1, data.g == 2])
    theirs = peer("statsmodels.api").MNLogit(data.y.to_numpy(), design).fit(disp=0)
    y = {"states": states, "family": "softmax", "parents": "x, g"}
    ours = by_label(pgmcount.fit(network(x=INPUT, g={"states": 3, "fixed": True}, y=y), data))
    for row, term in enumerate(["bias", "weight of x", "weight of g = 1", "weight of g = 2"]):
        for state in range(1, states):
            estimate = ours[f"{term} for y = {state}"]
            assert estimate.value == pytest.approx(theirs.params[row, state - 1], rel=1e-4)
            assert estimate.standard_error == pytest.approx(theirs.bse[row, state - 1], rel=1e-4)


@pytest.mark.parametrize(("link", "theirs"), [("normal_cdf", "Probit"), ("sigmoid", "Logit")])
def test_a_formula_agrees_with_statsmodels(link, theirs):
    data = regression_data(2)
    errors = getattr(peer("statsmodels.api"), theirs)(data.y, np.column_stack([data.x**0, data.x])).fit(disp=0).bse
    y = {"states": 2, "parents": "x", "probability": f"{link}(a + b*x)"}
    fit = pgmcount.fit(network({"a": "real", "b": "real"}, x=INPUT, y=y), data)
    assert [estimate.standard_error for estimate in fit.estimates] == pytest.approx(list(errors), rel=1e-4)


def test_proportional_odds():
    data = regression_data(3)
    y = {"states": 3, "parents": "x", "cumulative": "sigmoid(cut[y] - b*x)"}
    fit = pgmcount.fit(network({"cut[0..1]": "ordered", "b": "real"}, x=INPUT, y=y), data)

    def log_likelihood(numbers):
        cuts, shift = np.array([-np.inf, *numbers[:2], np.inf]), numbers[2] * data.x.to_numpy()
        return np.log(special.expit(cuts[data.y + 1] - shift) - special.expit(cuts[data.y] - shift)).sum()

    assert_errors(fit, ["cut[0]", "cut[1]", "b"], log_likelihood)


def test_probit_sticks_with_a_shared_slope():
    data = regression_data(3)
    y = {"states": 3, "family": "stick-breaking", "link": "probit", "slopes": "shared", "parents": "x"}

    def log_likelihood(numbers):
        first, second = (special.ndtr(bias + numbers[2] * data.x.to_numpy()) for bias in numbers[:2])
        return np.log(np.choose(data.y, [first, (1 - first) * second, (1 - first) * (1 - second)])).sum()

    labels = ["bias for y = 0", "bias for y = 1", "weight of x for y"]
    assert_errors(pgmcount.fit(network(x=INPUT, y=y), data), labels, log_likelihood)


@pytest.mark.parametrize("with_gaps", [False, True])
def test_noisy_max(with_gaps):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 900)
    y = np.maximum(a * rng.choice(3, 900, p=[0.3, 0.4, 0.3]), rng.choice(3, 900, p=[0.7, 0.2, 0.1]))
    is_missing = with_gaps & (rng.random(900) < 0.3)
    data = pd.DataFrame({"a": pd.Series(a, dtype="Int64").mask(is_missing), "y": y})
    net = network(a={"states": 2}, y={"states": 3, "family": "noisy-max", "parents": "a"})

    def log_likelihood(numbers):
        share, *at_most = numbers
        cause, leak = (np.array([low, low + middle, 1]) for low, middle in np.reshape(at_most, (2, 2)))
        joint = np.diff([leak, leak * cause], prepend=0) * [[1 - share], [share]]
        return np.log(np.where(is_missing, joint.sum(0)[y], joint[a, y])).sum()

    labels = ["P(a = 1)", *(f"P(y = {state} | {cause} alone)" for cause in ("a = 1", "leak") for state in (0, 1))]
    assert_errors(pgmcount.fit(net, data, keep_gaps=with_gaps, starts=2), labels, log_likelihood)


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal", "spherical"])
def test_gaussians(covariance, hidden):
    rng = np.random.default_rng(0)
    z = (rng.random(200) < 0.35).astype(int)
    points = rng.normal(size=(200, 2)) @ [[1, 0.5], [0, 1]] + 3 * z[:, None]
    y = {"family": "gaussian", "dimensions": 2, "covariance": covariance, "parents": "z"}
    data = pd.DataFrame({"z": z, "u": points[:, 0], "v": points[:, 1]})
    fit = pgmcount.fit(network(z={"states": 2, "hidden": hidden}, y=y), data, columns={"y": ["u", "v"]}, starts=3)
    labels = [estimate.label for estimate in fit.estimates][1:]

    def log_likelihood(numbers):
        named = dict(zip(labels, numbers, strict=True))
        joint = []
        for state, share in enumerate([1 - named["P(z = 1)"], named["P(z = 1)"]]):
            given = "" if covariance == "tied" else f" | z = {state}"
            names = ["y", "y"] if covariance == "spherical" else ["y.1", "y.2"]
            first, second = (named[f"Var({name}{given})"] for name in names)
            shared = named.get(f"Cov(y.1, y.2{given})", 0)
            mean = [named[f"E(y.{dimension} | z = {state})"] for dimension in (1, 2)]
            joint.append(share * stats.multivariate_normal.pdf(points, mean, [[first, shared], [shared, second]]))
        return np.log(sum(joint) if hidden else np.choose(z, joint)).sum()

    assert_errors(fit, labels, log_likelihood)


def test_a_hidden_markov_chain():
    rng = np.random.default_rng(0)
    states = np.cumsum(rng.random((60, 10)) < 0.15, axis=1) + (rng.random((60, 1)) < 0.3)
    x = (states + (rng.random(states.shape) < 0.15)) % 2
    net = pgmcount.loads("""
        symbols: [T]
        nodes:
          z[t]: {for: t = 1..T, states: 2, parents: "z[t-1]", share: true, hidden: true}
          x[t]: {for: t = 1..T, states: 2, parents: "z[t]", share: true}
    """)
    fit = pgmcount.fit(net, pd.DataFrame({"who": np.arange(60).repeat(10), "x": x.ravel()}), id="who", starts=3)
    labels = ["P(z[1] = 1)", *(f"P({node} = 1 | z[1] = {state})" for node in ("z[2]", "x[1]") for state in (0, 1))]

    def log_likelihood(numbers):
        rows = np.column_stack([1 - numbers, numbers])
        forward = rows[0] * rows[3:].T[x[:, 0]]
        for step in x.T[1:]:
            forward = forward @ rows[1:3] * rows[3:].T[step]
        return np.log(forward.sum(axis=1)).sum()

    assert_errors(fit, labels, log_likelihood)


def test_named_arrays_under_a_hidden_node():
    data = answers(500, "abc")
    item = {"states": 2, "parents": "z", "probability": "skill if {0} == z else 1 - skill"}
    items = {name: item | {"probability": item["probability"].format(name)} for name in "abc"}
    z = {"states": 2, "hidden": True, "probability": "share[z]"}
    fit = pgmcount.fit(network({"skill": "probability", "share[0..1]": "simplex"}, z=z, **items), data, starts=3)
    ones = data.sum(axis=1).to_numpy()

    def log_likelihood(numbers):
        skill, share = numbers
        given_1, given_0 = (skill**right * (1 - skill) ** (3 - right) for right in (ones, 3 - ones))
        return np.log(share * given_1 + (1 - share) * given_0).sum()

    assert_errors(fit, ["skill", "share[1]"], log_likelihood)


def test_weights_count_as_cases():
    data = answers(600, "abcd")
    of_rows = pgmcount.fit(classes(2, "abcd"), data, starts=2)
    of_counts = pgmcount.fit(classes(2, "abcd"), data.value_counts().reset_index(), weights="count", starts=2)
    errors = [estimate.standard_error for estimate in of_rows.estimates]
    assert [estimate.standard_error for estimate in of_counts.estimates] == pytest.approx(errors, rel=1e-3)
    assert None not in errors


def test_intervals_cover_the_truth_with_a_hidden_class_and_gaps():
    scores = []
    for seed in range(20):
        data = answers(800, "abcd", seed).astype("Int64")
        data = data.mask(np.random.default_rng([seed, 1]).random(data.shape) < 0.15)
        estimates = by_label(pgmcount.fit(classes(2, "abcd"), data, keep_gaps=True, starts=1))
        truth = {f"P({item} = 1 | z = {z})": chance for item in "abcd" for z, chance in enumerate([0.2, 0.85])}
        for label, chance in (truth | {"P(z = 0)": 0.7}).items():
            scores.append((estimates[label].value - chance) / estimates[label].standard_error)
    assert 0.91 < np.mean(np.abs(scores) < 1.96) < 0.99
    assert 0.88 < np.std(scores) < 1.12


def test_a_table_with_a_boundary_and_an_unseen_row():
    net = network(a={"states": 3}, b={"states": 2, "parents": "a"})
    fit = pgmcount.fit(net, pd.DataFrame({"a": [0, 0, 0, 0, 1], "b": [0, 1, 1, 1, 0]}))
    cell = by_label(fit)["P(b = 1 | a = 0)"]
    assert (cell.node, cell.row, cell.column, cell.value) == ("b", "a = 0", "1", 0.75)
    assert cell.standard_error == pytest.approx(np.sqrt(0.75 * 0.25 / 4))
    assert reasons(fit)["P(b = 0 | a = 1)"] == "boundary"
    assert reasons(fit)["P(b = 0 | a = 2)"] == "not identifiable"
    records = json.loads(json.dumps(fit.to_dict(), allow_nan=False))["estimates"]
    assert [record["standard_error"] is None for record in records] == [bool(each.reason) for each in fit.estimates]


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("k", "items"), [(2, "ab"), (3, "abcd")])
def test_classes_that_are_not_identifiable_get_no_errors(k, items, seed):
    rng = np.random.default_rng(5)
    chances = np.array([[0.2, 0.2, 0.3, 0.2], [0.8, 0.7, 0.3, 0.2], [0.8, 0.8, 0.8, 0.9]])[rng.integers(0, 3, 5000)]
    data = pd.DataFrame((rng.random(chances.shape) < chances).astype(int), columns=list("abcd"))
    fit = pgmcount.fit(classes(k, items), data, starts=2, seed=seed)
    assert fit.dimension < fit.parameters
    assert reasons(fit)["P(z = 0)"] == "not identifiable"


def test_a_ridge_that_ends_on_a_boundary_is_still_a_ridge():
    """At P(a = 1 | z = 0) = 0 the other four numbers would be no more than the data can tell."""
    nodes = {"z": {"states": 2, "hidden": True, "table": [0.5, 0.5]}}
    nodes["a"] = {"states": 2, "parents": "z", "table": [[1, 0], [0.2, 0.8]]}
    nodes["b"] = {"states": 2, "parents": "z", "table": [[1, 0], [0.4, 0.6]]}
    data = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [540, 60, 160, 240]})
    fit = pgmcount.fit(network(**nodes), data, weights="n", starts=1)
    assert reasons(fit)["P(a = 1 | z = 0)"] == "boundary"
    assert reasons(fit)["P(z = 0)"] == "not identifiable"


@pytest.mark.parametrize("formula", ["a + b + c*x", "a*b + c*x"])
def test_only_the_elements_that_the_data_cannot_tell_apart_lose_their_errors(formula):
    y = {"states": 2, "parents": "x", "cumulative": f"sigmoid({formula})"}
    fit = pgmcount.fit(network(dict.fromkeys("abc", "real"), x=INPUT, y=y), regression_data(2))
    assert reasons(fit) == {"a": "not identifiable", "b": "not identifiable", "c": None}


def test_collinear_features():
    data = regression_data(2).assign(w=lambda table: 2 * table.x)
    y = {"states": 2, "family": "sigmoid", "parents": "x, w, g"}
    fit = pgmcount.fit(network(x=INPUT, w=INPUT, g={"states": 3, "fixed": True}, y=y), data)
    assert [estimate.row for estimate in fit.estimates if estimate.reason] == ["x", "w"]


def test_a_formula_at_its_edge():
    y = {"states": 2, "parents": "x", "cumulative": "base + gain*x"}
    net = network(
        {"base": {"kind": "real", "values": 0.3}, "gain": {"kind": "real", "values": 0.1}},
        x={"states": 2, "fixed": True},
        y=y,
    )
    fit = pgmcount.fit(net, pd.DataFrame({"x": [0] * 10 + [1] * 10, "y": [1] * 14 + [0] * 6}))
    assert reasons(fit)["base"] == "boundary"


def test_a_prior_takes_only_its_own_node_s_errors():
    items = {item: {"states": 2, "parents": "z"} for item in "abc"}
    data = answers(500, "abc")
    plain = by_label(pgmcount.fit(classes(2, "abc"), data, starts=2))
    fit = pgmcount.fit(network(z={"states": 2, "hidden": True, "prior": {"dirichlet": 50}}, **items), data, starts=2)
    for estimate in fit.estimates:
        if estimate.node == "z":
            assert (estimate.standard_error, estimate.reason) == (None, "prior")
        else:
            assert estimate.standard_error == pytest.approx(plain[estimate.label].standard_error, rel=1e-2)


def test_separation():
    net = network(x=INPUT, y={"states": 2, "family": "sigmoid", "parents": "x"})
    fit = pgmcount.fit(net, pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [0, 0, 1, 1]}))
    assert set(reasons(fit).values()) == {"separated"}


@pytest.mark.parametrize("limit", ["INFORMATION_PARAMETERS", "INFORMATION_WORK"])
def test_past_a_limit_the_observed_nodes_keep_their_errors(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    items = {item: {"states": 2, "parents": "z"} for item in "abc"}
    net = network(z={"states": 2, "hidden": True}, d={"states": 2}, **items)
    fit = pgmcount.fit(net, answers(200, "abcd"), starts=2)
    assert all(estimate.reason == (None if estimate.node == "d" else "too large") for estimate in fit.estimates)


def test_a_node_with_too_many_numbers_is_left_out(monkeypatch):
    monkeypatch.setattr(limits, "LISTED_ESTIMATES", 3)
    fit = pgmcount.fit(network(a={"states": 2}, b={"states": 2, "parents": "a"}), answers(50, "ab"))
    with pytest.warns(pgmcount.PgmcountWarning, match="b has more than 3 numbers"):
        assert {estimate.node for estimate in fit.estimates} == {"a"}


def test_a_pickled_fit_has_its_estimates():
    fit = pgmcount.fit(network(x=INPUT, y={"states": 2, "family": "sigmoid", "parents": "x"}), regression_data(2))
    assert pickle.loads(pickle.dumps(fit)).estimates == fit.estimates != ()
