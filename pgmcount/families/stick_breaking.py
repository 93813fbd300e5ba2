"""Ordered categories: each state in turn takes a share of the probability that is left."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pgmcount import sticks
from pgmcount.families.base import Amount, Key, Parameters
from pgmcount.families.linear import Linear
from pgmcount.families.regression import Slopes
from pgmcount.families.scope import Scope
from pgmcount.support import modular
from pgmcount.support.arrays import Floats
from pgmcount.support.modular import Residues


@dataclass(frozen=True)
class StickBreaking(Linear):
    """P(k) = s(η_k) ∏_{j<k} (1 − s(η_j)), in the listed order of the states."""

    names = ("stick-breaking",)
    options: ClassVar = {
        "link": Key("The function from a predictor to its break.", sticks.LINKS),
        "slopes": Key("shared: each feature has one weight for all the breaks.", ("separate", "shared")),
        **Linear.options,
    }

    link: str = "logit"
    slopes: str = "separate"

    def slopes_per_feature(self, states: Amount, several: Amount) -> Amount:
        return several if self.slopes == "shared" else states - 1

    def log_probabilities(self, eta: Floats, scope: Scope) -> Floats:
        return sticks.log_pieces(sticks.log_link(eta, self.link), sticks.log_link(-eta, self.link))

    def derivatives(self, weights: Floats, scope: Scope, eta: Floats) -> Slopes:
        """A break is taken by the cases of its state, and passed by those of the later ones."""
        taken, passed = weights[:, :-1], sticks.tail_sums(weights)
        value = (taken * sticks.log_link(eta, self.link) + passed * sticks.log_link(-eta, self.link)).sum()
        up, down = (sticks.log_link_slope(side, self.link) for side in (eta, -eta))
        if self.link == "logit":
            return Slopes(value, taken * up - passed * down, (taken + passed) * up * down)
        return Slopes(value, taken * up - passed * down, taken * up * (up + eta) + passed * down * (down - eta))

    def inexact(self, parameters: Parameters, fixed: bool) -> str:
        return "has the probit link" if self.link == "probit" else super().inexact(parameters, fixed)

    def exact_rows(self, odds: Residues, scope: Scope) -> tuple[Residues, Residues]:
        passed = modular.inverse(modular.reduced(1 + odds))
        taken, size = modular.times(odds, passed), scope.node.size
        table = modular.running_product(passed)
        table[:, :-1] = modular.times(table[:, :-1], taken)
        own, reached = np.eye(size, size - 1, dtype=np.int64), np.tri(size, size - 1, dtype=np.int64)
        return table, modular.reduced(own - reached * taken[:, None, :])
