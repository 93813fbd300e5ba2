"""Delimited text as people save it, a block of rows at a time."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np

from pgmcount.data import cells
from pgmcount.data.columns import Field
from pgmcount.errors import PgmcountError, Place, Source, note
from pgmcount.support import files
from pgmcount.support.arrays import Column

_SEPARATORS = ",;\t| "
_NO_ROWS = ("", "```", "\x1a")  # blanks, the end of a block of Markdown, and the end of a file in DOS
_LINES_ABOVE_HEADER = 100
_CELLS_AT_ONCE = 1 << 18


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8":
        raise error
    note("the data are not UTF-8, so they were read as Latin-1")
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("pgmcount.latin-1", _as_latin_1)


class _Line(Source):
    """The one line that an error shows; the rest of the file is not in memory."""

    def line(self, number: int) -> str:
        return self.text


class Reader:
    def __init__(self, stream: IO[bytes], name: str, fields: Sequence[Field], start: bytes) -> None:
        self.name, self.fields = name, fields
        self.text = io.TextIOWrapper(stream, files.encoding_of(start), "pgmcount.latin-1", newline="")
        self.separator = ","

    def _place(self, line: int, row: Sequence[str]) -> Place:
        return Place(_Line(self.name, self.separator.join(row)), line)

    def blocks(self) -> Iterator[list[Column]]:
        try:
            top = list(islice(self.text, _LINES_ABOVE_HEADER))
            above = self._find_header(top)
            rows = self._numbered(chain(top[above:], self.text), above)
            line, header = next(rows, (0, []))
            header = self._unmarked(header)
            chosen = cells.positions(header, self.fields, self._place(line, header))
            readers = [cells.States(f) if f.states else cells.Numbers(f, self.separator) for f in self.fields]
            rows = (
                row for row in rows if row[1] != header or all(map(_is_state, readers, (header[p] for p in chosen)))
            )
            while block := list(islice(rows, max(64, _CELLS_AT_ONCE // len(header)))):
                texts = list(zip(*(self._even(row, len(header), line) for line, row in block), strict=True))
                yield [self._column(reader, texts[p], block) for reader, p in zip(readers, chosen, strict=True)]
            for reader in readers:
                if isinstance(reader, cells.Numbers):
                    reader.finish(self._place(0, []))
        except UnicodeError:
            raise PgmcountError("this is not a text file, or it is damaged", self._place(0, [])) from None
        finally:
            self.text.close()

    def _find_header(self, top: list[str]) -> int:
        """The header is the line that names the most nodes, and the separator is what lets it."""
        scores = {(0, ","): 0}
        for n, separator in ((n, separator) for n in range(len(top)) for separator in _SEPARATORS):
            if separator == "," or separator in top[n]:
                with suppress(csv.Error):
                    row = next(csv.reader(top[n:], delimiter=separator, skipinitialspace=True))
                    scores[n, separator] = len(cells.found_columns(self._unmarked(row), self.fields))
                    if scores[n, separator] == len(self.fields) > 1 and separator != " ":
                        break
        # The words of a title may name nodes too, so blanks are the last choice.
        above, self.separator = max(scores, key=lambda at: (scores[at], at[1] != " " and scores[at] > 0))
        return above

    def _unmarked(self, header: list[str]) -> list[str]:
        """NumPy puts a # before its header."""
        if not header or not header[0].startswith("#") or cells.found_columns(header[:1], self.fields):
            return header
        return header[1:] if header[0] == "#" and self.separator == " " else [header[0][1:].strip(), *header[1:]]

    def _numbered(self, lines: Iterator[str], above: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = above + 1
        try:
            for row in reader:
                if any(row) and (len(row) > 1 or row[0].strip() not in _NO_ROWS):
                    yield line, row[:-1] if self.separator == " " and not row[-1] else row
                line = above + reader.line_num + 1
        except csv.Error as error:
            hint = "Look for a quote that is not closed."
            raise PgmcountError(f"this row cannot be read: {error}", self._place(line, []), hint) from None

    def _even(self, row: list[str], width: int, line: int) -> list[str]:
        if len(row) == width:
            return row
        if self.separator == " " and len(row) < width:
            hint = "Between blanks, nothing shows which cell is missing. Write NA for it."
            raise PgmcountError(f"this row has {len(row)} cells, and the header {width}", self._place(line, row), hint)
        if any(cell.strip() for cell in row[width:]):
            hint = f"Put quotes round a cell that holds {self.separator!r}, and give every column a name."
            raise PgmcountError(f"this row has {len(row)} cells, and the header {width}", self._place(line, row), hint)
        return [*row, *[""] * width][:width]

    def _column(
        self, reader: cells.States | cells.Numbers, texts: Sequence[str], block: list[tuple[int, list[str]]]
    ) -> Column:
        is_numbers = isinstance(reader, cells.Numbers)
        if isinstance(reader, cells.Numbers) and reader.is_plain("".join(texts)):
            with suppress(ValueError):
                if np.isfinite(found := np.array(texts, float)).all():
                    return found
        left = iter(texts)
        try:
            return np.fromiter(map(reader.__getitem__, left), float if is_numbers else np.int32, len(texts))
        except PgmcountError as error:
            raise PgmcountError(error.message, self._place(*block[-1 - len(list(left))]), error.hint) from None


def _is_state(reader: cells.States | cells.Numbers, text: str) -> bool:
    """A header that comes again, as in files that were joined, is no row: unless it could be one."""
    return isinstance(reader, cells.States) and reader.names.find(text) is not None
