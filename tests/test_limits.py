"""Past a limit comes a refusal, here under caps on memory and on processor time."""

import contextlib
import gzip
import os
import re
import resource
import sys

import numpy as np
import pytest
from helpers import EXAMPLES, ROOT, mutated, process
from hypothesis import given
from hypothesis import strategies as st

import pgmcount
from pgmcount import PgmcountError, limits
from pgmcount.counting.method import tally
from pgmcount.language import expressions

ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)
WIDE = "nodes:\n  x[i]: {for: i = 1..60, states: 2}\n  y: {states: 2, parents: 'x[1..60]'}"
PAST = {
    "unzipped": ("analyse", None, "more than 256 MB"),
    "nesting": ("analyse", "nodes: " + "[" * 100_000, "nest"),
    "xml nesting": ("analyse", "<BIF>" + "<a>" * 100_000, "nested"),
    "aliases": ("analyse", ALIASES, "alias"),
    "expression": ("analyse", "nodes: {a: {states: " + "1+" * 50_000 + "1}}", "expression"),
    "digits": ("analyse", "nodes: {a: {states: 9^9^9^9}}", "digits"),
    "nodes": ("sample -n 1", "nodes:\n  x[i]: {for: i = 1..10^9, states: 2}", "2,000,000 nodes"),
    "states": ("sample -n 1", "nodes: {a: {states: 10^12}}", "10,000,000 states"),
    "cells": ("sample -n 1", WIDE, "30,000,000"),
    "uai": ("analyse", "BAYES 1 999999999 1 1 0 999999999 0.5", "999,999,999 numbers"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, 1500 << 20))


def run_capped(command, path):
    return process(*command.split(), path, preexec_fn=capped, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name, tmp_path):
    command, text, words = PAST[name]
    (tmp_path / "a").write_bytes(text.encode() if text else gzip.compress(b" " * (1 << 24)) * 200)
    done = run_capped(command, tmp_path / "a")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_closed_form_that_takes_too_long_gives_way_to_unrolling(monkeypatch):
    monkeypatch.setattr(limits, "CLOSED_FORM_SECONDS", -1)
    count = pgmcount.analyse(pgmcount.load(ROOT / "examples/chain.yaml")).parameters
    assert (count.formula, count.value) == (None, 56)


def test_a_long_chain_needs_no_recursion():
    """Children come first, so that the order has to be found too."""
    size = 3 * sys.getrecursionlimit()
    lines = [f"  x{n}: {{states: 2, parents: x{n - 1}, share: s}}" for n in range(size, 0, -1)]
    net = pgmcount.loads("\n".join(["nodes:", *lines, "  x0: {states: 2}"]))
    assert pgmcount.analyse(net, effective=True).effective.dimension == 3
    assert pgmcount.sample(net, 2, 0, given={f"x{size}": "1"})[f"x{size}"].all()


def test_the_manual_states_every_limit():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    stated = {name: figure for figure, name in re.findall(r"\| ([0-9,]+)[^|]* \| `(\w+)` \|", page)}
    values = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert stated == {name: f"{value >> 20 if name == 'FILE_BYTES' else value:,}" for name, value in values.items()}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_mutated_files_give_a_network_or_our_error(path):
    rng, loaded = np.random.default_rng(int(os.environ.get("SEED", "0"))), []
    for _ in range(int(os.environ.get("EXAMPLES", "40"))):
        with contextlib.suppress(PgmcountError):
            loaded.append(pgmcount.loads(mutated(path.read_text("utf-8"), rng)))
    for net in loaded[::8]:
        with contextlib.suppress(PgmcountError):
            assert (tally(net).parameters().value or 0) >= 0


TOKENS = [" ", *re.findall(r"\S+", "K M V 0 1 99 .5 1e9 + - * / // % ^ ** ( ) [ ] , min max . _ ² ' é")]


@given(st.lists(st.sampled_from(TOKENS), max_size=12))
def test_any_text_is_an_expression_or_our_error(tokens):
    with contextlib.suppress(PgmcountError):
        expr = expressions.parse("".join(tokens), ["K", "M", "V"])
        env = {"K": 3, "M": 7, "V": (2, 3)}
        assert expressions.parse(str(expr), env).value(env) == expr.value(env)
