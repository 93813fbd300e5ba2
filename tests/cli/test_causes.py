"""A message names its one cause, at a length that can be read, with a remedy that works."""

from types import SimpleNamespace

import pytest

import pgmcount
from pgmcount import PgmcountError
from pgmcount.errors import Source
from pgmcount.sampling import cluster


def test_a_long_line_is_shown_round_the_place():
    place = Source("a", "x" * 900 + "!" + "x" * 900).place(900)
    headline, excerpt, caret, hint = str(PgmcountError("m" * 2000 + " ends", place, "h" * 2000)).split("\n")
    assert excerpt.index("!") == caret.index("^")
    assert excerpt.count("...") == 2
    assert headline.endswith(" ends")
    assert max(len(headline), len(excerpt), len(hint)) < 500


@pytest.mark.parametrize(("over", "cause"), [("5..2", "is empty"), ("0..3", "down to 0"), ("1..99999", "more than")])
def test_a_bad_range_says_what_is_wrong_with_it(run, over, cause):
    done = run("compare", "examples/chain.yaml", "examples/chain.yaml", "--over", f"M={over}")
    assert cause in done.stderr.splitlines()[0]


def test_no_remedy_is_offered_that_is_over_the_limit_too():
    net = pgmcount.loads("nodes:\n  a: {states: 10000}\n  b: {states: 10000, parents: [a]}")
    with pytest.raises(PgmcountError, match="can draw") as refusal:
        pgmcount.sample(net, 1, seed=0)
    assert "sigmoid" not in refusal.value.hint


def test_a_scheduler_of_another_version_is_not_our_fault():
    def client(*args, **options):
        raise TypeError("Scheduler.identity() got an unexpected keyword argument")

    distributed = SimpleNamespace(Client=client, __version__="2025.1")
    with pytest.raises(PgmcountError, match=r"as here: dask 2025\.1"), cluster._client(distributed, "unused", None):
        pass
