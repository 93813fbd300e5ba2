"""The part of the report of `analyse` that lists the priors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgmcount.analysis.analyse import Analysis
from pgmcount.analysis.declared_priors import DeclaredPrior, share
from pgmcount.errors import plural
from pgmcount.report.page import Inline, Names, Section, Table


def table(result: Analysis, everything: bool) -> Iterator[Table]:
    """Nodes with the same prior and the same figures have one row."""
    groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for prior in result.priors:
        groups[_written(prior), *_figures(replace(prior, nodes=""), result)].append(prior.nodes)
    rows: list[Sequence[Inline] | Section] = [Section("Priors", "(hyperparameters are not free parameters)")]
    shown = list(groups.items())[: None if everything else 6]
    for (written, *figures), nodes in shown:
        rows += [[Names(nodes, None if everything else 24), written], *(["", figure] for figure in figures)]
    if len(shown) < len(groups):
        rows.append([f"{len(groups) - len(shown):,} more", "see --all"])
    if groups:
        yield Table((), "ll", rows)


def _written(prior: DeclaredPrior) -> str:
    parts = []
    for key, given in prior.hyperparameters.items():
        written, value = given["written"], given["value"]
        number = f"{value:.4g}" if isinstance(value, float) else None
        is_number = number is not None and not any(letter.isalpha() and letter != "e" for letter in written)
        steps = [key, None if is_number else written, number]
        parts.append(" = ".join(dict.fromkeys(filter(None, steps))))
    return f"{prior.prior}: {', '.join(parts) or 'the defaults'}"


def _figures(prior: DeclaredPrior, result: Analysis) -> Iterator[str]:
    if prior.states is not None and prior.leftover is not None:
        if prior.infinite:
            yield f"sampling cuts it at {prior.states:,} states, which leaves {share(prior.leftover)} of the mass"
        else:
            yield f"{share(prior.leftover)} of the mass is expected beyond its {plural(prior.states - 1, 'break')}"
    if prior.tolerance is not None and prior.states_needed != prior.states:
        needed = f"{prior.states_needed:,}" if prior.states_needed else "more than 10^18"
        yield f"the tolerance {prior.tolerance:g} needs {needed} states"
    if prior.clusters is not None and result.forecast:
        yield f"{prior.clusters:,.1f} clusters are expected in {plural(result.forecast.rows or 0, 'row')}"
