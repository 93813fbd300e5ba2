"""What the report of `analyse` says below its figures."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from pgmcount.analysis.analyse import Analysis
from pgmcount.errors import PgmcountError
from pgmcount.network import Network
from pgmcount.report.page import Inline, Lines, Names, Number, Styled, Table


def parts(result: Analysis, everything: bool) -> list[Table | Lines]:
    room = None if everything else 120
    found = [
        (Styled(f"{label}: ", "faint"), Names(names, room), tail) for label, names, tail in _remarks(result) if names
    ]
    lines = [*found, *_memory(result)]
    return [Lines(lines)] if lines else []


def _memory(result: Analysis) -> Iterator[Inline]:
    if (result.baselines.tables.log10 or 0) < 5.5 or (log10 := result._table_cells.log10) is None:
        return
    log10 += math.log10(8)
    units = ["MB", "GB", "TB", "PB", "EB"]
    unit = int(log10 // 3) - 2
    if log10 >= 7:
        size: Inline = (
            f"{10 ** (log10 % 3):.3g} {units[unit]}" if unit < len(units) else (Number(None, log10), " bytes")
        )
        yield Styled("Memory: ", "faint"), "a full table on every node would take ", size


def _remarks(result: Analysis) -> Iterator[tuple[str, list[str], Inline]]:
    net = result.network
    labels: defaultdict[str, list[str]] = defaultdict(list)
    for entry in net.entries:
        if entry.share:
            labels[entry.title if entry.share.own else str(entry.share)].append(entry.title)
    yield (
        "Shared",
        [label if users == [label] else f"{label} ({Names(users, 30)})" for label, users in labels.items()],
        "",
    )
    fixed = [entry.title for entry in net.entries if entry.fixed]
    yield "Fixed", fixed, ". These count 0, but not in the full joint and the tables above."
    advice = "" if result.effective else ". --effective counts what the data can tell apart."
    yield "Hidden", [*(entry.title for entry in net.entries if entry.hidden), *sorted(net.hidden_elements)], advice
    used = set().union(*(entry.value_names for entry in net.entries if entry.values)) if net.symbols else set()
    constants = [name for name in net.symbols if name in used and name not in net.whole_symbols]
    yield (
        "Constants in the values",
        constants,
        ". They are not free parameters, and tie no cells together in the count.",
    )
    yield "Reference states", _references(net), ""


def _references(net: Network) -> list[str]:
    """The reference states that the given values depend on."""
    entries = {
        entry
        for entry in net.entries
        if (entry.values or not entry.family.prior_kind) and "reference" in entry.family.options
    }
    found: dict[str, None] = {}
    try:
        nodes = net.preview.nodes if entries else {}
        for node in {node.entry: node for node in nodes.values() if node.entry in entries}.values():
            for name, state in node.entry.family.reference_states(node.scope).items():
                found[f"{nodes[name].entry.title} = {state}"] = None
    except PgmcountError:
        return []  # a reduction may leave a network that has a count but no values to read
    return list(found)
