"""Shared plates with strides, periods and irregular edges: their formulas, and their values against brute force."""

import random

import pytest
import sympy
from helpers import brute_force

import pgmcount
from pgmcount.counting.method import tally
from pgmcount.network import declaration_of

SIZES = {"K": 3, "M": 71, "N": 9, "L": 4, "r": 5}
INPUTS = {"u[i]": {"for": {"i": "1..M"}, "states": "K", "share": True}}


def plate(ranges, parents, share=True, states="K"):
    return {"for": ranges, "states": states, "parents": parents, "share": share}


def sequence(parents, share, states="K"):
    return {"x[i]": plate({"i": "1..M"}, parents, share, states)}


def over_inputs(length, window, share=True):
    return INPUTS | {"h[j]": plate({"j": f"1..{length}"}, [window], share, states=2)}


def conditioned(share):
    first = {"x[j]": plate({"j": "1..r"}, [])}
    return first | {"x[i]": plate({"i": "r+1..M"}, ["x[i-r..i-1]"], share)}


def dilated(share):
    layer = plate({"j": "1..L", "i": "1..M"}, ["h[j-1;i-2^(j-1)]", "h[j-1;i]"], share)
    return {"h[0;i]": plate({"i": "1..M"}, []), "h[j;i]": layer}


def triangle(share):
    return {"g[i;j]": plate({"i": "1..N", "j": "1..i"}, ["g[i-2..i-1;j-1..j]"], share)}


# Each network, with its count as worked out by hand where that is short.
CASES = {
    "pooling": (over_inputs("M//r", "u[r*(j-1)+1..r*j]"), "K - 1 + K**r"),
    "pooling with a partial block": (over_inputs("(M+r-1)//r", "u[r*(j-1)+1..r*j]"), None),
    "strided window": (over_inputs("M//2", "u[2*j-2..2*j]"), "K - 1 + K**2 + K**3"),
    "strided window clipped at both ends": (over_inputs("(M+4)//5", "u[5*j-5..5*j]"), None),
    "strided window of symbolic width": (over_inputs("M//2", "u[2*j-r..2*j]"), None),
    "strided window with a period": (over_inputs("M//2", "u[2*j-2..2*j]", "s[j%3]"), "K - 1 + K**2 + 3*K**3"),
    "seasonal window": (sequence(["x[i-r..i-1]"], "s[i%12]"), "K**r - 1 + 12*K**r*(K - 1)"),
    "symbolic season": (sequence(["x[i-r..i-1]"], "s[i%N]"), "K**r - 1 + N*K**r*(K - 1)"),
    "season with a stride": (sequence(["x[i-1]"], "s[(8*i+1)%12]"), "K - 1 + 3*K*(K - 1)"),
    "season of blocks": (sequence(["x[i-r..i-1]"], "s[(i//4)%7]"), "K**r - 1 + 7*K**r*(K - 1)"),
    "two seasons": (sequence(["x[i-1]"], "s[i%4;(i//4)%7]"), "K - 1 + 28*K*(K - 1)"),
    "epochs": (sequence(["x[i-r..i-1]"], "s[(i-1)//10]"), None),
    "states by season": (sequence([], "s[i%3]", states="i%3+2"), "6"),
    "place in a block": (sequence(["x[i-(i-1)%4..i-1]"], "s[i%4]"), "K**4 - 1"),
    "place in a symbolic block": (sequence(["x[i-(i-1)%r..i-1]"], "s[(i-1)%r]"), "K**r - 1"),
    "label with a stride": (sequence(["x[i-1]"], "s[3*i]"), "K - 1 + (M - 1)*K*(K - 1)"),
    "label with a cap": (sequence(["x[i-1]"], "s[min(i,N)]"), "K - 1 + (N - 1)*K*(K - 1)"),
    "conditioned chain": (conditioned(True), "K - 1 + K**r*(K - 1)"),
    "seasonal conditioned chain": (conditioned("s[i%12]"), "K - 1 + 12*K**r*(K - 1)"),
    "dilated layers": (dilated("layer[j]"), "K - 1 + L*K*(K**2 - 1)"),
    "dilated layers with one kernel": (dilated(True), "K - 1 + K*(K**2 - 1)"),
    "triangle": (triangle(True), None),
    "triangle by rows": (triangle("row[i]"), None),
    "triangle by parity": (triangle("t[j%2]"), None),
}


def network(spec):
    return pgmcount.from_dict({"symbols": SIZES, "nodes": brute_force.as_file(spec)})


def at(formula, sizes):
    return formula.subs({sympy.Symbol(name): value for name, value in sizes.items()})


def random_sizes(rng):
    longest = {"K": 4, "M": rng.choice([6, 20, 60]), "N": 8, "L": 5, "r": 7}
    return {name: rng.randint(1, most) for name, most in longest.items()}


@pytest.mark.parametrize("name", CASES)
def test_a_shared_plate_has_a_closed_form_that_is_right(name):
    spec, by_hand = CASES[name]
    counts = tally(declaration_of(network(spec)))
    total = counts.parameters()
    assert total.formula is not None
    assert not total.formula.has(sympy.Sum, sympy.Piecewise)
    assert at(total.valid, SIZES)
    if by_hand:
        symbols = {name: sympy.Symbol(name) for name in SIZES}
        assert sympy.expand(total.formula - sympy.sympify(by_hand, symbols)) == 0

    rng = random.Random(name)
    for sizes in [SIZES, *(random_sizes(rng) for _ in range(25))]:
        try:
            expected = brute_force.figures(spec, sizes)["parameters"]
        except brute_force.Faulty:
            continue
        assert counts.parameters_at(sizes).value == expected, sizes
        if at(total.valid, sizes):
            assert at(total.formula, sizes) == expected, sizes
