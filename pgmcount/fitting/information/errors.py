"""The standard errors of some numbers, or why they have none."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcount.fitting.records.record import Reason
from pgmcount.model.sets import ParameterSet
from pgmcount.support.arrays import Floats, Mask

NEAR_BOUNDARY = 1e-4


class Errors(NamedTuple):
    """Both arrays have the shape (numbers,). A set's numbers are those of its blocks, flat and end to end."""

    standard_errors: Floats  # meaningless where there is a reason
    reasons: NDArray[Any]  # a `Reason`, or None

    @classmethod
    def of_variances(cls, variances: Floats) -> Errors:
        return cls(np.sqrt(variances), np.full(len(variances), None))

    @classmethod
    def missing(cls, size: int, reason: Reason) -> Errors:
        return cls(np.full(size, np.nan), np.full(size, reason, object))

    def without(self, is_marked: Mask, reason: Reason) -> Errors:
        """The marked numbers lose their errors for this reason, which replaces any other."""
        return Errors(self.standard_errors, np.where(is_marked, np.array(reason, object), self.reasons))

    def part(self, stretch: slice) -> Errors:
        return Errors(self.standard_errors[stretch], self.reasons[stretch])


def is_near_boundary(probabilities: Floats) -> Mask:
    return (probabilities < NEAR_BOUNDARY) | (probabilities > 1 - NEAR_BOUNDARY)


ErrorsByOwner = dict[ParameterSet | str, Errors]  # an array goes by its name


def free_in(parameter_set: ParameterSet) -> int:
    """The number of its free coordinates."""
    return sum(layout.free for layout in parameter_set.family.blocks(parameter_set.owner.scope).values())


def missing_for(parameter_set: ParameterSet, reason: Reason) -> Errors:
    """No error for any number of a set, for one reason."""
    return Errors.missing(parameter_set.family.cells(parameter_set.owner.scope), reason)
