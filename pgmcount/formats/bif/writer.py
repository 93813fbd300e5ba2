"""BIF as bnlearn writes it, which is the dialect that most programs read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from pgmcount.formats.export import Export, Target, joined, row_texts
from pgmcount.formats.names import RECORD
from pgmcount.network import Network

# pyAgrum is the strictest reader: ASCII words that are no keywords, and for states also whole numbers.
_WORD = r"(?!(?:network|variable|probability|property|type|discrete|default|table)\Z)[A-Za-z_][A-Za-z0-9_.-]*"
BIF = Target("BIF", _WORD, rf"{_WORD}|0|-?[1-9][0-9]{{0,8}}|[0-9]+[A-DF-Za-df-z_][A-Za-z0-9_]*")


def dump(net: Network) -> str:
    return joined(_lines(Export(net, BIF)))


def _lines(export: Export) -> Iterator[str]:
    yield f"network {export.name} {{\n}}"
    for node, variable in export.written.items():
        yield f"variable {variable.name} {{"
        yield f"  type discrete [ {variable.size} ] {{ {', '.join(variable.states)} }};"
        if record := export.records[node]:
            yield f'  property {RECORD} = "{record}" ;'
        yield "}"
    for node, variable in export.written.items():
        rows = row_texts(export.table(node), ", ")
        if node.parents:
            yield f"probability ( {variable.name} | {', '.join(export.parents(node))} ) {{"
            labels = product(*(export.written[parent].states for parent in node.parents))
            yield from (f"  ({', '.join(label)}) {row};" for label, row in zip(labels, rows, strict=True))
        else:
            yield f"probability ( {variable.name} ) {{\n  table {rows[0]};"
        yield "}"
