"""What some rows of data will show, before there are any."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pgmcount.analysis.impossible_rows import free_tables, parameters_in_impossible_rows
from pgmcount.errors import PgmcountError, note
from pgmcount.language.expressions import MissingValue
from pgmcount.model.unroll import TooLarge
from pgmcount.network import Network, declaration_of, entries_with_values, model_of
from pgmcount.support.arrays import Floats

_DEFAULT_KL = 0.01
_RAREST_ROWS = 3  # how many are named


@dataclass(frozen=True)
class Forecast:
    """How well some rows of data will determine a network.

    KLs are in nats, from the true network to one that is fitted with smoothing. With N rows, each free parameter adds
    about 1/(2N). An attribute is None where it is not known. ``table_rows``, ``unseen_rows`` and
    ``rarest_rows`` need ``rows`` and a network with values.

    Attributes
    ----------
    rows : int or None
        The number of rows of data that was asked about.
    parameters_in_use : int or None
        The number of free parameters when each mixture has just the clusters that those rows are expected to show.
    expected_kl : float or None
        The expected KL of a fit to those rows.
    kl : float
        The KL that is aimed at.
    rows_needed : int or None
        The number of rows at which the expected KL comes down to ``kl``.
    table_rows : int or None
        How many rows of the network's free tables, which are configurations of parents, can occur at all.
    unseen_rows : float or None
        How many of those are expected never to occur in the data.
    rarest_rows : tuple of dict
        The least likely row of each of up to three tables, the rarest first. Each has its name, ``row``, and its
        ``probability``. Empty where it is not known.
    parameters_in_impossible_rows : int
        How many free parameters were found to stand in table rows that cannot occur. They add nothing to the KL.
    """

    rows: int | None
    parameters_in_use: int | None
    expected_kl: float | None
    kl: float
    rows_needed: int | None
    table_rows: int | None = None
    unseen_rows: float | None = None
    rarest_rows: tuple[dict[str, object], ...] = ()
    parameters_in_impossible_rows: int = 0


def make_forecast(
    net: Network,
    rows: int | None,
    kl: float | None,
    parameters: int | None,
    effective: int | None,
    parameters_in_use: int | None,
) -> Forecast:
    """Forecast a fit of ``net``.

    Parameters
    ----------
    net
        The network.
    rows
        The number of rows of data, if one is asked about.
    kl
        The KL to aim at, or None for the default.
    parameters
        The number of free parameters. None where it is infinite or not known.
    effective
        The effective dimension, if it was found.
    parameters_in_use
        The number that ``rows`` rows will bring into use. For the expected KL it stands in for missing ``parameters``.
    """
    if kl is None:
        kl = _DEFAULT_KL
    if not 0 < kl < math.inf:
        raise PgmcountError(f"the KL cannot be {kl}", hint="Give a positive number, such as 0.01.")
    missing = declaration_of(net).missing
    if parameters is None and missing:
        note(f"the forecast needs a value for {', '.join(missing)}")

    impossible = 0
    if parameters is not None:
        impossible = parameters_in_impossible_rows(net)
        parameters -= impossible
    if effective is not None and (parameters is None or effective <= parameters):
        parameters = effective

    # Counts and rows can be too large for floats, so they are divided as fractions.
    learnt = parameters_in_use if parameters is None else parameters
    expected_kl = None
    if rows and learnt is not None and learnt < 1e300:
        expected_kl = float(Fraction(learnt, 2 * rows))
    rows_needed = None
    if parameters is not None:
        decimal_kl = Fraction(str(kl))  # 0.01 as exactly 1/100, so that rounding up adds no row
        rows_needed = math.ceil(parameters / (2 * decimal_kl))

    forecast = Forecast(rows, parameters_in_use, expected_kl, kl, rows_needed, parameters_in_impossible_rows=impossible)
    if rows and _has_values(net):
        return _with_coverage(forecast, net, rows)
    return forecast


def _has_values(net: Network) -> bool:
    """Whether the network can be unrolled, and has the numbers of every node that needs any."""
    if declaration_of(net).missing or not entries_with_values(net):
        return False
    try:
        sets = model_of(net).sets
        return all(parameter_set.is_input or parameter_set.numbers is not None for parameter_set in sets)
    except (TooLarge, MissingValue):
        return False


def _with_coverage(forecast: Forecast, net: Network, data_rows: int) -> Forecast:
    """Add how many rows of the free tables the data will miss, unless the tables are too large to go through."""
    from pgmcount.sampling.marginals import Marginals

    tables = free_tables(net)
    if not tables:
        return forecast

    marginals = Marginals(net)
    table_rows = 0
    unseen_rows = 0.0
    rarest_of_each: list[tuple[float, str]] = []
    for table in tables:
        probabilities = marginals.of_any(table.nodes)
        is_estimated = any(node not in marginals.exact for node in table.nodes)
        is_possible = (probabilities > 0) | is_estimated  # a row that a sample did not show may still be possible
        table_rows += int(is_possible.sum())
        unseen_rows += _expected_unseen(probabilities[is_possible], data_rows)
        if table.owner.parents:
            rarest = int(np.where(is_possible, probabilities, np.inf).argmin())
            rarest_of_each.append((float(probabilities[rarest]), table.owner.scope.row_name(rarest)))

    rarest_of_all = sorted(rarest_of_each)[:_RAREST_ROWS]
    rarest_rows = tuple({"row": name, "probability": probability} for probability, name in rarest_of_all)
    return replace(forecast, table_rows=table_rows, unseen_rows=unseen_rows, rarest_rows=rarest_rows)


def _expected_unseen(probabilities: Floats, trials: int) -> float:
    """How many of some events are expected never to happen in so many trials: the sum of (1 - p) ** trials."""
    with np.errstate(divide="ignore"):  # a certain event has log(1 - p) = -inf, which is right
        log_misses = np.log1p(-np.minimum(probabilities, 1))
    exponent = float(min(trials, 10**300))  # more would not fit a float
    return float(np.exp(exponent * log_misses).sum())
