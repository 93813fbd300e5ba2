import csv
import io
from fractions import Fraction
from math import prod

import numpy as np
import pytest
from helpers import assert_mean, example, network, plate
from scipy import stats

import pgmcount
from pgmcount import PgmcountError, PgmcountWarning, analyse, sample

SHAPES = {"full": "full", "diagonal": "diag", "spherical": "spherical", "tied": "tied"}


def gaussian(**keys):
    return {"family": "gaussian", "dimensions": 3, **keys}


def rising(x, n):
    return prod(x + k for k in range(n))


@pytest.mark.parametrize(
    ("prior", "a", "b"),
    [
        ({"dirichlet": ["1e-6", "2e-6", "1e-6"]}, ["1e-6", "2e-6"], ["3e-6", "1e-6"]),
        ({"dirichlet": "1e6"}, ["1e6", "1e6"], ["2e6", "1e6"]),
        ({"bdeu": 6}, [1, 1], [2, 1]),
        ({"stick-breaking": 3}, [1, 1], [3, 3]),
        ({"stick-breaking": {"alpha": -0.25, "discount": 0.5}}, [0.5, 0.5], [0.25, 0.75]),
        ({"stick-breaking": {"a": [1, 2], "b": [3, 0.5]}}, [1, 2], [3, 0.5]),
    ],
)
def test_pairs_of_rows_have_the_exact_moments_of_their_prior(prior, a, b):
    net = network(p={"states": 2, "table": [0, 1]}, z={"states": 3, "parents": "p", "prior": prior})
    rows = sample(net, 2, seed=0, draws=40_000)
    pairs = np.sort(rows["z"].reshape(-1, 2))
    for i, j in [(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)]:
        n = np.bincount([i, j], minlength=3).tolist()
        shapes = [(Fraction(a[k]), Fraction(b[k]), n[k], sum(n[k + 1 :])) for k in range(2)]
        moment = (1 + (i != j)) * prod(rising(x, p) * rising(y, q) / rising(x + y, p + q) for x, y, p, q in shapes)
        assert stats.binomtest(int((pairs == [i, j]).all(1).sum()), len(pairs), float(moment)).pvalue > 1e-5
    assert rows[".draw"][:5].tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(("ours", "theirs"), SHAPES.items())
def test_counts_agree_with_scikit_learn_and_hmmlearn(ours, theirs):
    from hmmlearn.hmm import GaussianHMM
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(4, covariance_type=theirs)
    mixture.means_ = np.zeros((4, 3))
    net = network(z={"states": 4}, y=gaussian(parents="z", covariance=ours))
    assert analyse(net).parameters.value == mixture._n_parameters()
    hmm = GaussianHMM(4, covariance_type=theirs)
    hmm.n_features = 3
    y = gaussian(parents="z[i]", covariance=ours, share=True, **{"for": "i = 1..M"})
    net = network({"K": 4, "M": 9}, **{"z[i]": plate(parents="z[i-1]", share=True), "y[i]": y})
    assert analyse(net).parameters.value == sum(hmm._get_n_fit_scalars_per_param().values())


@pytest.mark.parametrize("shape", SHAPES)
def test_the_base_measure_gives_students_t(shape):
    prior = {"normal-inverse-wishart": {"mean": [1, 2, 3], "strength": 0.5, "df": 6, "scale": 2}}
    net = network(z={"states": 2}, y=gaussian(parents="z", covariance=shape, prior=prior))
    y = sample(net, 1, seed=0, draws=20_000)["y"]
    for d in range(3):
        assert stats.kstest(y[:, d], stats.t(4, d + 1, np.sqrt(2 * (1 + 1 / 0.5) / 4)).cdf).pvalue > 1e-4


def test_rows_have_the_given_mean_and_covariance():
    covariance = [[2, 0.8], [0.8, 0.5]]
    y = sample(network(y=gaussian(dimensions=2, means=[5, -1], covariances=covariance)), 100_000, seed=0)["y"] - [5, -1]
    assert_mean(y, 0)
    assert_mean(y[:, :, None] * y[:, None, :], covariance)


