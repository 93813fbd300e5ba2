"""Curves on a logarithmic scale, drawn with matplotlib."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pgmcount.errors import PgmcountError, Place, Source, optional, printable
from pgmcount.support import files

_MARKERS, _DASHES = "osD^v<>", ["-", "--", "-.", ":"]


class Curve(NamedTuple):
    name: str
    x: Sequence[float]
    log10: Sequence[float | None]  # counts pass the range of a float, so their logarithms are drawn
    joined: bool = True


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    level: tuple[str, float] | None = None  # a horizontal line


def check(path: files.PathLike) -> Any:
    """Refuse what cannot be drawn, before any long work."""
    if files.suffix_of(path) not in ("png", "svg", "pdf"):
        place = Place(Source(files.name_of(path)))
        raise PgmcountError(
            "the name does not say which kind of picture to draw", place, "End it in .png, .svg or .pdf."
        )
    return optional("matplotlib.figure", "draw", "a plot")


def save(chart: Chart, path: files.PathLike) -> None:
    figure = check(path).Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    lines = [_draw(axes, curve, n) for n, curve in enumerate(chart.curves)]
    names = [curve.name for curve in chart.curves]
    if chart.level:
        lines.append(axes.axhline(math.log10(chart.level[1]), color="grey", linewidth=1))
        names.append(chart.level[0])
    _log_ticks(axes)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    legend = axes.legend(lines, [printable(name) for name in names], frameon=False)
    texts = [axes.set_title(printable(chart.title)), axes.set_xlabel(chart.x_label), axes.set_ylabel(chart.y_label)]
    for text in (*texts, *legend.get_texts()):
        text.set_parse_math(False)  # a $ in a name is a $
    with files.writing(path) as stream:
        figure.savefig(stream, format=files.suffix_of(path), dpi=150)


def _draw(axes: Any, curve: Curve, n: int) -> Any:
    y = [math.nan if value is None else value for value in curve.log10]
    if not curve.joined:
        return axes.plot(curve.x, y, "o", markersize=9, fillstyle="none", markeredgewidth=2)[0]
    marker = _MARKERS[n % len(_MARKERS)] if len(y) <= 30 else ""
    return axes.plot(curve.x, y, linestyle=_DASHES[n % len(_DASHES)], marker=marker, markersize=4)[0]


def _log_ticks(axes: Any) -> None:
    low, high = axes.get_ylim()
    if high - low < 2.5:
        numbers = [
            step * 10.0**power
            for power in range(math.floor(low), math.ceil(high) + 1)
            for step in (1, 2, 3, 5, 7)
            if abs(power) < 300
        ]
        axes.set_yticks([math.log10(number) for number in numbers], [f"{number:,.6g}" for number in numbers])
        axes.set_ylim(low, high)
    else:
        axes.yaxis.get_major_locator().set_params(integer=True)
        axes.yaxis.set_major_formatter(lambda power, _: f"$10^{{{power:.0f}}}$")
