"""The report of `fit`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pgmcount.errors import plural
from pgmcount.fitting.fit import RARE, Fit
from pgmcount.report.page import Inline, Lines, Names, Page, Part, Styled, Table

_MOST_ROWS = 8


def page(result: Fit, everything: bool = False) -> Page:
    scores: list[Sequence[Inline]] = [
        [
            Styled("Maximum log-likelihood", "strong"),
            Styled(f"{result.log_likelihood:,.3f}".replace("-", "−"), "strong"),
            "",
        ],
        ["Free parameters", f"{result.parameters:,}", ""],
        ["AIC", f"{result.aic:,.3f}", Styled("lower is better", "faint")],
        ["BIC", f"{result.bic:,.3f}", ""],
    ]
    parts: list[Part] = [Table((), "lrl", scores), Lines(list(_remarks(result, everything)))]
    shown = result.rare[: None if everything else _MOST_ROWS]
    rows: list[Sequence[Inline]] = [[row.node, row.row or "its only one", str(row.seen), row.filled] for row in shown]
    if more := result.unseen_rows + result.rarely_seen_rows - len(shown):
        rows.append([f"{more:,} more", "" if everything else Styled("see --all", "faint"), "", ""])
    if rows:
        parts.append(Table(["Node", "Row", "Seen", "Values"], "llrl", rows))
    return Page([result.network.name or "Network", f"fitted to {plural(result.rows, 'row')}"], parts)


def _remarks(result: Fit, everything: bool) -> Iterator[Inline]:
    if result.incomplete_rows:
        yield Styled("Left out: ", "faint"), plural(result.incomplete_rows, "incomplete row")
    lists = {
        "Inputs, which the scores are conditional on": result.inputs,
        "Estimated under their priors": result.with_prior,
        "Separated, so that the likelihood has no maximum": result.separated,
    }
    for label, names in lists.items():
        if names:
            yield Styled(f"{label}: ", "faint"), Names(names, None if everything else 100)
    if result.unseen_rows or result.rarely_seen_rows:
        never = f"{plural(result.unseen_rows, 'table row')} never seen"
        yield (
            Styled("Enough data? ", "strong"),
            f"{never}, and {result.rarely_seen_rows:,} seen fewer than {RARE} times.",
        )
    else:
        yield Styled("Enough data? ", "strong"), f"Every table row was seen at least {RARE} times."
