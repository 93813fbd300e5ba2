"""The names under which a reader knows estimates: ``z[t]`` for a step of a chain, and the data's own columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from pgmcount.declaration.entries import Entry
from pgmcount.fitting.records.record import Estimate
from pgmcount.fitting.result import Fit
from pgmcount.network import declaration_of

_ELEMENT = re.compile(r"(?P<array>[^\[\]]+)\[(?P<index>-?\d+)\]")
# An element at the start of a condition or a term, as both are in ``z[1] = 0, x[2] = a``.
_NAMED_ELEMENT = re.compile(r"(?:^|(?<=, ))(?P<array>[^\[\],=]+)\[(?P<index>-?\d+)\]")


def renamed(result: Fit) -> list[Estimate]:
    """The estimates of ``result``, with their ``node``, ``row`` and ``column`` as a report shows them."""
    general = _general_nodes(result)
    estimates = []
    for estimate in result.estimates:
        if result._dimension_columns and estimate.kind not in ("probability", "element"):
            estimate = _with_columns(estimate, result._dimension_columns)
        if estimate.node in general:
            estimate = _at_any_step(estimate, general[estimate.node])
        estimates.append(estimate)
    return estimates


def _with_columns(estimate: Estimate, columns: Mapping[str, str]) -> Estimate:
    if estimate.kind == "coefficient":
        return replace(estimate, row=columns.get(estimate.row, estimate.row))
    return replace(estimate, column=", ".join(columns.get(name, name) for name in estimate.column.split(", ")))


def _general_nodes(result: Fit) -> dict[str, Entry]:
    """The nodes that stand for all of a plate of one index, with their entries.

    A chain's first steps lack parents, and so have fewer estimates than the set that the others share.
    Or they are declared apart, as ``z[1]`` beside ``z[t]``.
    """
    all_entries = declaration_of(result.network).entries
    apart = {entry.title for entry in all_entries if _ELEMENT.fullmatch(entry.title)}
    entries = [entry for entry in all_entries if entry.title not in apart]
    n_entries = Counter(entry.name for entry in entries)
    shared = {entry.name: entry for entry in entries if entry.share and n_entries[entry.name] == 1}
    sizes: dict[str, dict[str, int]] = {}
    for node, size in Counter(estimate.node for estimate in result.estimates).items():
        element = _ELEMENT.fullmatch(node)
        if element and element["array"] in shared and node not in apart:
            sizes.setdefault(element["array"], {})[node] = size
    general = {}
    for array, size_by_node in sizes.items():
        entry, most = shared[array], max(size_by_node.values())
        largest = [node for node, size in size_by_node.items() if size == most]
        if len(largest) == 1 and str(entry.subscripts[0]) in entry.indices:
            general[largest[0]] = entry
    return general


def _at_any_step(estimate: Estimate, entry: Entry) -> Estimate:
    """``z[2]`` given ``z[1]`` becomes ``z[t]`` given ``z[t-1]``. A parent that does not move with t keeps its name."""
    index = str(entry.subscripts[0])
    own_step = int(estimate.node.partition("[")[2][:-1])
    moves = re.compile(rf"([^\[]+)\[{re.escape(index)}([-+.][^*/%]*)?\]")
    moving = {entry.name} | {match[1] for parent in entry.parents if (match := moves.fullmatch(parent.text))}

    def relative(element: re.Match[str]) -> str:
        if element["array"] not in moving:
            return element[0]
        lag = int(element["index"]) - own_step
        return f"{element['array']}[{index}{lag:+}]" if lag else f"{element['array']}[{index}]"

    row = _NAMED_ELEMENT.sub(relative, estimate.row)
    column = estimate.column.replace(estimate.node, entry.title)
    return replace(estimate, node=entry.title, row=row, column=column)
