"""Random plates: every value, and every formula wherever it says that it holds, against brute force."""

import pytest
import sympy
from helpers import brute_force
from hypothesis import assume, given, note
from hypothesis import strategies as st

import pgmcount
from pgmcount.counting.method import tally
from pgmcount.network import declaration_of, model_of

SYMBOLS = ["K", "V", "M", "N", "r"]
LARGE = {"K": 5, "V": 7, "M": 13, "N": 6, "r": 4}
pick = st.sampled_from


def subsets(*texts, most=2):
    """Some of these, in this order."""
    return st.sets(pick(texts), max_size=most).map(lambda chosen: [text for text in texts if text in chosen])


def entry(ranges, parents, labels, states=("K", "V", 2, 3)):
    keys = {"for": pick(ranges), "states": pick(states), "parents": parents, "share": pick([None, None, True, *labels])}
    return st.fixed_dictionaries({**keys, "family": pick(["table", "table", "sigmoid"])})


@st.composite
def plates(draw):
    spec = {"a": {"states": draw(pick(["K", "V", 2]))}}
    earlier = subsets("a", "x[1..i-1]", "x[i-r-1..i-2]", "x[i-r..i-1]", "x[i-3..i-2]", "x[i//2]", "x[i-r]", "x[i-1]")
    labels = ["mu", "s[i%3]", "s[i//2]", "s[(i-1)%r]", "s[i]"]
    chain = draw(
        entry([{"i": "1..M"}, {"i": "2..M"}, {"i": "0..M"}, {"i": "2..M+r"}], earlier, labels, ("K", "K", 2, "i+1"))
    )
    spec["x[i]"] = chain
    if chain["for"]["i"].startswith("2") and draw(st.booleans()):
        spec["x[1]"] = {"states": draw(pick(["K", "V"]))}
    if draw(st.booleans()):
        parents = subsets("a", "x[M]", "x[2..M]", "x[i+1..M]", "x[i..i+r-1]", "x[2*i]", "x[i-1..i+1]", "x[i]", "y[i-1]")
        spec["y[i]"] = draw(entry([{"i": "1..N"}, {"i": "2..M"}, {"i": "1..M-r+1"}], parents, labels))
    if draw(st.booleans()):
        ranges = [{"i": "1..M", "j": "1..N"}, {"i": "2..M", "j": "1..i"}, {"i": "1..M", "j": "i..N"}]
        texts = (
            "x[i-1]",
            "g[i-2..i-1;j-1..j]",
            "g[i-1;j-1..j+1]",
            "g[i-1;1..j-1]",
            "g[i-1;j]",
            "g[i;j-r..j-1]",
            "g[i;j-1]",
        )
        spec["g[i;j]"] = draw(entry(ranges, subsets(*texts), ["mu", "t[i]", "t[j]", "t[i+j]", "t[i;j%2]"]))
    return spec


def points():
    sizes = {"K": st.integers(1, 4), "V": st.integers(2, 4), "M": st.integers(1, 8), "N": st.integers(1, 6)}
    return st.lists(st.fixed_dictionaries({**sizes, "r": st.integers(1, 3)}), min_size=3, max_size=3)


def brute_force_figures(spec, point):
    """None where the network is faulty at these sizes."""
    try:
        return brute_force.figures(spec, point)
    except brute_force.Faulty:
        return None


def loaded(spec):
    """The network. It may be refused only if brute force finds it faulty too, at sizes that are large and unequal."""
    nodes = brute_force.as_file(spec)
    note(str(nodes))
    try:
        return pgmcount.from_dict({"symbols": SYMBOLS, "nodes": nodes})
    except pgmcount.PgmcountError as error:
        assert brute_force_figures(spec, LARGE) is None, f"a sound network was refused: {error}"
        assume(False)


def at(formula, point):
    return formula.subs({sympy.Symbol(name): value for name, value in point.items()}).doit()


@given(plates(), points())
def test_counts_agree_with_unrolling(spec, points):
    net = loaded(spec)
    for point in [*points, LARGE]:
        expected = brute_force_figures(spec, point)
        if expected is None:
            with pytest.raises(pgmcount.PgmcountError):
                tally(declaration_of(net.bind(**point)))
            continue
        counts = tally(declaration_of(net.bind(**point)))
        for name, number in expected.items():
            assert getattr(counts, name)().value == number, (name, point)
        assert sum(block.count.value for block in counts.blocks()) == expected["parameters"]
        total = counts.parameters()
        if total.formula is None:
            # Unlike nodes may have one label, and be sound only at the small sizes where their subscripts never meet.
            assert brute_force_figures(spec, LARGE) is None, "there is no formula"
        elif at(total.valid, point):
            assert at(total.formula, point) == expected["parameters"], (total.formula, total.valid, point)
        else:
            assert point != LARGE, f"the formula holds only where {total.valid}"


@given(plates(), points(), st.integers(0, 3))
def test_localise_keeps_the_last_listed_parents(spec, points, r):
    # One reference into each array, so that no reordering applies, and no labels, whose patterns would change.
    for keys in spec.values():
        keys["parents"] = list({text[0]: text for text in keys.get("parents", [])}.values())
        keys["share"] = None
    net = loaded(spec)
    for point in points:
        if brute_force_figures(spec, point) is None:
            continue
        expected, local = brute_force.figures(spec, point, keep=r), net.bind(**point).localise(r)
        assert local.graph().number_of_edges() == expected["arcs"], point
        assert tally(declaration_of(local)).parameters().value == expected["parameters"], point


@given(plates(), points())
def test_sharing_gives_a_sound_network(spec, points):
    net = loaded(spec)
    for point in points:
        before = brute_force_figures(spec, point)
        if before is None:
            continue
        shared = net.bind(**point).share()
        sets = model_of(shared).sets
        assert tally(declaration_of(shared)).parameters().value <= before["parameters"]
        assert sum(block.sets.value for block in tally(declaration_of(shared)).blocks()) == len(sets)
