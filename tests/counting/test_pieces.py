"""Arrays that are declared in many pieces, of which only the nearby ones are looked at."""

import random

import pytest

import pgmcount
from pgmcount.counting.method import tally
from pgmcount.network import declaration_of


def count(net):
    return tally(declaration_of(net)).parameters()


@pytest.mark.parametrize("seed", range(6))
def test_a_chain_in_pieces_is_counted_as_node_by_node(seed):
    rng = random.Random(seed)
    lag = rng.randint(1, 5)
    nodes, sizes = {}, []
    for piece in range(12):
        first, extra_states = len(sizes) + 1, rng.randint(0, 2)
        sizes += [3 + extra_states] * (rng.randint(1, 4) if sizes else lag + 1)
        index = f"i{piece}"
        plate = f"{index} = {first}..{len(sizes)}"
        nodes[f"x[{index}]"] = {"for": plate, "states": f"K + {extra_states}", "parents": f"x[{index}-{lag}]"}
    rows = [1] * lag + sizes[:-lag]
    parameters = count(pgmcount.from_dict({"symbols": {"K": 3}, "nodes": nodes}))
    assert parameters.formula is not None
    assert parameters.value == sum(row_count * (size - 1) for row_count, size in zip(rows, sizes, strict=True))


def test_an_open_piece_is_seen_to_run_into_a_distant_one():
    nodes = {"x[i]": {"for": "i = 1..M", "states": 2}, "x[j]": {"for": "j = 5000..5002", "states": 3}}
    net = pgmcount.from_dict({"symbols": {"M": 4999}, "nodes": nodes})
    assert count(net).value == 4999 + 3 * 2
    with pytest.raises(pgmcount.PgmcountError, match="declare the same node"):
        count(net.bind(M=5000))


def test_subscripts_past_64_bits_are_told_apart():
    far = 10**30
    nodes = {
        f"x[{far}]": {"states": 2},
        f"x[{far + 1}]": {"states": 5},
        "y[i]": {"for": "i = 1..M", "states": 2, "parents": f"x[{far + 1}]"},
    }
    assert count(pgmcount.from_dict({"symbols": {"M": 3}, "nodes": nodes})).value == 1 + 4 + 3 * 5
