"""Lists of rules that approximate a table, from a decision tree that is grown best first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcount.families.rules import Condition
from pgmcount.shrinking.truth import Truth, max_log_likelihood
from pgmcount.support.arrays import Column, Floats

_MOST_LEAVES = 200
_MOST_SPLIT_CELLS = 1 << 25
_POOLED_AT = (4, 6, 8, 12, 16, 32, 64)  # the numbers of leaves at which pooling is tried, besides the final one
_LEAST_GAIN = 1e-14  # a smaller gain in log-likelihood is rounding


class RuleList(NamedTuple):
    """The conditions of some rules, and their `Truth.loss_of`. The last condition is empty: it always holds."""

    loss: float
    conditions: list[Condition]


class _Split(NamedTuple):
    """The question whether one parent is in a subset of its states."""

    parent: int
    states: NDArray[np.bool_]  # a mask over the parent's states


class _Leaf(NamedTuple):
    """The cases that meet a condition, and get one distribution."""

    condition: Condition
    cases: Column  # positions in the truth's cases
    weights: Floats  # summed over those cases; shape (states,)
    log_likelihood: float
    best_split: int | None = None  # a position in the tree's splits; None where no split can help
    gain: float = 0  # the log-likelihood that the best split adds


class DecisionTree:
    """Grows a tree for ``truth``, always splitting the leaf that gains the most log-likelihood."""

    def __init__(self, truth: Truth) -> None:
        self.truth = truth
        self.splits = list(_possible_splits(truth))
        answers = [split.states[truth.cases.parents[split.parent]] for split in self.splits]
        self.answers = np.array(answers, bool).reshape(len(self.splits), truth.cases.n).T  # shape (cases, splits)

    def best_rule_lists(self) -> list[RuleList]:
        """The list with the least loss of each length, the shortest first."""
        best: dict[int, RuleList] = {}
        for rule_list in self._rule_lists():
            length = len(rule_list.conditions)
            if length not in best or rule_list.loss < best[length].loss:
                best[length] = rule_list
        return [best[length] for length in sorted(best)]

    def _rule_lists(self) -> Iterator[RuleList]:
        """The tree after each split, with a rule for each leaf, and at times with similar leaves pooled."""
        leaves = [self._leaf({}, np.arange(self.truth.cases.n))]
        while len(leaves) < _MOST_LEAVES:
            splittable = [position for position, leaf in enumerate(leaves) if leaf.best_split is not None]
            if not splittable:
                break
            if len(leaves) in _POOLED_AT:
                yield from self._with_pooled_leaves(leaves)
            best = max(splittable, key=lambda position: leaves[position].gain)
            leaves[best : best + 1] = self._children(leaves[best])
            yield self._with_a_rule_per_leaf(leaves)
        yield from self._with_pooled_leaves(leaves)

    def _leaf(self, condition: Condition, cases: Column) -> _Leaf:
        """A leaf for these cases, with its best split worked out."""
        weights = self.truth.weights[cases]
        summed_weights = weights.sum(axis=0)
        log_likelihood = float(max_log_likelihood(summed_weights))

        answers = self.answers[cases].T  # shape (splits, cases)
        separates = answers.any(axis=1) & ~answers.all(axis=1)
        if not separates.any() or max_log_likelihood(weights).sum() - log_likelihood < _LEAST_GAIN:
            return _Leaf(condition, cases, summed_weights, log_likelihood)

        after_split = max_log_likelihood(answers @ weights) + max_log_likelihood(~answers @ weights)
        after_split = np.where(separates, after_split, -np.inf)
        best_split = int(after_split.argmax())
        gain = float(after_split[best_split]) - log_likelihood
        return _Leaf(condition, cases, summed_weights, log_likelihood, best_split, gain)

    def _children(self, leaf: _Leaf) -> list[_Leaf]:
        """The two leaves that come of this one's best split."""
        assert leaf.best_split is not None
        parent, states = self.splits[leaf.best_split]
        is_yes = self.answers[leaf.cases, leaf.best_split]
        allowed_so_far = leaf.condition.get(parent, True)
        yes = self._leaf({**leaf.condition, parent: states & allowed_so_far}, leaf.cases[is_yes])
        no = self._leaf({**leaf.condition, parent: ~states & allowed_so_far}, leaf.cases[~is_yes])
        return [yes, no]

    def _with_a_rule_per_leaf(self, leaves: list[_Leaf]) -> RuleList:
        kl = self.truth.log_likelihood - sum(leaf.log_likelihood for leaf in leaves)
        conditions = [leaf.condition for leaf in leaves[:-1]]
        return RuleList(self.truth.loss_of(kl), [*conditions, {}])

    def _with_pooled_leaves(self, leaves: list[_Leaf]) -> Iterator[RuleList]:
        """Ever shorter lists, in which the last rule takes a growing pool of leaves with similar distributions."""
        if len(leaves) < 3:
            return
        weights = np.array([leaf.weights for leaf in leaves])  # shape (leaves, states)
        log_likelihoods = np.array([leaf.log_likelihood for leaf in leaves])

        # The pool starts at the leaf that loses least when it is paired with its nearest neighbours.
        pair_losses = log_likelihoods + log_likelihoods[:, None] - max_log_likelihood(weights + weights[:, None])
        n_neighbours = 2 + len(leaves) // 4
        nearest_losses = np.sort(pair_losses, axis=1)[:, :n_neighbours]
        first = int(nearest_losses.sum(axis=1).argmin())

        pool_weights = weights[first]
        outside = [position for position in range(len(leaves)) if position != first]
        while len(outside) > 1:
            pool_log_likelihoods = max_log_likelihood(pool_weights + weights[outside])  # with each leaf added in turn
            nearest = int((pool_log_likelihoods - log_likelihoods[outside]).argmax())
            joining = outside.pop(nearest)
            pool_weights = pool_weights + weights[joining]

            kl = self.truth.log_likelihood - pool_log_likelihoods[nearest] - log_likelihoods[outside].sum()
            conditions = [leaves[position].condition for position in outside]
            yield RuleList(self.truth.loss_of(kl), [*conditions, {}])


def _possible_splits(truth: Truth) -> Iterator[_Split]:
    """For each parent: one state against the others, and the first few states against the rest."""
    for parent, size in enumerate(truth.shape):
        cells = 2 * size * size + size * truth.cases.n
        if size <= 1 or cells > _MOST_SPLIT_CELLS // len(truth.shape):
            continue
        single_states = np.eye(size, dtype=bool)
        if size == 2:
            single_states = single_states[:1]  # the second would ask the same question
        # Each side gets two states or more, since the splits above cover a single one.
        first_states = np.tri(size, dtype=bool)[1:-2]
        for states in (*single_states, *first_states):
            yield _Split(parent, states)
