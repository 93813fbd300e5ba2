"""Rows as CSV, with the states' names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import IO, Any

import numpy as np

from pgmcount.data.columns import Field
from pgmcount.families.scope import Cases, Numbered, row_index
from pgmcount.sampling.rows import Rows
from pgmcount.sampling.sampler import Sampler
from pgmcount.support.arrays import Column

_CELLS_AT_ONCE = 1 << 14  # small enough for the pieces and their text to stay in the cache
_ALL_LABELS = 1 << 16


def _field(name: str) -> bytes:
    quoted = '"' + name.replace('"', '""') + '"' if re.search(r'[",\r\n]|^\s|\s$', name) else name
    return quoted.encode("utf-8", "backslashreplace")


def _is_listed(field: Field) -> bool:
    """Whether to make the text of each state ahead of time. Other columns are numbers."""
    return bool(field.states) and not (isinstance(field.states, Numbered) and len(field.states) > _ALL_LABELS)


def _neighbours(fields: Sequence[Field], most: int) -> Iterator[list[Field]]:
    """Runs of columns that have at most ``most`` combinations of states. A column of numbers stands alone."""
    run: list[Field] = []
    size = 1
    for field in fields:
        states = len(field.states) if _is_listed(field) else most + 1
        if run and (size * states > most or len(run) == 32):
            yield run
            run, size = [], 1
        run.append(field)
        size *= states
    yield run


class _Joined:
    """Neighbouring columns, with the text of each combination of their states made ahead of time."""

    def __init__(self, fields: list[Field], end: bytes) -> None:
        self.fields = fields
        texts = [[_field(state) for state in field.states] for field in fields]
        self.labels = np.array([b",".join(states) + end for states in product(*texts)], object)

    def keys(self, rows: Rows) -> Column:
        return row_index([len(f.states) for f in self.fields], Cases([f.of(rows) for f in self.fields], rows.n))

    def texts(self, keys: Column) -> Any:
        return self.labels.take(keys)


class _Numbers:
    def __init__(self, fields: list[Field], end: bytes) -> None:
        (self.field,), self.form = fields, b"%r" + end

    def keys(self, rows: Rows) -> Column:
        states, column = self.field.states, self.field.of(rows)
        return column.astype(int) + states.first if isinstance(states, Numbered) else column

    def texts(self, keys: Column) -> Any:
        return np.array([self.form % number for number in keys.tolist()], object)


def write(stream: IO[bytes], blocks: Iterable[Rows], fields: Sequence[Field], sampler: Sampler) -> None:
    stream.write(b",".join(_field(field.name) for field in fields) + b"\n")
    runs = list(_neighbours(fields, max(2, min(sampler.request.total // 16, 4096, 4 * _ALL_LABELS // len(fields)))))
    groups = [(_Joined if _is_listed(run[0]) else _Numbers)(run, b"\n" if run is runs[-1] else b",") for run in runs]
    step = max(64, _CELLS_AT_ONCE // len(groups))
    for rows in blocks:
        keys = [group.keys(rows) for group in groups]
        for start in range(0, rows.n, step):
            pieces = np.empty((min(step, rows.n - start), len(groups)), object)
            for n, group in enumerate(groups):
                pieces[:, n] = group.texts(keys[n][start : start + step])
            stream.write(b"".join(pieces.reshape(-1).tolist()))
