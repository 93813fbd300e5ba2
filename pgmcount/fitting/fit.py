"""`fit`: a network's parameters from complete data, with its scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from pgmcount.counting import walk
from pgmcount.data import selection
from pgmcount.data.source import Data
from pgmcount.declaration.declaration import Declaration
from pgmcount.errors import PgmcountError, listing, placed, plural, warn
from pgmcount.families.base import Fitted, Numbers
from pgmcount.families.formula import FormulaFamily
from pgmcount.families.rows import RowFamily
from pgmcount.fitting.arrays.cases import GroupPool
from pgmcount.fitting.arrays.result import ArrayEstimate, FittedArray
from pgmcount.fitting.estimate import Estimate, estimate
from pgmcount.fitting.pool import Pool, pool_for
from pgmcount.fitting.result import RARE, Fit, RareRow
from pgmcount.fitting.spool import Spool
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.network import Network, declaration_of, model_of, with_numbers
from pgmcount.notation import notation_of
from pgmcount.support import progress
from pgmcount.support.arrays import Floats, Ints

_LISTED = 1000  # of the rare rows of one set or array


def fit(net: Network, data: Any, *, weights: str | None = None, columns: Mapping[str, Any] | None = None) -> Fit:
    """Estimate a network's parameters from data, and score it.

    Estimates are by maximum likelihood. Under a declared prior they are the posterior mean, or for weights the
    posterior mode. Nodes that share their parameters pool their data, and ``fixed`` nodes keep their values.
    The named arrays of formulas are fitted over all the nodes that use them, starting from their ``values``.

    Parameters
    ----------
    net : Network
        A network whose sizes have values, and which has no hidden node.
    data : str, path, DataFrame, Arrow table or Rows
        The path of a CSV or Parquet file, a table in memory, or the rows of `sample`. It has a column for each node,
        and for a gaussian node one for each dimension. Incomplete rows are left out.
    weights : str, optional
        The name of a column that says how many cases each row stands for, as in a table of counts. It may hold
        fractions.
    columns : dict, optional
        The columns that do not have their nodes' names. A node has one name, as in ``{"Rain": "rained"}``. A gaussian
        node has a list of one for each dimension, and an array a list for its elements in order.

    Returns
    -------
    Fit
        The network with its values, the log-likelihood, AIC and BIC, and the rows that the data seldom show.

    Raises
    ------
    PgmcountError
        If a node is hidden or has infinitely many states, if the data do not suit the nodes or have no complete row,
        or if they have a row that the network makes impossible.

    Warns
    -----
    PgmcountWarning
        If a node's likelihood has no maximum. The warning says what was done instead. Also if values of the
        network are replaced in rows that the data never show.

    Examples
    --------
    >>> import pgmcount
    >>> net = pgmcount.loads("nodes: {Rain: {states: [no, yes], table: [0.8, 0.2]}}")
    >>> pgmcount.fit(net, pgmcount.sample(net, 100_000, seed=0)).network.table("Rain").round(2)
    array([0.8, 0.2])
    """
    _require_finite_states(declaration_of(net))
    model = model_of(net)
    _require_columns_for_all(model)
    levels = {node.name: node.entry.states.levels for node in model.nodes.values()}
    source = selection.select(data, (node.variable for node in model.nodes.values()), weights, columns, levels)

    estimates, array_estimates = _estimate_all(model, source)
    fitted = {parameter_set: outcome.fitted for parameter_set, outcome in estimates.items()}
    _warn_of_lost_values(fitted)
    arrays = [array for estimate in array_estimates for array in estimate.arrays]
    seen_by_set = [outcome.seen for outcome in fitted.values() if outcome.seen is not None]
    times_seen = np.concatenate([[], *seen_by_set, *(array.seen for array in arrays)])
    rare = [row for parameter_set, outcome in fitted.items() for row in _rare_rows(parameter_set, outcome)]
    rare += [row for array in arrays for row in _rare_elements(array)]
    free_sets = [parameter_set for parameter_set in fitted if not parameter_set.fixed]
    separated = [parameter_set.owner.name for parameter_set in free_sets if fitted[parameter_set].unbounded]
    separated += [element for estimate in array_estimates for element in estimate.separated]
    with_prior = [parameter_set.owner.name for parameter_set in free_sets if parameter_set.declared_prior]
    with_prior += [array.name for array in arrays if array.elements.entry.prior]
    inputs = [parameter_set for parameter_set in model.sets if parameter_set.is_input]
    log_likelihood = sum((outcome.log_likelihood for outcome in estimates.values()), 0.0)
    log_likelihood += sum(outcome.log_likelihood for outcome in array_estimates)
    return Fit(
        network=with_numbers(net, _new_numbers(fitted), arrays={array.name: array.values for array in arrays}),
        log_likelihood=log_likelihood,
        parameters=walk.total(model),
        rows=_plain(source.rows),
        incomplete_rows=_plain(source.incomplete),
        unseen_rows=int((times_seen == 0).sum()),
        rarely_seen_rows=int(((times_seen > 0) & (times_seen < RARE)).sum()),
        rare=tuple(sorted(rare, key=lambda row: row.seen)),
        separated=tuple(separated),
        with_prior=tuple(with_prior),
        inputs=tuple(node.name for parameter_set in inputs for node in parameter_set.nodes),
        unused_columns=tuple(source.unused),
    )


def _require_finite_states(declaration: Declaration) -> None:
    for entry in declaration.entries:
        if entry.states.infinite:
            message = f"{entry.title} has infinitely many states, which cannot be fitted"
            raise PgmcountError(message, entry.at("states"), "Give it a number of states.")


def _require_columns_for_all(model: Model) -> None:
    """Refuse the nodes that data cannot give: hidden ones, and those with too many states to look up by name."""
    hidden = [node for node in model.nodes.values() if model.is_hidden(node)]
    if hidden:
        message = f"fit needs every node observed, but these are hidden: {listing(node.name for node in hidden)}"
        raise PgmcountError(message, hidden[0].entry.at("hidden"), "If the data have their columns, remove `hidden`.")
    for group in model.graph.groups:
        model.graph.first(group).listed_states()


def _estimate_all(model: Model, source: Data) -> tuple[dict[ParameterSet, Estimate], list[ArrayEstimate]]:
    """Read the data once, and then fit each set that is no input, and the arrays of the formulas."""
    groups = [group for group in model.graph.groups if isinstance(group.entry.family, FormulaFamily)]
    sets = [parameter_set for parameter_set in model.sets if not isinstance(parameter_set.entry.family, FormulaFamily)]
    estimates = {}
    with closing(Spool()) as spool:
        pools = [pool_for(parameter_set, spool) for parameter_set in sets if not parameter_set.is_input]
        group_pools = [GroupPool(model, group, spool) for group in groups]
        _read(source, [*pools, *group_pools], spool)
        with progress.task("Fitting", len(pools)) as advance:
            for pool in pools:
                with placed(pool.parameter_set.entry.place):
                    estimates[pool.parameter_set] = estimate(pool, source.place)
                advance(1)
        if not group_pools:
            return estimates, []
        from pgmcount.fitting.arrays.estimate import estimate_arrays  # which imports much of SciPy

        return estimates, estimate_arrays(model, group_pools, source.place)


def _read(source: Data, pools: Sequence[Pool | GroupPool], spool: Spool) -> None:
    spooled_names = {name for pool in pools for name in pool.spooled_names()}
    with progress.task("Reading", None) as advance:
        for batch in source.blocks():
            for pool in pools:
                pool.add(batch.columns, batch.weights)
            if spooled_names:
                spool.add({name: batch.columns[name] for name in spooled_names}, batch.weights)
            advance(1)
    if not source.rows:
        raise PgmcountError("the data have no complete row", source.place, _why_no_rows(source))
    if source.weights is not None and source.rows < 2:
        consequence = "which the scores and any prior take for the number of cases"
        advice = "If they are shares, multiply them by that number"
        warn(f"the weights sum to {source.rows:.3g}, {consequence}. {advice}", source.place)


def _why_no_rows(source: Data) -> str:
    if source.weights is not None and not source.incomplete:
        return f"No line has a weight above 0 in {source.weights}."
    if not source.gaps:
        return "There is nothing below the header."
    name, n_gaps = source.gaps.most_common(1)[0]
    return f"{name} is missing in {n_gaps:,} of {_plain(source.incomplete):,}."


def _plain(weight: float) -> float:
    """A sum of weights, as an int if it is whole."""
    return int(weight) if float(weight).is_integer() else float(weight)


def _warn_of_lost_values(fitted: Mapping[ParameterSet, Fitted]) -> None:
    """A fit depends on the data alone, so where they are silent it overwrites values that someone may have chosen."""
    lost = {parameter_set.owner.name: _lost_rows(parameter_set, outcome) for parameter_set, outcome in fitted.items()}
    names = [name for name, n_rows in lost.items() if n_rows]
    if names:
        cause = f"the data never show {plural(sum(lost.values()), 'row')} of {listing(names)}"
        consequence = (
            "the network's own values there were replaced by defaults (in a table, uniform or the prior's mean)"
        )
        warn(f"{cause}, and {consequence}. To keep all of a node's values, give it `fixed: true`")


def _lost_rows(parameter_set: ParameterSet, fitted: Fitted) -> int:
    """How many rows had values that were replaced without any data."""
    if parameter_set.numbers is None or fitted.seen is None:
        return 0
    is_lost = fitted.seen == 0
    if isinstance(parameter_set.family, RowFamily):  # its rows may have been uniform already
        is_lost &= ~np.isclose(fitted.numbers["rows"], parameter_set.numbers["rows"]).all(axis=1)
    return int(is_lost.sum())


def _new_numbers(fitted: Mapping[ParameterSet, Fitted]) -> dict[ParameterSet, Numbers]:
    """Sets that kept their values are left out, so that a plate of fixed or deterministic nodes can still grow."""
    return {
        parameter_set: outcome.numbers
        for parameter_set, outcome in fitted.items()
        if outcome.numbers is not parameter_set.numbers
    }


def _rare_rows(parameter_set: ParameterSet, fitted: Fitted) -> Iterator[RareRow]:
    """A set's rarest rows, the rarest first."""
    if fitted.seen is None:
        return
    notation = notation_of(parameter_set.family)
    owner = parameter_set.owner
    for row in _rarest(fitted.seen).tolist():
        name, filled = notation.describe_row(fitted.numbers, owner.scope, row)
        yield RareRow(owner.name, name, _plain(fitted.seen[row]), filled)


def _rare_elements(array: FittedArray) -> Iterator[RareRow]:
    for position in _rarest(array.seen).tolist():
        element = array.elements.element_name(position)
        yield RareRow(array.name, element, _plain(array.seen[position]), f"{array.values[position]:.3g}")


def _rarest(seen: Floats) -> Ints:
    """The positions of the rare ones that are listed, the rarest first."""
    rare = np.flatnonzero(seen < RARE)
    return rare[np.argsort(seen[rare], kind="stable")][:_LISTED]
