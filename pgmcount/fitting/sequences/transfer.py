"""The transfer matrices of a block of steps, and the way back from their expected counts to each set's cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from pgmcount.fitting.factors.batch import Factors, Step, Summed
from pgmcount.fitting.factors.cells import FormulaCases, SetCases
from pgmcount.fitting.likelihood import Values
from pgmcount.fitting.sequences.slices import Placement, Slice
from pgmcount.fitting.sequences.steps import Distinct
from pgmcount.model.model import Model
from pgmcount.support.arrays import Floats


class SliceFactors:
    """A slice with the distinct data of its steps in one block, which give the block's matrices from ``first`` on."""

    def __init__(self, model: Model, own: Slice, placement: Placement, data: Distinct, first: int) -> None:
        self.factors = Factors(model, own.nodes, data.columns, data.n_rows, [node.name for node in placement.kept])
        self.placement = placement
        self.first = first
        self._shape = tuple(node.variable.size for node in placement.kept)
        # Equally many cells of the trellis repeat each cell of the slice's table.
        self._repeats = np.argsort(placement.positions, kind="stable").reshape(int(np.prod(self._shape)), -1)

    def matrices(self, rows: slice) -> slice:
        return slice(self.first + rows.start, self.first + rows.stop)

    def as_cells(self, table: Floats) -> Floats:
        """From logarithms of shape (*the kept nodes' states, rows) to those of shape (cells, rows)."""
        return table.reshape(-1, table.shape[-1])[self.placement.positions] + self.placement.log_share

    def as_table(self, counts: Floats) -> Floats:
        """From counts of shape (cells, rows) to those of shape (*the kept nodes' states, rows)."""
        return np.asarray(counts[self._repeats].sum(axis=1).reshape(*self._shape, -1))


class Transfer:
    """A block's matrices at some values.

    Attributes
    ----------
    log_cells
        Their logarithms less ``log_scales``, of shape (cells, matrices).
    log_scales
        That of each one's largest cell, of shape (matrices,). Minus infinity for a step that is impossible.
    """

    def __init__(self, parts: Sequence[SliceFactors], values: Values, n_cells: int) -> None:
        self.log_cells = np.empty((n_cells, sum(part.factors.n_rows for part in parts)))
        self._eliminated: list[tuple[SliceFactors, Step, list[Summed]]] = []
        for part in parts:
            step = Step(part.factors, values)
            last_chunk = []
            for rows in part.factors.chunks:
                last_chunk = [step.eliminate(rows)]
                self.log_cells[:, part.matrices(rows)] = part.as_cells(last_chunk[0].logs)
            self._eliminated.append((part, step, last_chunk))
        self.log_scales = self.log_cells.max(axis=0)
        self.log_cells -= np.where(self.log_scales > -np.inf, self.log_scales, 0)

    def cases(self, counts: Floats) -> Iterator[tuple[SetCases, FormulaCases]]:
        """Each slice's weighted cases, from the expected ``counts`` in the shape of ``log_cells``. Call it once."""
        for part, step, last_chunk in self._eliminated:
            # Only a chunk at a time is sure to fit in memory, so all but the last are eliminated anew.
            for summed in chain(last_chunk, map(step.eliminate, part.factors.chunks[:-1])):
                step.add(summed, part.as_table(counts[:, part.matrices(summed.rows)]))
            yield step.cases()