def test_a_gaussian_node_is_a_column_for_each_dimension(run):
    header, *rows = csv.reader(
        io.StringIO(run("sample", "examples/gaussian-mixture.yaml", "-n", 3, "--draws", 2, "--seed", 1).stdout)
    )
    assert header == [".draw", "y.1", "y.2"]
    assert (
        np.array(rows, float)[:, 1:].tolist() == sample(example("gaussian-mixture"), 3, seed=1, draws=2)["y"].tolist()
    )


@pytest.mark.parametrize(
    ("states", "prior"),
    [
        ("inf", {"stick-breaking": 2}),
        ("inf", {"stick-breaking": {"alpha": 1, "discount": 0.25, "tolerance": 1e-5}}),
        (6, {"stick-breaking": 5}),
        (10, {"dirichlet": 0.2}),
        (3, {"dirichlet": [0.1, 0.5, 2]}),
        (10, {"bdeu": 3}),
    ],
)
def test_the_expected_clusters_are_those_of_samples(states, prior):
    net = network(z={"states": states, "prior": prior})
    drawn = sample(net, 30, seed=0, draws=3000)["z"].reshape(-1, 30)
    assert_mean([len(set(draw)) for draw in drawn.tolist()], analyse(net, rows=30).priors[0].clusters)


@pytest.mark.parametrize(("alpha", "discount", "breaks"), [(1, 0, 10), (20, 0, 142), (1, 0.25, 54), (1, 0.55, 11_000)])
def test_the_cut_is_the_first_that_meets_the_tolerance(alpha, discount, breaks):
    prior = {"stick-breaking": {"alpha": alpha, "discount": discount, "tolerance": 1e-3}}
    k = np.arange(1, 10 * breaks)
    left = np.cumprod((alpha + k * discount) / (alpha + 1 + (k - 1) * discount))
    assert len(network(z={"states": "inf", "prior": prior}).states("z")) == np.argmax(left < 1e-3) + 2


def test_a_short_truncation_is_warned_of():
    with pytest.warns(PgmcountWarning, match="30 breaks leave 23%.*143 states"):
        analyse(network(z={"states": 31, "prior": {"stick-breaking": 20}}))
    with pytest.warns(PgmcountWarning, match="cut at 100,000 states.*more than the tolerance"):
        sample(network(z={"states": "inf", "prior": {"stick-breaking": {"alpha": 1, "discount": 0.75}}}), 1)


def test_an_infinite_hmm_is_counted_and_sampled(tmp_path):
    first = {"states": "inf", "prior": {"stick-breaking": 1}}
    rest = plate("inf", "z[i-1]", "i = 2..M", prior={"stick-breaking": "alpha"}, share=True)
    net = network({"M": 4, "alpha": None}, **{"z[1]": first, "z[i]": rest})
    report = analyse(net).to_dict()
    assert (report["parameters"]["formula"], report["nodes"]["value"]) == ("oo", 4)
    with pytest.raises(PgmcountError, match="alpha has no value"):
        sample(net, 1)
    pgmcount.save(sample(net.bind(alpha=2), 1).network, tmp_path / "cut.yaml")
    assert pgmcount.load(tmp_path / "cut.yaml").table("z[3]").shape == (53, 53)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"states": "inf"}, "needs a stick-breaking prior"),
        ({"states": "inf", "prior": {"stick-breaking": 1}, "table": [1]}, "infinitely many"),
        ({"states": 3, "prior": {"stick-breaking": 0}}, "positive"),
        ({"states": 3, "prior": {"stick-breaking": {"a": [1, 2]}}}, "both a and b"),
        ({"states": 3, "prior": {"stick-breaking": {"a": [1, 2, 3], "b": 1}}}, "needs 2"),
        (gaussian(prior={"normal-inverse-wishart": {"df": 2}}), "too few"),
        (gaussian(dimensions=2, means=[0, 0], covariances=[[1, 2], [2, 1]]), "positive definite"),
        (gaussian(dimensions=2, means=[0, 0], covariances=[[1, 0.5], [0, 1]]), "symmetric"),
        (gaussian(means=[0, 0, 0]), "no `covariances`"),
    ],
)
def test_faults_are_explained(node, words):
    with pytest.raises(PgmcountError, match=words):
        network(z=node)
