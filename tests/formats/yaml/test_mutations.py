"""A damaged network file gives our own error, or a network that is counted right."""

import contextlib
import math
import os

import numpy as np
import pytest
import sympy
from helpers import EXAMPLES, mutated

import pgmcount
from pgmcount import PgmcountError


def countable_mutant(text, rng):
    """A mutant of the file that loads and is small enough to unroll, with its counts and its graph."""
    for _ in range(1000):
        with contextlib.suppress(PgmcountError):
            net = pgmcount.loads(mutated(text, rng))
            report = pgmcount.analyse(net)
            if report.nodes.value is not None and report.nodes.value <= 2000:
                return net, report, net.graph()
    pytest.fail("every mutant was refused, even those that differ only in a comment")


def full_table_parameters(net, node):
    rows = math.prod(len(net.states(parent)) for parent in net.parents(node))
    return rows * (len(net.states(node)) - 1)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_mutated_files_give_our_error_or_a_network_that_is_counted_right(path):
    text = path.read_text("utf-8")
    rng = np.random.default_rng(int(os.environ.get("SEED", "0")))
    for _ in range(int(os.environ.get("EXAMPLES", "40"))):
        with contextlib.suppress(PgmcountError):  # any other exception fails the test
            pgmcount.loads(mutated(text, rng))

    net, report, graph = countable_mutant(text, rng)
    assert (report.nodes.value, report.arcs.value) == (len(graph), graph.number_of_edges())
    is_discrete = all(net.states(node) for node in graph)
    if is_discrete and report.parameters.formula != sympy.oo:
        assert report.baselines.tables.value == sum(full_table_parameters(net, node) for node in graph)
