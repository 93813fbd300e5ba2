import csv
import hashlib
import io

import numpy as np
import pytest
import sympy
from helpers import EXAMPLES, assert_distributed_as, assert_mean, example, joint, network, plate
from hypothesis import given
from hypothesis import strategies as st

import pgmcount
from pgmcount import PgmcountError, sample
from pgmcount.sampling import breaks, stream


def splitmix(state):
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def uniform(seed, name, row):
    """The stream as docs/methods.md defines it, in Python's integers."""
    digest = hashlib.blake2b(f"{seed}\0{name}".encode(), digest_size=16).digest()
    keys = int.from_bytes(digest[:8], "little"), int.from_bytes(digest[8:], "little")
    top, low = (splitmix((key + n * 0x9E3779B97F4A7C15) % 2**64) for key, n in zip(keys, (row // 8, row), strict=True))
    return (top >> 8 * (row % 8) & 255) << 55 | low >> 9


def test_the_stream_is_the_documented_one():
    assert splitmix(0x9E3779B97F4A7C15) == 0xE220A8397B1DCDAF  # SplitMix64's first output for the seed 0
    for start in (0, 5, 10**12 + 3):
        assert stream.Stream(*stream.keys_of(7, ["é"])[0].tolist()).uniform(start, 20).tolist() == [
            uniform(7, "é", start + n) for n in range(20)
        ]


def test_a_seed_fixes_the_rows_for_good():
    rows = sample(example("diagnosis"), 5000, seed=1)
    assert rows["Season"][:50].tolist() == [uniform(1, "Season", n) >> 62 for n in range(50)]
    assert hashlib.sha256(b"".join(column.tobytes() for column in rows.values())).hexdigest()[:16] == "1822820c5993e3b0"


@given(st.integers(1, 40), st.integers(1, 30), st.integers(0, 99))
def test_the_guide_and_the_search_give_the_same_states(size, count, seed):
    rng = np.random.default_rng(seed)
    table = rng.dirichlet(np.full(size, 0.3), count) * (rng.random((count, size)) < 0.7)
    table[np.arange(count), rng.integers(size, size=count)] += 0.25
    rows, source = (
        rng.integers(count, size=3000).astype(np.uint8),
        stream.Stream(*stream.keys_of(seed, ["x"])[0].tolist()),
    )
    expected = (breaks.breaks_of(table)[rows] <= source.uniform(11, 3000)[:, None]).sum(1)
    for n in (1, 10**9):
        out = np.empty(3000, np.uint8)
        breaks.Sticks(table, n).draw(rows, source, 11, out)
        assert out.tolist() == expected.tolist()
    assert (table[rows, expected] > 0).all()


def test_rows_follow_the_joint():
    net = example("diagnosis")
    assert_distributed_as(sample(net, 200_000, seed=0), joint(net))


def test_more_rows_only_add_rows():
    net = example("diagnosis")
    long, short, few = (sample(net, n, seed=3) for n in (300_001, 5003, 7))
    blocks = list(pgmcount.sample_blocks(net, 300_001, seed=3))
    for name in long:
        assert np.array_equal(long[name][:5003], short[name])
        assert np.array_equal(long[name][:7], few[name])
        assert np.array_equal(long[name], np.concatenate([block[name] for block in blocks]))


def test_a_shared_set_is_drawn_once():
    for name, is_shared in (("shared-chain", True), ("chain", False)):
        rows = sample(example(name).bind(M=4), 50_000, seed=0)
        assert np.array_equal(rows.network.table("x[2]"), rows.network.table("x[4]")) == is_shared
        assert_distributed_as(rows, joint(rows.network))


def test_parameters_follow_their_priors():
    coins = plate(3, ranges="i = 1..2000", prior={"dirichlet": [1, 2, 5]}, share=False)
    y = {"states": 2, "parents": "x[1..2000]", "family": "sigmoid", "prior": {"normal": 3}}
    drawn = sample(network(**{"x[i]": coins, "y": y}), 1, seed=0).network
    assert_mean([drawn.table(f"x[{i}]") for i in range(1, 2001)], [1 / 8, 2 / 8, 5 / 8])
    assert_mean(np.ravel(drawn.values("y")["weights"]["x[1..2000]"]) ** 2, 9)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_a_saved_network_gives_the_same_rows_and_count(path, tmp_path):
    net = pgmcount.load(path)
    rows = sample(net, 300, seed=5)
    pgmcount.save(rows.network, tmp_path / "truth.yaml")
    truth = pgmcount.load(tmp_path / "truth.yaml")
    again = sample(truth, 300, seed=5)
    assert list(again) == list(rows)
    assert all(np.allclose(again[name], rows[name]) for name in rows)
    count = pgmcount.analyse(net).parameters
    if count.formula != sympy.oo:  # an infinite stick is saved as it was cut
        assert count.value is not None
        assert pgmcount.analyse(truth).parameters.value == count.value


def test_a_sigmoid_with_many_parents_builds_no_table():
    y = {"states": 2, "parents": "x[1..200]", "family": "sigmoid", "bias": -10, "weights": {"x[1..200]": 0.1}}
    rows = sample(network(**{"x[i]": plate(2, ranges="i = 1..200", fixed=True), "y": y}), 20_000, seed=0)
    chance = 1 / (1 + np.exp(10 - 0.1 * sum(rows[f"x[{i}]"].astype(int) for i in range(1, 201))))
    assert_mean((rows["y"] - chance) * (chance - 0.5), 0)


def test_a_table_too_large_is_refused_with_a_fix():
    with pytest.raises(PgmcountError, match="y needs") as caught:
        sample(example("many-causes").bind(M=70), 1)
    assert "sigmoid (71 numbers)" in caught.value.hint


def test_the_command_writes_names_and_reports_its_seed(run, tmp_path):
    path = tmp_path / "net.yaml"
    path.write_text(
        'nodes:\n  "b, c": {states: [\'say "hi"\', "é,"], parents: a}\n  a: {states: 2, hidden: true}', "utf-8"
    )
    first = run("sample", path, "-n", "2e2")
    seed = first.stderr.split("--seed ")[1].split()[0]
    assert run("sample", path, "-n", 200, "--seed", seed).stdout == first.stdout
    header, *rows = csv.reader(io.StringIO(run("sample", path, "-n", 200, "--seed", 1, "--include-hidden").stdout))
    expected = sample(pgmcount.load(path), 200, seed=1)
    assert header == ["b, c", "a"]
    assert rows == [[('say "hi"', "é,")[b], str(a)] for b, a in zip(expected["b, c"], expected["a"], strict=True)]
    assert first.stdout.startswith('"b, c"\n')
