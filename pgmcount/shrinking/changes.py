"""What each change of `shrink` saves and costs, measured on the network that came out."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmcount.errors import listing
from pgmcount.families.base import Conditional
from pgmcount.families.scope import Cases
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.notation import notation_of
from pgmcount.sampling.marginals import Marginals, cases_of
from pgmcount.sampling.rows import Rows
from pgmcount.shrinking.candidates import NEGLIGIBLE_KL, Candidate
from pgmcount.shrinking.sharing import Choice
from pgmcount.shrinking.truth import ParentPositions, is_wide, truth_of
from pgmcount.support.arrays import Floats


@dataclass(frozen=True)
class Change:
    """One change that `shrink` made, to a node or to several nodes that share their parameters afterwards.

    Attributes
    ----------
    nodes : tuple of str
        The names of the nodes that changed.
    description : str
        The change in words, such as ``drop a``.
    family : str
        The name of the nodes' family after the change.
    dropped : tuple of str
        The names of the parents that they lost.
    saved : int
        How many fewer free parameters the network has for it.
    kl : float
        What it adds to the KL from the original network, in nats.
    largest_change : float
        The largest absolute change of a conditional probability, among the rows that can occur.
    """

    nodes: tuple[str, ...]
    description: str
    family: str
    dropped: tuple[str, ...]
    saved: int
    kl: float
    largest_change: float


class ChangeMeter:
    """Measures changes by comparing the two networks' own tables, not by trusting the figures of the search.

    Where marginals had to be sampled, it measures on a fresh sample: on the one that they were fitted to, the
    candidates would look too good.
    """

    def __init__(self, original: Model, shrunk: Model, marginals: Marginals) -> None:
        self.original = original
        self.shrunk = shrunk
        self.marginals = marginals
        self._sampled_kls: Floats | None = None  # for each row of the fresh sample, summed over the nodes so far

    @cached_property
    def _fresh_sample(self) -> Rows:
        return self.marginals.sample(1)

    @property
    def standard_error(self) -> float | None:
        """The standard error of the sum of the KLs measured so far. It is None while all of them are exact."""
        if self._sampled_kls is None:
            return None
        return float(self._sampled_kls.std() / math.sqrt(len(self._sampled_kls)))

    def measure(self, choice: Choice, costs: Mapping[ParameterSet, int]) -> Change:
        """The change that ``choice`` made. ``costs`` has each set's free parameters in the original network."""
        candidate = choice.candidate
        assert candidate is not None
        nodes = [node for parameter_set in choice.sets for node in parameter_set.nodes]

        node_kls = []
        largest_changes = []
        for node in nodes:
            node_kl, largest_change = self._measure_node(node, candidate.kept)
            node_kls.append(node_kl)
            largest_changes.append(largest_change)
        kl = sum(node_kls)

        dropped = _dropped_parents(nodes, candidate.kept)
        originals = [self.original.conditional(parameter_set.owner) for parameter_set in choice.sets]
        cost_before = sum(costs[parameter_set] for parameter_set in choice.sets)
        return Change(
            nodes=tuple(node.name for node in nodes),
            description=_describe(originals, candidate, dropped),
            family=candidate.family.name,
            dropped=dropped,
            saved=cost_before - candidate.cost,
            kl=kl if kl >= NEGLIGIBLE_KL else 0.0,
            largest_change=max(largest_changes),
        )

    def _measure_node(self, node: Node, kept: ParentPositions) -> tuple[float, float]:
        """What this node adds to the KL, and the largest change of one of its probabilities."""
        truth = truth_of(node, self.marginals)
        before, after = self._conditionals(node, kept, truth.cases)
        largest_change = float(np.abs(before - after).max())

        if node in self.marginals.exact and not is_wide(node):
            case_probabilities = truth.weights.sum(axis=1)
            return float(case_probabilities @ _kl_by_case(before, after)), largest_change

        before, after = self._conditionals(node, kept, cases_of(node, self._fresh_sample))
        kls = _kl_by_case(before, after)
        self._sampled_kls = kls if self._sampled_kls is None else self._sampled_kls + kls
        return float(kls.mean()), largest_change

    def _conditionals(self, node: Node, kept: ParentPositions, cases: Cases) -> tuple[Floats, Floats]:
        """P(state | case) in the original and in the shrunk network, each of shape (cases, states)."""
        before = self.original.conditional(node).probabilities(cases)
        kept_cases = Cases([cases.parents[position] for position in kept], cases.n)
        after = self.shrunk.conditional(self.shrunk.node(node.name)).probabilities(kept_cases)
        return before, after


def _kl_by_case(before: Floats, after: Floats) -> Floats:
    """KL(before || after) for each row. A state that was impossible adds nothing."""
    is_possible = before > 0
    log_ratios = np.log(np.where(is_possible, before, 1)) - np.log(np.where(is_possible, after, 1))
    return np.asarray((before * log_ratios).sum(axis=1))


def _dropped_parents(nodes: Sequence[Node], kept: ParentPositions) -> tuple[str, ...]:
    names = []
    for node in nodes:
        for position, parent in enumerate(node.parents):
            if position not in kept:
                names.append(parent.name)
    return tuple(dict.fromkeys(names))


def _describe(originals: Sequence[Conditional], candidate: Candidate, dropped: Sequence[str]) -> str:
    """The change in words. ``originals`` has one item for each set that the candidate replaces."""
    phrases = []
    if len(originals) > 1:
        phrases.append("share one set")
    if dropped:
        phrases.append(f"drop {listing(dropped, 3)}")

    form = notation_of(candidate.family).describe(candidate.numbers)
    form_differs = any(notation_of(original.family).describe(original.numbers) != form for original in originals)
    if form_differs or not phrases:
        phrases.append(f"use {form}")
    return "; ".join(phrases)
