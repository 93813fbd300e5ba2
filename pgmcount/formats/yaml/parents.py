"""Reading an entry's ``parents``: `parent_texts` cuts them apart, and `reference` reads each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pgmcount.declaration.entries import Reference, loose_subscripts
from pgmcount.errors import PgmcountError, Place, placed, plural, quote, suggest
from pgmcount.formats.yaml.indices import INDEXED, expression_or_range
from pgmcount.language import document, expressions
from pgmcount.language.document import Item, Scalar


class Declared(NamedTuple):
    """The names that a parent may refer to."""

    plain: Collection[str]  # of the nodes that are in no array
    arrays: Mapping[str, int]  # each array's number of indices
    most_commas: int  # the most that any plain name holds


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
    if not isinstance(item, Scalar):
        for parent in document.items(item):
            yield document.text(parent, "the name of a parent"), parent.place
    elif not document.is_null(item) or item.text in declared.plain:  # a node may be named null
        yield from _parents_between_commas(item, declared)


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
    indexed = INDEXED.fullmatch(text)
    if not indexed or indexed["array"] not in declared.arrays:
        raise PgmcountError(f"the parent {quote(text)} is not declared", place, _undeclared_hint(text, declared))
    array = indexed["array"]
    with placed(place):
        subscripts = tuple(expression_or_range(piece, names) for piece in expressions.split(indexed["subscripts"]))
    axes = declared.arrays[array]
    if len(subscripts) != axes:
        message = f"{text} has {plural(len(subscripts), 'subscript')}, but the array {array} has {axes}"
        raise PgmcountError(message, place, "Give one for each index of the array.")
    return Reference(array, subscripts, text, place, loose_subscripts(subscripts, indices))


def _undeclared_hint(text: str, declared: Declared) -> str:
    words = text.split()
    if len(words) > 1 and all(word in declared.plain for word in words):
        return f"Put commas between parents: {', '.join(words)}"
    indexed = INDEXED.fullmatch(text)
    if indexed and declared.arrays:
        return suggest(indexed["array"], declared.arrays, "arrays")
    return suggest(text, [*declared.plain, *declared.arrays], "nodes")
