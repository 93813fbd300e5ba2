import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mean, example, joint, network, plate
from helpers.cases import blank, each_discrete_family, each_family, filled
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression

import pgmcount
from pgmcount import PgmcountError, fit, sample
from pgmcount.fitting import pool

BINARY = {"states": ["no", "yes"]}
INPUT = {"family": "gaussian", "fixed": True}


def frame(**columns):
    return pd.DataFrame(columns)


def log_likelihood(net, rows):
    return np.log(joint(net)[tuple(rows.values())]).sum()


@each_family
def test_known_parameters_are_recovered(keys):
    if "function" in keys:
        keys = {**keys, "reference": {"a": "lo"}}
    truth = filled(keys)
    rows = sample(truth, 200_000, seed=1)
    found = fit(blank(keys), rows)
    assert found.parameters == pgmcount.analyse(truth).parameters.value
    if keys["family"] == "gaussian":
        for key, values in truth.values("y").items():
            assert np.allclose(found.network.values("y")[key], values, rtol=0.04, atol=0.04)
    else:
        assert np.allclose(found.network.table("y"), truth.table("y"), atol=0.015)
        assert math.isclose(found.log_likelihood, log_likelihood(found.network, rows))
        assert 0 <= found.log_likelihood - log_likelihood(truth, rows) < stats.chi2.isf(1e-5, found.parameters) / 2


@each_discrete_family
def test_rows_kept_on_disk_give_what_counted_ones_give(keys, monkeypatch):
    rows = sample(filled(keys), 1500, seed=1)
    counted = fit(blank(keys), rows)
    monkeypatch.setattr(pool, "_COUNTED_CELLS", 0)
    monkeypatch.setattr(pool, "_CELLS_AT_ONCE", 5000)
    assert math.isclose(fit(blank(keys), rows).log_likelihood, counted.log_likelihood, abs_tol=1e-5)


