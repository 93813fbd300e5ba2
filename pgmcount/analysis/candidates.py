"""The networks that `compare` fits: each one that it is given, at each value of a symbol."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pgmcount.analysis.compare_arguments import read_range, require_size
from pgmcount.errors import PgmcountError, warn
from pgmcount.network import Network


class Candidate(NamedTuple):
    """One network to fit."""

    name: str
    settings: Mapping[str, int]  # the value of the symbol that is compared over, if the network has it
    network: Network

    @property
    def label(self) -> str:
        return label_of(self.name, self.settings)


def label_of(name: str, settings: Mapping[str, int]) -> str:
    """What a message calls a candidate, as in ``classes at K = 3``."""
    return name + "".join(f" at {symbol} = {value}" for symbol, value in settings.items())


def candidates_of(nets: Mapping[str, Network], over: str | Mapping[str, Iterable[int]] | None) -> list[Candidate]:
    """A network that lacks the symbol comes once. One that is faulty at some of its values is left out at those."""
    if over is None:
        return [Candidate(name, {}, net) for name, net in nets.items()]
    symbol, values = read_range(over)
    require_size(nets, symbol)
    candidates = []
    for name, net in nets.items():
        if symbol in net.symbols:
            candidates += _along(name, net, symbol, values)
        else:
            candidates.append(Candidate(name, {}, net))
    return candidates


def _along(name: str, net: Network, symbol: str, values: Iterable[int]) -> list[Candidate]:
    candidates = []
    faults = {}
    for value in dict.fromkeys(values):
        try:
            candidates.append(Candidate(name, {symbol: value}, net.bind(**{symbol: value})))
        except PgmcountError as fault:
            faults[label_of(name, {symbol: value})] = fault
    if not candidates:
        raise next(iter(faults.values()))
    for label, error in faults.items():
        warn_left_out(label, error)
    return candidates


def warn_left_out(label: str, reason: PgmcountError) -> None:
    """Say why a candidate has no line in the table."""
    warn(f"{label} is left out: {reason.message}. {reason.hint or ''}".rstrip())
