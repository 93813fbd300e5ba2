"""Phrases that have names in them, such as ``z[t-1] = rainy`` or ``at K = 3``, as inline content."""

from __future__ import annotations

import re
from collections.abc import Collection

from pgmcount.declaration.declaration import Declaration
from pgmcount.report.page import Inline, Name

_NAME = re.compile(r"(?<![\w\\])(?P<stem>[^\W\d]\w*)(\[[^\[\]]*\])?")


def names_in(declaration: Declaration) -> set[str]:
    """The names of the nodes, arrays and symbols, without their indices."""
    entry_names = {entry.name for entry in declaration.entries}
    array_names = {array.name for array in declaration.arrays}
    return entry_names | array_names | set(declaration.symbols)


def with_names(phrase: str, known: Collection[str] | None = None) -> Inline:
    """Mark the names in `phrase`, so that each format can set them as mathematics.

    Parameters
    ----------
    phrase
        A label or a setting. It must not be a sentence, whose "a" could be taken for a node.
    known
        The names, without indices. What follows an equals sign is then a state, and stays text.
        With None, the phrase is an expression, and every word in it is a name.
    """
    pieces: list[Inline] = []
    end = 0
    for match in _NAME.finditer(phrase):
        is_state = phrase.endswith(" = ", 0, match.start())
        if known is not None and (is_state or match["stem"] not in known):
            continue
        pieces += [phrase[end : match.start()], Name(match[0])]
        end = match.end()
    return (*pieces, phrase[end:]) if pieces else phrase


def with_symbols(settings: str) -> Inline:
    """Mark the symbols in a phrase such as ``at K = 3, alpha = 0.5``."""
    symbols = re.findall(r"(\w+) = ", settings)
    return with_names(settings, symbols)
