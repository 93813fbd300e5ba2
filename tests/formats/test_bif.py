import pytest

import pgmcount
from pgmcount import PgmcountError

HEAD = """network test { property "a; b" }
variable A { type discrete [ 2 ] { 1, 0 }; }  // states that look like positions
variable B { type discrete [ 3 ] { (0-5], "5,6", very high }; property x = (1, 2); }
variable C { type discrete[2] { "t" "f" }; }
probability ( A ) { default 0.5 0.5; }
probability ( B ) { table 0.2, 0.3, 0.5; }
"""
ROWS = """(0, very high) 0.6, 0.4; (1, (0-5]) 0.1, 0.9; (0, "5,6") 0.5, 0.5;
(1, very high) 0.3, 0.7; (0,(0-5]) 0.4 0.6; /* a comment */ (1, "5,6") 0.2, 0.8;"""


@pytest.mark.parametrize(
    "block",
    [
        f"probability ( C | A, B ) {{ {ROWS} }}",
        f"probability ( C | A, B ) {{ default 0.6, 0.4; {ROWS.partition(';')[2]} }}",
        'probability ( "C" "A" "B" ) { table .1 .2 .3 .4 .5 .6 .9 .8 .7 .6 .5 .4; }',
    ],
)
def test_every_layout_gives_the_same_table(block):
    net = pgmcount.loads(HEAD + block)
    assert net.states("B") == ("(0-5]", "5,6", "very high")
    assert net.table("C")[..., 0].tolist() == [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("(0, very high) 0.6, 0.4;", "", "A = 0, B = very high is missing"),
        ("(0, very high)", "(1, very high)", "repeated"),
        ("(0, very high)", "(0, vary high)", "Did you mean 'very high'"),
        ("0.6, 0.4", "0.6, 0.3", "sums to 0.9"),
        ("0.6, 0.4", "0.6, 0.3, 0.1", "3 numbers"),
        ("0.6, 0.4", "0.6, nan", "expected a number"),
    ],
)
def test_broken_values_are_refused_but_can_be_counted(old, new, words):
    text = HEAD + f"probability ( C | A, B ) {{ {ROWS.replace(old, new, 1)} }}"
    with pytest.raises(PgmcountError, match=words) as caught:
        pgmcount.loads(text)
    assert caught.value.line in (7, 8)
    assert pgmcount.analyse(pgmcount.loads(text, structure_only=True)).parameters.value == 9


def test_no_part_of_a_file_is_taken_for_the_whole():
    text = HEAD + f"probability ( C | A, B ) {{ {ROWS} }}"
    for end in range(len(text)):
        with pytest.raises(PgmcountError):
            pgmcount.loads(text[:end], "bif")
