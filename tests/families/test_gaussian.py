import csv
import io

import numpy as np
import pytest
from helpers import assert_mean, example, network, plate
from helpers.peers import peer
from scipy import stats

import pgmcount
from pgmcount import PgmcountError, analyse, sample

SHAPES = {"full": "full", "diagonal": "diag", "spherical": "spherical", "tied": "tied"}


def gaussian(**keys):
    return {"family": "gaussian", "dimensions": 3, **keys}


@pytest.mark.parametrize(("ours", "theirs"), SHAPES.items())
def test_counts_agree_with_scikit_learn_and_hmmlearn(ours, theirs):
    mixture = peer("sklearn.mixture").GaussianMixture(4, covariance_type=theirs)
    mixture.means_ = np.zeros((4, 3))
    net = network(z={"states": 4}, y=gaussian(parents="z", covariance=ours))
    assert analyse(net).parameters.value == mixture._n_parameters()
    hmm = peer("hmmlearn.hmm").GaussianHMM(4, covariance_type=theirs)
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
    done = run("sample", "examples/gaussian-mixture.yaml", "-n", 3, "--draws", 2, "--seed", 1)
    header, *rows = csv.reader(io.StringIO(done.stdout))
    expected = sample(example("gaussian-mixture"), 3, seed=1, draws=2)["y"]
    assert header == [".draw", "y.1", "y.2"]
    assert np.array(rows, float)[:, 1:].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (gaussian(prior={"normal-inverse-wishart": {"df": 2}}), "too few"),
        (gaussian(dimensions=2, means=[0, 0], covariances=[[1, 2], [2, 1]]), "positive definite"),
        (gaussian(dimensions=2, means=[0, 0], covariances=[[1, 0.5], [0, 1]]), "symmetric"),
        (gaussian(means=[0, 0, 0]), "no `covariances`"),
    ],
)
def test_faults_are_explained(node, words):
    with pytest.raises(PgmcountError, match=words):
        network(z=node)


def test_a_node_that_is_too_large_gets_advice_that_suits_it():
    net = pgmcount.loads("nodes: {y: {family: gaussian, dimensions: 20000}}")
    with pytest.raises(pgmcount.PgmcountError, match="covariance: diagonal, or fewer dimensions") as raised:
        pgmcount.sample(net, 1, seed=0)
    assert "states" not in str(raised.value)
