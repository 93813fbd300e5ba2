"""Hugin's NET language."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pgmcount.errors import PgmcountError, Place, Source, listing, note, warn
from pgmcount.families.scope import Numbered
from pgmcount.families.values import QUIETLY
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.export import Export, Target, joined, positions, row_texts
from pgmcount.formats.names import RECORD
from pgmcount.formats.tokens import STRING, Scanner, numbers, unquote, words
from pgmcount.network import Network

_KIND = r"(?:(discrete|continuous)\s+)?(node|decision|utility|function|instance|temporal)\b"
_NAME = rf'{STRING}|[^\s{{}}()|;"]+'
Attributes = dict[str, tuple[str, Place]]

# Hugin takes any string as a state, but pgmpy and bnlearn split at blanks and brackets. pgmpy also looks for keywords.
_KEYWORDS = "net|node|potential|data|states|label|position|class|discrete|continuous|decision|utility|function|instance"
NET = Target(
    "Hugin's format", rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z][A-Za-z0-9_]*", r"(?!.*(?://|node\Z))[A-Za-z0-9_.<>=/+-]+"
)


def recognises(start: str) -> bool:
    old_header = r"net\s+[0-9]"
    node = rf"{_KIND}\s*(?:{_NAME})\s*\{{\s*(?!type\b)\w+\s*="
    return bool(re.match(rf"(?:net|class)\b\s*(?:{_NAME})?\s*\{{|{old_header}|{node}|potential\s*\(", start))


def parse(source: Source, structure_only: bool) -> Network:
    scanner, builder = Scanner(source, r"%[^\n]*", "%", STRING), Builder(source, structure_only)
    potentials = []
    wrapper = scanner.take(rf"class\s+({_NAME})\s*\{{")
    builder.name = unquote(wrapper[1]) if wrapper else ""
    while not (scanner.take(r"\}") if wrapper else scanner.done):
        place = scanner.place
        if scanner.take(rf"net\b\s*(?:{_NAME})?\s*(?=\{{)"):
            _attributes(scanner)
        elif scanner.take(r"potential\b"):
            heads = scanner.need(rf'\(((?:{STRING}|[^()|"])*+)(?:\|((?:{STRING}|[^()|"])*+))?\)', "( node | parents )")
            potentials.append((words(heads[1]), words(heads[2] or ""), _attributes(scanner), place))
        elif not (wrapper and scanner.take(rf'\w+\s*=(?:{STRING}|[^;"{{}}])*+;')) and not scanner.take(";"):
            _node(scanner, builder, place)
    if not scanner.done:
        raise unsupported("the file holds more than one class", scanner.place)
    rescaled = []
    for heads_, parents, attributes, place in potentials:
        with builder.problems:
            if len(heads_) != 1:
                raise unsupported(f"this potential is of {len(heads_)} nodes together", place)
            if heads_[0] not in builder.left_out:
                draft = builder.connect(heads_[0], parents, place)
                with builder.values():
                    rescaled += [heads_[0]] if not draft.decision and _fill(draft, attributes, place) else []
    if rescaled and not structure_only:
        note(f"these tables hold weights, which were rescaled to sum to 1: {listing(rescaled)}", Place(source))
    return builder.network()


def _attributes(scanner: Scanner) -> Attributes:
    scanner.need(r"\{", "{")
    found: Attributes = {}
    while not scanner.take(r"\}"):
        place = scanner.place
        if not scanner.take(";"):
            name = scanner.need(r'([^\s={}();"]+)\s*=', "an attribute, such as states = (...); or }")[1]
            value = scanner.need(rf'((?:{STRING}|[^;"{{}}]++)*+)(?:;|(?=\}}))', "a value and then ;")[1]
            if name in found and name in ("states", "data"):
                raise PgmcountError(f"a second `{name}` in one block", place, "Remove one of the two.")
            found[name] = value.strip(), place
    return found


def _node(scanner: Scanner, builder: Builder, place: Place) -> None:
    prefix, kind = scanner.need(_KIND, "a node or a potential").groups()
    name = unquote(scanner.need(_NAME, "the node's name")[0].strip())
    if prefix == "continuous" or kind not in ("node", "decision", "utility"):
        raise unsupported(f"{name} is a node of the kind {prefix if kind == 'node' else kind}", place)
    attributes = {key: text for key, (text, _) in _attributes(scanner).items()}
    if kind == "utility":
        builder.leave_out(name, kind)
    else:
        draft = builder.declare(name, _states(attributes), place, unquote(attributes.get(RECORD, "")))
        draft.decision = kind == "decision"


def _states(attributes: dict[str, str]) -> Sequence[str]:
    """Numbered and interval nodes leave their labels empty."""
    labels, values = (words(attributes.get(key, "")) for key in ("states", "state_values"))
    if labels and all(labels):
        return labels
    if attributes.get("subtype") == "interval":
        values = [f"{low} - {high}" for low, high in pairwise(values)]
    if not any(labels) and len(set(values)) == len(values) == (len(labels) or len(values)):
        return values
    if any(labels):
        return [label or str(n) for n, label in enumerate(labels)]
    return ["false", "true"] if attributes.get("subtype") == "boolean" else Numbered(len(labels))


def _fill(draft: Draft, attributes: Attributes, place: Place) -> bool:
    """Returns whether the rows had to be rescaled."""
    name, size = draft.variable.name, draft.variable.size
    if "data" not in attributes:
        if "model_data" in attributes:
            hint = "Let Hugin generate the table, and save again."
            raise PgmcountError(f"the table of {name} is given only by expressions", place, hint)
        warn(f"{name} has no `data`, which in this format means uniform rows", place)
        draft.set_rows([], np.empty(0), [], np.full(size, 1 / size))
        return False
    text, place = attributes["data"]
    found = numbers(text, place, "(),")
    with np.errstate(all="ignore"):
        sums = np.repeat(found[: found.size // size * size].reshape(-1, size).sum(1), size)
        weights = sums.size == found.size and (off := (np.abs(sums - 1) > QUIETLY) & (sums > 0)).any()
        draft.set_flat(found / np.where(off, sums, 1) if weights else found, place)
    return bool(weights)


def dump(net: Network) -> str:
    return joined(_lines(Export(net, NET)))


def _lines(export: Export) -> Iterator[str]:
    yield "net\n{\n}"
    places = positions(export.net.unrolled.order)
    top = max(y for _, y in places.values()) + 40  # Hugin's y axis points up
    for node, variable in export.written.items():
        states = " ".join(f'"{state}"' for state in variable.states)
        yield f"node {variable.name}\n{{\n  states = ( {states} );"
        yield f"  position = ( {places[node][0]} {top - places[node][1]} );"
        if record := export.records[node]:
            yield f'  {RECORD} = "{record}";'
        yield "}"
    for node, variable in export.written.items():
        items = [f"( {row} )" for row in row_texts(export.table(node))]
        for size in reversed(node.scope.shape):
            items = ["(" + "\n    ".join(items[n : n + size]) + ")" for n in range(0, len(items), size)]
        given = f" | {' '.join(export.parents(node))}" if node.parents else ""
        yield f"potential ( {variable.name}{given} )\n{{\n  data = {items[0]};\n}}"
