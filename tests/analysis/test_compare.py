import json

import pytest
from helpers import example, network, plate

import pgmcount
from pgmcount import PgmcountError, analyse, compare


def solved(net, budget, symbol="M"):
    (answer,) = compare([net], budget=budget, solve=symbol).solve.networks.values()
    return answer.fits, answer.largest


def test_the_largest_size_within_a_budget_is_exact():
    assert solved(example("full-joint").bind(K=10), 10**6 - 1) == ("some", 6)
    assert solved(example("full-joint").bind(K=10), 10**6 - 2) == ("some", 5)
    assert solved(example("chain").bind(K=10), 10**30) == ("some", (10**30 - 9) // 90 + 1)
    assert solved(example("shared-chain"), 8) == ("everything", None)
    assert solved(example("shared-chain"), 7) == ("some", 1)
    assert solved(example("chain"), 1) == ("nothing", None)


def test_crossovers_come_with_their_ties():
    nets = {"chain": example("order-r-chain").bind(K=2, r=2), "sigmoid": example("visible-sigmoid-net")}
    stretches = [
        (stretch.first, stretch.last, stretch.networks) for stretch in compare(nets, over="M=1..50").over.smallest
    ]
    both = ("chain", "sigmoid")
    assert stretches == [(1, 2, both), (3, 4, ("sigmoid",)), (5, 5, both), (6, 50, ("chain",))]


def test_the_table_agrees_with_counting_each_size():
    net = example("order-r-chain").bind(r=4)
    (counts,) = compare([net], over={"M": range(1, 7)}).over.parameters.values()
    assert [count.value for count in counts] == [analyse(net.bind(M=m)).parameters.value for m in range(1, 7)]


def test_a_size_at_which_a_network_is_faulty_has_no_count():
    net = network({"K": 2, "M": 5, "r": 2}, **{"x[i]": plate(parents="x[i-1], x[i-r]")})
    (counts,) = compare([net], over="r=1..2").over.parameters.values()
    assert [count.value for count in counts] == [None, 15]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"over": "Q=1..3"}, "no network has"), ({"over": "M=3"}, "not a range"), ({"budget": 5}, "go together")],
)
def test_bad_options(options, words):
    with pytest.raises(PgmcountError, match=words):
        compare([example("chain")], **options)


def test_the_command(run, snapshot, tmp_path):
    args = "compare", "examples/chain.yaml", "examples/full-joint.yaml", "--over", "M=1..4", "--budget", "1e3"
    assert run(*args, "--solve", "M", "--plot", tmp_path / "plot.svg").stdout == snapshot
    assert "Markov chain" in (tmp_path / "plot.svg").read_text("utf-8")
    report = json.loads(run(*args, "--solve", "K", "--format", "json").stdout)
    assert report["solve"]["networks"]["Markov chain"]["largest"] == 11


def test_a_count_that_falls_fits_from_some_size_on():
    net = pgmcount.loads("symbols: [r]\nnodes:\n  x[i]: {for: i = 1..200, states: 2, parents: 'x[i-r]'}")
    answer = pgmcount.compare([net], budget=250, solve="r").solve.networks["network 1"]
    assert (answer.fits, answer.remark) == ("large", "from r = 150 on")
