"""The data of each parameter set, pooled over its nodes, as weighted cases. Memory does not grow with the data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError
from pgmcount.families.base import Weighted
from pgmcount.families.scope import Cases, cases_at, row_index
from pgmcount.fitting.spool import Spool
from pgmcount.model.graph import Node
from pgmcount.model.sets import ParameterSet
from pgmcount.support.arrays import Column, Floats

_COUNTED_CELLS = 1 << 18  # a larger table is not counted ahead; its columns are kept on disk
_CELLS_AT_ONCE = 1 << 21
_FEWEST_CASES_AT_ONCE = 16


def pool_for(parameter_set: ParameterSet, spool: Spool) -> Pool:
    """An empty pool for a set. Where counts will not do, it reads its columns from ``spool``."""
    require_few_numbers(parameter_set)
    owner = parameter_set.owner
    if owner.is_discrete and owner.table_cells <= _COUNTED_CELLS:
        return _CountedPool(parameter_set)
    return _SpooledPool(parameter_set, spool)


def require_few_numbers(parameter_set: ParameterSet) -> None:
    """Refuse a set whose values would not fit in memory."""
    owner = parameter_set.owner
    if parameter_set.family.cells(owner.scope) > limits.CELLS:
        message = f"{owner.name} has more than {limits.CELLS:,} numbers to fit"
        other_remedies = (
            "fewer dimensions, or a simpler `covariance`" if owner.variable.dimensions else "or a compact family"
        )
        raise PgmcountError(message, owner.entry.place, f"Give it fewer parents, {other_remedies}.")


class Pool(ABC):
    """The cases of all the nodes of one set. It can be gone through many times."""

    def __init__(self, parameter_set: ParameterSet) -> None:
        self.parameter_set = parameter_set

    @abstractmethod
    def spooled_names(self) -> list[str]:
        """The nodes whose columns it needs in the spool."""

    @abstractmethod
    def add(self, block: Mapping[str, Column], weights: Floats | None) -> None:
        """Take in a block of the data, which has a column for each node. Without ``weights``, each case weighs 1."""

    @abstractmethod
    def __iter__(self) -> Iterator[Weighted]:
        """The cases, in parts that fit in memory."""

    def _in_parts(self, node: Node, cases: Cases, outcome: Column, weights: Floats | None = None) -> Iterator[Weighted]:
        """Few enough cases at a time for their features to fit in memory.

        ``outcome`` is as in `Weighted`, or else has the position of each case's state, in the shape (cases,).
        ``weights``, of shape (cases,), are for an outcome that does not hold them already.
        """
        family = self.parameter_set.family_of(node.entry)
        variable = node.variable
        n_features = 1 + sum(parent.size + parent.dimensions for parent in node.scope.parents)
        cells_per_case = variable.dimensions or n_features * variable.size
        step = max(_FEWEST_CASES_AT_ONCE, _CELLS_AT_ONCE // cells_per_case)
        for start in range(0, cases.n, step):
            part = slice(start, start + step)
            part_weights = None if weights is None else weights[part]
            if outcome.ndim == 1:
                yield Weighted(
                    family, node.scope, cases.part(part), _by_state(outcome[part], variable.size, part_weights)
                )
            else:
                yield Weighted(family, node.scope, cases.part(part), outcome[part], part_weights)


class _Tally(NamedTuple):
    """How often some nodes were in each cell of their table."""

    nodes: list[Node]
    counts: Floats  # shape (rows * states,)


class _CountedPool(Pool):
    """Keeps the counts of a table's cells, which are sufficient statistics for any discrete family."""

    def __init__(self, parameter_set: ParameterSet) -> None:
        super().__init__(parameter_set)
        alike: defaultdict[Hashable, list[Node]] = defaultdict(list)
        for node in parameter_set.nodes:
            alike[meaning_of_cells(node)].append(node)
        n_cells = parameter_set.owner.table_cells
        self._tallies = [_Tally(nodes, np.zeros(n_cells)) for nodes in alike.values()]

    def spooled_names(self) -> list[str]:
        return []

    def add(self, block: Mapping[str, Column], weights: Floats | None) -> None:
        for nodes, counts in self._tallies:
            shape = (*nodes[0].scope.shape, nodes[0].variable.size)
            for node in nodes:
                columns = [block[name] for name in _column_names(node)]
                cells = row_index(shape, Cases(columns, len(block[node.name])))
                counts += np.bincount(cells, weights, minlength=len(counts))

    def __iter__(self) -> Iterator[Weighted]:
        for nodes, counts in self._tallies:
            node = nodes[0]
            table = counts.reshape(-1, node.variable.size)
            seen_rows = np.flatnonzero(table.any(axis=1))
            yield from self._in_parts(node, cases_at(node.scope.shape, seen_rows), table[seen_rows])


class _SpooledPool(Pool):
    """Reads every case from disk on each pass."""

    def __init__(self, parameter_set: ParameterSet, spool: Spool) -> None:
        super().__init__(parameter_set)
        self._spool = spool

    def spooled_names(self) -> list[str]:
        return [name for node in self.parameter_set.nodes for name in _column_names(node)]

    def add(self, block: Mapping[str, Column], weights: Floats | None) -> None:
        """Nothing is to be done: the spool gets each column once, for all the pools."""

    def __iter__(self) -> Iterator[Weighted]:
        for node in self.parameter_set.nodes:
            for (*parents, outcome), weights in self._spool.read(_column_names(node)):
                yield from self._in_parts(node, Cases(parents, len(outcome)), outcome, weights)


def _column_names(node: Node) -> list[str]:
    """The names of a node's parents, and then its own."""
    return [member.name for member in (*node.parents, node)]


def meaning_of_cells(node: Node) -> Hashable:
    """The same for nodes that can be counted together.

    The usual reference state goes by the states' names, so nodes must agree in those, and in any that are chosen.
    """
    family = node.entry.family
    chosen = tuple(family.reference_states(node.scope).values()) if family.reference.chosen else ()
    state_names = tuple(member.variable.states for member in (*node.parents, node))
    return chosen, state_names


def _by_state(states: Column, n_states: int, weights: Floats | None) -> Floats:
    """Each case's weight in each state, of shape (cases, states)."""
    outcome = np.zeros((len(states), n_states))
    outcome[np.arange(len(states)), states] = 1 if weights is None else weights
    return outcome
