"""Columns of data that are kept on disk, for fits that go through them many times."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

import numpy as np

from pgmcount.errors import PgmcountError
from pgmcount.support.arrays import Column


class Spool:
    """Blocks of columns in a temporary file, which is made for the first block. All are added before any is read."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._offsets: list[dict[str, int]] = []  # for each block: where each of its columns starts in the file

    def add(self, columns: Mapping[str, Column]) -> None:
        """Keep one more block, which has a column for each name."""
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  `close` ends it
        offsets = {}
        try:
            for name, column in columns.items():
                offsets[name] = self._file.tell()
                np.save(self._file, column)
        except OSError as error:
            raise PgmcountError(f"cannot keep the data in a temporary file: {error}", hint="Set TMPDIR.") from None
        self._offsets.append(offsets)

    def read(self, names: Sequence[str]) -> Iterator[list[Column]]:
        """The columns of these names, block by block."""
        for offsets in self._offsets:
            yield [self._column_at(offsets[name]) for name in names]

    def _column_at(self, offset: int) -> Column:
        assert self._file is not None
        self._file.seek(offset)
        return np.asarray(np.load(self._file))

    def close(self) -> None:
        """Delete the file."""
        if self._file is not None:
            self._file.close()
