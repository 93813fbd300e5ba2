"""The small grammars inside the texts of a network file.

::

    x[i]:                       # `plate_name`; or `element`, for a name without a `for`
      for: i = 1..M             # `plate`
      states: 1..K              # `states`
      parents: x[i-1], z[1..N]  # `parent_texts`, and then `reference` for each
      share: step[i]            # `label`

An argument ``names`` holds what an expression may use: the network's symbols and the entry's indices.
"""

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

_INDEXED = re.compile(r"(?P<array>[^\[\]]+)\[(?P<subscripts>.+)\]", re.DOTALL)
_INDEX_RANGE = re.compile(rf"\s*(?P<index>{expressions.NAME})\s*=(?P<range>.*)", re.DOTALL)
_INTEGER = re.compile(r"\s*(0|-?[1-9][0-9]{0,30})\s*")
_LETTER = re.compile(r"[^\W\d_]")
_ROUND_NUMBER_WITH_COMMAS = re.compile(r"[1-9]\d{0,2}(,000)+")
_INFINITY_WORDS = ("inf", ".inf", "infinity", "∞")


class Declared(NamedTuple):
    """The names that a parent may refer to."""

    plain: Collection[str]  # of the nodes that are in no array
    arrays: Mapping[str, int]  # each array's number of indices
    most_commas: int  # the most that any plain name holds


def plate(item: Item, symbols: Collection[str]) -> tuple[tuple[str, Span], ...]:
    """Read a ``for``, such as ``i = 1..M, j = 1..i``.

    Parameters
    ----------
    item
        One text, or a list of texts.
    symbols
        The network's symbols. A range may use these, and the indices before it.

    Returns
    -------
    tuple
        Each index with its range, the outermost first.
    """
    ranges: dict[str, Span] = {}
    with placed(item.place):
        for listed in document.items(item):
            for piece in expressions.split(document.text(listed, "i = 1..M")):
                index, span = _index_range(piece, [*symbols, *ranges])
                ranges[index] = span
    return tuple(ranges.items())


def _index_range(text: str, names: Collection[str]) -> tuple[str, Span]:
    match = _INDEX_RANGE.fullmatch(text)
    if not match or len(expressions.split(match["range"], "..")) != 2 or "..." in text:
        raise PgmcountError(f"{quote(text.strip())} is not a range of an index", hint="Write, say, i = 1..M")
    index = match["index"]
    if index in names:
        raise PgmcountError(f"the index {index} has the name of a symbol or an index", hint="Rename it.")
    span = _expression_or_range(match["range"], names)
    assert isinstance(span, Span)
    return index, span


def _expression_or_range(text: str, names: Collection[str]) -> Expr | Span:
    if "..." in text:
        raise PgmcountError(f"{quote(text.strip())} is not a range", hint="A range has two dots: 1..M")
    ends = [_integer_expression(end, names) for end in expressions.split(text, "..")]
    if len(ends) > 2:
        raise PgmcountError(f"{quote(text.strip())} is not a range", hint="A range has two ends: 1..M")
    return Span(*ends) if len(ends) == 2 else ends[0]


def _integer_expression(text: str, names: Collection[str]) -> Expr:
    """An expression that uses no name is evaluated at once."""
    expression = expressions.parse(text.strip(), names)
    return expression if expression.names else constant(expression.integer({}))


def _subscripts(indexed: re.Match[str], names: Collection[str]) -> tuple[Expr, ...]:
    return tuple(_integer_expression(piece, names) for piece in expressions.split(indexed["subscripts"]))


