"""The memory that sampled columns take."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pgmcount.data.columns import DRAW
from pgmcount.families.scope import Variable
from pgmcount.model.graph import Graph
from pgmcount.sampling.links import Columns
from pgmcount.support.arrays import narrowest


class _ColumnType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()  # of one row


class Storage:
    """The columns of a graph's nodes, in the file's order. With ``draws``, one that numbers the draws comes first."""

    def __init__(self, graph: Graph, draws: int | None) -> None:
        distinct = {id(variable): variable for variable in graph.variables}
        type_of = {key: _column_type(variable) for key, variable in distinct.items()}
        self._types = {DRAW: _ColumnType(narrowest(draws))} if draws else {}
        self._types.update(zip(graph.names, (type_of[id(variable)] for variable in graph.variables), strict=True))
        counts = Counter(self._types.values())
        self.row_bytes = sum(count * dtype.itemsize * math.prod(shape) for (dtype, shape), count in counts.items())

    def dtype_of(self, name: str) -> np.dtype[Any]:
        return self._types[name].dtype

    def allocate(self, n: int, names: Iterable[str] | None = None) -> Columns:
        """Empty columns of ``n`` rows: all, or those with these names.

        Columns of one type share an array, since a large one gets huge pages and so far fewer page faults.
        """
        types = self._types if names is None else {name: self._types[name] for name in names}
        unused = {
            column_type: iter(np.empty((count, n, *column_type.shape), column_type.dtype))
            for column_type, count in Counter(types.values()).items()
        }
        return {name: next(unused[column_type]) for name, column_type in types.items()}


def _column_type(variable: Variable) -> _ColumnType:
    if variable.dimensions:
        return _ColumnType(np.dtype(float), (variable.dimensions,))
    return _ColumnType(narrowest(variable.size))
