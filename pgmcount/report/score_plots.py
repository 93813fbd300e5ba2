"""The information criteria of several fits, drawn with matplotlib: a colour for each network, a line for each score."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pgmcount.errors import printable
from pgmcount.report import plots
from pgmcount.support.files import PathLike

_STYLES = {
    "BIC": {"linestyle": "-", "marker": "o"},
    "effective BIC": {"linestyle": "--", "marker": "s"},
    "AIC": {"linestyle": ":", "marker": "^"},
}


class Scores(NamedTuple):
    """One criterion of one network."""

    network: str
    criterion: str
    x: Sequence[int]  # the values of the symbol, or without one the network's position
    y: Sequence[float | None]  # None leaves a gap


class ScoreChart(NamedTuple):
    """All that a plot of scores shows."""

    title: str
    symbol: str | None  # None puts the networks side by side
    series: Sequence[Scores]
    best: tuple[int, float]  # the point that is ringed


def save(chart: ScoreChart, path: PathLike) -> None:
    """Draw `chart` into `path`, whose suffix sets the kind of picture."""
    axes = plots.new_axes(path)
    names = list(dict.fromkeys(scores.network for scores in chart.series))
    colours = {name: f"C{position}" for position, name in enumerate(names)}
    for scores in chart.series:
        y = [math.nan if score is None else score for score in scores.y]
        axes.plot(scores.x, y, color=colours[scores.network], markersize=5, **_STYLES[scores.criterion])

    # Lines without points stand in the legend for the colours and the styles.
    legend = []
    if chart.symbol is None:
        axes.set_xticks(range(len(names)), labels=list(map(printable, names)), parse_math=False)
        axes.set_xlim(-0.5, len(names) - 0.5)
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
        legend += [(axes.plot([], [], color=colour)[0], name) for name, colour in colours.items()]
    for criterion in dict.fromkeys(scores.criterion for scores in chart.series):
        legend.append((axes.plot([], [], color="grey", markersize=5, **_STYLES[criterion])[0], criterion))
    (ring,) = axes.plot(*chart.best, "o", color="black", markersize=13, fillstyle="none", markeredgewidth=1.5)
    legend.append((ring, "best"))

    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    plots.finish(axes, legend, (chart.title, chart.symbol or "", "score (lower is better)"), path)
