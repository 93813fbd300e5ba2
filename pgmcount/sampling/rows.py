"""Sampled rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pgmcount.data import frames
from pgmcount.data.columns import Field, fields
from pgmcount.errors import quote, suggest
from pgmcount.network import Network
from pgmcount.sampling.sampler import Sampler
from pgmcount.sampling.steps import Columns
from pgmcount.support.arrays import Column


class Rows(Mapping[str, Column]):
    """A mapping from each node to its column, in the file's order. Hidden nodes are there too.

    A column holds state positions in the smallest unsigned type; a gaussian node's holds floats, of shape (n, D).
    """

    def __init__(self, columns: Columns, sampler: Sampler) -> None:
        self._columns = columns
        self._sampler = sampler

    @property
    def network(self) -> Network:
        """The network with the values that were drawn for it; with several draws, the first."""
        return self._sampler.network

    @property
    def seed(self) -> int:
        """The seed, also where it was chosen at random."""
        return self._sampler.request.seed

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(next(iter(self._columns.values()), ()))

    def to_pandas(self) -> Any:
        """A DataFrame with a categorical column for each discrete node, and one of floats for each dimension."""
        return frames.to_pandas(self, self._fields())

    def to_arrow(self) -> Any:
        """The same as a pyarrow Table, with dictionary columns."""
        return frames.to_arrow(self, self._fields(), self.seed)

    def _fields(self) -> list[Field]:
        variables = [node.variable for node in self._sampler.unrolled.nodes.values()]
        return fields(variables, with_draw=self._sampler.request.draws is not None)

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            raise KeyError(f"there is no node {quote(str(name))}. {suggest(str(name), self._columns, 'nodes')}")
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<Rows: {self.n:,} rows of {len(self):,} columns, seed {self.seed}>"