def element(text: str, symbols: Collection[str]) -> tuple[str, tuple[Expr, ...]]:
    """Read the name of an entry that has no ``for``.

    Parameters
    ----------
    text
        ``x[1]`` and ``x[M+1]`` are elements of an array. ``x`` and ``weight[kg]`` are plain names. ``x[i]`` is an
        error, since its ``for`` was probably forgotten.
    symbols
        The network's symbols.

    Returns
    -------
    tuple
        The array's name and the subscripts, or the whole text and no subscripts.
    """
    indexed = _INDEXED.fullmatch(text) if text.endswith("]") else None
    if not indexed:
        return text, ()
    subscripts = []
    unknown = []
    for piece in expressions.split(indexed["subscripts"]):
        subscript = _known_subscript(piece, symbols)
        if subscript is None:
            unknown.append(piece.strip())
        else:
            subscripts.append(subscript)
    if not unknown:
        return indexed["array"], tuple(subscripts)
    if all(_LETTER.fullmatch(piece) and piece not in symbols for piece in unknown):
        ranges = ", ".join(f"{index} = 1..{size}" for index, size in zip(unknown, "MNPQRS", strict=False))
        hint = f"Add `for: {ranges}`. If it is a plain name, write !!str before it."
        raise PgmcountError(f"{text} has the index {unknown[0]}, but no `for`", hint=hint)
    return text, ()


def _known_subscript(text: str, symbols: Collection[str]) -> Expr | None:
    """An integer in its usual spelling, or an expression in the symbols. Anything else, even 1+1, gives None."""
    if _INTEGER.fullmatch(text):
        return constant(int(text))
    try:
        expression = expressions.parse(text, symbols)
    except PgmcountError:
        return None
    return expression if expression.names else None


def plate_name(text: str, indices: list[str], symbols: Collection[str]) -> tuple[str, tuple[Expr, ...]]:
    """Read the name of an entry that has a ``for``.

    Parameters
    ----------
    text
        A name such as ``x[i,j+1]``.
    indices
        The indices of the ``for``. The name must use each of them.
    symbols
        The network's symbols.

    Returns
    -------
    tuple
        The array's name and the subscripts.
    """
    indexed = _INDEXED.fullmatch(text)
    array = text.partition("[")[0]
    hint = f"Name it {array}[{','.join(indices)}]."
    if not indexed:
        raise PgmcountError(f"{text} has a `for`, but no index in its name", hint=hint)
    subscripts = _subscripts(indexed, [*symbols, *indices])
    for index in indices:
        if not any(index in subscript.names for subscript in subscripts):
            raise PgmcountError(f"the name {text} does not use the index {index}", hint=hint)
    return array, subscripts


def states(item: Item, names: Collection[str]) -> States:
    """Read ``states``: names (``[no, yes]`` or ``no, yes``), a size (``K+1``), a range (``1..K``) or ``inf``."""
    if not isinstance(item, Scalar):
        return _listed_states(item, names)
    text = document.text(item, "a list of states, or their number")
    if text.lower() in _INFINITY_WORDS and text not in names:
        return States(INFINITE)
    pieces = expressions.split(text)
    if len(pieces) > 1:
        if _ROUND_NUMBER_WITH_COMMAS.fullmatch(text):
            raise PgmcountError(f"{text} would be a list of states", item.place, f"Write {text.replace(',', '')}.")
        return _named_states([piece.strip() for piece in pieces], item.place)
    with placed(item.place):
        size_or_range = _expression_or_range(text, names)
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
    return _named_states([document.text(state, "the name of a state") for state in listed], item.place)


def _looks_like_size(text: str, names: Collection[str]) -> bool:
    if re.fullmatch(r"[A-Z]|\d+|inf", text):
        return True
    try:
        size_or_range = _expression_or_range(text, names)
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


def parent_texts(item: Item, declared: Declared) -> Iterator[tuple[str, Place | None]]:
    """Cut ``parents`` into its items.

    Parameters
    ----------
    item
        A list, or one text with commas between the parents.
    declared
        The network's names, which may hold commas themselves.

    Yields
    ------
    tuple
        A parent as it is written, and its place.
    """
    if document.is_blank(item):
        return
    if document.is_null(item) and document.text(item) not in declared.plain:  # a node may be named null
        return
    if isinstance(item, Scalar):
        yield from _parents_between_commas(item, declared)
    else:
        for parent in document.items(item):
            yield document.text(parent, "the name of a parent"), parent.place


