"""Reading the texts that have indices: an entry's name, its ``for`` and its ``share``, and a parameter's key.

::

    x[i]:              # `plate_name`; or `element`, for a name without a `for`
      for: i = 1..M    # `plate`
      share: step[i]   # `label`
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from pgmcount.declaration.entries import Condition, Label, Span
from pgmcount.errors import PgmcountError, placed, quote
from pgmcount.language import document, expressions
from pgmcount.language.document import Item, Scalar
from pgmcount.language.expressions import Expr, constant

INDEXED = re.compile(r"(?P<array>[^\[\]]+)\[(?P<subscripts>.+)\]", re.DOTALL)
_INDEX_RANGE = re.compile(rf"\s*(?P<index>{expressions.NAME})\s*=(?P<range>.*)", re.DOTALL)
# It follows the end of a range, where no name can stand. So a symbol may still be called `if`.
_IF = re.compile(r"(?<=[\w)\]])\s*\bif\b")
_COMPARISON = re.compile(r"([=!<>]=|[<>≠≤≥])")
_TYPESET_COMPARISONS = {"≠": "!=", "≤": "<=", "≥": ">="}
_INTEGER = re.compile(r"\s*(0|-?[1-9][0-9]{0,30})\s*")
_LETTER = re.compile(r"[^\W\d_]")


class Ranges(NamedTuple):
    """The points of a plate, or the elements of a named array."""

    spans: tuple[tuple[str, Span], ...]  # each index with its range, the outermost first
    condition: Condition | None


def plate(item: Item, symbols: Collection[str]) -> Ranges:
    """Read a ``for``, such as ``i = 1..M, j = 1..M if j != i``.

    Parameters
    ----------
    item
        One text, or a list of texts.
    symbols
        The network's symbols. A range may use these, and the indices before it.
    """
    with placed(item.place):
        texts = [document.text(listed, "i = 1..M") for listed in document.items(item)]
        pieces = [piece for text in texts for piece in expressions.split(text)]
        return _ranges(pieces, symbols, needs_names=True)


def axes(text: str, symbols: Collection[str]) -> Ranges:
    """Read what stands between the brackets of a parameter's key. It is like a ``for``, but a range needs no name."""
    return _ranges(expressions.split(text), symbols, needs_names=False)


def _ranges(pieces: list[str], symbols: Collection[str], needs_names: bool) -> Ranges:
    spans: dict[str, Span] = {}
    conditions = []
    for piece in pieces:
        text, *after_if = _IF.split(piece)
        conditions.extend(after_if)
        names = [*symbols, *spans]
        if needs_names or "=" in text:
            index, span = _index_range(text, names)
        else:
            index, span = f"#{len(spans) + 1}", _unnamed_range(text, names)
        spans[index] = span
    condition = _condition(" and ".join(conditions), [*symbols, *spans]) if conditions else None
    return Ranges(tuple(spans.items()), condition)


def _condition(text: str, names: Collection[str]) -> Condition:
    sides = _COMPARISON.split(text)
    if len(sides) != 3:
        hint = "Write one comparison with == != < <= > or >=, such as j != i. The ends of a range can say the rest."
        raise PgmcountError(f"{quote(text.strip())} is not one comparison", hint=hint)
    left, sign, right = sides
    sign = _TYPESET_COMPARISONS.get(sign, sign)
    return Condition(_integer_expression(left, names), sign, _integer_expression(right, names))


def _unnamed_range(text: str, names: Collection[str]) -> Span:
    if ".." not in text:
        raise PgmcountError(f"{quote(text.strip())} is not a range", hint="Give both ends of each index: w[1..K].")
    span = expression_or_range(text, names)
    assert isinstance(span, Span)
    return span


def _index_range(text: str, names: Collection[str]) -> tuple[str, Span]:
    match = _INDEX_RANGE.fullmatch(text)
    if not match or len(expressions.split(match["range"], "..")) != 2 or "..." in text:
        raise PgmcountError(f"{quote(text.strip())} is not a range of an index", hint="Write, say, i = 1..M")
    index = match["index"]
    if index in names:
        raise PgmcountError(f"the index {index} has the name of a symbol or an index", hint="Rename it.")
    span = expression_or_range(match["range"], names)
    assert isinstance(span, Span)
    return index, span


def expression_or_range(text: str, names: Collection[str]) -> Expr | Span:
    """Read ``i-1`` or ``1..M``, which may use these ``names``."""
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
    indexed = INDEXED.fullmatch(text) if text.endswith("]") else None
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
    indexed = INDEXED.fullmatch(text)
    array = text.partition("[")[0]
    hint = f"Name it {array}[{','.join(indices)}]."
    if not indexed:
        raise PgmcountError(f"{text} has a `for`, but no index in its name", hint=hint)
    subscripts = _subscripts(indexed, [*symbols, *indices])
    for index in indices:
        if not any(index in subscript.names for subscript in subscripts):
            raise PgmcountError(f"the name {text} does not use the index {index}", hint=hint)
    return array, subscripts


def label(item: Item, names: Collection[str]) -> Label | bool:
    """Read ``share``: a label such as ``step`` or ``step[i]``, or else true or false."""
    text = document.text(item, "a label, true or false")
    if isinstance(item, Scalar) and item.verbatim:
        return Label(text)
    if text.lower() in document.FLAGS:
        return document.flag(item)
    if indexed := INDEXED.fullmatch(text):
        with placed(item.place):
            return Label(indexed["array"], _subscripts(indexed, names))
    return Label(text)
