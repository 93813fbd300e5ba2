"""The expected number of clusters: how many distinct states some draws from one random distribution show."""

from __future__ import annotations

import numpy as np

from pgmcount.language.expressions import Env
from pgmcount.priors import Prior, Stick
from pgmcount.priors.rows import Dirichlet

_NEGLIGIBLE_DRAWS = 1e-3  # where fewer draws are expected beyond a truncation, the endless stick's formula serves
_SIMULATED_STICKS = 20_000
_SIMULATED_CELLS = 2_000_000


def expected_clusters(prior: Prior, env: Env, states: int | None, draws: int) -> float:
    """The expected number of distinct states among independent draws from one distribution that ``prior`` gives.

    Parameters
    ----------
    prior
        A Dirichlet or a stick-breaking prior.
    env
        The values of the symbols in its hyperparameters.
    states
        The number of states, or None for infinitely many.
    draws
        The number of draws.
    """
    import mpmath

    if draws == 0:
        return 0
    # The formulas subtract numbers that are nearly equal, and more nearly so with more draws.
    with mpmath.workdps(60 + len(str(draws))):
        if isinstance(prior, Dirichlet) and states:
            return _under_dirichlet(prior, env, states, draws)
        assert isinstance(prior, Stick)
        if states is None or _truncation_is_negligible(prior, env, states, draws):
            return _under_pitman_yor(prior, env, draws)
        return _by_simulation(prior, env, min(states, _SIMULATED_CELLS), draws)


def _truncation_is_negligible(prior: Stick, env: Env, states: int, draws: int) -> bool:
    return prior.is_endless and draws * prior.leftover(env, states - 1) < _NEGLIGIBLE_DRAWS


def _under_dirichlet(prior: Dirichlet, env: Env, states: int, draws: int) -> float:
    """The sum over the states of the probability that each is drawn at all."""
    import mpmath

    # One term stands for all the states of a symmetric prior, of which there may be too many to list.
    is_symmetric = not any(isinstance(given, tuple) for _, given in prior.hyper)
    n_terms = 1 if is_symmetric else states
    states_per_term = states if is_symmetric else 1

    alphas = [mpmath.mpf(alpha) for alpha in prior.concentrations(env, n_terms, 1)]
    if prior.name != "dirichlet":  # BDeu spreads one total over the states
        alphas = [alphas[0] / states]
    total = states_per_term * sum(alphas)
    never_drawn = [mpmath.rf(total - alpha, draws) / mpmath.rf(total, draws) for alpha in alphas]
    return float(states_per_term * sum(1 - probability for probability in never_drawn))


def _under_pitman_yor(prior: Stick, env: Env, draws: int) -> float:
    """The closed form for an endless stick. ``mpmath.rf`` is the rising factorial."""
    import mpmath

    alpha, discount = map(mpmath.mpf, prior.pitman_yor(env))
    if discount == 0:  # the Dirichlet process
        return float(alpha * (mpmath.digamma(alpha + draws) - mpmath.digamma(alpha)))
    ratio = mpmath.rf(alpha + discount, draws) / mpmath.rf(alpha + 1, draws - 1)
    return float((ratio - alpha) / discount)


def _by_simulation(prior: Stick, env: Env, states: int, draws: int) -> float:
    """An average over random sticks, since a truncated one has no formula. The fixed seed keeps the answer the same."""
    n_sticks = min(_SIMULATED_STICKS, _SIMULATED_CELLS // states)
    weights = prior.draw(env, np.ones(states, bool), 1, (n_sticks,), np.random.default_rng(0))  # (sticks, states)
    log_never_drawn = float(draws) * np.log1p(-np.minimum(weights, 1 - 1e-16))
    ever_drawn = -np.expm1(log_never_drawn)
    return float(ever_drawn.sum(axis=1).mean())
