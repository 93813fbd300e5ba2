"""The passes as plain loops, which numba compiles. This module needs the extra ``fast``."""

from __future__ import annotations

import numba
import numpy as np

from pgmcount.inference.chains import LARGEST_MESSAGE, Smoothed, Stretch, Trellis, Underflow
from pgmcount.support.arrays import Column, Floats, Ints


class CompiledPasses:
    """`Passes` in scaled floats."""

    def __init__(self, trellis: Trellis, stretch: Stretch) -> None:
        self._stretch = stretch
        self._n_states = trellis.n_states
        # Unsigned, so that the loops need not test for indices from the end.
        self._sources = trellis.sources.astype(np.uint32)
        self._targets = trellis.targets.astype(np.uint32)

    def forward(self, log_cells: Floats, log_forward: Floats) -> Floats:
        *_, leaving = self._forward(np.exp(log_cells.T, order="C"), log_forward)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(leaving))

    def smooth(self, log_cells: Floats, log_forward: Floats, log_backward: Floats) -> Smoothed:
        cells = np.exp(log_cells.T, order="C")
        entering, scales, _ = self._forward(cells, log_forward)
        matrices, lengths, weights = self._stretch
        counts = np.zeros_like(cells)
        message = np.exp(log_backward)
        ends = self._sources, self._targets
        if not _backward(cells, *ends, matrices, lengths, weights, entering, scales, message, counts):
            raise Underflow
        log_likelihoods = np.add.reduceat(np.log(scales, out=scales), np.cumsum(lengths) - lengths)
        with np.errstate(divide="ignore"):
            return Smoothed(float(log_likelihoods @ weights), counts.T, np.log(message))

    def _forward(self, cells: Floats, log_forward: Floats) -> tuple[Floats, Floats, Floats]:
        """The message that enters each step, what each was divided by on leaving, and the one that leaves the last."""
        matrices, lengths, _ = self._stretch
        entering = np.empty((len(matrices), self._n_states))
        scales = np.empty(len(matrices))
        message = np.exp(log_forward)
        if not _forward(cells, self._sources, self._targets, matrices, lengths, entering, scales, message):
            raise Underflow
        return entering, scales, message


@numba.njit(cache=True, nogil=True)
def _forward(
    cells: Floats,
    sources: Column,
    targets: Column,
    matrices: Ints,
    lengths: Ints,
    entering: Floats,
    scales: Floats,
    message: Floats,
) -> bool:
    """Fill ``entering`` and ``scales``, and take ``message`` through all the steps. False on underflow."""
    n_states = len(message)
    step = 0
    for sequence in range(len(lengths)):
        if sequence > 0:
            message[:] = 1.0
        for _ in range(lengths[sequence]):
            matrix = matrices[step]
            for state in range(n_states):
                entering[step, state] = message[state]
                message[state] = 0.0
            for cell in range(len(sources)):
                message[targets[cell]] += entering[step, sources[cell]] * cells[matrix, cell]
            scale = 0.0
            for state in range(n_states):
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
    cells: Floats,
    sources: Column,
    targets: Column,
    matrices: Ints,
    lengths: Ints,
    weights: Floats,
    entering: Floats,
    scales: Floats,
    message: Floats,
    counts: Floats,
) -> bool:
    """Add to ``counts``, and take ``message`` back through all the steps. False on underflow."""
    n_states = len(message)
    scaled = np.empty(n_states)
    step = len(matrices)
    for sequence in range(len(lengths) - 1, -1, -1):
        if sequence < len(lengths) - 1:
            message[:] = 1.0
        weight = weights[sequence]
        for _ in range(lengths[sequence]):
            step -= 1
            matrix = matrices[step]
            for state in range(n_states):
                scaled[state] = message[state] / scales[step]
                message[state] = 0.0
                if scaled[state] > LARGEST_MESSAGE:
                    return False
            for cell in range(len(sources)):
                onward = cells[matrix, cell] * scaled[targets[cell]]
                message[sources[cell]] += onward
                counts[matrix, cell] += weight * entering[step, sources[cell]] * onward
    return True