def _parents_between_commas(item: Scalar, declared: Declared) -> Iterator[tuple[str, Place | None]]:
    pieces = item.text.split(",")
    start = 0  # the first piece of the next parent
    offset = 1 if item.quoted else 0  # of that piece, in characters from the item's place
    while start < len(pieces):
        end = _end_of_parent(pieces, start, declared)
        text = ",".join(pieces[start:end])
        if text.strip():
            leading_blanks = len(text) - len(text.lstrip())
            parent = text if text in declared.plain else text.strip()
            yield parent, _moved_right(item.place, offset + leading_blanks)
        start = end
        offset += len(text) + len(",")


def _moved_right(place: Place | None, columns: int) -> Place | None:
    if place is None or not place.line:
        return place
    return place._replace(column=place.column + columns)


def _end_of_parent(pieces: list[str], start: int, declared: Declared) -> int:
    """The position after the last piece of the parent that begins at ``start``.

    The longest declared name is taken whole. Anything else ends at the first comma outside its square brackets.
    """
    furthest = min(len(pieces), start + declared.most_commas + 1)
    for end in range(furthest, start, -1):
        if ",".join(pieces[start:end]).strip() in declared.plain:
            return end
    open_brackets = 0
    for position in range(start, len(pieces)):
        open_brackets += pieces[position].count("[") - pieces[position].count("]")
        if open_brackets <= 0:
            return position + 1
    return len(pieces)


def reference(
    text: str, place: Place | None, declared: Declared, names: Collection[str], indices: frozenset[str]
) -> Reference:
    """Read one parent: a plain name, an element such as ``x[i-1]``, or a range such as ``x[1..M]``.

    Parameters
    ----------
    text, place
        The parent as `parent_texts` gives it.
    declared
        The nodes and arrays that it may refer to.
    names
        The symbols and indices that its subscripts may use.
    indices
        The entry's indices alone. Arithmetic on them may lead outside the array.
    """
    if text in declared.plain:
        return Reference.plain(text, place)
    if text in declared.arrays:
        hint = f"Say which of its nodes: {text}[i], or a range {text}[1..M]."
        raise PgmcountError(f"{text} is an array", place, hint)
    indexed = _INDEXED.fullmatch(text)
    if not indexed or indexed["array"] not in declared.arrays:
        raise PgmcountError(f"the parent {quote(text)} is not declared", place, _undeclared_hint(text, declared))
    array = indexed["array"]
    with placed(place):
        subscripts = tuple(_expression_or_range(piece, names) for piece in expressions.split(indexed["subscripts"]))
    axes = declared.arrays[array]
    if len(subscripts) != axes:
        message = f"{text} has {plural(len(subscripts), 'subscript')}, but the array {array} has {axes}"
        raise PgmcountError(message, place, "Give one for each index of the array.")
    return Reference(array, subscripts, text, place, loose_subscripts(subscripts, indices))


def _undeclared_hint(text: str, declared: Declared) -> str:
    words = text.split()
    if len(words) > 1 and all(word in declared.plain for word in words):
        return f"Put commas between parents: {', '.join(words)}"
    indexed = _INDEXED.fullmatch(text)
    if indexed and declared.arrays:
        return suggest(indexed["array"], declared.arrays, "arrays")
    return suggest(text, [*declared.plain, *declared.arrays], "nodes")


def label(item: Item, names: Collection[str]) -> Label | bool:
    """Read ``share``: a label such as ``step`` or ``step[i]``, or else true or false."""
    text = document.text(item, "a label, true or false")
    if isinstance(item, Scalar) and item.verbatim:
        return Label(text)
    if text.lower() in document.FLAGS:
        return document.flag(item)
    if indexed := _INDEXED.fullmatch(text):
        with placed(item.place):
            return Label(indexed["array"], _subscripts(indexed, names))
    return Label(text)
