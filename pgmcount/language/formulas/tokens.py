"""Cutting a formula's text into tokens, and finding a character of that text in the file."""

from __future__ import annotations

import re
from typing import NamedTuple

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, quote
from pgmcount.language.expressions import DECIMAL, NAME

KEYWORDS = ("and", "or", "not", "if", "else")

_TOKEN = re.compile(
    rf"""(?P<number>{DECIMAL})
       | (?P<name>{NAME})
       | (?P<text>'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|\u201c[^\u201d]*\u201d)
       | (?P<sign>\*\*|//|[=!<>]=|\.\.(?!\.)|[-+*/%^(),\[\]<>=−×·≠≤≥])""",
    re.VERBOSE,
)
_BLANKS = re.compile(r"\s*")
_USUAL_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*", "≠": "!=", "≤": "<=", "≥": ">="}
_HINTS_BY_CHARACTER = {
    "&": "Write `and`.",
    "|": "Write `or`, or abs(x) for |x|.",
    "!": "Write `not`, `!=` or factorial(n).",
    "?": "Write: a if condition else b",
    ":": "A range has two dots: 1..M",
    ".": "A range has two dots: 1..M. A name is letters, digits and _.",
    **dict.fromkeys("{}", "Group with ( ), and index with [ ]."),
    **dict.fromkeys("'\"\u2018\u201c", "Close the quotes round the state's name."),
}
# What YAML may have before a scalar's text: an anchor and a tag, and then a block's header or an opening quote.
_BEFORE_TEXT = re.compile(r"""(?:[&!]\S*\s+)*(?:[|>].*\n|["'])?""")


class Token(NamedTuple):
    """A number, a name, a quoted text, a sign or the end. A keyword counts as a sign."""

    kind: str
    text: str  # each sign has one spelling
    start: int


def tokenise(text: str, place: Place | None) -> list[Token]:
    """The tokens of a formula whose ``text`` begins at ``place``. The last is of the kind ``end``."""
    tokens: list[Token] = []
    offset = _after_blanks(text, 0)
    while offset < len(text):
        match = _TOKEN.match(text, offset)
        if not match:
            character = text[offset]
            hint = _HINTS_BY_CHARACTER.get(character, "Remove it.")
            raise PgmcountError(f"{quote(character)} cannot stand in a formula", locate(text, place, offset), hint)
        if len(tokens) == limits.FORMULA_TOKENS:
            message = f"this formula has more than {limits.FORMULA_TOKENS:,} numbers, names and signs"
            raise PgmcountError(message, place, "Use sum(term, k = 1..K) for terms that are alike.")
        kind = "sign" if match[0] in KEYWORDS else str(match.lastgroup)
        tokens.append(Token(kind, _USUAL_SPELLINGS.get(match[0], match[0]), offset))
        offset = _after_blanks(text, match.end())
    return [*tokens, Token("end", "", max(len(text.rstrip()) - 1, 0))]


def _after_blanks(text: str, offset: int) -> int:
    blanks = _BLANKS.match(text, offset)
    assert blanks is not None
    return blanks.end()


def locate(text: str, place: Place | None, offset: int) -> Place | None:
    """Where ``text[offset]`` stands in the file, given the ``place`` of the scalar that holds ``text``.

    YAML folds lines and drops indentation and escapes, so the visible characters are matched one after another.
    """
    if place is None or not place.line:
        return place
    file_text = place.source.text
    before = _BEFORE_TEXT.match(file_text, place.offset)
    assert before is not None
    position = before.end() - 1
    for character in "".join(text[: offset + 1].split()):
        position = file_text.find(character, position + 1)
        if position < 0:  # it was written as an escape
            return place
    return place.source.place(max(position, place.offset))
