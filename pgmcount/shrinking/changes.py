"""What each change of `shrink` saves and costs, measured on the network that came out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmcount.errors import listing
from pgmcount.families.scope import Cases
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.sampling.marginals import Marginals, cases_of
from pgmcount.sampling.rows import Rows
from pgmcount.shrinking.candidates import FREE
from pgmcount.shrinking.sharing import Choice
from pgmcount.shrinking.truth import is_wide, truth_of
from pgmcount.support.arrays import Floats


@dataclass(frozen=True)
class Change:
    nodes: tuple[str, ...]
    description: str
    family: str
    dropped: tuple[str, ...]  # the parents that go
    saved: int
    kl: float
    largest_change: float  # in any probability, in a row that can occur


class Measure:
    """Compares the two networks themselves. Where marginals were sampled, it takes a fresh sample."""

    def __init__(self, net: Network, small: Network, marginals: Marginals) -> None:
        self.net, self.small, self.marginals = net, small, marginals
        self.sampled_kls: Floats | None = None  # of each row of the sample

    @cached_property
    def fresh(self) -> Rows:
        return self.marginals.sample(1)

    @property
    def standard_error(self) -> float | None:
        return None if self.sampled_kls is None else float(self.sampled_kls.std() / math.sqrt(len(self.sampled_kls)))

    def change(self, choice: Choice, costs: dict[ParameterSet, int]) -> Change:
        candidate = choice.candidate
        assert candidate is not None
        nodes = [node for one in choice.sets for node in one.nodes]
        kls, gaps = zip(*(self._node(node, candidate.kept) for node in nodes), strict=True)
        dropped = {p.name: None for node in nodes for n, p in enumerate(node.parents) if n not in candidate.kept}
        return Change(
            tuple(node.name for node in nodes),
            _in_words(choice, list(dropped)),
            candidate.family.name,
            tuple(dropped),
            sum(costs[one] for one in choice.sets) - candidate.cost,
            sum(kls) if sum(kls) >= FREE else 0.0,
            max(gaps),
        )

    def _node(self, node: Node, kept: Sequence[int]) -> tuple[float, float]:
        truth = truth_of(node, self.net.unrolled.set_of[node], self.marginals)
        kls, gap = self._at(node, kept, truth.cases)
        if node in self.marginals.exact and not is_wide(node):
            return float(truth.weights.sum(1) @ kls), gap
        kls = self._at(node, kept, cases_of(node, self.fresh))[0]
        self.sampled_kls = kls if self.sampled_kls is None else self.sampled_kls + kls
        return float(kls.mean()), gap

    def _at(self, node: Node, kept: Sequence[int], cases: Cases) -> tuple[Floats, float]:
        """The KL in each case, and the largest change."""
        family, parameters, scope = self.net.unrolled.conditional(node)
        true = family.probabilities(parameters, scope, cases)
        family, parameters, scope = self.small.unrolled.conditional(self.small.node(node.name))
        new = family.probabilities(parameters, scope, Cases([cases.parents[n] for n in kept], cases.n))
        ratios = np.log(np.where(true > 0, true, 1)) - np.log(np.where(true > 0, new, 1))
        return (true * ratios).sum(1), float(np.abs(true - new).max())


def _in_words(choice: Choice, dropped: list[str]) -> str:
    candidate = choice.candidate
    assert candidate is not None
    words = ["share one set"] if len(choice.sets) > 1 else []
    words += [f"drop {listing(dropped, 3)}"] if dropped else []
    form = candidate.family.describe(candidate.parameters)
    if any(one.family.describe(one.parameters) != form for one in choice.sets) or not words:
        words.append(f"use {form}")
    return "; ".join(words)
