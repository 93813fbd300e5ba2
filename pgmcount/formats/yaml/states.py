"""Reading an entry's ``states``."""

from __future__ import annotations

import re
from collections.abc import Collection

from pgmcount.declaration import affine
from pgmcount.declaration.entries import INFINITE, Span, States
from pgmcount.errors import PgmcountError, Place, placed, quote, warn
from pgmcount.formats.yaml import foreign_words
from pgmcount.formats.yaml.indices import expression_or_range
from pgmcount.language import document, expressions
from pgmcount.language.document import Item, Scalar

_ROUND_NUMBER_WITH_COMMAS = re.compile(r"[1-9]\d{0,2}(,000)+")
_INFINITY_WORDS = ("inf", ".inf", "infinity", "∞")


def read(item: Item, names: Collection[str]) -> States:
    """Read ``states``: names (``[no, yes]`` or ``no, yes``), a size (``K+1``), a range (``1..K``) or ``inf``."""
    if not isinstance(item, Scalar):
        return _listed_states(item, names)
    text = document.text(item, "a list of states, or their number")
    if text.lower() in _INFINITY_WORDS and text not in names:
        return States(INFINITE)
    hint = foreign_words.STATES.get(text.lower())
    if hint and not set(text.split("/")).issubset(names):  # a symbol may have any name
        raise document.unexpected(item, "a list of states, or their number", hint)
    pieces = expressions.split(text)
    if len(pieces) > 1:
        if _ROUND_NUMBER_WITH_COMMAS.fullmatch(text):
            raise PgmcountError(f"{text} would be a list of states", item.place, f"Write {text.replace(',', '')}.")
        return _named_states([piece.strip() for piece in pieces], item.place)
    with placed(item.place):
        size_or_range = expression_or_range(text, names)
    if isinstance(size_or_range, Span):
        return States(affine.width(size_or_range), first=size_or_range.low)
    return States(size_or_range)


def _listed_states(item: Item, names: Collection[str]) -> States:
    listed = document.items(item)
    if len(listed) == 1:
        state = listed[0]
        if isinstance(state, Scalar) and not state.quoted and _looks_like_size(state.text, names):
            hint = f'Write states: {state.text}. For one state of that name, write ["{state.text}"].'
            raise PgmcountError(f"[{state.text}] is a list of one state, not a size", item.place, hint)
        if isinstance(state, Scalar) and not state.quoted and " " in state.text:
            warn(f"[{state.text}] is one state. Put commas between states, or quotes round a single one", item.place)
    return _named_states([document.text(state, "the name of a state") for state in listed], item.place)


def _looks_like_size(text: str, names: Collection[str]) -> bool:
    if re.fullmatch(r"[A-Z]|\d+|inf", text):
        return True
    try:
        size_or_range = expression_or_range(text, names)
    except PgmcountError:
        return False
    return isinstance(size_or_range, Span) or bool(size_or_range.names)


def _named_states(state_names: list[str], place: Place | None) -> States:
    if not state_names:
        raise PgmcountError("the list of states is empty", place, "Write [no, yes].")
    if "" in state_names:
        raise PgmcountError("a state has no name", place, "Write [no, yes].")
    seen = set()
    for name in state_names:
        if name in seen:
            raise PgmcountError(f"the state {quote(name)} is listed twice", place, "Give each state its own name.")
        seen.add(name)
    return States.named(tuple(state_names))
