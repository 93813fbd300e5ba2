"""Rows in memory, with equal ones merged into one that has their weight."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pgmcount.data.batch import Batch
from pgmcount.fitting.factors.patterns import patterns_of
from pgmcount.model.graph import Node
from pgmcount.support.arrays import Column, Floats, Mask


class WeightedRows(NamedTuple):
    """As a `Batch`, but always with weights."""

    columns: dict[str, Column]
    weights: Floats

    @property
    def n(self) -> int:
        return len(self.weights)

    def where(self, is_wanted: Mask) -> WeightedRows:
        """The marked rows."""
        return WeightedRows({name: column[is_wanted] for name, column in self.columns.items()}, self.weights[is_wanted])

    def merged(self) -> WeightedRows:
        """The distinct rows."""
        examples, codes = patterns_of(self.columns.values(), self.n)
        if len(examples) == self.n:
            return self
        columns = {name: column[examples] for name, column in self.columns.items()}
        return WeightedRows(columns, np.asarray(np.bincount(codes, self.weights), float))

    def of_nodes(self, nodes: Sequence[Node]) -> WeightedRows:
        """The distinct rows of the columns of these ``nodes`` and of their parents."""
        names = {member.name for node in nodes for member in (*node.parents, node)}
        columns = {name: column for name, column in self.columns.items() if name in names}
        return WeightedRows(columns, self.weights).merged()


def gathered(batches: Iterable[Batch]) -> WeightedRows:
    """The distinct rows of all ``batches``. They are merged as they come, so repeated rows take no memory."""
    held: list[WeightedRows] = []
    n_waiting = 0  # the rows of all but the first of those
    for batch in batches:
        n_rows = len(next(iter(batch.columns.values())))
        weights = np.ones(n_rows) if batch.weights is None else batch.weights
        held.append(WeightedRows({name: _narrowed(column) for name, column in batch.columns.items()}, weights))
        n_waiting += n_rows
        if n_waiting > 3 * held[0].n:  # which keeps the work of merging in step with the rows
            held = [_joined(held).merged()]
            n_waiting = 0
    return _joined(held).merged() if n_waiting else held[0]


def _narrowed(column: Column) -> Column:
    """States in the smallest type that also holds a gap."""
    if column.ndim == 2:
        return column
    return column.astype(np.min_scalar_type(-1 - int(column.max(initial=0))), copy=False)


def _joined(parts: Sequence[WeightedRows]) -> WeightedRows:
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    return WeightedRows(columns, np.concatenate([part.weights for part in parts]))
