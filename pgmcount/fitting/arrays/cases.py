"""The data of formula nodes, gathered for a whole group at once. Memory does not grow with the data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pgmcount.families.scope import Cases, cases_at, row_index
from pgmcount.fitting.spool import Spool
from pgmcount.model.graph import Group
from pgmcount.model.model import Model
from pgmcount.support.arrays import Column, Floats, Ints

_COUNTED_CELLS = 1 << 18  # of one node's table; larger ones are not counted, and their columns are kept on disk
_COUNTED_GROUP_CELLS = 1 << 23
_CELLS_AT_ONCE = 1 << 21


class GroupCases(NamedTuple):
    """Weighted cases of some nodes of one group."""

    cases: Cases
    rows: Ints  # (cases,): each case's node, by its position in the group
    outcome: Floats  # (states, cases): the weight in each state. For a gaussian node (2, cases): its value, its weight


class GroupPool:
    """The cases of all the nodes of one group. It can be gone through many times.

    Where the nodes have small tables, equal cases are merged. Otherwise they are read from the ``spool`` on each pass.
    """

    def __init__(self, model: Model, group: Group, spool: Spool) -> None:
        self.group = group
        self.site = model.site(group)
        self._spool = spool
        first = model.graph.first(group)
        self._n_states = first.variable.size
        self._is_gaussian = bool(first.variable.dimensions)
        self._shape = (len(group.nodes), *first.scope.shape)

        # By node and then by parent, with the node itself last: the position of its column among the names.
        parents = np.asarray(group.parents, np.int64).reshape(len(group.nodes), -1)
        members = np.column_stack([parents, np.asarray(group.nodes)])
        numbers, positions = np.unique(members, return_inverse=True)
        self._positions = positions.reshape(members.shape)
        self._names = [model.graph.names[number] for number in numbers.tolist()]

        cells = len(group.nodes) * first.table_cells
        is_counted = first.is_discrete and first.table_cells <= _COUNTED_CELLS and cells <= _COUNTED_GROUP_CELLS
        self._counts = np.zeros(cells) if is_counted else None

    def spooled_names(self) -> list[str]:
        """The nodes whose columns it needs in the spool."""
        return self._names if self._counts is None else []

    def add(self, block: Mapping[str, Column], weights: Floats | None) -> None:
        """Take in a block of the data, which has a column for each node. Without ``weights``, each case weighs 1."""
        if self._counts is None:
            return
        for rows, columns, case_weights in self._stacked([block[name] for name in self._names], weights):
            cells = row_index((*self._shape, self._n_states), Cases([rows, *columns], len(rows)))
            self._counts += np.bincount(cells, case_weights, minlength=len(self._counts))

    def __iter__(self) -> Iterator[GroupCases]:
        if self._counts is not None:
            table = self._counts.reshape(-1, self._n_states)
            seen = np.flatnonzero(table.any(axis=1))
            rows, *parents = cases_at(self._shape, seen).parents
            yield GroupCases(Cases(parents, len(seen)), rows.astype(np.int64), table[seen].T.copy())
            return
        for columns, weights in self._spool.read(self._names):
            for rows, stacked, case_weights in self._stacked(columns, weights):
                *parents, own = stacked
                yield GroupCases(Cases(parents, len(rows)), rows, self._outcome(own, case_weights))

    def _stacked(self, columns: list[Column], weights: Floats | None) -> Iterator[tuple[Ints, list[Column], Floats]]:
        """The cases of several nodes, end to end: their rows, a column for each parent and the node, their weights."""
        n_lines = len(columns[0])
        line_weights = np.ones(n_lines) if weights is None else weights
        n_nodes, n_members = len(self._positions), len(self._positions[0])
        step = max(1, _CELLS_AT_ONCE // (n_lines * (n_members + self._n_states)))
        for start in range(0, n_nodes, step):
            positions = self._positions[start : start + step]
            stacked = [np.concatenate([columns[position] for position in member]) for member in positions.T.tolist()]
            rows = np.repeat(np.arange(start, start + len(positions)), n_lines)
            yield rows, stacked, np.tile(line_weights, len(positions))

    def _outcome(self, own: Column, weights: Floats) -> Floats:
        if self._is_gaussian:
            return np.stack([own[:, 0], weights])
        outcome = np.zeros((self._n_states, len(own)))
        outcome[own, np.arange(len(own))] = weights
        return outcome
