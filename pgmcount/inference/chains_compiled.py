"""The passes as plain loops, which numba compiles. This module needs the extra ``fast``."""

from __future__ import annotations

import numba
import numpy as np

from pgmcount.inference.chains import LARGEST_MESSAGE, Smoothed, Stretch, Tables, Trellis, Underflow
from pgmcount.support.arrays import Floats


class CompiledPasses:
    """`Passes` in scaled floats."""

    def __init__(self, trellis: Trellis, stretch: Stretch) -> None:
        self._stretch = stretch
        # Unsigned, so that the loops need not test for indices from the end.
        self._trellis = Trellis(trellis.n_states, trellis.sources.astype(np.uint32), trellis.targets.astype(np.uint32))

    def forward(self, logs: Tables, log_forward: Floats) -> Floats:
        *_, leaving = self._forward(_as_rows(logs), log_forward)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(leaving))

    def smooth(self, logs: Tables, log_forward: Floats, log_backward: Floats) -> Smoothed:
        rows = _as_rows(logs)
        entering, scales, _ = self._forward(rows, log_forward)
        counts = Tables(*(np.zeros(table.shape) for table in rows))
        message = np.exp(log_backward)
        if not _backward(self._trellis, self._stretch, rows, entering, scales, message, counts):
            raise Underflow
        lengths = self._stretch.lengths
        log_likelihoods = np.add.reduceat(np.log(scales, out=scales), np.cumsum(lengths) - lengths)
        log_likelihood = float(log_likelihoods @ self._stretch.weights)
        with np.errstate(divide="ignore"):
            return Smoothed(log_likelihood, Tables(*(table.T for table in counts)), np.log(message))

    def _forward(self, rows: Tables, log_forward: Floats) -> tuple[Floats, Floats, Floats]:
        """The message that enters each step, what each was divided by on leaving, and the one that leaves the last."""
        n_steps = len(self._stretch.transitions)
        entering = np.empty((n_steps, self._trellis.n_states))
        scales = np.empty(n_steps)
        message = np.exp(log_forward)
        if not _forward(self._trellis, self._stretch, rows, entering, scales, message):
            raise Underflow
        return entering, scales, message


def _as_rows(logs: Tables) -> Tables:
    """Floats, transposed so that what one step needs lies together."""
    return Tables(*(np.exp(table.T, order="C") for table in logs))


@numba.njit(cache=True, nogil=True)
def _forward(
    trellis: Trellis, stretch: Stretch, rows: Tables, entering: Floats, scales: Floats, message: Floats
) -> bool:
    """Fill ``entering`` and ``scales``, and take ``message`` through all the steps. False on underflow."""
    n_states, sources, targets = trellis
    transitions, emissions = rows
    step = 0
    for sequence in range(len(stretch.lengths)):
        if sequence > 0:
            message[:] = 1.0
        for _ in range(stretch.lengths[sequence]):
            transition, emission = stretch.transitions[step], stretch.emissions[step]
            for state in range(n_states):
                entering[step, state] = message[state]
                message[state] = 0.0
            for cell in range(len(sources)):
                message[targets[cell]] += entering[step, sources[cell]] * transitions[transition, cell]
            scale = 0.0
            for state in range(n_states):
                message[state] *= emissions[emission, state]
                scale += message[state]
            if not scale > 1 / LARGEST_MESSAGE:
                return False
            for state in range(n_states):
                message[state] /= scale
            scales[step] = scale
            step += 1
    return True


@numba.njit(cache=True, nogil=True)
def _backward(
    trellis: Trellis, stretch: Stretch, rows: Tables, entering: Floats, scales: Floats, message: Floats, counts: Tables
) -> bool:
    """Add to ``counts``, and take ``message`` back through all the steps. False on underflow."""
    n_states, sources, targets = trellis
    transitions, emissions = rows
    transition_counts, emission_counts = counts
    returning = np.empty(n_states)
    step = len(scales)
    for sequence in range(len(stretch.lengths) - 1, -1, -1):
        if sequence < len(stretch.lengths) - 1:
            message[:] = 1.0
        weight = stretch.weights[sequence]
        for _ in range(stretch.lengths[sequence]):
            step -= 1
            transition, emission = stretch.transitions[step], stretch.emissions[step]
            for state in range(n_states):
                scaled = message[state] / scales[step]
                if scaled > LARGEST_MESSAGE:
                    return False
                returning[state] = scaled * emissions[emission, state]
                message[state] = 0.0
            for cell in range(len(sources)):
                source, target = sources[cell], targets[cell]
                onward = transitions[transition, cell] * returning[target]
                message[source] += onward
                through = weight * (entering[step, source] * onward)
                transition_counts[transition, cell] += through
                emission_counts[emission, target] += through
    return True
