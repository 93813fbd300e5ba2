"""The data of each parameter set, as weighted rows. Memory does not grow with the data."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import IO

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError
from pgmcount.families.base import Weighted
from pgmcount.families.scope import Cases, cases_at, row_index
from pgmcount.model.sets import ParameterSet, plain_options
from pgmcount.model.unroll import Node
from pgmcount.support.arrays import Column

_COUNTED_CELLS = 1 << 18  # a larger table is not counted ahead; its columns are kept on disk
_CELLS_AT_ONCE = 1 << 21


class Spool:
    """Blocks of columns in a temporary file."""

    def __init__(self) -> None:
        self.file: IO[bytes] | None = None
        self.blocks: list[dict[str, int]] = []

    def add(self, columns: Mapping[str, Column]) -> None:
        self.file = self.file or tempfile.TemporaryFile()  # noqa: SIM115  `close` ends it
        self.blocks.append({})
        try:
            for name, column in columns.items():
                self.blocks[-1][name] = self.file.tell()
                np.save(self.file, column)
        except OSError as error:
            raise PgmcountError(f"cannot keep the data in a temporary file: {error}", hint="Set TMPDIR.") from None

    def read(self, names: Sequence[str]) -> Iterator[list[Column]]:
        for offsets in self.blocks:
            yield [self._column(offsets[name]) for name in names]

    def _column(self, offset: int) -> Column:
        assert self.file is not None
        self.file.seek(offset)
        return np.asarray(np.load(self.file))

    def close(self) -> None:
        if self.file:
            self.file.close()


class Pool:
    """The rows of all the nodes of one set. It can be gone through many times."""

    def __init__(self, parameters: ParameterSet, spool: Spool) -> None:
        self.nodes, self.spool, owner = parameters.nodes, spool, parameters.owner
        if parameters.family.cells(owner.scope, parameters.parameters.structure) > limits.CELLS:
            message = f"{owner.name} has more than {limits.CELLS:,} numbers to fit"
            raise PgmcountError(message, owner.entry.place, "Give it fewer parents, or a compact family.")
        # Nodes whose states have other names may have other reference states, so they are counted apart.
        alike: defaultdict[Hashable, list[Node]] = defaultdict(list)
        for node in self.nodes if owner.is_discrete and owner.table_cells <= _COUNTED_CELLS else ():
            family = node.entry.family
            chosen = tuple(family.reference_states(node.scope).values()) if plain_options(family) is not family else ()
            alike[chosen, *(one.variable.states for one in (node, *node.parents))].append(node)
        self.counted = [(nodes, np.zeros(owner.table_cells)) for nodes in alike.values()]

    @property
    def spooled(self) -> list[str]:
        return [] if self.counted else [one.name for node in self.nodes for one in (*node.parents, node)]

    def add(self, columns: Mapping[str, Column]) -> None:
        for nodes, counts in self.counted:
            for node in nodes:
                family = (*node.parents, node)
                cases = Cases([columns[one.name] for one in family], len(columns[node.name]))
                counts += np.bincount(row_index([one.variable.size for one in family], cases), minlength=len(counts))

    def __iter__(self) -> Iterator[Weighted]:
        for (node, *_), counts in self.counted:
            table = counts.reshape(-1, node.variable.size)
            rows = np.flatnonzero(table.any(1))
            yield from _in_parts(node, cases_at(node.scope.shape, rows), table[rows])
        for node in () if self.counted else self.nodes:
            for *parents, own in self.spool.read([one.name for one in (*node.parents, node)]):
                yield from _in_parts(node, Cases(parents, len(own)), own)


def _in_parts(node: Node, cases: Cases, outcome: Column) -> Iterator[Weighted]:
    """Few enough cases at a time for their features to fit in memory."""
    scope, own = node.scope, node.variable
    features = 1 + sum(parent.size + parent.dimensions for parent in scope.parents)
    step = max(16, _CELLS_AT_ONCE // (features * own.size + own.dimensions**2))
    for start in range(0, cases.n, step):
        part = outcome[start : start + step]
        weights = (part[:, None] == np.arange(own.size)).astype(float) if part.ndim == 1 else part
        yield Weighted(node.entry.family, scope, cases.part(slice(start, start + step)), weights)
