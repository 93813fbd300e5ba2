"""The report of the effective dimension, alone and inside that of `analyse`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pgmcount.errors import plural
from pgmcount.report.page import Inline, Lines, Names, Page, Part, Styled, Table

if TYPE_CHECKING:
    from pgmcount.dimension.effective import EffectiveDimension

_MOST_ROWS = 5
_MEANING = "It is generic and local: special values and swapped labels are not seen."


def page(result: EffectiveDimension, everything: bool = False) -> Page:
    return Page(
        [result.name or "Network", plural(result.parameters, "free parameter")], list(parts(result, everything))
    )


def parts(result: EffectiveDimension, everything: bool) -> Iterator[Part]:
    lost = result.parameters - result.dimension
    verdict = f"the data cannot see {plural(lost, 'direction')}" if lost else "the data can tell every parameter apart"
    yield Lines(
        [(Styled(f"Effective dimension   {result.dimension:,}", "strong"), f": {verdict}"), Styled(_MEANING, "faint")]
    )
    if not lost:
        return
    room, shown = (None, result.deficits) if everything else (40, result.deficits[:_MOST_ROWS])
    rows: list[Sequence[Inline]] = [
        [
            f"{d.directions:,}",
            Names(d.nodes, room),
            Names(d.hidden, room) if d.hidden else "none: some rows cannot occur",
        ]
        for d in shown
    ]
    if rest := result.deficits[len(shown) :]:
        rows.append(
            [f"{sum(d.directions for d in rest):,}", plural(len(rest), "more group"), Styled("see --all", "faint")]
        )
    yield Table(["Unseen", "Among the parameters of", "Hidden nodes"], "rll", rows)
    advice = [f"No amount of data settles these. Use {result.dimension:,} in AIC, BIC and tests."]
    if any(deficit.hidden for deficit in result.deficits):
        advice.append("Try fewer hidden states, more observed children, or fixed or shared tables.")
    yield Lines(advice)
