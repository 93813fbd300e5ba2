"""What the parts of an expansion have in common: where a term stands, and a way to settle its inner terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from pgmcount.errors import PgmcountError
from pgmcount.families.scope import Cases
from pgmcount.formulas.faults import Fault
from pgmcount.formulas.meanings import Meaning
from pgmcount.formulas.site import Site
from pgmcount.language.formulas import Formula, Term
from pgmcount.support.arrays import Floats, Ints, Mask

DECIMALS = 12  # to which two numbers are compared, so that 0.1 + 0.2 equals 0.3


@dataclass(frozen=True)
class Context:
    """Where a term stands."""

    formula: Formula
    exact: bool
    bound: Mapping[str, Ints] = field(default_factory=dict)  # the indices of the enclosing sums, or of the part
    axes: int = 2  # states, cases, and one for each enclosing sum
    needed: Mask = field(default_factory=lambda: np.array(True))  # a fault elsewhere is in a side that is not taken
    meaning: Meaning = Meaning.LEVEL
    pads: bool = True  # whether a dropped parent is 0

    def only_where(self, needed: Mask) -> Context:
        return self if needed.all() else replace(self, needed=self.needed & needed)

    def error(self, message: str, term: Term, hint: str | None = None) -> PgmcountError:
        return PgmcountError(message, self.formula.place_of(term), hint)


class Expansion(Protocol):
    """One formula that is being expanded for some cases. `expand.Expander` describes the methods."""

    site: Site
    key: str
    cases: Cases

    def known(self, term: Term, context: Context) -> Floats: ...
    def whole(self, term: Term, context: Context) -> Ints: ...
    def subscripts(self, terms: tuple[Term, ...], context: Context) -> list[Ints]: ...
    def fault(self, is_faulty: Mask, context: Context) -> Fault | None: ...


def evaluated_states(site: Site, key: str) -> int:
    """For how many states a formula is evaluated. The last takes the rest of a stick, or of a distribution."""
    return site.scope.node.size - (key in ("break", "cumulative"))
