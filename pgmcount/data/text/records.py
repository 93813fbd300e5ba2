"""Lines of delimited text taken apart one by one: to find the header, to even out untidy rows, and to place errors."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pgmcount.errors import PgmcountError, Place, Source

NO_ROWS = ("```", "\x1a")  # the end of a block of Markdown, and the end of a file in DOS


class Record(NamedTuple):
    """One row of the file."""

    line: int  # the number of its first line, from 1
    cells: list[str]
    lines: Sequence[str]  # more than one if a quoted cell holds a line end


class _OneLine(Source):
    """The one line that an error shows; the rest of the file is not in memory."""

    def line(self, number: int) -> str:
        return self.text


def place_of(record: Record, name: str) -> Place:
    """The place of a row in the file ``name``."""
    return Place(_OneLine(name, record.lines[0].rstrip("\r\n")), record.line)


class OpenQuoteError(PgmcountError):
    """The lines ended inside a quoted cell, which the next chunk of the file may yet close."""


def lines_of(chunk: bytes) -> list[str]:
    """The lines of a chunk of UTF-8, with their ends. Unlike a `str`, bytes are split at no other characters."""
    return [line.decode() for line in chunk.splitlines(keepends=True)]


def records(lines: Sequence[str], first_line: int, separator: str, name: str) -> Iterator[Record]:
    """The rows that are not blank, in ``lines`` of the file ``name`` that start with its line ``first_line``."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 0
    try:
        for cells in reader:
            is_blank = not any(cells) or (len(cells) == 1 and cells[0].strip() in ("", *NO_ROWS))
            if not is_blank:
                yield Record(first_line + start, cells, lines[start : reader.line_num])
            start = reader.line_num
    except csv.Error as error:
        kind = OpenQuoteError if "end of data" in str(error) else PgmcountError
        place = place_of(Record(first_line + start, [], lines[start : start + 1]), name)
        raise kind(f"this row cannot be read: {error}", place, "Look for a quote that is not closed.") from None


def split_alone(line: str, separator: str) -> list[str]:
    """The cells of a single line, in which a quote that the line does not close is an ordinary character."""
    sign = re.escape(separator)
    cell = f'(?:^|{sign}) *(?:"((?:[^"]|"")*)"(?={sign}|$)|([^{sign}]*))'
    return [quoted or bare for quoted, bare in re.findall(cell, line.rstrip("\r\n"))]
