"""The small grammars inside a network file: names of entries, plates, states, parents and labels."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pgmcount.declaration import affine
from pgmcount.declaration.entries import INFINITE, Label, Reference, Span, States, loose_subscripts
from pgmcount.errors import PgmcountError, Place, placed, plural, quote, suggest
from pgmcount.language import document, expressions
from pgmcount.language.document import Item, Scalar
from pgmcount.language.expressions import Expr, constant

_INDEXED = re.compile(r"([^\[\]]+)\[(.+)\]", re.DOTALL)
_INTEGER = re.compile(r"\s*(0|-?[1-9][0-9]{0,30})\s*")


class Declared(NamedTuple):
    """What a parent's name may refer to."""

    plain: Collection[str]
    arrays: Mapping[str, int]  # with their numbers of indices
    most_commas: int  # in a plain name


def plate(item: Item, symbols: Collection[str]) -> tuple[tuple[str, Span], ...]:
    ranges: dict[str, Span] = {}
    with placed(item.place):
        for piece in (p for one in document.items(item) for p in expressions.split(document.text(one, "i = 1..M"))):
            match = re.fullmatch(rf"\s*({expressions.NAME})\s*=(.*)", piece, re.DOTALL)
            if not match or len(expressions.split(match[2], "..")) != 2 or "..." in piece:
                raise PgmcountError(f"{quote(piece.strip())} is not a range of an index", hint="Write, say, i = 1..M")
            if match[1] in symbols or match[1] in ranges:
                raise PgmcountError(f"the index {match[1]} has the name of a symbol or an index", hint="Rename it.")
            span = _subscript(match[2], [*symbols, *ranges])
            assert isinstance(span, Span)
            ranges[match[1]] = span
    return tuple(ranges.items())


def _subscript(text: str, names: Collection[str]) -> Expr | Span:
    if "..." in text:
        raise PgmcountError(f"{quote(text.strip())} is not a range", hint="A range has two dots: 1..M")
    ends = [_index(end, names) for end in expressions.split(text, "..")]
    if len(ends) > 2:
        raise PgmcountError(f"{quote(text.strip())} is not a range", hint="A range has two ends: 1..M")
    return Span(*ends) if len(ends) == 2 else ends[0]


def _index(text: str, names: Collection[str]) -> Expr:
    expr = expressions.parse(text.strip(), names)
    return expr if expr.names else constant(expr.integer({}))


def element(text: str, symbols: Collection[str]) -> tuple[str, tuple[Expr, ...]]:
    """The array and the subscripts of an entry that has no ``for``; no subscripts for a plain name."""
    match = _INDEXED.fullmatch(text) if text.endswith("]") else None
    if not match:
        return text, ()
    pieces = expressions.split(match[2])
    letters = [
        piece.strip() for piece in pieces if re.fullmatch(r"\s*[^\W\d_]\s*", piece) and piece.strip() not in symbols
    ]
    subscripts = [_known_subscript(piece, symbols) for piece in pieces]
    if letters and len(letters) == subscripts.count(None):
        ranges = ", ".join(f"{letter} = 1..{size}" for letter, size in zip(letters, "MNPQRS", strict=False))
        hint = f"Add `for: {ranges}`. If it is a plain name, write !!str before it."
        raise PgmcountError(f"{text} has the index {letters[0]}, but no `for`", hint=hint)
    return (text, ()) if None in subscripts else (match[1], tuple(s for s in subscripts if s))


def _known_subscript(text: str, symbols: Collection[str]) -> Expr | None:
    if _INTEGER.fullmatch(text):
        return constant(int(text))
    try:
        expr = expressions.parse(text, symbols)
    except PgmcountError:
        return None
    return expr if expr.names else None


def plate_name(text: str, indices: list[str], symbols: Collection[str]) -> tuple[str, tuple[Expr, ...]]:
    match = _INDEXED.fullmatch(text)
    hint = f"Name it {text.partition('[')[0]}[{','.join(indices)}]."
    if not match:
        raise PgmcountError(f"{text} has a `for`, but no index in its name", hint=hint)
    subscripts = tuple(_index(piece, [*symbols, *indices]) for piece in expressions.split(match[2]))
    for index in indices:
        if not any(index in subscript.names for subscript in subscripts):
            raise PgmcountError(f"the name {text} does not use the index {index}", hint=hint)
    return match[1], subscripts


