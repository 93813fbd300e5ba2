"""The text of a file, and the places in it that messages point at."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from pgmcount.errors.wording import printable

_EXCERPT_WIDTH = 100  # the most characters of a line that a message shows
_SHOWN_AFTER_CARET = 20  # how many of them follow the caret, where the line's start is cut off


class Source:
    """The name and the text of a file, with ``\\n`` for every line end."""

    def __init__(self, name: str, text: str = "") -> None:
        self.name = name
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        after_line_ends = [match.end() for match in re.finditer("\n", self.text)]
        return [0, *after_line_ends]

    def place(self, offset: int) -> Place:
        """The line and column of the character at ``offset``, which counts from 0."""
        line = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1] + 1
        return Place(self, line, column)

    def line(self, number: int) -> str:
        """The text of line ``number``, counted from 1, without its line end. It is empty if there is no such line."""
        if not 1 <= number <= len(self._line_starts):
            return ""
        start = self._line_starts[number - 1]
        end = self.text.find("\n", start)
        if end < 0:
            return self.text[start:]
        return self.text[start:end]


class Place(NamedTuple):
    """A line and a column, both from 1. Line 0 stands for the whole source, and column 0 for the whole line."""

    source: Source
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        text = self.source.name
        if self.line:
            text += f":{self.line}"
        if self.column:
            text += f":{self.column}"
        return text

    @property
    def offset(self) -> int:
        """The position in the source's text, from 0."""
        line_start = self.source._line_starts[max(self.line - 1, 0)]
        return line_start + max(self.column - 1, 0)

    def excerpt(self) -> list[str]:
        """The lines that show this place in a message: its own, unless that is blank, and a caret under the column."""
        text = self.source.line(self.line).replace("\t", " ")
        if not text.strip():
            return []
        start = max(0, self.column + _SHOWN_AFTER_CARET - _EXCERPT_WIDTH)
        stop = start + _EXCERPT_WIDTH
        cut_mark = "..." if start > 0 else ""
        shown = cut_mark + printable(text[start:stop])
        if len(text) > stop:
            shown += "..."
        lines = [f"  {self.line} | {shown}"]
        if self.column:
            margin = " " * len(str(self.line))
            indent = " " * len(cut_mark + printable(text[start : self.column - 1]))
            lines.append(f"  {margin} | {indent}^")
        return lines
