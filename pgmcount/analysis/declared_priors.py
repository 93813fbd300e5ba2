"""What a network's priors come to: the mass that a truncation loses, and the clusters that some rows will show."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgmcount.counting.method import tally
from pgmcount.declaration import infinite
from pgmcount.declaration.entries import Entry, States
from pgmcount.errors import PgmcountError, warn
from pgmcount.language.expressions import Env, MissingValue, constant
from pgmcount.model.unroll import length
from pgmcount.network import Network
from pgmcount.priors import Prior, Stick
from pgmcount.priors.rows import Dirichlet

_NOTICED = 1e-3  # a truncation that declares no tolerance gets a warning when it loses this much
_SIMULATED_CELLS = 2_000_000
_MOST_STATES = 10**18


@dataclass(frozen=True)
class DeclaredPrior:
    """A figure is None where it does not apply, or where a symbol that it needs has no value."""

    nodes: str
    prior: str
    hyperparameters: dict[str, Any]  # each as it is written, and its value
    states: int | None = None  # of a stick; for an infinite one, where sampling cuts it
    infinite: bool = False
    leftover: float | None = None  # the mass that is expected beyond the last break
    tolerance: float | None = None
    states_needed: int | None = None  # for the tolerance
    clusters: float | None = None  # the states that so many rows are expected to show


def declared(net: Network, rows: int | None) -> dict[Entry, DeclaredPrior]:
    return dict(_declared(net, rows))


def _declared(net: Network, rows: int | None) -> Iterator[tuple[Entry, DeclaredPrior]]:
    for entry in net.entries:
        if prior := infinite.stick_of(entry, net.entries) if entry.states.infinite else entry.prior:
            found = DeclaredPrior(entry.title, prior.name, _hyper(prior, net.env), infinite=entry.states.infinite)
            try:
                size = None if entry.states.infinite else entry.states.size.integer(net.env)
                if isinstance(prior, Stick):
                    found = _with_truncation(found, entry, prior, net.env, size)
                if rows is not None and (isinstance(prior, Stick) or _is_mixture(entry)):
                    found = replace(found, clusters=clusters(prior, net.env, size, rows * _draws_per_row(net, entry)))
            except MissingValue:
                pass
            yield entry, found


def _hyper(prior: Prior, env: Env) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, given in prior.hyper:
        exprs = given if isinstance(given, tuple) else (given,)
        values = [expr.real(env) for expr in exprs] if all(expr.names <= env.keys() for expr in exprs) else None
        if isinstance(given, tuple):
            found[key] = {"written": f"[{', '.join(map(str, exprs))}]", "value": values}
        else:
            found[key] = {"written": str(given), "value": values and values[0]}
    return found


def _with_truncation(found: DeclaredPrior, entry: Entry, prior: Stick, env: Env, size: int | None) -> DeclaredPrior:
    states = size or prior.cut(env)
    found = replace(found, states=states, leftover=prior.leftover(env, states - 1))
    if not prior.is_endless:
        return found
    tolerance = prior.number("tolerance", env)
    limit = tolerance if size is None or "tolerance" in dict(prior.hyper) else _NOTICED
    if found.leftover is not None and found.leftover >= limit and not entry.states.names:
        enough = prior.states_for(env, limit, _MOST_STATES)
        fix = (
            f"{enough:,} states would leave less than {limit:g}" if enough < _MOST_STATES else "use a smaller discount"
        )
        lost = f"{states - 1:,} breaks leave {share(found.leftover)} of the mass to the last state"
        warn(f"the truncation of {entry.title} is too short: {lost}; {fix}", entry.at("states"))
    needed = prior.states_for(env, tolerance, _MOST_STATES)
    return replace(found, tolerance=tolerance, states_needed=needed if needed < _MOST_STATES else None)


def share(mass: float) -> str:
    return f"{mass:.0%}" if mass >= 0.095 else f"{100 * mass:.2g}%" if mass >= 1e-4 else f"{mass:.2g}"


def _is_mixture(entry: Entry) -> bool:
    return isinstance(entry.prior, Dirichlet) and not entry.parents and not entry.states.names and not entry.values


def _draws_per_row(net: Network, entry: Entry) -> int:
    """A shared plate of roots draws from its stick once for each node."""
    if not entry.share or entry.parents:
        return 1
    labelled = frozenset().union(*(subscript.names for subscript in entry.share.subscripts))
    return max(1, math.prod(length(span.integers(net.env)) for index, span in entry.plate if index not in labelled))


def clusters(prior: Prior, env: Env, states: int | None, n: int) -> float:
    """The distinct states that n draws from one random row are expected to show."""
    import mpmath

    if n == 0:
        return 0
    with mpmath.workdps(60 + len(str(n))):
        if isinstance(prior, Dirichlet) and states:
            listed = any(isinstance(given, tuple) for _, given in prior.hyper)
            alphas = [mpmath.mpf(a) for a in prior.concentrations(env, states if listed else 1, 1)]
            alphas = alphas if prior.name == "dirichlet" else [alphas[0] / states]
            repeats = 1 if listed else states
            total = repeats * sum(alphas)
            return float(repeats * sum(1 - mpmath.rf(total - a, n) / mpmath.rf(total, n) for a in alphas))
        assert isinstance(prior, Stick)
        if states and not (prior.is_endless and n * prior.leftover(env, states - 1) < 1e-3):
            return _simulated(prior, env, min(states, _SIMULATED_CELLS), n)
        alpha, d = map(mpmath.mpf, prior.pitman_yor(env))
        if d == 0:
            return float(alpha * (mpmath.digamma(alpha + n) - mpmath.digamma(alpha)))
        return float((mpmath.rf(alpha + d, n) / mpmath.rf(alpha + 1, n - 1) - alpha) / d)


def _simulated(prior: Stick, env: Env, states: int, n: int) -> float:
    """A stick that is cut short has no formula. The seed is fixed, so the answer is always the same."""
    size = (min(20_000, _SIMULATED_CELLS // states),)
    weights = prior.draw(env, np.ones(states, bool), 1, size, np.random.default_rng(0))
    return float(-np.expm1(float(n) * np.log1p(-np.minimum(weights, 1 - 1e-16))).sum(1).mean())


def parameters_in_use(net: Network, priors: dict[Entry, DeclaredPrior]) -> int | None:
    """The count when each mixture has just the clusters that it is expected to show."""
    sizes: dict[str, int] = {}
    for entry, prior in priors.items():
        if prior.clusters is not None and not entry.values:
            sizes[entry.name] = max(sizes.get(entry.name, 1), round(prior.clusters))
    if not sizes:
        return None
    entries = [replace(e, states=States(constant(sizes[e.name]))) if e.name in sizes else e for e in net.entries]
    try:
        return tally(net.with_entries(entries), quiet=True).parameters().value
    except PgmcountError:
        return None  # a node that shares with one of them has kept its size
