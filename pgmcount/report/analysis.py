"""The report of `analyse`, laid out like a textbook's worked example."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pgmcount.analysis.analyse import Analysis
from pgmcount.analysis.forecast import Forecast
from pgmcount.counting.count import Count
from pgmcount.counting.tally import Block
from pgmcount.errors import plural
from pgmcount.language.expressions import show
from pgmcount.network import Network
from pgmcount.report import effective, priors, remarks
from pgmcount.report.page import (
    Bar,
    Derivation,
    Inline,
    Lines,
    Math,
    Names,
    Number,
    Page,
    Part,
    Section,
    Styled,
    Table,
    condition,
    formula,
    joined,
    number,
)

_MOST_ROWS = 8


def page(result: Analysis, everything: bool = False, applied: Sequence[str] = ()) -> Page:
    """``applied`` names the changes that were made to the file's network."""
    sizes = joined([_counted(result.nodes, "node"), _counted(result.arcs, "arc")], ", ")
    title = [result.name or "Network", sizes, settings(result.network), ", ".join(applied)]
    parts: list[Part] = [
        _blocks(result, everything),
        *_derivation(result),
        Lines(list(_total(result))),
        *(effective.parts(result.effective, everything) if result.effective else ()),
        *_comparisons(result),
    ]
    parts += [*priors.table(result, everything), *_forecast(result.forecast), *remarks.parts(result, everything)]
    return Page([part for part in title if part], parts)


def settings(net: Network) -> str:
    def shown(value: object) -> str:
        return f"[{Names([shown(one) for one in value], 20)}]" if isinstance(value, tuple) else _grouped(value)

    return "at " + ", ".join(f"{name} = {shown(value)}" for name, value in net.env.items()) if net.env else ""


