"""The report of `shrink`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from pgmcount.report.page import Inline, Lines, Names, Page, Part, Styled, Table
from pgmcount.report.plots import Chart, Curve
from pgmcount.shrinking.shrink import Shrunk

_MOST_ROWS = 8
_CURVE_ROWS = 8


def _kl(kl: float) -> str:
    return f"{kl:.3g}" if kl else "0"


def page(result: Shrunk, everything: bool = False) -> Page:
    if result.budget is not None:
        aim = f"within {result.budget:,} parameters"
    else:
        aim = f"within a KL of {result.max_kl:g}" if result.max_kl else "the savings that cost nothing"
    parts: list[Part] = [Lines(list(_summary(result))), *_changes(result, everything), _curve(result, everything)]
    return Page([result.network.name or "Network", aim], parts)


def _summary(result: Shrunk) -> Iterator[Inline]:
    error = "" if result.standard_error is None else f" ± {result.standard_error:.2g} (standard error)"
    kept = f"{result.parameters:,} of {result.original_parameters:,}"
    yield Styled(f"Free parameters   {kept}", "strong"), "" if result.changes else ": nothing changes"
    yield Styled(f"KL                {_kl(result.kl)} nats", "strong"), error
    net = result.network
    if result.kl and (net.hidden_elements or any(entry.hidden for entry in net.entries)):
        yield "The KL includes the hidden nodes, so that of the observed ones is at most this."


def _changes(result: Shrunk, everything: bool) -> Iterator[Table]:
    shown = result.changes[: None if everything or len(result.changes) <= _MOST_ROWS + 1 else _MOST_ROWS]
    rows: list[Sequence[Inline]] = [
        [
            Names(c.nodes, None if everything else 30),
            c.description,
            f"{c.saved:,}",
            _kl(c.kl),
            f"{c.largest_change:.3f}",
        ]
        for c in shown
    ]
    if rest := result.changes[len(shown) :]:
        figures = f"{sum(c.saved for c in rest):,}", _kl(sum(c.kl for c in rest))
        rows.append(
            [
                f"{len(rest):,} more",
                Styled("see --all", "faint"),
                *figures,
                f"{max(c.largest_change for c in rest):.3f}",
            ]
        )
    if rows:
        yield Table(["Nodes", "Change", "Saves", "KL", "Max change"], "llrrr", rows)


def _curve(result: Shrunk, everything: bool) -> Table:
    """At sizes that are evenly spaced on a log scale."""
    points, count = dict(result.curve), 4 * _CURVE_ROWS if everything else _CURVE_ROWS
    low, high = max(1, min(points)), max(1, *points)
    aims = [low * (high / low) ** (n / (count - 1)) for n in range(count)]
    sizes = {min(points, key=lambda size: abs(size - aim)) for aim in aims} | {min(points), result.parameters}
    rows: list[Sequence[Inline]] = []
    for size in sorted({*sizes, result.original_parameters}, reverse=True):
        kl = points.get(size, 0)
        row: list[Inline] = [f"{size:,}", _kl(kl)]
        row = [Styled(cell, "strong") for cell in row] if size == result.parameters else row
        rows.append([*row, "chosen" if size == result.parameters else ""])
    return Table(["Parameters", "Least KL", ""], "rrl", rows)


def chart(result: Shrunk) -> Chart:
    lossy = [(size, math.log10(kl)) for size, kl in result.curve if kl >= min(1e-7, result.kl or 1)]
    curves = [Curve("the least KL", [size for size, _ in lossy], [log for _, log in lossy])]
    if result.kl:
        curves.append(Curve("chosen", [result.parameters], [math.log10(result.kl)], joined=False))
    sizes, free = f"{result.original_parameters:,} parameters", result.curve[-1][0]
    sizes += f", or {free:,} at no loss" if free < result.original_parameters else ""
    title = f"{result.network.name or 'Network'}: {sizes}"
    return Chart(title, "free parameters", "KL (nats)", curves)
