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
    """The predictors are the log-odds of each non-reference state against the reference."""

    names = ("sigmoid", "softmax")

    def reference_states(self, scope: Scope) -> dict[str, str]:
        return self.reference.names(scope, own=True)

    def log_probabilities(self, eta: Floats, scope: Scope) -> Floats:
        odds = np.insert(eta, self.reference.of_node(scope), 0, axis=1)
        odds -= odds.max(1, keepdims=True)
        odds -= np.log(np.exp(odds).sum(1, keepdims=True))
        return odds

    def derivatives(self, weights: Floats, scope: Scope, eta: Floats) -> Slopes:
        logs, totals = self.log_probabilities(eta, scope), weights.sum(1, keepdims=True)
        others = np.arange(scope.node.size) != self.reference.of_node(scope)
        chances = np.exp(logs[:, others])
        expected = totals * chances
        spread = -expected * np.expm1(logs[:, others])
        return Slopes((weights * logs).sum(), weights[:, others] - expected, spread, np.sqrt(totals) * chances)

    def exact_rows(self, odds: Residues, scope: Scope) -> tuple[Residues, Residues]:
        reference = self.reference.of_node(scope)
        odds = np.insert(odds, reference, 1, axis=1)
        table = modular.times(odds, modular.inverse(modular.reduced(odds.sum(1, keepdims=True))))
        slopes = modular.reduced(np.eye(scope.node.size, dtype=np.int64) - table[:, None, :])
        return table, np.delete(slopes, reference, axis=2)
