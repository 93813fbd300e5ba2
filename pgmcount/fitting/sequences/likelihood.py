"""The likelihood of sequences, and its E-step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pgmcount.data.sequences import Sequences
from pgmcount.families.base import Weighted
from pgmcount.families.formula import FormulaFamily
from pgmcount.fitting.arrays.cases import GroupCases
from pgmcount.fitting.likelihood import Expected, Values
from pgmcount.fitting.sequences.slices import Crossing
from pgmcount.fitting.sequences.steps import Block, Steps
from pgmcount.fitting.sequences.timeline import Timeline
from pgmcount.fitting.sequences.transfer import SliceFactors, Transfer
from pgmcount.inference.chains import Passes, Stretch, Trellis, Underflow, UnlinkedPasses
from pgmcount.inference.chains_numpy import NumpyPasses
from pgmcount.model.graph import Group
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.support.arrays import Floats

_CELLS_AT_ONCE = 1 << 23  # of a block's messages, and of its matrices
_FEWEST_STEPS_TO_COMPILE = 200  # with fewer, a whole search in NumPy takes less time than importing numba


class _Link(NamedTuple):
    """A block of steps, ready for any values."""

    parts: list[SliceFactors]
    stretch: Stretch
    continues: bool  # whether its first sequence began in the block before
    matrix_weights: Floats  # (matrices,): the weight of the steps that have each
    passes: Passes


class SequenceLikelihood:
    """A `Likelihood` for the long layout.

    Parameters
    ----------
    model
        The network at the timeline's `short_length`, or at any greater one up to that of the longest sequence.
    sequences
        The data. No input and no gaussian parent has a gap.
    timeline
        It has no `obstacle`.

    Raises
    ------
    PgmcountError
        If a gaussian node is hidden, or if a step or what links the steps has too many joint states.
    """

    def __init__(self, model: Model, sequences: Sequences, timeline: Timeline) -> None:
        self.model = model
        steps = Steps(model, sequences, timeline)
        crossing = Crossing(steps.slices, steps.unobserved)
        placements = [crossing.place(own) for own in steps.slices]
        self._trellis = crossing.trellis
        self._formula_groups = [group for group in model.graph.groups if isinstance(group.entry.family, FormulaFamily)]
        self._links: list[_Link] = []
        for block in _blocks(steps, self._trellis):
            firsts = accumulate((data.n_rows for data in block.parts), initial=0)
            parts = [
                SliceFactors(model, steps.slices[data.kind], placements[data.kind], data, first)
                for data, first in zip(block.parts, firsts, strict=False)
            ]
            matrices, lengths, weights = block.stretch
            matrix_weights = np.asarray(np.bincount(matrices, np.repeat(weights, lengths)), float)
            if self._trellis.n_states == 1:
                passes: Passes = UnlinkedPasses(matrix_weights)
            else:
                passes = _scaled_passes(self._trellis, block.stretch, steps.count)
            self._links.append(_Link(parts, block.stretch, block.continues, matrix_weights, passes))

    def expect(self, values: Values) -> Expected:
        """The E-step. It changes nothing, so several threads may call it at once."""
        try:
            return self._expect(values, [link.passes for link in self._links])
        except Underflow:
            exact = [NumpyPasses(self._trellis, link.stretch, in_logarithms=True) for link in self._links]
        try:
            return self._expect(values, exact)
        except Underflow:  # which in logarithms is a probability of 0
            return Expected(-np.inf, {owner: [] for owner in values.sets}, dict.fromkeys(self._formula_groups, ()))

    def _expect(self, values: Values, all_passes: Sequence[Passes]) -> Expected:
        """One block's matrices and messages are held at a time, so a sequence that spans blocks goes forward twice."""
        log_ones = np.zeros(self._trellis.n_states)
        entering = [log_ones]
        for link, passes, following in zip(self._links, all_passes, self._links[1:], strict=False):
            if following.continues:
                entering.append(passes.forward(self._transfer(link, values).log_cells, entering[-1]))
            else:
                entering.append(log_ones)

        log_likelihood = 0.0
        sets: dict[ParameterSet, list[Weighted]] = {owner: [] for owner in values.sets}
        formulas: dict[Group, list[GroupCases]] = {group: [] for group in self._formula_groups}
        returning = log_ones
        for link, passes in zip(reversed(self._links), reversed(all_passes), strict=True):
            transfer = self._transfer(link, values)
            smoothed = passes.smooth(transfer.log_cells, entering.pop(), returning)
            returning = smoothed.log_backward if link.continues else log_ones
            log_likelihood += smoothed.log_likelihood + float(transfer.log_scales @ link.matrix_weights)
            for set_cases, formula_cases in transfer.cases(smoothed.counts):
                for owner, cases in set_cases.items():
                    sets[owner] += cases
                for group, group_cases in formula_cases.items():
                    formulas[group] += group_cases
        return Expected(log_likelihood, sets, formulas)

    def _transfer(self, link: _Link, values: Values) -> Transfer:
        transfer = Transfer(link.parts, values, len(self._trellis.sources))
        if not transfer.log_scales.min() > -np.inf:
            raise Underflow
        return transfer


def _blocks(steps: Steps, trellis: Trellis) -> Iterator[Block]:
    """Blocks whose messages and matrices fit in memory. They are long where few steps differ."""
    long = max(1, _CELLS_AT_ONCE // trellis.n_states)
    short = max(1, _CELLS_AT_ONCE // len(trellis.sources))
    for start in range(0, steps.count, long):
        stop = min(start + long, steps.count)
        block = steps.block(start, stop)
        if block.n_matrices <= short:
            yield block
        else:
            yield from (steps.block(first, min(first + short, stop)) for first in range(start, stop, short))


def _scaled_passes(trellis: Trellis, stretch: Stretch, all_steps: int) -> Passes:
    """Compiled ones, where the extra ``fast`` is installed and the data repay loading it."""
    if all_steps < _FEWEST_STEPS_TO_COMPILE or find_spec("numba") is None:
        return NumpyPasses(trellis, stretch)
    from pgmcount.inference.chains_compiled import CompiledPasses

    return CompiledPasses(trellis, stretch)