def _grouped(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else show(value)  # type: ignore[arg-type]


def _counted(count: Count, noun: str) -> Inline:
    if count._terms:
        return Math(count._terms), f" {noun}s"
    return "" if count.value is None else plural(count.value, noun)


def _blocks(result: Analysis, everything: bool) -> Table:
    blocks = [block for block in result.blocks if block._occupied]
    total, rest = result.parameters.value, []
    if len(blocks) > _MOST_ROWS + 1 and not everything:
        blocks.sort(key=lambda block: -(block.count.log10 if block.count.log10 is not None else -1))
        blocks, rest = blocks[:_MOST_ROWS], blocks[_MOST_ROWS:]
    room = None if everything else 60
    columns: dict[str, list[Inline]] = {
        "Nodes": [Names([block.nodes], room) for block in blocks],
        "Parents": [Names(block.parents, room) if block.parents else Styled("none", "faint") for block in blocks],
        "Family": [block.family + (", fixed" if block._entry.fixed else "") for block in blocks],
    }
    columns |= _figures(blocks, symbolic=any(c._terms for block in blocks for c in (block.sets, block.each)))
    if total and (rest or "Rows" in columns):
        columns["Share"] = [f"{(block.count.value or 0) / total:.1%}" for block in blocks]
    if rest and len({block.family for block in result.blocks}) == 1 and not any(b._entry.fixed for b in blocks):
        del columns["Family"]  # it would say the same on every line, and the room is needed
    rows: list[Sequence[Inline]] = list(zip(*columns.values(), strict=True))
    if rest:
        left = None if total is None else sum(block.count.value or 0 for block in rest)
        last: dict[str, Inline] = {"Nodes": f"{len(rest):,} more", "Parents": Styled("see --all", "faint")}
        if total and left is not None:
            last |= {"Value" if "Value" in columns else "Count": Number(left), "Share": f"{left / total:.1%}"}
        rows.append([last.get(name, "") for name in columns])
    numeric = {"States", "Rows", "Value", "Share"} | (
        {"Sets", "Each", "Count"} if "Value" not in columns and total is not None else set()
    )
    return Table(list(columns), "".join("r" if name in numeric else "l" for name in columns), rows)


def _figures(blocks: Sequence[Block], symbolic: bool) -> dict[str, list[Inline]]:
    columns: dict[str, list[Inline]] = {}
    if blocks and all(block._shape for block in blocks):
        shapes = [block._shape for block in blocks if block._shape]
        columns["States"] = [
            "" if b._entry.family.continuous else f"{s[0]:,}" for b, s in zip(blocks, shapes, strict=True)
        ]
        columns["Rows"] = [number(Count(rows)) for _, rows in shapes]
    if not columns or any(block.sets.value != 1 for block in blocks):
        columns["Sets"] = [formula(block.sets) for block in blocks]
        columns["Each"] = [formula(block.each) for block in blocks]
    columns["Count"] = [formula(block.count) for block in blocks]
    if symbolic and any(block.count._terms and number(block.count) for block in blocks):
        columns["Value"] = [number(block.count) for block in blocks]
    return columns


def _derivation(result: Analysis) -> Iterator[Derivation]:
    """The count block by block; then the formula; then its value."""
    total = result.parameters
    blocks = [block for block in result.blocks if block.count._terms or block.count.value != 0]
    if not blocks or total._infinite or (not total._terms and total.value is None):
        return
    first = [(_product(block), block.nodes) for block in blocks]
    if len(blocks) > _MOST_ROWS + 1:
        if total._terms or total.value is None:
            return
        blocks = sorted(blocks, key=lambda block: -(block.count.value or 0))
        first = [(_product(block), block.nodes) for block in blocks[:_MOST_ROWS]]
        rest = blocks[_MOST_ROWS:]
        first.append((number(Count(sum(block.count.value or 0 for block in rest))), f"{len(rest):,} more"))
    steps: list[list[tuple[Inline, str]]] = [first]
    if total._terms:
        steps.append([(Math([term]), "") for term in total._terms])
    if total.value is not None and total._holds:
        steps.append([(number(total), "")])
    yield Derivation(steps, Math([total.valid]) if total._conditional else None)


def _product(block: Block) -> Inline:
    if block._shape and block._shape[1] < 10**15 and (block._shape[0] - 1) * block._shape[1] == block.count.value:
        return f"({block._shape[0]} − 1) × ", Number(block._shape[1])
    return formula(block.count)


def _total(result: Analysis) -> Iterator[Inline]:
    count = result.parameters
    value, right = number(count), count._holds
    equals = " ≈ " if isinstance(value, Number) and value.scientific else " = "
    main = (
        (formula(count), equals, value) if count._terms and value and right and not count._infinite else formula(count)
    )
    line = Styled(("Free parameters   ", main), "strong"), condition(count)
    if not count._terms or count._infinite:
        yield line
    elif len(f"{count.formula}{count.growth}{count.valid}{count.value}") < 48:
        yield *line, "     grows as ", Math([count.growth])
    else:
        yield line
        yield "Grows as          ", Math([count.growth])
    if result.forecast and result.forecast.parameters_in_use is not None:
        used = f"about {result.forecast.parameters_in_use:,}"
        yield (
            "In use            ",
            Styled(used, "strong"),
            f", with the clusters of {plural(result.forecast.rows or 0, 'row')}",
        )
    if count._terms and value and not right:
        yield "The formula does not hold at these sizes. Here the count is ", Styled(value, "strong"), "."
    elif count._terms and not value and result.network.env and count.bound not in (None, count.formula):
        yield "With the values given, that is ", Math([count.bound]), "."


def _comparisons(result: Analysis) -> Iterator[Table]:
    baselines, own = result.baselines, result.parameters
    against = [("full joint", baselines.joint), ("this graph, tables", baselines.tables)]
    if not _same(baselines.shared, baselines.tables):
        against.append(("tables, as shared", baselines.shared))
    if not _same(own, against[-1][1] or own):
        against.append(("as declared", own))
    what_if = [
        ("no arcs", result.what_if.independent),
        ("last parent only", result.what_if.localised),
        ("tables shared", result.what_if.shared),
        ("sigmoid nodes", result.what_if.sigmoid),
    ]
    largest = max([count.log10 or 0 for _, count in (*against, *what_if) if count], default=0)

    def row(name: str, count: Count) -> list[Inline]:
        bar = Bar(count.log10 / largest) if largest and count.log10 is not None else ""
        shown = (Math(count._terms), condition(count)) if count._terms else "" if number(count) else "not known"
        return [name, shown, number(count), bar]

    rows: list[Sequence[Inline] | Section] = [
        Section(f"Against {'the full joint' if baselines.joint else 'full tables'}", "(log scale)" if largest else "")
    ]
    rows += [row(name, count) for name, count in against if count]
    rows.append(Section("What if"))
    for (name, count), reason in zip(what_if, _reasons(result), strict=True):
        rows.append([name, Styled(f"no saving{reason}", "faint")] if _same(count, own) else row(name, count))
    if own._infinite and all(count._infinite for _, count in what_if):
        return
    yield Table((), "llrb", rows)


def _forecast(found: Forecast | None) -> Iterator[Table]:
    if found is None:
        return
    rows: list[Sequence[Inline] | Section] = [Section("Enough data?", "(KL in nats, from the truth to a smoothed fit)")]
    if found.expected_kl is not None:
        rows.append([f"KL at {plural(found.rows or 0, 'row')}", f"about {found.expected_kl:.2g}"])
    if found.rows_needed is not None:
        rows.append([f"rows for a KL of {found.kl:g}", ("about ", number(Count(found.rows_needed)))])
    if found.unseen_rows is not None:
        rows.append(["table rows unseen", f"about {found.unseen_rows:,.1f} of the {found.table_rows:,} that can occur"])
    for n, rare in enumerate(found.rarest_rows if (found.unseen_rows or 0) >= 0.05 else ()):
        rows.append(["" if n else "the rarest", f"{rare['probability']:.2g}: {rare['row']}"])
    if len(rows) > 1:
        yield Table((), "ll", rows)


def _same(a: Count, b: Count) -> bool:
    known = a.value is not None or bool(a._terms)
    return a is b or (known and a.value == b.value and (a.formula == b.formula if a._terms or b._terms else True))


def _reasons(result: Analysis) -> list[str]:
    """Why each reduction may save nothing."""
    own, what_if = result.parameters, result.what_if
    one_parent = ": no node has two parents" if what_if.localised is own else ""
    return [
        ": there are none" if what_if.independent is own else "",
        one_parent,
        ": nothing more can be shared" if what_if.shared is own else "",
        ": no node is a table" if what_if.sigmoid is own else one_parent,
    ]
