"""The likelihood of sequences, and its E-step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pgmcount.data.sequences import Sequences
from pgmcount.fitting.factors.cells import FormulaCases, SetCases
from pgmcount.fitting.likelihood import Expected, Values
from pgmcount.fitting.rows import Counted, require_summable
from pgmcount.fitting.sequences.slices import Crossing
from pgmcount.fitting.sequences.steps import Block, Steps
from pgmcount.fitting.sequences.timeline import Timeline
from pgmcount.fitting.sequences.transfer import SliceFactors, Transfer
from pgmcount.inference.chains import Passes, Stretch, Trellis, Underflow, UnlinkedPasses
from pgmcount.inference.chains_numpy import NumpyPasses
from pgmcount.model.model import Model
from pgmcount.support.arrays import Floats

_CELLS_AT_ONCE = 1 << 23  # of a block's messages, and of its matrices
_FEWEST_STEPS_TO_COMPILE = 200  # with fewer, a whole search in NumPy takes less time than importing numba

_Outcome = tuple[float, SetCases, FormulaCases]  # a term of the log-likelihood, and some weighted cases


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
        If a hidden node is gaussian or an input, or if a step or what links the steps has too many joint states.
    """

    def __init__(self, model: Model, sequences: Sequences, timeline: Timeline) -> None:
        require_summable(model)
        self.model = model
        steps = Steps(model, sequences, timeline)
        crossing = Crossing(steps.slices, steps.unobserved)
        placements = [crossing.place(own) for own in steps.slices]
        self._trellis = crossing.trellis
        self._counted = [Counted(model, nodes, rows) for nodes, rows in steps.observed()]
        self._links: list[_Link] = []
        for block in _blocks(steps, self._trellis) if steps.unobserved else ():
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
        """The E-step. It raises `NoDistribution` where a formula gives none at these ``values``."""
        outcomes = [(part.log_likelihood(values), part.sets, part.formulas) for part in self._counted]
        try:
            outcomes += self._smooth(values, [link.passes for link in self._links])
        except Underflow:
            outcomes += self._smooth_in_logarithms(values)

        sets: SetCases = {owner: [] for owner in values.sets}
        formulas: FormulaCases = {}
        for _, own_sets, own_formulas in outcomes:
            for owner, cases in own_sets.items():
                sets[owner].extend(cases)
            for group, group_cases in own_formulas.items():
                formulas.setdefault(group, []).extend(group_cases)
        return Expected(sum(log_likelihood for log_likelihood, _, _ in outcomes), sets, formulas)

    def _smooth_in_logarithms(self, values: Values) -> list[_Outcome]:
        all_passes = [NumpyPasses(self._trellis, link.stretch, in_logarithms=True) for link in self._links]
        try:
            return self._smooth(values, all_passes)
        except Underflow:  # which in logarithms is a probability of 0
            return [(-np.inf, {}, {})]

    def _smooth(self, values: Values, all_passes: Sequence[Passes]) -> list[_Outcome]:
        """One block's matrices and messages are held at a time, so a sequence that spans blocks goes forward twice."""
        log_ones = np.zeros(self._trellis.n_states)
        entering = [log_ones]
        for link, passes, following in zip(self._links, all_passes, self._links[1:], strict=False):
            if following.continues:
                entering.append(passes.forward(self._transfer(link, values).log_cells, entering[-1]))
            else:
                entering.append(log_ones)

        outcomes: list[_Outcome] = []
        returning = log_ones
        for link, passes in zip(reversed(self._links), reversed(all_passes), strict=True):
            transfer = self._transfer(link, values)
            smoothed = passes.smooth(transfer.log_cells, entering.pop(), returning)
            returning = smoothed.log_backward if link.continues else log_ones
            outcomes.append((smoothed.log_likelihood + float(transfer.log_scales @ link.matrix_weights), {}, {}))
            outcomes += [(0.0, *cases) for cases in transfer.cases(smoothed.counts)]
        return outcomes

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
