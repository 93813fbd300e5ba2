"""XMLBIF: version 0.3, with DEFINITION, and the older ones, with PROBABILITY."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pgmcount.errors import PgmcountError, Source, quote
from pgmcount.formats import xml_tree
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.export import Export, Target, joined, positions, row_texts
from pgmcount.formats.names import RECORD
from pgmcount.formats.tokens import numbers
from pgmcount.formats.xml_tree import Element, escaped
from pgmcount.network import Network
from pgmcount.support.arrays import Floats

# XML has no way to write most control characters, and readers strip the blanks round a name.
_NAME = r"(?!\s)[^\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+(?<!\s)"
XMLBIF = Target("XMLBIF", _NAME, _NAME)


def recognises(start: str) -> bool:
    return xml_tree.root_tag(start) == "bif"


def parse(source: Source, structure_only: bool) -> Network:
    root, builder = xml_tree.parse(source), Builder(source, structure_only)
    network = root if root.tag == "network" else root.one("network")
    builder.name = "".join(name.text for name in network.all("name")[:1])
    for element in network.children:
        if element.tag == "variable":
            _variable(element, builder)
        elif element.tag not in ("name", "property", "definition", "probability"):
            raise unsupported(f"the network holds a <{element.tag}>", element.place)
    for element in network.all("definition", "probability"):
        with builder.problems:
            if (name := element.one("for").text) not in builder.left_out:
                draft = builder.connect(name, [given.text for given in element.all("given")], element.place)
                with builder.values():
                    _fill(draft, element)
    return builder.network()


def _variable(element: Element, builder: Builder) -> None:
    name = element.one("name").text
    kinds = {element.attributes.get("type", "nature").lower(), *(kind.text.lower() for kind in element.all("type"))}
    if "utility" in kinds:
        return builder.leave_out(name, "utility")
    if others := kinds - {"nature", "chance", "discrete", "decision"}:
        raise unsupported(f"{name} is of the type {quote(min(others))}", element.place)
    properties = {key.strip(): value for key, _, value in (one.text.partition("=") for one in element.all("property"))}
    states = [state.text for state in element.all("outcome", "value")]
    builder.declare(name, states, element.place, properties.get(RECORD, "")).decision = "decision" in kinds
    return None


def _fill(draft: Draft, element: Element) -> None:
    table, entries, default = element.maybe("table"), element.all("entry"), element.maybe("default")
    if table and entries:
        raise PgmcountError(f"{draft.variable.name} has both a table and entries", table.place, "Keep one of the two.")
    if table and table.text:
        draft.set_flat(numbers(table.text, table.place), table.place, own_state_slowest=element.tag == "probability")
    elif entries or default:
        rows = [draft.row_of([value.text for value in entry.all("value")], entry.place) for entry in entries]
        found = np.array([_row(draft, entry) for entry in entries])
        offsets = [entry.place.offset for entry in entries]
        draft.set_rows(rows, found, offsets, _row(draft, default) if default else None)


def _row(draft: Draft, element: Element) -> Floats:
    return draft.row(numbers(element.one("table").text, element.place), element.place)


def dump(net: Network) -> str:
    return joined(_lines(Export(net, XMLBIF)))


def _lines(export: Export) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>{escaped(export.name)}</NAME>'
    places = positions(export.net.unrolled.order)
    for node, variable in export.written.items():
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escaped(variable.name)}</NAME>'
        yield from (f"  <OUTCOME>{escaped(state)}</OUTCOME>" for state in variable.states)
        yield f"  <PROPERTY>position = {places[node]}</PROPERTY>"
        if record := export.records[node]:
            yield f"  <PROPERTY>{RECORD} = {record}</PROPERTY>"
        yield "</VARIABLE>"
    for node, variable in export.written.items():
        yield f"<DEFINITION>\n  <FOR>{escaped(variable.name)}</FOR>"
        yield from (f"  <GIVEN>{escaped(parent)}</GIVEN>" for parent in export.parents(node))
        yield from ("  <TABLE>", *(f"    {row}" for row in row_texts(export.table(node))), "  </TABLE>\n</DEFINITION>")
    yield "</NETWORK>\n</BIF>"
