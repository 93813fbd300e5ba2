"""Data of any source, whose header can be looked at before it is decided what to read."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pgmcount.data import file_tables, memory_tables
from pgmcount.data.file_tables import FileCopy
from pgmcount.data.table import Unread
from pgmcount.errors import Place, Source
from pgmcount.support import files


class Opened:
    """A path or a table in memory, which is gone through once. ``place`` is the data as a whole, for messages."""

    def __init__(self, data: Any) -> None:
        self._parts: Iterator[Unread]
        if isinstance(data, str | os.PathLike | FileCopy):
            self.place = Place(Source(data.name if isinstance(data, FileCopy) else files.name_of(data)))
            self._parts = file_tables.tables_at(data)
        else:
            self.place = Place(Source("<data>"))
            self._parts = iter([memory_tables.table_of(data, self.place)])

    @cached_property
    def _first(self) -> Unread:
        return next(self._parts)

    def header_naming(self, names: Sequence[str]) -> Sequence[str]:
        """The header of the first part. The ``names`` that it may have show which line of a text it is."""
        return self._first.header_naming(names)

    def tables(self) -> Iterator[Unread]:
        """Each part. It can be read until the next is asked for."""
        yield self._first
        yield from self._parts


def held(data: Any) -> Any:
    """``data`` in a form that can be read many times. What a pipe or a stream gives is kept in memory."""
    if isinstance(data, str | os.PathLike):
        if data != "-" and (Path(data).is_file() or Path(data).is_dir()):
            return data
        with files.reading(data) as stream:
            return FileCopy(files.name_of(data), stream.read())
    if hasattr(data, "read_all"):  # a reader of Arrow's
        return data.read_all()
    if isinstance(data, Mapping) and any(isinstance(cells, Iterator) for cells in data.values()):
        return {name: list(cells) if isinstance(cells, Iterator) else cells for name, cells in data.items()}
    return data
