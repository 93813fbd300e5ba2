"""The report of `compare`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from pgmcount.analysis.budget import Largest
from pgmcount.analysis.compare import Comparison, Over, Solve
from pgmcount.counting.count import Count
from pgmcount.errors import plural
from pgmcount.report.analysis import settings
from pgmcount.report.page import Inline, Lines, Math, Number, Page, Part, Styled, Table, condition, number
from pgmcount.report.plots import Chart, Curve

_MOST_ROWS = 20


def page(result: Comparison, everything: bool = False) -> Page:
    at = {settings(one.network) for one in result.networks} - {""}
    parts: list[Part] = [_formulas(result, with_settings=len(at) > 1)]
    if result.over:
        parts += [_table(result.over, everything), Lines([*_smallest(result.over), *_identifiable(result.over)])]
    if result.solve:
        parts.append(_budget(result.solve))
    return Page([f"Comparison of {plural(len(result.networks), 'network')}", *(at if len(at) == 1 else [])], parts)


def _formulas(result: Comparison, with_settings: bool) -> Table:
    counts = [one.parameters for one in result.networks]
    columns: dict[str, list[Inline]] = {
        "Network": [one.name for one in result.networks],
        "Free parameters": [(Math(count._terms), condition(count)) if count._terms else "" for count in counts],
        "Grows as": [Math([count.growth]) if count._terms and not count._infinite else "" for count in counts],
        "Value": [number(count) for count in counts],
        "Effective": ["" if one.effective is None else Number(one.effective) for one in result.networks],
        "At": [settings(one.network).removeprefix("at ") if with_settings else "" for one in result.networks],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(
        list(columns),
        "".join("r" if name in ("Value", "Effective") else "l" for name in columns),
        list(zip(*columns.values(), strict=True)),
    )


def _table(over: Over, everything: bool) -> Table:
    size = len(over.values)
    shown = set(range(size))
    if size > _MOST_ROWS and not everything:
        turns = {over.values.index(end) for stretch in over.smallest[:4] for end in (stretch.first, stretch.last)}
        shown = {*range(6), *turns, size - 1, *(n for n in shown if over.values[n] % _round_step(size) == 0)}
    rows: list[list[Inline]] = []
    for n in sorted(shown):
        best = next(
            stretch.networks
            for stretch in over.smallest
            if stretch.first <= over.values[n] <= stretch.last or stretch is over.smallest[-1]
        )
        cells = [(name, number(counts[n]) or "–") for name, counts in over.parameters.items()]
        row: list[Inline] = [Number(over.values[n])]
        rows.append(row)
        for name, cell in cells:
            row.append(Styled(cell, "strong") if name in best and len(cells) > 1 else cell)
            row += [number(Count(over.effective[name][n])) or "–"] if over.effective else []
    header = [over.symbol, *(h for name in over.parameters for h in (name, "effective")[: 2 if over.effective else 1])]
    return Table(header, "r" * len(header), rows)


def _identifiable(over: Over) -> Iterator[Inline]:
    for name, ranks in (over.effective or {}).items():
        rows = zip(over.values, ranks, over.parameters[name], strict=True)
        verdicts = [(rank == count.value, value) for value, rank, count in rows if rank is not None]
        runs = [(whole, [value for _, value in run]) for whole, run in groupby(verdicts, lambda pair: pair[0])]
        words = [f"{'' if whole else 'not '}identifiable at {_span(over.symbol, at[0], at[-1])}" for whole, at in runs]
        yield Styled(f"{name}: ", "faint"), "; ".join(words)


def _span(symbol: str, first: int, last: int) -> str:
    return f"{symbol} = {first:,}" + (f"..{last:,}" if last != first else "")


def _round_step(size: int) -> int:
    return next(step * int(10**power) for power in range(9) for step in (1, 2, 5) if size <= 10 * step * 10**power)


def _smallest(over: Over) -> Iterator[Inline]:
    for stretch in over.smallest if len(over.parameters) > 1 else ():
        where = _span(over.symbol, stretch.first, stretch.last)
        *others, last = stretch.networks or ["none has a count"]
        verdict = f"{', '.join(others)} and {last} tie" if others else last
        yield Styled(f"Smallest at {where}: ", "faint"), verdict


def _budget(solve: Solve) -> Table:
    def answer(found: Largest) -> Inline:
        words = {"nothing": "nothing fits", "everything": f"every {solve.symbol} fits", "large": "no largest: all fit"}
        return words.get(found.fits) or Styled(f"{found.largest:,}", "strong")

    rows = [
        [name, answer(f), "" if f.parameters is None else f"{f.parameters:,}", f.remark or ""]
        for name, f in solve.networks.items()
    ]
    return Table(
        [f"Within {plural(solve.budget, 'parameter')}", f"Largest {solve.symbol}", "Parameters", ""], "lrrl", rows
    )


def chart(result: Comparison) -> Chart:
    over = result.over
    assert over is not None
    curves = [Curve(name, over.values, [count.log10 for count in counts]) for name, counts in over.parameters.items()]
    for name, ranks in (over.effective or {}).items():
        curves.append(Curve(f"{name}, effective", over.values, [Count(rank).log10 for rank in ranks]))
    others = {
        settings(one.network.rebound({over.symbol: None} if over.symbol in one.network.symbols else {}))
        for one in result.networks
    } - {""}
    title = f"Free parameters {others.pop()}" if len(others) == 1 else "Free parameters"
    level = ("budget", result.solve.budget) if result.solve and result.solve.budget else None
    return Chart(title, over.symbol, "parameters", curves, level)
