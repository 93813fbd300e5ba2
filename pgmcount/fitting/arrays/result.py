"""What the fit of some named arrays gives."""

from __future__ import annotations

from typing import NamedTuple

from pgmcount.formulas.arrays import NamedArray
from pgmcount.support.arrays import Floats


class FittedArray(NamedTuple):
    """One array. Both vectors have a number for each of its elements."""

    elements: NamedArray
    values: Floats
    seen: Floats  # the weight of the cases that depend on the element

    @property
    def name(self) -> str:
        return self.elements.entry.name


class ArrayEstimate(NamedTuple):
    """Arrays that were fitted together, and the score of the nodes that use them."""

    arrays: list[FittedArray]
    log_likelihood: float  # the maximum or the upper limit, even if the values come from a prior
    separated: list[str]  # the names of the elements that have no finite estimate
    converged: bool
