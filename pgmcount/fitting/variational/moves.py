"""Changes to the number of clusters, which the ascent alone makes slowly or never.

Each is proposed as the statistics of a new set of clusters. The search keeps it only if the bound then rises.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from pgmcount import limits
from pgmcount.fitting.variational.mixture import Mixture, Posterior
from pgmcount.fitting.variational.partitions import along_principal_axis, by_nearest_centre, statistics_of
from pgmcount.support.arrays import Floats

_MEMBER = 0.01  # the least responsibility of a cluster for a row that takes part in its split
_SPLIT_STEPS = 8
_SPLIT_TOLERANCE = 1e-4
_WORST_SHARE = 0.05  # of a cluster's rows, which may found another
_PIECES = 4  # in the split for several groups on a grid, which no cut in two would improve
_REMOVALS = 2  # the smallest clusters, each of which the mixture tries to do without


class _Move(NamedTuple):
    gain: float  # in the bound, while the other clusters stay as they are
    old: list[int]
    new: Floats  # the statistics of the clusters that replace those


def proposals(mixture: Mixture, posterior: Posterior, rng: np.random.Generator) -> Iterator[Floats]:
    """The cheap and promising ones come first. Later ones are worked out only if those are turned down."""
    responsibilities, _ = mixture.responsibilities(posterior)
    n_clusters = len(responsibilities)
    merges = _merges(mixture, posterior, responsibilities)
    yield from _promising(posterior, merges)
    splits = _splits(mixture, posterior, responsibilities, rng)
    yield from _promising(posterior, splits)

    # Where clusters overlap, a move may pay only after the others have adapted to it.
    for moves in (merges, splits):
        if moves and moves[0].gain <= 0:
            yield _applied(posterior, moves[:1])
    for cluster in np.argsort(posterior.counts)[: min(_REMOVALS, n_clusters - 1)]:
        yield np.delete(posterior.statistics, cluster, axis=0)


def _promising(posterior: Posterior, moves: list[_Move]) -> Iterator[Floats]:
    """All the moves that gain and touch different clusters, together; and then the best alone."""
    chosen: list[_Move] = []
    touched: set[int] = set()
    n_clusters = len(posterior.counts)
    for move in moves:
        n_after = n_clusters + len(move.new) - len(move.old)
        if move.gain > 0 and touched.isdisjoint(move.old) and n_after <= limits.CLUSTERS:
            n_clusters = n_after
            chosen.append(move)
            touched.update(move.old)
    if len(chosen) > 1:
        yield _applied(posterior, chosen)
    if chosen:
        yield _applied(posterior, chosen[:1])


def _applied(posterior: Posterior, moves: list[_Move]) -> Floats:
    old = [cluster for move in moves for cluster in move.old]
    return np.vstack([np.delete(posterior.statistics, old, axis=0), *(move.new for move in moves)])


def _merges(mixture: Mixture, posterior: Posterior, responsibilities: Floats) -> list[_Move]:
    """Each cluster with the one that shares most of its rows. The best comes first."""
    if len(responsibilities) == 1:
        return []
    overlaps = (responsibilities * mixture.weights) @ responsibilities.T
    np.fill_diagonal(overlaps, -1)
    pairs = {(min(pair), max(pair)) for pair in enumerate(overlaps.argmax(1).tolist())}
    entropies = entr(responsibilities) @ mixture.weights
    moves = []
    for first, second in sorted(pairs):
        pair = [first, second]
        move = _Move(0, pair, posterior.statistics[pair].sum(0, keepdims=True))
        lost_entropy = entropies[pair].sum() - entr(responsibilities[pair].sum(0)) @ mixture.weights
        merged = mixture.posterior(_applied(posterior, [move]))
        moves.append(move._replace(gain=merged.log_evidence - posterior.log_evidence - lost_entropy))
    return sorted(moves, key=lambda move: -move.gain)


def _splits(mixture: Mixture, posterior: Posterior, responsibilities: Floats, rng: np.random.Generator) -> list[_Move]:
    """Each cluster cut up, which lengthens the stick. The best comes first."""
    moves = []
    for cluster, shares in enumerate(responsibilities):
        rows = np.flatnonzero(shares > _MEMBER)
        if len(rows) < 2:
            continue
        members = mixture.where(rows, mixture.weights[rows] * shares[rows])
        own = slice(cluster, cluster + 1)
        others = np.delete(posterior.statistics, cluster, axis=0)
        whole = members.statistics(np.ones((1, len(rows))), posterior, own)
        unsplit = members.posterior(np.vstack([others, whole])).log_evidence

        scores = members.log_scores(posterior, own)[0]
        n_worst = int(_WORST_SHARE * len(rows))
        fits_worst = scores <= np.partition(scores, n_worst)[n_worst]
        for labels in (along_principal_axis(members, rng), fits_worst, by_nearest_centre(members, _PIECES, rng)):
            start = members.posterior(np.vstack([others, statistics_of(members, labels)]))
            split, _ = members.ascend(start, _SPLIT_TOLERANCE, _SPLIT_STEPS, unsplit, len(others))
            pieces = split.posterior.statistics[len(others) :]
            if len(pieces) > 1 and len(others) + len(pieces) <= limits.CLUSTERS:
                moves.append(_Move(split.bound - unsplit, [cluster], pieces))
    return sorted(moves, key=lambda move: -move.gain)
