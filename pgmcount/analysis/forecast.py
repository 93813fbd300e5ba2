"""What some rows of data will show, before there are any."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, note
from pgmcount.families import Table
from pgmcount.language.expressions import MissingValue
from pgmcount.model.unroll import TooLarge
from pgmcount.network import Network

USUAL_KL = 0.01
_NAMED = 3


@dataclass(frozen=True)
class Forecast:
    """KL is in nats, from the true network to one that is fitted with smoothing. What is not known is None."""

    rows: int | None
    parameters_in_use: int | None  # with each mixture's expected clusters for its states
    expected_kl: float | None  # at that many rows
    kl: float
    rows_needed: int | None  # for an expected KL of `kl`
    table_rows: int | None = None  # that can occur at all
    unseen_rows: float | None = None  # how many of them are expected not to
    rarest_rows: tuple[dict[str, object], ...] = ()  # each with `row` and `probability`


def forecast(net: Network, rows: int | None, kl: float | None, parameters: int | None, in_use: int | None) -> Forecast:
    """Each parameter adds about 1/(2N) to the KL."""
    kl = USUAL_KL if kl is None else kl
    if not 0 < kl < math.inf:
        raise PgmcountError(f"the KL cannot be {kl}", hint="Give a positive number, such as 0.01.")
    if parameters is None and net.missing:
        note(f"the forecast needs a value for {', '.join(net.missing)}")
    count = parameters if parameters is not None else in_use
    expected = float(Fraction(count, 2 * rows)) if count is not None and count < 1e300 and rows else None
    needed = None if parameters is None else math.ceil(parameters / (2 * Fraction(str(kl))))
    found = Forecast(rows, in_use, expected, kl, needed)
    return _with_coverage(found, net, rows) if rows and _has_values(net) else found


def _has_values(net: Network) -> bool:
    if net.missing or not any(entry.values for entry in net.entries):
        return False
    try:
        return all(one.is_input or one.parameters.numbers is not None for one in net.unrolled.sets)
    except (TooLarge, MissingValue):
        return False


def _with_coverage(found: Forecast, net: Network, rows: int) -> Forecast:
    from pgmcount.sampling.marginals import Marginals

    sets = [one for one in net.unrolled.sets if isinstance(one.family, Table) and not one.fixed]
    if not sets or sum(one.owner.scope.rows * len(one.nodes) for one in sets) > limits.CELLS:
        return found
    marginals, possible, unseen, rarest = Marginals(net), 0, 0.0, []
    for one in sets:
        chances = marginals.of_any(one.nodes)
        # A row that a sample did not show may still be possible.
        can = (chances > 0) | any(node not in marginals.exact for node in one.nodes)
        possible += int(can.sum())
        with np.errstate(divide="ignore"):
            unseen += float(np.exp(float(min(rows, 10**300)) * np.log1p(-np.minimum(chances[can], 1))).sum())
        row = int(np.where(can, chances, np.inf).argmin())
        rarest += [(float(chances[row]), one.owner.scope.row_name(row))] if one.owner.parents else []
    named = tuple({"row": name, "probability": chance} for chance, name in sorted(rarest)[:_NAMED])
    return replace(found, table_rows=possible, unseen_rows=unseen, rarest_rows=named)
