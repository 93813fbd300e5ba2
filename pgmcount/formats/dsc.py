"""Microsoft's .dsc, as bnlearn writes it too. Rows are labelled by the positions of the parents' states."""

from __future__ import annotations

import re

import numpy as np

from pgmcount.errors import PgmcountError, Place, Source, plural, quote
from pgmcount.families.scope import Numbered
from pgmcount.formats.builder import Builder, single_causes, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.tokens import C_COMMENTS, STRING, Scanner, numbers, unquote, words
from pgmcount.network import Network

_IS = r"\s*(?::|=|\bis\b)?\s*"
_TYPE = re.compile(
    rf"type{_IS}(\w+)\s*(?:\[\s*([0-9]{{1,9}})\s*\])?{_IS}(?:choice\s+of\s*)?(?:[{{\[](.*)[}}\]])?", re.S
)
_STATEMENT = rf'((?:{STRING}|\{{(?:{STRING}|[^{{}}"])*+\}}|[^;{{}}"]++)*+)(?:;|(?<=\S)\s*(?=\}}))'
Statements = list[tuple[str, Place]]


def recognises(start: str) -> bool:
    return bool(
        re.match(
            r"belief\s+network\b|(?:network\b[^{}]*\{[^{}]*\}\s*)?(?:(?:node|domain)\s[^{}:]*|properties\s*)\{", start
        )
    )


def parse(source: Source, structure_only: bool) -> Network:
    scanner, builder = Scanner(source, C_COMMENTS, "// /*"), Builder(source, structure_only)
    if header := scanner.take(rf"(?:belief\s+)?network\b[ \t]*({STRING}|[^\s{{]*)"):
        builder.name = "" if unquote(header[1]) == "unknown" else unquote(header[1])
    tables = []
    while not scanner.done:
        place = scanner.place
        if node := scanner.take(rf'node\s+({STRING}|[^{{}}";\n]*?)\s*(?=\{{)'):
            _node(builder, unquote(node[1]), _block(scanner), place)
        elif table := scanner.take(rf'probability\s*\(((?:{STRING}|[^|{{}}"])*?)(?:\|([^{{}}]*?))?\)\s*(?=\{{)'):
            tables.append((unquote(table[1].strip()), table[2] or "", _block(scanner), place))
        elif not scanner.take(";"):
            if scanner.take(r"domain\b"):
                raise unsupported("this is a named domain of states", place)
            scanner.need(r"(?:properties\s*)?(?=\{)", "a node or a probability")
            _block(scanner)
    for name, parents, statements, place in tables:
        with builder.problems:
            draft = builder.connect(name, builder.listed(parents), place)
            with builder.values():
                _fill(draft, statements)
    return builder.network()


def _block(scanner: Scanner) -> Statements:
    scanner.need(r"\{", "{")
    found = []
    while not scanner.take(r"\}"):
        place = scanner.place
        if text := scanner.need(_STATEMENT, "a statement that ends in ;, or }")[1].strip():
            found.append((text, place))
    return found


def _node(builder: Builder, name: str, statements: Statements, place: Place) -> None:
    types = [(match, here) for text, here in statements if (match := _TYPE.fullmatch(text))]
    if len(types) != 1:
        raise PgmcountError(f"{name} needs one type", place, 'Write type : discrete [ 2 ] = { "no", "yes" };')
    ((match, here),) = types
    if match[1] != "discrete":
        raise unsupported(f"{name} is of the type {quote(match[1])}", here)
    states = Numbered(int(match[2] or 0)) if match[3] is None else words(match[3])
    if match[2] and len(states) != int(match[2]):
        message = f"{name} declares {plural(int(match[2]), 'state')}, but lists {len(states)}"
        raise PgmcountError(message, here, "Make the two agree.")
    builder.declare(name, states, place)


def _fill(draft: Draft, statements: Statements) -> None:
    rows, found, offsets, default = [], [], [], None
    for text, place in statements:
        if text.startswith("function"):
            raise single_causes(draft, place)
        match = re.fullmatch(r"(?:(default)|\(([^()]*)\))?\s*[:=]?(.*)", text, re.DOTALL)
        assert match is not None
        row = draft.row(numbers(match[3], place), place)
        if match[1] and default is None:
            default = row
        else:
            rows.append(draft.row_of(words(match[2] or ""), place, numbered=True))
            found.append(row)
            offsets.append(place.offset)
    if statements:
        draft.set_rows(rows, np.array(found), offsets, default)