@pytest.mark.parametrize("prior", [None, 0.3])
def test_logistic_regression_agrees_with_scikit_learn(prior):
    rng = np.random.default_rng(0)
    x = rng.normal([3, -1], [2, 0.1], (500, 2))
    y = (rng.random(500) < 1 / (1 + np.exp(1 - x[:, 0] - 2 * x[:, 1]))).astype(int)
    keys = {"states": 2, "parents": "u, v", "family": "sigmoid", **({"prior": {"normal": prior}} if prior else {})}
    found = fit(network(u=INPUT, v=INPUT, y=keys), frame(u=x[:, 0], v=x[:, 1], y=y)).network.values("y")
    peer = LogisticRegression(C=(prior or 1e6) ** 2, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    expected = peer.fit(np.column_stack([np.ones(500), x]), y).coef_[0]
    assert np.allclose([found["bias"][0], *np.ravel(list(found["weights"].values()))], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_no_optimiser_improves_on_a_noisy_gate(seed):
    rows = sample(filled({"family": "table"}, seed, states=3), 300, seed=1)  # from a table, which no gate matches
    found = fit(blank({"family": "noisy-max"}, 3), rows)
    causes = np.column_stack([rows["a"] == 1, rows["a"] == 2, rows["b"] == 0, np.ones(300)])

    def loss(t):
        at_most = np.exp(-causes @ np.cumsum(t.reshape(4, 2)[:, ::-1], axis=1)[:, ::-1])
        return -np.log(np.diff(at_most, prepend=0, append=1)[np.arange(300), rows["y"]]).sum()

    best = optimize.minimize(loss, np.full(8, 0.3), bounds=[(1e-9, 30)] * 8).fun
    ours = -np.log(found.network.table("y")[rows["a"], rows["b"], rows["y"]]).sum()
    assert best - 1e-2 < ours < best + 1e-5


def test_gaussians_agree_with_scipy():
    y = np.random.default_rng(0).normal(1e6, [1, 2], (50, 2))
    data = frame(**{"y.1": y[:, 0], "y.2": y[:, 1]})
    found = fit(network(y={"family": "gaussian", "dimensions": 2}), data)
    assert math.isclose(
        found.log_likelihood, stats.multivariate_normal(y.mean(0), np.cov(y.T, bias=True)).logpdf(y).sum()
    )
    prior = {"normal-inverse-wishart": {"mean": 1, "strength": 2, "df": 5, "scale": 3}}
    values = fit(network(y={"family": "gaussian", "prior": prior}), frame(y=[2.0, 4.0])).network.values("y")
    assert np.allclose([values["means"][0], values["covariances"][0, 0]], [2, (3 + 2 + 4) / 5])


def test_priors_give_posterior_means_and_leave_the_scores():
    data = frame(z=[0, 0, 1])
    for prior, expected in (
        ({"dirichlet": 1}, [3 / 6, 2 / 6, 1 / 6]),
        ({"stick-breaking": 1}, [3 / 5, 4 / 15, 2 / 15]),
    ):
        found = fit(network(z={"states": 3, "prior": prior}), data)
        assert np.allclose(found.network.table("z"), expected)
        assert math.isclose(found.log_likelihood, math.log(4 / 27))
        assert math.isclose(found.bic, 2 * math.log(27 / 4) + 2 * math.log(3))


def test_shared_sets_are_pooled_by_what_their_states_mean():
    data = frame(**{"x[1]": [0, 0], "x[2]": [0, 1], "x[3]": [0, 1]})
    found = fit(network(**{"x[i]": plate(2, "x[i-1]", "i = 1..3", share=True)}), data)
    assert np.allclose(found.network.table("x[3]"), [[2 / 3, 1 / 3], [0, 1]])
    gate = {"family": "sigmoid", "share": "s"}
    net = network(a={"states": ["no", "yes"], **gate}, b={"states": ["on", "off"], **gate})
    assert np.allclose(fit(net, frame(a=["yes", "yes"], b=["on", "off"])).network.table("b"), [0.75, 0.25])


def test_structural_zeros_and_fixed_nodes_stay():
    zeros, fixed = {"zeros": "structural", "table": [0.5, 0.5, 0]}, {"fixed": True, "table": [0.9, 0.1]}
    net = network(a={"states": 3, **zeros}, b={"states": 2, **fixed})
    found = fit(net, frame(a=[0, 0], b=[1, 1]))
    assert found.parameters == pgmcount.analyse(found.network).parameters.value == 1
    assert math.isclose(found.log_likelihood, 2 * math.log(0.1))
    with pytest.raises(PgmcountError, match="a = 2, which a makes impossible"):
        fit(net, frame(a=[0, 2], b=[1, 1]))


@pytest.mark.parametrize("keys", [{"family": "sigmoid"}, {"family": "stick-breaking", "link": "probit"}])
def test_separation_is_reported(keys):
    net = network(x=INPUT, y={"states": 2, "parents": "x", **keys})
    with pytest.warns(pgmcount.PgmcountWarning, match="y is separated"):
        found = fit(net, frame(x=[1.0, 2, 3, 4], y=[0, 0, 1, 1]))
    assert (found.separated, round(found.log_likelihood, 6)) == (("y",), 0)
    assert abs(found.network.values("y")["bias"][0]) < 30
    assert not fit(net, frame(x=[1.0, 2, 3, 4, 5000], y=[0, 1, 0, 1, 1])).separated


def test_hidden_nodes_are_refused():
    with pytest.raises(PgmcountError, match="hidden: class"):
        fit(example("latent-class"), "unread.csv")


def fit_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    net = network(Code={"states": ["01", "1", "NA", "é"]}, Size={"family": "gaussian"})
    return fit(net, tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Code,Size\n01,1.5\nNA,2.5\né,2\n1,\n", "utf-8"),
        ("Size and code\r\n\r\nid;size;CODE;\r\n1;1,5;01;\r\n;;;\r\n2;2,5;na;\r\n3;2;É;\r\n4;NA;1;\r\n", "utf-8-sig"),
        ('Code\tSize\r"01"\t1.5\rNA \t2.5\rCode\tSize\ré\t2\r1\r', "utf-16"),
        ('sep=,\nCode, Size\n01, "1,5"\nNA, "2,5"\né, 2\n?, 7', "latin-1"),
    ],
)
def test_data_as_people_save_them(tmp_path, text, encoding):
    found = fit_text(tmp_path, text, encoding)
    assert (found.rows, found.incomplete_rows, found.network.values("Size")["means"][0]) == (3, 1, 2)
    assert np.allclose(found.network.table("Code"), [1 / 3, 0, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('Code,Size,Note\n\n01,1,"two\nlines"\nNAA,2,\n1,3,', 5, "Did you mean 'NA'"),
        ("Code,Size\n01,1,5", 2, "3 cells"),
        ("Code;Size\n01;1,5\n01;1.500", 3, "decimal point"),
        ('Code,Size\n01,"1,500"\n01,7', None, "fifteen hundred"),
        ("Code,Size\n01,1.5\n01,1e999", 3, "no number"),
        ("Code,Sise\n01,1", 1, "Did you mean 'Sise'"),
        ("Code,Size,Size\n01,1,2", 1, "two columns"),
        ('Code,Size,Note\n01,1,"open\n01,2,', 2, "quote"),
    ],
)
def test_faulty_data_have_their_line(tmp_path, text, line, words):
    with pytest.raises(PgmcountError, match=words) as caught:
        fit_text(tmp_path, text)
    assert caught.value.line == line


def test_every_kind_of_data_gives_the_same_fit(run, tmp_path):
    path, net = "examples/ordinal-regression.yaml", example("ordinal-regression")
    rows, found = sample(net, 300, seed=1), []
    for name in ("a.csv.gz", "a.parquet"):
        run("sample", path, "-n", 300, "--seed", 1, "-o", tmp_path / name)
        done = run("fit", path, tmp_path / name, "--format", "json", "-o", tmp_path / "fitted.yaml")
        found.append(json.loads(done.stdout)["log_likelihood"])
    found += [
        fit(pgmcount.load(tmp_path / "fitted.yaml"), data).log_likelihood
        for data in (rows.to_pandas(), rows.to_arrow())
    ]
    assert np.allclose(found, fit(net, rows).log_likelihood)


def test_rare_rows_are_named_with_what_was_put_there():
    found = fit(network(a=BINARY, b={**BINARY, "parents": "a"}), frame(a=["no"] * 6, b=["no"] * 6))
    assert [(row.node, row.row, row.seen, row.filled) for row in found.rare] == [("b", "a = yes", 0, "uniform")]
    assert "a = yes" in str(found)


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


@pytest.mark.parametrize("far", [1e6, 1e9, 1e13])
def test_one_far_value_is_no_separation(far):
    net = network(x=INPUT, y={"states": 2, "parents": "x", "family": "sigmoid"})
    x, y = [1.0, 2, 3, 4, 5, 6, 7, 8], [0, 0, 1, 0, 1, 0, 1, 1]
    found = fit(net, frame(x=[*x, far], y=[*y, 1]))
    assert not found.separated
    assert math.isclose(found.log_likelihood, fit(net, frame(x=x, y=y)).log_likelihood, abs_tol=1e-6)


def test_numpys_text_files_and_their_like(tmp_path):
    net, path = network(A={"states": 2}, B={"states": [1, 1000]}), tmp_path / "a.txt"
    for separator in " ,":
        np.savetxt(path, [[0, 1000, 1]], delimiter=separator, header=separator.join("ABC"))
        assert [fit(net, path).network.table(name).tolist() for name in "AB"] == [[1, 0], [0, 1]]
    for text, words in (("A B C\n0 1 0\n  1 1\n", "2 cells"), ('A,B\n0,"1,000"', "no state")):
        path.write_text(text)
        with pytest.raises(PgmcountError, match=words):
            fit(net, path)


def test_every_part_below_a_folder_is_read(tmp_path):
    frame(A=[True, False, True], group=[1, 2, 2]).to_parquet(tmp_path / "all", partition_cols=["group"])
    assert np.allclose(fit(network(A={"states": 2}), tmp_path / "all").network.table("A"), [1 / 3, 2 / 3])
    with pytest.raises(PgmcountError, match="cells of A"):
        fit(network(A={"states": 2}), frame(A=[[0], [1]]))
