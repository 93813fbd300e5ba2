"""What both layouts give: predictions for some lines at a time, and a running score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmcount.data.weights import int_if_whole
from pgmcount.errors import Place, warn
from pgmcount.support.arrays import Floats, Ints, Mask


class Lines(NamedTuple):
    """Consecutive lines of the data. See `Prediction` for where the numbers are NaN."""

    probabilities: dict[str, Floats]  # by target: (lines, states)
    log_likelihoods: Floats  # (lines,)


@dataclass
class _Marked:
    """How many rows or sequences have some fault, and the line at which the first begins, from 1."""

    count: int = 0
    first_line: int = 0

    def add(self, is_marked: Mask, lines: Ints) -> None:
        if is_marked.any() and not self.count:
            self.first_line = int(lines[is_marked].min()) + 1
        self.count += int(np.count_nonzero(is_marked))

    def __str__(self) -> str:
        return f"{self.count:,}, the first in row {self.first_line:,} of the data"


class Score:
    """The totals of a `Prediction`, as they are gathered. ``unit`` is what has a likelihood: a row or a sequence."""

    def __init__(self, unit: str, place: Place) -> None:
        self._unit = unit
        self._place = place
        self.log_likelihood = 0.0
        self.rows: float = 0
        self.incomplete_rows: float = 0
        self._impossible = _Marked()
        self._incomplete = _Marked()

    def add(self, log_likelihoods: Floats, weights: Floats, lengths: Ints, first_lines: Ints) -> None:
        """Count some units. Each array has a number for each: ``lengths`` its lines, ``first_lines`` where it is."""
        is_incomplete = np.isnan(log_likelihoods)
        is_counted = ~is_incomplete & (weights > 0)
        cases = weights * lengths
        self.log_likelihood += float(log_likelihoods[is_counted] @ weights[is_counted])
        self.rows = int_if_whole(self.rows + cases[is_counted].sum())
        self.incomplete_rows = int_if_whole(self.incomplete_rows + cases[is_incomplete].sum())
        self._impossible.add(is_counted & np.isneginf(log_likelihoods), first_lines)
        self._incomplete.add(is_incomplete, first_lines)

    def summary(self) -> str:
        """The total in words."""
        noun = "row" if self._unit == "row" else "step"
        total = f"the log-likelihood is {self.log_likelihood:,.4f}"
        if not self.rows:
            return f"no {noun} counts towards the log-likelihood"
        if self.rows == 1:
            return f"{total}, of 1 {noun}"
        return f"{total}, of {self.rows:,.15g} {noun}s: {self.log_likelihood / self.rows:,.4f} for each"

    def warn_of_faults(self) -> None:
        """Say which units had no answer. Call it when all are counted."""
        if self._impossible.count:
            fault = f"{self._unit}s that the network makes impossible: {self._impossible}"
            warn(f"{fault}. So the log-likelihood is -inf; a fit with a prior leaves no probability at 0", self._place)
        if self._incomplete.count:
            fault = f"{self._unit}s that lack a fixed input or a gaussian node with children: {self._incomplete}"
            warn(f"{fault}. They get no prediction, and are not in the log-likelihood", self._place)


class Predicting(NamedTuple):
    """A prediction under way."""

    states: dict[str, Sequence[str]]  # by target
    blocks: Iterator[Lines]  # at least one; they can be gone through once
    score: Score  # final when the last block has been taken
