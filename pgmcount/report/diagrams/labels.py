"""Labels in Graphviz's language, and their sizes. Whatever a user's name holds, it is shown and never obeyed."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence

from pgmcount.errors import printable
from pgmcount.report import names
from pgmcount.report.characters import plain
from pgmcount.report.page import Inline, Math, Name

_LONGEST_PIECE = 60  # characters
# In a formula's plain characters: K^M or K^(M − 1). One with brackets inside its brackets stays as it is.
_EXPONENT = re.compile(r"\^(?:\((?P<bracketed>[^()^]*)\)|(?P<bare>\w+)(?![\w\[(^]))")
# Widths, as fractions of the font's size. They are generous, as the font is whichever the reader's machine has.
_SMALL_LETTER_WIDTH = 0.6
_CAPITAL_WIDTH = 0.78
_NARROW_WIDTH = 0.36
_NARROW_CHARACTERS = " ,.:()[]ijlt"
_SUBSCRIPT_SCALE = 0.8


def quoted(text: str) -> str:
    """A label of plain text."""
    return '"' + _cut(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def typeset(lines: Sequence[Inline], font_size: int | None = None, longest: int = _LONGEST_PIECE) -> str:
    """A label with italics, subscripts and exponents. A piece of text is cut to `longest` characters."""
    marked_up_lines = []
    for line in lines:
        marked_up = "".join(_marked_up(piece, longest) for piece in _pieces(line))
        marked_up_lines.append(marked_up or " ")  # Graphviz refuses an empty element
    if font_size:
        marked_up_lines = [f'<font point-size="{font_size}">{line}</font>' for line in marked_up_lines]
    if len(marked_up_lines) == 1:
        return f"<{marked_up_lines[0]}>"
    # Unlike the rows of a table, plain lines leave no room for subscripts.
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in marked_up_lines)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'


def typeset_width(line: Inline, font_size: float) -> float:
    """About how many points wide the `typeset` line is."""
    width = 0.0
    for piece in _pieces(line):
        if isinstance(piece, Name) and _is_mathematics(piece):
            base, subscript, _ = names.parts(piece.name)
            width += _text_width(base) + _SUBSCRIPT_SCALE * _text_width(subscript.replace("..", ":"))
        else:
            width += _text_width(_cut(_in_characters(piece)))
    return width * font_size


def _text_width(text: str) -> float:
    width = 0.0
    for character in text:
        if character in _NARROW_CHARACTERS:
            width += _NARROW_WIDTH
        elif unicodedata.east_asian_width(character) in ("W", "F"):
            width += 1
        elif character.islower() or character.isdigit():
            width += _SMALL_LETTER_WIDTH
        else:
            width += _CAPITAL_WIDTH
    return width


def _pieces(content: Inline) -> Iterator[Inline]:
    if isinstance(content, tuple):
        for item in content:
            yield from _pieces(item)
    else:
        yield content


def _is_mathematics(piece: Inline) -> bool:
    if not isinstance(piece, Name) or len(piece.name) > _LONGEST_PIECE:
        return False
    return names.is_mathematics(piece.name)


def _in_characters(piece: Inline) -> str:
    return names.unicode(piece.name) if isinstance(piece, Name) else plain(piece)


def _marked_up(piece: Inline, longest: int) -> str:
    if isinstance(piece, Name) and _is_mathematics(piece):
        return names.html(piece.name)
    # Graphviz replaces \N and its like in marked-up labels too.
    text = html.escape(_cut(_in_characters(piece), longest)).replace("\\", "\\\\")
    if isinstance(piece, Math):
        return _EXPONENT.sub(lambda exponent: f"<sup>{exponent['bracketed'] or exponent['bare']}</sup>", text)
    return text


def _cut(text: str, longest: int = _LONGEST_PIECE) -> str:
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"
