"""Columns of data that are kept on disk, for fits that go through them many times."""

from __future__ import annotations

import math
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from pgmcount.errors import PgmcountError
from pgmcount.support.arrays import Column, Floats

_BYTES_IN_MEMORY = 1 << 20  # so that many small fits can be kept without an open file for each


class _Stored(NamedTuple):
    """Where an array lies in the file, and how to read its bytes."""

    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class _Block(NamedTuple):
    columns: dict[str, _Stored]
    weights: _Stored | None


class Spool:
    """Blocks of columns in a temporary file, which is made for the first block. All are added before any is read.

    The file lasts as long as the spool, which a fit may keep for its standard errors.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._blocks: list[_Block] = []

    def add(self, columns: Mapping[str, Column], weights: Floats | None) -> None:
        """Keep one more block, which has a column for each name, and may have a weight for each case."""
        try:
            stored = {name: self._write(column) for name, column in columns.items()}
            self._blocks.append(_Block(stored, None if weights is None else self._write(weights)))
        except OSError as error:
            raise PgmcountError(f"cannot keep the data in a temporary file: {error}", hint="Set TMPDIR.") from None

    def read(self, names: Sequence[str]) -> Iterator[tuple[list[Column], Floats | None]]:
        """The columns of these names and the cases' weights, block by block. They are read-only."""
        for block in self._blocks:
            columns = [self._read(block.columns[name]) for name in names]
            yield columns, None if block.weights is None else self._read(block.weights)

    def _write(self, array: Column) -> _Stored:
        if self._file is None:
            self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        stored = _Stored(self._file.tell(), array.dtype, array.shape)
        self._file.write(array.tobytes())
        return stored

    def _read(self, stored: _Stored) -> Column:
        assert self._file is not None
        self._file.seek(stored.offset)
        content = self._file.read(math.prod(stored.shape) * stored.dtype.itemsize)
        return np.frombuffer(content, stored.dtype).reshape(stored.shape)
