"""`fit`: a network's parameters from complete data, with its scores."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pgmcount.counting import walk
from pgmcount.data import columns
from pgmcount.data.source import Data
from pgmcount.errors import PgmcountError, listing, placed, warn
from pgmcount.families.base import Fitted, Parameters, Task
from pgmcount.fitting.pool import Pool, Spool
from pgmcount.model.filled import with_parameters
from pgmcount.model.sets import ParameterSet
from pgmcount.network import Network, state_names
from pgmcount.results import Result
from pgmcount.support import progress
from pgmcount.version import JSON_VERSION

RARE = 5
_LISTED = 1000  # of the rare rows of one set


@dataclass(frozen=True)
class RareRow:
    node: str
    row: str  # the parents' states, a rule or a cause; empty for a node without parents
    seen: int
    filled: str  # what was put there, in words


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The result of `fit`. The scores are those of maximum likelihood, also where the values come from a prior."""

    network: Network
    log_likelihood: float
    parameters: int
    rows: int
    incomplete_rows: int
    unseen_rows: int  # of the tables
    rarely_seen_rows: int
    rare: tuple[RareRow, ...]  # those two kinds, up to 1,000 for each set
    separated: tuple[str, ...]
    with_prior: tuple[str, ...]
    inputs: tuple[str, ...]

    @property
    def aic(self) -> float:
        return 2 * (self.parameters - self.log_likelihood)

    @property
    def bic(self) -> float:
        return self.parameters * math.log(self.rows) - 2 * self.log_likelihood

    def to_dict(self) -> dict[str, Any]:
        numbers = ("log_likelihood", "parameters", "aic", "bic", "rows", "incomplete_rows")
        return {
            "version": JSON_VERSION,
            "name": self.network.name,
            **{key: getattr(self, key) for key in (*numbers, "unseen_rows", "rarely_seen_rows")},
            "rare": [asdict(row) for row in self.rare],
            **{key: list(getattr(self, key)) for key in ("separated", "with_prior", "inputs")},
        }


def fit(net: Network, data: Any) -> Fit:
    """Estimate a network's parameters from data, and score it.

    ``data`` is the path of a CSV or Parquet file, a DataFrame, an Arrow table, or the rows of `sample`. Incomplete rows
    are left out. Estimates are by maximum likelihood; under a declared prior, its posterior mean, or mode for weights.

    >>> import pgmcount
    >>> net = pgmcount.loads("nodes: {Rain: {states: [no, yes], table: [0.8, 0.2]}}")
    >>> fit(net, pgmcount.sample(net, 100_000, seed=0)).network.table("Rain").round(2)
    array([0.8, 0.2])
    """
    _check(net)
    source = Data(data, columns.fields(node.variable for node in net.unrolled.nodes.values()))
    sets = [one for one in net.unrolled.sets if not one.is_input]
    fitted, likelihood = {}, 0.0
    with closing(Spool()) as spool:
        pools = {one: Pool(one, spool) for one in sets}
        _read(source, list(pools.values()), spool)
        with progress.task("Fitting", len(sets)) as advance:
            for one, pool in pools.items():
                with placed(one.owner.entry.place):
                    fitted[one], value = _fit_set(one, pool, source)
                likelihood += value
                advance(1)
    seen = np.concatenate([[], *(found.seen for found in fitted.values() if found.seen is not None)])
    return Fit(
        with_parameters(net, {one: found.parameters for one, found in fitted.items() if not one.fixed}),
        likelihood,
        sum(walk.counts_by_set(net.unrolled).values()),
        source.rows,
        source.incomplete,
        int((seen == 0).sum()),
        int(((seen > 0) & (seen < RARE)).sum()),
        tuple(sorted((row for pair in fitted.items() for row in _rare(*pair)), key=lambda row: row.seen)),
        tuple(one.owner.name for one, found in fitted.items() if found.unbounded),
        tuple(one.owner.name for one in sets if one.prior_owner.entry.prior and not one.fixed),
        tuple(node.name for one in net.unrolled.sets if one.is_input for node in one.nodes),
    )


def _check(net: Network) -> None:
    for entry in net.entries:
        if entry.states.infinite:
            message = f"{entry.title} has infinitely many states, which cannot be fitted"
            raise PgmcountError(message, entry.at("states"), "Give it a number of states.")
    if hidden := [node for node in net.unrolled.nodes.values() if net.is_hidden(node)]:
        message = f"fit needs every node observed, but these are hidden: {listing(node.name for node in hidden)}"
        raise PgmcountError(message, hidden[0].entry.at("hidden"), "If the data have their columns, remove `hidden`.")
    for node in net.unrolled.nodes.values():
        state_names(node)


def _read(source: Data, pools: list[Pool], spool: Spool) -> None:
    spooled = {name for pool in pools for name in pool.spooled}
    with progress.task("Reading", None) as advance:
        for block in source.blocks():
            for pool in pools:
                pool.add(block)
            if spooled:
                spool.add({name: block[name] for name in spooled})
            advance(1)
    if not source.rows:
        worst = [f"{name} is missing in {n:,} of {source.incomplete:,}." for name, n in source.gaps.most_common(1)]
        hint = worst[0] if worst else "There is nothing below the header."
        raise PgmcountError("the data have no complete row", source.place, hint)


def _fit_set(one: ParameterSet, pool: Pool, source: Data) -> tuple[Fitted, float]:
    """The estimate, and the maximum of the log-likelihood."""
    if one.fixed:
        return Fitted(one.parameters), _log_likelihood(one.parameters, pool, source)
    prior, env = one.prior_owner.entry.prior, one.prior_owner.env
    task = Task(pool, one.owner.scope, one.parameters.structure, tame=not prior)
    best = one.family.fit(task)
    value = _log_likelihood(best.parameters, pool, source)
    if prior:
        found = one.family.fit(task._replace(prior=prior, env=env))
        return found._replace(unbounded=best.unbounded), value
    if best.unbounded:
        warn(f"{one.owner.name} {best.unbounded}", one.owner.entry.place)
    return best._replace(parameters=best.tamed or best.parameters), value


def _log_likelihood(parameters: Parameters, pool: Pool, source: Data) -> float:
    total = 0.0
    for part in pool:
        terms = part.family.log_likelihoods(parameters, part)
        if not np.isfinite(terms).all():
            case, state = np.argwhere(~np.isfinite(terms))[0].tolist()
            pairs = zip(
                (*part.scope.parents, part.scope.node), (*(c[case] for c in part.cases.parents), state), strict=True
            )
            states = listing(f"{variable.name} = {variable.states[k]}" for variable, k in pairs if variable.states)
            message = f"the data have rows with {states}, which {part.scope.node.name} makes impossible"
            raise PgmcountError(message, hint=f"Mend those rows of {source.place}, or let the network allow them.")
        total += float(terms.sum())
    return total


def _rare(one: ParameterSet, found: Fitted) -> Iterator[RareRow]:
    if found.seen is None:
        return
    rare = np.flatnonzero(found.seen < RARE)
    for row in rare[np.argsort(found.seen[rare], kind="stable")][:_LISTED].tolist():
        name, filled = one.family.describe_row(found.parameters, one.owner.scope, row)
        yield RareRow(one.owner.name, name, int(found.seen[row]), filled)
