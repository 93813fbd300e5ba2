"""The analysis of a network: its count, how that comes about, and what each reduction would give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from pgmcount.analysis import declared_priors
from pgmcount.analysis.declared_priors import DeclaredPrior
from pgmcount.analysis.forecast import Forecast, forecast
from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.counting.tally import Block
from pgmcount.declaration import reductions
from pgmcount.errors import PgmcountError, note
from pgmcount.families import Table
from pgmcount.families.base import Amount, Sizes
from pgmcount.families.values import Values
from pgmcount.language.expressions import Setting, whole
from pgmcount.network import Network
from pgmcount.results import Result
from pgmcount.version import JSON_VERSION

if TYPE_CHECKING:
    from pgmcount.dimension.effective import EffectiveDimension


@dataclass(frozen=True)
class Baselines:
    """What the same nodes would cost in simpler terms. These ignore ``fixed``, ``zeros`` and ``hidden``."""

    joint: Count | None  # one table over all the nodes; None with gaussian ones
    tables: Count  # this graph with a full table on every node: what other tools report
    shared: Count  # the same, shared as declared


@dataclass(frozen=True)
class WhatIf:
    """The count after each reduction, applied alone."""

    independent: Count
    localised: Count
    shared: Count
    sigmoid: Count


class _Cells(Table):
    def count(self, sizes: Sizes, values: Values) -> Amount:
        return sizes.states * sizes.rows


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    network: Network
    nodes: Count
    arcs: Count
    parameters: Count
    baselines: Baselines
    what_if: WhatIf
    blocks: tuple[Block, ...]
    priors: tuple[DeclaredPrior, ...]
    forecast: Forecast | None
    effective: EffectiveDimension | None

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def symbols(self) -> dict[str, Setting | None]:
        return dict(self.network.symbols)

    @cached_property
    def _table_cells(self) -> Count:
        """The cells of a full table on every node. As 8-byte numbers, they are the memory that other tools need."""
        net = self.network
        return tally(net.with_entries(reductions.as_tables(net.entries, shared=False, table=_Cells()))).parameters()

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "name": self.name,
            "symbols": {name: json_setting(value) for name, value in self.symbols.items()},
            "nodes": self.nodes.to_dict(),
            "arcs": self.arcs.to_dict(),
            "parameters": self.parameters.to_dict(),
            "baselines": _counts(self.baselines),
            "what_if": _counts(self.what_if),
            "blocks": [block.to_dict() for block in self.blocks],
            "priors": [asdict(prior) for prior in self.priors],
            "effective": self.effective and self.effective.to_dict(),
            "forecast": self.forecast and {**asdict(self.forecast), "rarest_rows": list(self.forecast.rarest_rows)},
        }


def _counts(group: Baselines | WhatIf) -> dict[str, Any]:
    counts = {field.name: getattr(group, field.name) for field in fields(group)}
    return {name: count and count.to_dict() for name, count in counts.items()}


def json_setting(value: Any) -> Any:
    if isinstance(value, tuple):
        return [json_setting(one) for one in value]
    return value if value is None or isinstance(value, int) else float(value)


def analyse(net: Network, *, effective: bool = False, rows: int | None = None, kl: float | None = None) -> Analysis:
    """Count a network's free parameters, as formulas in its symbols and, where those have values, as integers.

    Returns a report that prints as the command does. Its attributes are those of its JSON, ``to_dict()``.
    With ``rows``, it also says what that many rows of data will show; with ``kl``, how many rows that KL needs.
    With ``effective``, it includes the `effective_dimension`.

    >>> import pgmcount
    >>> plate = {"for": "i = 1..M", "states": "K", "parents": "x[1..i-1]"}
    >>> report = analyse(pgmcount.from_dict({"symbols": {"K": 3, "M": 10}, "nodes": {"x[i]": plate}}))
    >>> report.parameters.formula, report.parameters.value, report.what_if.localised.value
    (K**M - 1, 59048, 56)
    """
    own = tally(net)
    parameters = own.parameters()

    @cache
    def count(changed: Network) -> Count:
        return parameters if changed is net else tally(changed).parameters()

    def after(change: Callable[[], Network]) -> Count:
        try:
            return count(change())
        except PgmcountError as error:
            note(f"one of the comparisons is left out, since it would give a faulty network: {error.message}")
            return Count(None)

    has_labels = any(entry.share for entry in net.entries)
    tables = after(lambda: net.with_entries(reductions.as_tables(net.entries, shared=False)))
    baselines = Baselines(
        joint=None if any(entry.family.continuous for entry in net.entries) else own.joint(),
        tables=tables,
        shared=after(lambda: net.with_entries(reductions.as_tables(net.entries, shared=True)))
        if has_labels
        else tables,
    )
    what_if = WhatIf(
        independent=after(lambda: net.localise(0)),
        localised=after(lambda: net.localise(1)),
        shared=after(net.share),
        sigmoid=after(lambda: net.parameterise("sigmoid")),
    )
    rows = None if rows is None else whole("the number of rows", rows, 1)
    priors = declared_priors.declared(net, rows)
    rank = outlook = None
    if effective:
        from pgmcount.dimension.effective import effective_dimension

        rank = effective_dimension(net)
    if rows is not None or kl is not None:
        outlook = forecast(
            net, rows, kl, rank.dimension if rank else parameters.value, declared_priors.parameters_in_use(net, priors)
        )
    blocks = tuple(own.blocks())
    return Analysis(
        net, own.nodes(), own.arcs(), parameters, baselines, what_if, blocks, tuple(priors.values()), outlook, rank
    )
