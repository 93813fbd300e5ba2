"""Dividing rows by their gaps.

In one batch, a node that any row lacks is summed over in all of them. Where each row lacks a few of a node's many
parents, that would build its whole table. Batches of rows with like gaps keep the tables small.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from pgmcount import limits
from pgmcount.data.batch import GAP
from pgmcount.fitting.factors.merging import WeightedRows
from pgmcount.fitting.factors.patterns import gaps_of, patterns_of
from pgmcount.fitting.factors.structure import Structure, structure_of
from pgmcount.inference.plan import Variables
from pgmcount.model.graph import Node
from pgmcount.support.arrays import Column, Mask

_SMALL_CLIQUE = 256  # cells; rows are never divided for the sake of a smaller one
_CELLS_FOR_A_NODE = 2_000  # a further batch costs about as much time, for each node, as so many cells
_MANY_ROWS = 2_000  # so many rows without a gap repay a batch of their own


def divided(nodes: Sequence[Node], rows: WeightedRows) -> Iterator[tuple[WeightedRows, Structure]]:
    """The ``rows`` in batches, each with the structure of those of ``nodes`` that bear on it.

    The nodes come parents first. It is an error if some row cannot be eliminated within the limit, even on its own.
    """
    whole = _structure(nodes, rows)
    n_gaps = np.zeros(rows.n, np.int64)
    for name in whole.with_evidence:
        n_gaps += gaps_of(rows.columns[name])
    waiting = [rows]
    if whole.with_evidence:
        # The row with the most gaps is the likeliest to be refused, which should come before the work of dividing.
        worst = _structure(nodes, rows.where(np.arange(rows.n) == n_gaps.argmax()))
        if worst.plan(limits.CELLS) is None:
            raise worst.too_large()
        if np.count_nonzero(n_gaps == 0) >= _MANY_ROWS:
            waiting = [rows.where(n_gaps > 0), rows.where(n_gaps == 0)]

    while waiting:
        batch = waiting.pop()
        structure = whole if batch is rows else _structure(nodes, batch)
        is_first_half = _halves(batch, _costly_variables(structure, batch.n)) if structure.with_evidence else None
        if is_first_half is None:
            yield batch, structure
        else:
            waiting += [batch.where(~is_first_half), batch.where(is_first_half)]


def _structure(nodes: Sequence[Node], rows: WeightedRows) -> Structure:
    hidden = {node.name for node in nodes if node.name not in rows.columns}
    with_gaps = {name for name, column in rows.columns.items() if gaps_of(column).any()}
    return structure_of(_without_barren(nodes, rows, with_gaps), hidden | with_gaps, rows.columns)


def _without_barren(nodes: Sequence[Node], rows: WeightedRows, with_gaps: Collection[str]) -> list[Node]:
    """Leave out the nodes whose columns are blank, as are all those below them. Their factors sum to 1."""
    needed: set[Node] = set()
    for node in reversed(nodes):
        is_blank = node.name in with_gaps and _is_blank(rows.columns[node.name])
        if node in needed or not is_blank:
            needed.update((node, *node.parents))
    return [node for node in nodes if node in needed]


def _is_blank(column: Column) -> bool:
    return bool((column == GAP).all() if column.ndim == 1 else np.isnan(column).all())


def _costly_variables(structure: Structure, n_rows: int) -> Variables:
    """Those whose gaps make ``n_rows`` rows cost more than a further batch would; none, if the rows are cheap."""

    def cells_of(variables: Variables) -> int:
        return math.prod(structure.sizes[name] for name in variables)

    plan = structure.plan(limits.CELLS)
    if plan is None:
        return tuple(structure.sizes)
    largest = max((bucket.clique for bucket in plan.buckets), key=cells_of)
    is_small = cells_of(largest) <= _SMALL_CLIQUE
    is_cheap = cells_of(largest) * n_rows <= _CELLS_FOR_A_NODE * len(structure.variables)
    return () if is_small or is_cheap else largest


def _halves(rows: WeightedRows, names: Iterable[str]) -> Mask | None:
    """Marks about half of the rows, keeping like gaps in the named nodes together. None if all have the same gaps."""
    gaps = [gaps_of(rows.columns[name]) for name in names if name in rows.columns]
    examples, codes = patterns_of(gaps, rows.n)
    if len(examples) == 1:
        return None
    return np.asarray(codes < max(np.median(codes), 1))
