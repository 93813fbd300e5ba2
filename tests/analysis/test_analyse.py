"""The figures that an analysis gives beside the count."""

import math
import pickle
import random

import pytest
from helpers import example, network, plate

from pgmcount import analyse


def test_baselines_ignore_fixed_and_keep_sharing():
    report = analyse(network({"M": 4}, **{"x[i]": plate(3, "x[i-1]", share=True, fixed=True)}))
    assert (report.parameters.value, report.baselines.shared.value, report.baselines.tables.value) == (0, 8, 20)


def test_a_count_beyond_exact_digits_can_be_pickled():
    report = analyse(example("full-joint").bind(K=2, M=10**9))
    assert report.parameters.log10 == pytest.approx(10**9 * math.log10(2))
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def repetitive_nodes(rng, pattern):
    """Plain nodes of a few kinds, in no order."""
    nodes = {}
    for number in range(1, 80):
        earlier = list(nodes)
        node = {
            "states": rng.choice([2, 2, 2, 3, ["a", "b"], ["b", "a"]]),
            "parents": rng.sample(earlier, min(len(earlier), rng.choice([0, 1, 1, 2]))),
        }
        nodes[pattern.format(number)] = node | rng.choice([{}, {}, {}, {"fixed": True}, {"family": "sigmoid"}])
    return nodes


@pytest.mark.parametrize("pattern", ["x{}", "x[{}]"])
@pytest.mark.parametrize("seed", range(8))
def test_what_ifs_of_like_nodes_are_the_counts_of_the_reduced_networks(seed, pattern):
    net = network(**repetitive_nodes(random.Random(seed), pattern))
    report = analyse(net)
    reduced = {
        "independent": net.localise(0),
        "localised": net.localise(1),
        "shared": net.share(),
        "sigmoid": net.parameterise("sigmoid"),
    }
    for name, variant in reduced.items():
        assert getattr(report.what_if, name).value == analyse(variant).parameters.value, name
    rows = {name: math.prod(len(net.states(parent)) for parent in net.parents(name)) for name in net.graph()}
    assert report.baselines.tables.value == sum(rows[name] * (len(net.states(name)) - 1) for name in rows)