def states(item: Item, names: Collection[str]) -> States:
    if not isinstance(item, Scalar):
        inner = document.items(item)
        if len(inner) == 1 and isinstance(inner[0], Scalar) and not inner[0].quoted and _is_size(inner[0].text, names):
            hint = f'Write states: {inner[0].text}. For one state of that name, write ["{inner[0].text}"].'
            raise PgmcountError(f"[{inner[0].text}] is a list of one state, not a size", item.place, hint)
        return _named([document.text(state, "the name of a state") for state in inner], item.place)
    text = document.text(item, "a list of states, or their number")
    if text.lower() in ("inf", ".inf", "infinity", "∞") and text not in names:
        return States(INFINITE)
    if len(pieces := expressions.split(text)) > 1:
        if re.fullmatch(r"[1-9]\d{0,2}(,000)+", text):
            raise PgmcountError(f"{text} would be a list of states", item.place, f"Write {text.replace(',', '')}.")
        return _named([piece.strip() for piece in pieces], item.place)
    with placed(item.place):
        size = _subscript(text, names)
    return States(size) if isinstance(size, Expr) else States(affine.width(size), first=size.low)


def _is_size(text: str, names: Collection[str]) -> bool:
    if re.fullmatch(r"[A-Z]|\d+|inf", text):
        return True
    try:
        return isinstance(size := _subscript(text, names), Span) or bool(size.names)
    except PgmcountError:
        return False


def _named(names: list[str], place: Place | None) -> States:
    if not names or "" in names:
        raise PgmcountError(
            "a state has no name" if names else "the list of states is empty", place, "Write [no, yes]."
        )
    if len(set(names)) < len(names):
        seen: set[str] = set()
        twice = next(name for name in names if name in seen or seen.add(name))  # type: ignore[func-returns-value]
        raise PgmcountError(f"the state {quote(twice)} is listed twice", place, "Give each state its own name.")
    return States.named(tuple(names))


def parent_texts(item: Item, declared: Declared) -> Iterator[tuple[str, Place | None]]:
    """Each parent as it is written, and where."""
    if document.is_blank(item) or (document.is_null(item) and document.text(item) not in declared.plain):
        return
    if not isinstance(item, Scalar):
        yield from ((document.text(one, "the name of a parent"), one.place) for one in document.items(item))
        return
    pieces, start, offset = item.text.split(","), 0, 0
    while start < len(pieces):
        text = ",".join(pieces[start : _end_of_parent(pieces, start, declared)])
        if text.strip():
            shift = offset + item.quoted + len(text) - len(text.lstrip())
            place = (
                item.place._replace(column=item.place.column + shift) if item.place and item.place.line else item.place
            )
            yield (text if text in declared.plain else text.strip()), place
        start, offset = start + text.count(",") + 1, offset + len(text) + 1


def _end_of_parent(pieces: list[str], start: int, declared: Declared) -> int:
    """A declared name matches whole, the longest first. Anything else ends at a comma outside its brackets."""
    for end in range(min(len(pieces), start + declared.most_commas + 1), start, -1):
        if ",".join(pieces[start:end]).strip() in declared.plain:
            return end
    depth = 0
    for end in range(start, len(pieces)):
        depth += pieces[end].count("[") - pieces[end].count("]")
        if depth <= 0:
            return end + 1
    return len(pieces)


def reference(
    text: str, place: Place | None, declared: Declared, names: Collection[str], indices: frozenset[str]
) -> Reference:
    if text in declared.plain:
        return Reference.plain(text, place)
    match = _INDEXED.fullmatch(text)
    if text in declared.arrays:
        raise PgmcountError(
            f"{text} is an array", place, f"Say which of its nodes: {text}[i], or a range {text}[1..M]."
        )
    if not match or match[1] not in declared.arrays:
        known = declared.arrays if match and declared.arrays else [*declared.plain, *declared.arrays]
        hint = suggest(
            match[1] if match and declared.arrays else text, known, "arrays" if known is declared.arrays else "nodes"
        )
        if len(words := text.split()) > 1 and all(word in declared.plain for word in words):
            hint = f"Put commas between parents: {', '.join(words)}"
        raise PgmcountError(f"the parent {quote(text)} is not declared", place, hint)
    with placed(place):
        subscripts = tuple(_subscript(piece, names) for piece in expressions.split(match[2]))
    if len(subscripts) != (axes := declared.arrays[match[1]]):
        message = f"{text} has {plural(len(subscripts), 'subscript')}, but the array {match[1]} has {axes}"
        raise PgmcountError(message, place, "Give one for each index of the array.")
    return Reference(match[1], subscripts, text, place, loose_subscripts(subscripts, indices))


def label(item: Item, names: Collection[str]) -> Label | bool:
    text = document.text(item, "a label, true or false")
    if isinstance(item, Scalar) and item.verbatim:
        return Label(text)
    if text.lower() in document.FLAGS:
        return document.flag(item)
    if match := _INDEXED.fullmatch(text):
        with placed(item.place):
            return Label(match[1], tuple(_index(piece, names) for piece in expressions.split(match[2])))
    return Label(text)
