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
    """An infinite entry's prior, which may stand on another entry of its label."""
    label = (other.prior for other in entries if entry.share and other.share and other.share.key == entry.share.key)
    prior = entry.prior or next(filter(None, label), None)
    if not isinstance(prior, Stick) or not prior.is_endless:
        message = f"{entry.title} has `states: inf`, which needs a stick-breaking prior with alpha"
        raise PgmcountError(message, entry.at("states"), "Add prior: {stick-breaking: 1}, or give a number of states.")
    return prior


def cut(entry: Entry, entries: Sequence[Entry], env: Env) -> int:
    """The parts of an array, and the entries of a label, must agree in size, so they take the longest of their cuts."""
    if isinstance(given := env.get(INFINITE.name), int):
        return given
    kin = [
        other
        for other in entries
        if other.states.infinite
        and (other.name == entry.name or (entry.share and other.share and other.share.key == entry.share.key))
    ]
    sticks = [stick_of(other, entries) for other in kin]
    if any(not stick.names - other.indices <= env.keys() for stick, other in zip(sticks, kin, strict=True)):
        return _TRIAL_CUT  # only a check comes here: a network is not unrolled for use without these values
    with placed(entry.at("prior")):
        return max(_cut(stick.put(env)) for stick in sticks if stick.names <= env.keys())


@lru_cache(maxsize=256)
def _cut(stick: Stick) -> int:
    return stick.cut({})


def needed_symbols(entries: Sequence[Entry]) -> set[str]:
    return {name for e in entries if e.states.infinite for name in stick_of(e, entries).names - e.indices}
