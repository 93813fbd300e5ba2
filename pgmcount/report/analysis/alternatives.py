"""The table that sets the count beside simpler models of the same nodes, and beside each reduction."""

from __future__ import annotations

from typing import NamedTuple

from pgmcount.analysis.analyse import Analysis
from pgmcount.analysis.orphans import first_orphan
from pgmcount.counting.count import Count
from pgmcount.declaration.sharing import has_indexed_label
from pgmcount.network import declaration_of
from pgmcount.report.page import Bar, Inline, Math, Name, PageTable, Subheading, TableRow, condition, faint, number

_LAST_PARENT = "last parent only"


class _WhatIfRow(NamedTuple):
    label: str
    parameters: Count
    why_no_saving: str | None  # None where no simple reason is known


def table(result: Analysis) -> PageTable | None:
    """None if the count is infinite and stays so after every reduction."""
    declared = result.parameters
    baselines = _baselines(result)
    reductions = _reductions(result)
    if declared._infinite and all(reduction.parameters._infinite for reduction in reductions):
        return None

    counts = [*baselines.values(), *(reduction.parameters for reduction in reductions)]
    largest_log10 = max(count.log10 or 0 for count in counts)

    title = "Against the full joint" if result.baselines.joint else "Against full tables"
    rows: list[TableRow] = [Subheading(title, "(log scale)" if largest_log10 else "")]
    for label, count in baselines.items():
        rows.append(_row(label, count, largest_log10))

    rows.append(Subheading("What if"))
    for label, count, why_no_saving in reductions:
        if _are_equal(count, declared):
            verdict = f"no saving: {why_no_saving}" if why_no_saving else "no saving"
            rows.append([label, faint(verdict)])
        elif _is_larger(count, declared):
            amount = number(count) or (Math(count._terms), condition(count))
            rows.append([label, (faint("no saving: it rises to "), amount)])
        else:
            rows.append(_row(label, count, largest_log10))
        if label == _LAST_PARENT and (orphan := first_orphan(declaration_of(result.network))):
            rows.append(["", faint(("this leaves nodes such as ", Name(orphan), " with no parent"))])
    return PageTable(header=(), align="llrb", rows=rows)


def _baselines(result: Analysis) -> dict[str, Count]:
    """By label, from the full joint down to the declared network. The last two appear only if they differ."""
    baselines = result.baselines
    counts = {}
    if baselines.joint:
        counts["full joint"] = baselines.joint
    counts["this graph, tables"] = baselines.tables
    nearest = baselines.tables
    if not _are_equal(baselines.shared, baselines.tables):
        counts["tables, as shared"] = baselines.shared
        nearest = baselines.shared
    if not _are_equal(result.parameters, nearest):
        counts["as declared"] = result.parameters
    return counts


def _reductions(result: Analysis) -> list[_WhatIfRow]:
    what_if = result.what_if

    def if_unchanged(count: Count, reason: str) -> str | None:
        # A reduction that finds nothing to change gives back the network's own count, and not an equal one.
        return reason if count is result.parameters else None

    no_arcs = if_unchanged(what_if.independent, "there are none")
    single_parents = if_unchanged(what_if.localised, "no node has two parents")
    all_shared = if_unchanged(what_if.shared, "nothing more can be shared")
    if any(map(has_indexed_label, declaration_of(result.network).entries)):
        all_shared = if_unchanged(what_if.shared, "its labels keep apart nodes that differ")
    no_tables = if_unchanged(what_if.sigmoid, "no node is a table")
    return [
        _WhatIfRow("no arcs", what_if.independent, no_arcs),
        _WhatIfRow(_LAST_PARENT, what_if.localised, single_parents),
        _WhatIfRow("tables shared", what_if.shared, all_shared),
        _WhatIfRow("sigmoid nodes", what_if.sigmoid, no_tables or single_parents),
    ]


def _row(label: str, count: Count, largest_log10: float) -> list[Inline]:
    """The label, the formula, the value and a bar on a log scale."""
    value = number(count)
    formula_cell: Inline = ""
    if count._terms:
        formula_cell = (Math(count._terms), condition(count))
    elif not value:
        formula_cell = "not known"
    bar: Inline = ""
    if largest_log10 and count.log10 is not None:
        bar = Bar(count.log10 / largest_log10)
    return [label, formula_cell, value, bar]


def _is_larger(count: Count, declared: Count) -> bool:
    """Whether a count is known to exceed the declared one: at the set sizes or, without any, at all from 2 on."""
    if count._amount is not None and declared._amount is not None:
        return bool(count._amount > declared._amount)
    if count.formula is None or declared.formula is None or count._infinite or declared._infinite:
        return False
    from pgmcount.counting.symbolic.intervals import is_positive_from

    return is_positive_from(count.formula - declared.formula, 2)


def _are_equal(first: Count, second: Count) -> bool:
    """Whether two counts are known to agree, in value and in formula."""
    if first is second:
        return True
    is_known = first.value is not None or bool(first._terms)
    if not is_known or first.value != second.value:
        return False
    if first._terms or second._terms:
        return bool(first.formula == second.formula)
    return True
