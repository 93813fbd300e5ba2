"""Logistic regression on the parents; with more than two states, softmax."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmcount.families.linear import Linear
from pgmcount.families.regression import Slopes
from pgmcount.families.scope import Scope
from pgmcount.support import modular
from pgmcount.support.arrays import Floats
from pgmcount.support.modular import Residues


@dataclass(frozen=True)
class Sigmoid(Linear):
    """The predictors are the log-odds of each other state against the reference state."""

    names = ("sigmoid", "softmax")

    def reference_states(self, scope: Scope) -> dict[str, str]:
        return self.reference.names(scope, own=True)

    def log_probabilities(self, eta: Floats, scope: Scope) -> Floats:
        logs = np.insert(eta, self.reference.of_node(scope), 0, axis=1)
        logs -= logs.max(1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(1, keepdims=True))
        return logs

    def derivatives(self, weights: Floats, scope: Scope, eta: Floats) -> Slopes:
        logs = self.log_probabilities(eta, scope)
        totals = weights.sum(1, keepdims=True)
        has_predictor = np.arange(scope.node.size) != self.reference.of_node(scope)
        chances = np.exp(logs[:, has_predictor])
        expected = totals * chances
        variances = -expected * np.expm1(logs[:, has_predictor])  # n p (1 - p), which keeps its digits near p = 1
        gradient = weights[:, has_predictor] - expected
        return Slopes((weights * logs).sum(), gradient, variances, np.sqrt(totals) * chances)

    def exact_rows(self, odds: Residues, scope: Scope) -> tuple[Residues, Residues]:
        reference = self.reference.of_node(scope)
        odds = np.insert(odds, reference, 1, axis=1)
        totals = modular.reduced(odds.sum(1, keepdims=True))
        table = modular.times(odds, modular.inverse(totals))
        slopes = modular.reduced(np.eye(scope.node.size, dtype=np.int64) - table[:, None, :])
        return table, np.delete(slopes, reference, axis=2)
