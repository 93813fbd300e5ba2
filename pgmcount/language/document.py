"""A file as a tree that keeps each scalar as it was typed, and its place.

Nothing has a type until a reader asks for one: ``no`` is a name, a flag or a mistake, according to its key.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Problems, Source, placed, quote, suggest
from pgmcount.language import expressions
from pgmcount.language.expressions import Expr
from pgmcount.support.arrays import Floats

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(slots=True, eq=False)
class Scalar:
    text: str
    place: Place | None = None
    quoted: bool = False
    verbatim: bool = False  # tagged !!str: a plain name, whatever it looks like


@dataclass(slots=True, eq=False)
class Items:
    items: list[Item]
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Pairs:
    pairs: list[tuple[Item, Item]]
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Array:
    """Nested lists of numbers that are read already. ``offsets`` has the position of each row in the source."""

    numbers: Floats
    place: Place | None = None
    offsets: NDArray[np.int64] | None = None

    def row_place(self, row: int) -> Place | None:
        if self.place and self.offsets is not None and self.offsets[row] >= 0:
            return self.place.source.place(int(self.offsets[row]))
        return self.place


Item = Scalar | Items | Pairs | Array


def fold(word: str) -> str:
    """Keys and keywords match in any letter case, with ``_``, ``-`` or a space between words."""
    return re.sub(r"[\s_-]+", "-", word.strip().lower())


def is_blank(item: Item) -> bool:
    return isinstance(item, Scalar) and not item.text and not item.quoted


def is_null(item: Item) -> bool:
    """Blank, or YAML's null. For places where no name can stand."""
    return isinstance(item, Scalar) and not item.quoted and item.text.lower() in ("", "~", "null")


def unexpected(item: Item, wanted: str, hint: str | None = None) -> PgmcountError:
    if isinstance(item, Scalar):
        found = quote(item.text) if item.text else "nothing"
    else:
        found = "a mapping" if isinstance(item, Pairs) else "a list"
    return PgmcountError(f"expected {wanted}, but found {found}", item.place, hint)


def text(item: Item, wanted: str = "a name") -> str:
    if not isinstance(item, Scalar):
        raise unexpected(item, wanted, "Text that holds brackets, braces or a colon goes in quotes.")
    if is_blank(item):
        raise unexpected(item, wanted)
    return item.text


def flag(item: Item) -> bool:
    if not isinstance(item, Scalar) or item.text.lower() not in FLAGS:
        raise unexpected(item, "true or false")
    return FLAGS[item.text.lower()]


def keyword(item: Item, known: Collection[str], kind: str) -> str:
    word = fold(text(item, f"one of {', '.join(known)}"))
    if word not in known:
        raise PgmcountError(f"unknown {kind} {quote(text(item))}", item.place, suggest(word, known, "choices"))
    return word


def expression(item: Item, names: Collection[str]) -> Expr:
    with placed(item.place):
        return expressions.parse(text(item, "a number"), names)


def items(item: Item) -> list[Item]:
    """The items of a list. Anything else is a list of one."""
    if isinstance(item, Array):
        return [_from_array(row, item.place) for row in item.numbers]
    return item.items if isinstance(item, Items) else [item]


def pairs(item: Item, wanted: str) -> list[tuple[Item, Item]]:
    if is_null(item):
        return []
    if not isinstance(item, Pairs):
        raise unexpected(item, wanted, "A mapping is written `key: value`, with a space after the colon.")
    seen: dict[str, Item] = {}
    for key, _ in item.pairs:
        if isinstance(key, Scalar) and (first := seen.setdefault(key.text, key)) is not key:
            where = f" (the first is on line {first.place.line})" if first.place and first.place.line else ""
            raise PgmcountError(f"{quote(key.text)} is repeated{where}", key.place, "Rename or remove one of the two.")
    return item.pairs


def fields(item: Item, known: Collection[str], wanted: str, problems: Problems | None = None) -> dict[str, Item]:
    """A mapping's values by their folded keys. Faulty keys are raised, or left out and added to ``problems``."""
    found: dict[str, Item] = {}
    faults = Problems() if problems is None else problems
    previous = None
    for key, value in pairs(item, wanted):
        with faults:
            name = fold(text(key, "a key"))
            if name not in known:
                raise _unknown_key(key, value, previous, known)
            if name in found:
                raise PgmcountError(f"the key {quote(name)} is repeated", key.place, "Keep one of the two.")
            found[name] = value
        previous = value
    if problems is None:
        faults.raise_all()
    return found


def _unknown_key(key: Item, value: Item, previous: Item | None, known: Collection[str]) -> PgmcountError:
    if isinstance(previous, Scalar) and previous.place and key.place and is_blank(value):
        line = key.place.source.line(key.place.line)
        start = previous.place.column - 1
        if previous.place.line == key.place.line and line[start : key.place.column - 1].rstrip().endswith(","):
            hint = f"Write: {quote_value(line, start).strip()}"
            return PgmcountError("inside { }, a comma ends the value before it", key.place, hint)
    return PgmcountError(f"unknown key {quote(text(key))}", key.place, suggest(fold(text(key)), known, "keys here"))


def quote_value(line: str, start: int) -> str:
    """The line with brackets or quotes round the value that begins at ``start``, inside { }."""
    end = re.compile(r"\s*(?:,\s*[\w -]+:\s|}|$)").search(line, start)
    stop = end.start() if end else len(line)
    value = line[start:stop]
    return line[:start] + (f'"{value}"' if re.search(r"[\[(=]", value) else f"[{value}]") + line[stop:]


def scalars(item: Item) -> Iterator[Scalar]:
    """Every scalar under an item, keys aside."""
    if isinstance(item, Scalar):
        yield item
    elif isinstance(item, Items):
        for inner in item.items:
            yield from scalars(inner)
    elif isinstance(item, Pairs):
        for _, inner in item.pairs:
            yield from scalars(inner)


def _from_array(numbers: Any, place: Place | None) -> Item:
    return Array(numbers, place) if np.ndim(numbers) else Scalar(repr(float(numbers)), place)


def from_python(value: Any, path: str = "", depth: int = 0) -> Item:
    """Python's mappings, lists and arrays as a tree. The path of keys stands in for a line number."""
    place = Place(Source(path)) if path else None
    if depth > limits.NESTING:
        raise PgmcountError(f"this is nested more than {limits.NESTING} deep, or contains itself")
    if isinstance(value, Scalar | Items | Pairs | Array):
        return value
    if isinstance(value, np.ndarray):
        floats = value.dtype.kind == "f"
        return _from_array(value.astype(float), place) if floats else from_python(value.tolist(), path, depth)
    if isinstance(value, Mapping):
        paths = {key: f"{path}.{key}" if path else str(key) for key in value}
        return Pairs(
            [(from_python(k, paths[k], depth + 1), from_python(v, paths[k], depth + 1)) for k, v in value.items()],
            place,
        )
    if isinstance(value, list | tuple | range):
        return Items([from_python(inner, path, depth + 1) for inner in value], place)
    if isinstance(value, int) and abs(value) >= 10**limits.DIGITS:
        raise PgmcountError(f"this number has more than {limits.DIGITS:,} digits", place)
    return Scalar("" if value is None else str(value), place, quoted=isinstance(value, str))
