"""`fit`: a network's parameters from complete data, with its scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pgmcount.counting import walk
from pgmcount.data import selection
from pgmcount.data.source import Data
from pgmcount.declaration.declaration import Declaration
from pgmcount.errors import PgmcountError, listing, placed, plural, warn
from pgmcount.families.base import Fitted, Numbers
from pgmcount.families.rows import RowFamily
from pgmcount.fitting.estimate import Estimate, estimate
from pgmcount.fitting.pool import Pool, pool_for
from pgmcount.fitting.spool import Spool
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.network import Network, declaration_of, model_of, with_numbers
from pgmcount.notation import notation_of
from pgmcount.results import Result
from pgmcount.support import progress
from pgmcount.version import JSON_VERSION

RARE = 5  # a row that is seen fewer times is rare
_LISTED = 1000  # of the rare rows of one set


@dataclass(frozen=True)
class RareRow:
    """A row of a table, or a rule, a cause or a weight, that the data show fewer than 5 times.

    Attributes
    ----------
    node : str
        The node's name. For nodes that share their parameters, that of one of them.
    row : str
        The parents' states, the rule, the cause or the weight. It is empty for the table of a node without parents.
    seen : int or float
        How many times the data show it. Only fractional weights make it a float.
    filled : str
        The values that it got, in words.
    """

    node: str
    row: str
    seen: float
    filled: str


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The result of `fit`: a network with values, its scores, and where the data were thin.

    The scores are those of maximum likelihood, also where the values come from a prior. Only a node with a prior
    whose data allow no such estimate, as when a gaussian node's do not vary, is scored at the values that it got.

    Attributes
    ----------
    network : Network
        The network with the fitted values. It keeps its plates and its symbols.
    log_likelihood : float
        The log-likelihood of the complete rows, in nats, given the ``inputs``.
    parameters : int
        The number of free parameters.
    rows : int or float
        The number of complete rows of the data, which are those that were used. With weights, the sum of theirs.
    incomplete_rows : int or float
        Likewise for the rows that were left out, since they lack a value.
    unseen_rows : int
        How many rows of tables, rules, causes and weights the data never show.
    rarely_seen_rows : int
        How many of them the data show, but fewer than 5 times.
    rare : tuple of RareRow
        The unseen and the rarely seen rows, the rarest first, and up to 1,000 for each parameter set.
    separated : tuple of str
        The names of the nodes whose likelihood has no maximum.
    with_prior : tuple of str
        The names of the nodes whose values were estimated under a declared prior.
    inputs : tuple of str
        The names of the ``fixed`` nodes without values, which are neither fitted nor scored.
    unused_columns : tuple of str
        The names of the data's columns that were not used.
    """

    network: Network
    log_likelihood: float
    parameters: int
    rows: float
    incomplete_rows: float
    unseen_rows: int
    rarely_seen_rows: int
    rare: tuple[RareRow, ...]
    separated: tuple[str, ...]
    with_prior: tuple[str, ...]
    inputs: tuple[str, ...]
    unused_columns: tuple[str, ...] = ()

    @property
    def aic(self) -> float:
        """Akaike's information criterion, ``2 * parameters - 2 * log_likelihood``. Lower is better."""
        return 2 * (self.parameters - self.log_likelihood)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, ``parameters * log(rows) - 2 * log_likelihood``. Lower is better."""
        return self.parameters * math.log(self.rows) - 2 * self.log_likelihood

    def to_dict(self) -> dict[str, Any]:
        """The result as the command's JSON, which has the network's ``name`` in the place of the network."""
        return {
            "version": JSON_VERSION,
            "name": self.network.name,
            "log_likelihood": self.log_likelihood,
            "parameters": self.parameters,
            "aic": self.aic,
            "bic": self.bic,
            "rows": self.rows,
            "incomplete_rows": self.incomplete_rows,
            "unseen_rows": self.unseen_rows,
            "rarely_seen_rows": self.rarely_seen_rows,
            "rare": [asdict(row) for row in self.rare],
            "separated": list(self.separated),
            "with_prior": list(self.with_prior),
            "inputs": list(self.inputs),
            "unused_columns": list(self.unused_columns),
        }


def fit(net: Network, data: Any, *, weights: str | None = None, columns: Mapping[str, Any] | None = None) -> Fit:
    """Estimate a network's parameters from data, and score it.

    Estimates are by maximum likelihood. Under a declared prior they are the posterior mean, or for weights the
    posterior mode. Nodes that share their parameters pool their data, and ``fixed`` nodes keep their values.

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

    estimates = _estimate_all(model, source)
    fitted = {parameter_set: outcome.fitted for parameter_set, outcome in estimates.items()}
    _warn_of_lost_values(fitted)
    times_seen = np.concatenate([[], *(outcome.seen for outcome in fitted.values() if outcome.seen is not None)])
    rare = [row for parameter_set, outcome in fitted.items() for row in _rare_rows(parameter_set, outcome)]
    free_sets = [parameter_set for parameter_set in fitted if not parameter_set.fixed]
    inputs = [parameter_set for parameter_set in model.sets if parameter_set.is_input]
    return Fit(
        network=with_numbers(net, _new_numbers(fitted)),
        log_likelihood=sum((outcome.log_likelihood for outcome in estimates.values()), 0.0),
        parameters=walk.total(model),
        rows=_plain(source.rows),
        incomplete_rows=_plain(source.incomplete),
        unseen_rows=int((times_seen == 0).sum()),
        rarely_seen_rows=int(((times_seen > 0) & (times_seen < RARE)).sum()),
        rare=tuple(sorted(rare, key=lambda row: row.seen)),
        separated=tuple(parameter_set.owner.name for parameter_set in free_sets if fitted[parameter_set].unbounded),
        with_prior=tuple(parameter_set.owner.name for parameter_set in free_sets if parameter_set.declared_prior),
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


def _estimate_all(model: Model, source: Data) -> dict[ParameterSet, Estimate]:
    """Read the data once, and then fit each set that is no input."""
    estimates = {}
    with closing(Spool()) as spool:
        pools = [pool_for(parameter_set, spool) for parameter_set in model.sets if not parameter_set.is_input]
        _read(source, pools, spool)
        with progress.task("Fitting", len(pools)) as advance:
            for pool in pools:
                with placed(pool.parameter_set.entry.place):
                    estimates[pool.parameter_set] = estimate(pool, source.place)
                advance(1)
    return estimates


def _read(source: Data, pools: Sequence[Pool], spool: Spool) -> None:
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
    rare = np.flatnonzero(fitted.seen < RARE)
    rarest_first = rare[np.argsort(fitted.seen[rare], kind="stable")]
    for row in rarest_first[:_LISTED].tolist():
        name, filled = notation.describe_row(fitted.numbers, owner.scope, row)
        yield RareRow(owner.name, name, _plain(fitted.seen[row]), filled)
