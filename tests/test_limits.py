"""Past a limit comes a refusal, here under caps on memory and on processor time."""

import gzip
import os
import re
import resource
import sys

import pytest
from helpers import ROOT, process

import pgmcount
from pgmcount import limits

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
