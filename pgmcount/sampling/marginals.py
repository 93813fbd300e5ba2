"""How likely each row of each table is: by variable elimination where that fits, else from a sample."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountWarning
from pgmcount.families.scope import Cases, row_index
from pgmcount.inference import factors
from pgmcount.inference.elimination import REALS, Elimination
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.sampling.api import sample
from pgmcount.sampling.rows import Rows
from pgmcount.support import progress
from pgmcount.support.arrays import Floats

_SAMPLED_ROWS, _SAMPLED_CELLS = 400_000, 400_000_000


class Marginals:
    """Every node needs values, but for inputs, which are uniform."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.exact: dict[Node, Floats] = {}
        order = net.unrolled.order
        if not self._eliminate(order):
            # A node depends only on its ancestors, whose graph may be far thinner than the whole.
            with progress.task("Marginals", len(order)) as advance:
                for node in reversed(order):
                    if node not in self.exact:
                        self._eliminate(sorted(factors.ancestors([node]), key=lambda one: one.name))
                    advance(1)

    def _eliminate(self, nodes: Sequence[Node]) -> bool:
        if (plan := factors.plan_for(nodes, (), limits.CELLS)) is None:
            return False
        given = [factors.factor_of(node, self.net.unrolled.table(node)[..., None], {}) for node in nodes]
        for node, factor, derivative in zip(nodes, given, Elimination(plan, given, REALS).derivatives(), strict=True):
            self.exact[node] = (factor.array * derivative).reshape(-1, node.variable.size).sum(1)
        return True

    def sample(self, seed: int) -> Rows:
        with warnings.catch_warnings(action="ignore", category=PgmcountWarning):
            return sample(self.net, max(1000, min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(self.net.unrolled.nodes))), seed)

    @cached_property
    def sampled(self) -> Rows:
        return self.sample(0)

    def of_rows(self, node: Node) -> Floats:
        if node in self.exact:
            return self.exact[node]
        rows = row_index(node.scope.shape, cases_of(node, self.sampled))
        return np.bincount(rows, minlength=node.scope.rows) / len(rows)

    def of_any(self, nodes: Sequence[Node]) -> Floats:
        """The chance that a case has at least one of these nodes, which have one shape, in each row."""
        nodes = list({node.parents: node for node in nodes}.values())
        least: Floats = np.max([self.of_rows(node) for node in nodes], axis=0)
        if len(nodes) == 1:
            return least
        some = slice(max(100, _SAMPLED_CELLS // 40 // len(nodes)))
        rows = np.sort([row_index(n.scope.shape, cases_of(n, self.sampled).part(some)) for n in nodes], axis=0)
        once = np.append(rows[0], rows[1:][rows[1:] != rows[:-1]])
        return np.asarray(np.maximum(least, np.bincount(once, minlength=len(least)) / rows.shape[1]))


def cases_of(node: Node, rows: Rows) -> Cases:
    return Cases([rows[parent.name] for parent in node.parents], rows.n)
