"""BIF, the Bayesian Interchange Format, in the dialects of JavaBayes, bnlearn, pgmpy and aGrUM."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from pgmcount.errors import PgmcountError, Place, Source, plural, quote
from pgmcount.formats.builder import Builder, single_causes
from pgmcount.formats.draft import Draft
from pgmcount.formats.names import RECORD
from pgmcount.formats.tokens import C_COMMENTS, STRING, Scanner, numbers, readings, unquote
from pgmcount.network import Network
from pgmcount.support.arrays import Floats

_COMMENTS = rf"(?<!http:)(?<!https:){C_COMMENTS}"
_NAME = rf'({STRING}|[^{{}}";\n]*)\s*\{{'
# A property is free text up to a semicolon. Some files leave that out, so the next statement ends it too.
_PROPERTY = r'property\b((?:"[^"\n]*"|\{[^{}\n]*\}|[^;}\n]|\n(?!\s*(?:(?:property|type|table|default)\b|\()))*+);?'
_ROW = r'\(((?:"(?:[^"\\\n]|\\.)*+"|[^;"(){}]++|[()])*)\)([^;(){}"]*+);'


@dataclass
class _Table:
    """A probability block as it stands. It is read last, since variables may be declared after it."""

    header: str
    place: Place
    rows: list[re.Match[str]] = field(default_factory=list)
    whole: dict[str, tuple[str, Place]] = field(default_factory=dict)  # `table` and `default`
    is_noisy: bool = False


def recognises(start: str) -> bool:
    if re.search(r"\}\s*(node\s[^{}:]*|properties\s*)\{", start):  # .dsc can begin in the same way
        return False
    return bool(re.match(r'(network|variable)\b[^{}:\n]*\s*\{|network\s*"|probability\s*\(', start))


def parse(source: Source, structure_only: bool) -> Network:
    scanner, builder = Scanner(source, _COMMENTS, "// /*"), Builder(source, structure_only)
    tables = []
    while not scanner.done:
        place = scanner.place
        keyword = scanner.need(r"(network|variable|probability)\b|;", "network, variable or probability")[1]
        if keyword == "network":
            name = unquote(scanner.need(_NAME, "the network's name and {")[1].strip())
            builder.name = "" if name == "unknown" else name
            while not scanner.take(r"\}"):
                scanner.need(_PROPERTY, "a property or }")
        elif keyword == "variable":
            _variable(scanner, builder, place)
        elif keyword == "probability":
            tables.append(_table(scanner, place))
    for table in tables:
        with builder.problems:
            draft = _connect(builder, table)
            with builder.values():
                _fill(draft, table)
    return builder.network()


def _variable(scanner: Scanner, builder: Builder, place: Place) -> None:
    name = unquote(scanner.need(_NAME, "the variable's name and {")[1].strip())
    states, record = None, ""
    while not scanner.take(r"\}"):
        if found := scanner.take(_PROPERTY):
            key, _, value = found[1].partition("=")
            record = unquote(value.strip()) if key.strip() == RECORD else record
            continue
        here = scanner.place
        kind = scanner.need(r"type\s+(\w+)", "type, a property or }")[1]
        if kind != "discrete" or states is not None:
            cause = f"a second type in {name}" if kind == "discrete" else f"{name} is of the type {quote(kind)}"
            raise PgmcountError(cause, here, "A variable has one type, and only discrete ones can be read.")
        size = int(scanner.need(r"\[\s*([0-9]{1,9})\s*\]", "the number of states in [ ]")[1])
        listed = scanner.need(rf'\{{((?:{STRING}|[^{{}}";])*+)\}}\s*;?', "the states in { }")[1]
        states = next((names for names in readings(listed) if len(names) == size), None)
        if states is None:
            message = f"{name} declares {plural(size, 'state')}, but lists {len(readings(listed)[0])}"
            raise PgmcountError(message, here, "Make the two agree. A name that holds a comma goes in quotes.")
    builder.declare(name, states or (), place, record)


def _table(scanner: Scanner, place: Place) -> _Table:
    header = scanner.need(rf'\(((?:{STRING}|[^{{}}";])*?)\)\s*\{{', "the node and its parents in ( ), and {")[1]
    table = _Table(header, place)
    while True:
        if row := scanner.take(_ROW):
            table.rows.append(row)
        elif scanner.take(r"\}"):
            return table
        elif found := scanner.take(_PROPERTY):
            table.is_noisy |= found[1].split() == ["function", "max"]
        elif not scanner.take(";"):
            here = scanner.place
            keyword = scanner.need(r"(table|default)\b", "a row that ends in ;, table, default or }")[1]
            if keyword in table.whole:
                raise PgmcountError(f"a second `{keyword}` in one block", here, "Remove one of the two.")
            table.whole[keyword] = scanner.need(r"([^;{}]*);", "numbers and then ;")[1], here


def _connect(builder: Builder, table: _Table) -> Draft:
    bar = re.fullmatch(rf'((?:{STRING}|[^|"])*+)\|(.*)', table.header, re.DOTALL)
    # Without the bar, JavaBayes lists the node and then its parents.
    names = [unquote(bar[1].strip()), *builder.listed(bar[2])] if bar else builder.listed(table.header)
    return builder.connect(names[0] if names else "", names[1:], table.place)


def _fill(draft: Draft, table: _Table) -> None:
    if table.is_noisy and len(table.rows) < draft.scope.rows and "table" not in table.whole:
        raise single_causes(draft, table.place)
    if "table" in table.whole:
        text, place = table.whole["table"]
        if table.rows:
            raise PgmcountError(f"{draft.variable.name} has both a `table` and rows", place, "Keep one of the two.")
        draft.set_flat(numbers(text, place), place, own_state_slowest=True)
    elif table.rows or table.whole:
        default = _row(draft, *table.whole["default"]) if table.whole else None
        source = table.place.source
        offsets = [row.start() for row in table.rows]
        draft.set_rows(_positions(draft, table.rows, source), _numbers(draft, table.rows, source), offsets, default)


def _row(draft: Draft, text: str, place: Place) -> Floats:
    return draft.row(numbers(text, place), place)


def _numbers(draft: Draft, rows: Sequence[re.Match[str]], source: Source) -> Floats:
    """All rows at once; only where that fails, one by one to find the place."""
    texts = [row[2] for row in rows]
    try:
        if all(len(text.replace(",", " ").split()) == draft.variable.size for text in texts):
            return numbers(" ".join(texts), None)
    except PgmcountError:
        pass
    for row in rows:
        _row(draft, row[2], source.place(row.start()))
    raise AssertionError("one of the rows is faulty")


def _positions(draft: Draft, rows: Sequence[re.Match[str]], source: Source) -> list[int]:
    """Rows are placed by their labels; the order of the lines means nothing."""
    scope = draft.scope
    usual: dict[str, int] = {}
    if scope.rows <= len(rows) and not any("," in s or '"' in s for parent in scope.parents for s in parent.states):
        usual = {", ".join(label): n for n, label in enumerate(product(*(p.states for p in scope.parents)))}
    return [usual[row[1]] if row[1] in usual else _position(draft, row[1], source.place(row.start())) for row in rows]


def _position(draft: Draft, label: str, place: Place) -> int:
    found = readings(label)
    return draft.row_of(next((names for names in found if len(names) == len(draft.parents or ())), found[0]), place)
