"""`states: inf`: where the stick is cut when the network is unrolled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from pgmcount.declaration.entries import INFINITE, Entry
from pgmcount.errors import PgmcountError, placed
from pgmcount.language.expressions import Env
from pgmcount.priors import Stick

_TRIAL_CUT = 3


def stick_of(entry: Entry, entries: Sequence[Entry]) -> Stick:
    """The prior of an infinite entry, which may stand on another of the ``entries`` that has its label."""
    priors_of_label = (other.prior for other in entries if other.prior and _share_a_label(entry, other))
    prior = entry.prior or next(priors_of_label, None)
    if not isinstance(prior, Stick) or not prior.is_endless:
        message = f"{entry.title} has `states: inf`, which needs a stick-breaking prior with alpha"
        raise PgmcountError(message, entry.at("states"), "Add prior: {stick-breaking: 1}, or give a number of states.")
    return prior


def cut(entry: Entry, entries: Sequence[Entry], env: Env) -> int:
    """The number of states that stand in for an entry's infinitely many.

    The parts of an array, and the entries of a label, must agree in size, so they take the longest of their cuts.
    """
    if isinstance(chosen := env.get(INFINITE.name), int):
        return chosen
    sticks = []
    for other in entries:
        if other.states.infinite and (other.name == entry.name or _share_a_label(entry, other)):
            sticks.append(stick_of(other, entries))
            if not sticks[-1].names - other.indices <= env.keys():
                return _TRIAL_CUT  # only a check comes here: a network is not unrolled for use without these values
    with placed(entry.at("prior")):
        return max(_cut(stick.put(env)) for stick in sticks if stick.names <= env.keys())


def needed_symbols(entries: Sequence[Entry]) -> set[str]:
    """The symbols that the cuts depend on."""
    needed: set[str] = set()
    for entry in entries:
        if entry.states.infinite:
            needed |= stick_of(entry, entries).names - entry.indices
    return needed


def _share_a_label(entry: Entry, other: Entry) -> bool:
    return entry.share is not None and other.share is not None and entry.share.key == other.share.key


@lru_cache(maxsize=256)
def _cut(stick: Stick) -> int:
    return stick.cut({})
