"""Habits from other languages and from papers get a hint that leads to a formula which works."""

import pytest

import pgmcount
from pgmcount.errors import PgmcountError


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ("states: 2, probability: 'ifelse(y == 0, 0.2, 0.8)'", "a if condition else b"),
        ("states: 2, probability: 0.2 if y = 0 else 0.8", "To compare, write =="),
        ("states: 1..3, score: lgamma(y)", "log(factorial(x - 1))"),
        ("states: 1..3, cumulative: sigmoid(-y)", "must rise with the state"),
        ("states: 0..inf, score: -y", "finite end"),
    ],
)
def test_the_hint_names_the_cure(tmp_path, entry, hint):
    path = tmp_path / "network.yaml"
    path.write_text(f"nodes:\n  y: {{{entry}}}\n")
    with pytest.raises(PgmcountError) as caught:
        pgmcount.load(path)
    assert hint in caught.value.hint
