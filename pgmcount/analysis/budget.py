"""The largest value of one symbol at which a count stays within a budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count

from pgmcount import limits
from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.errors import PgmcountError
from pgmcount.model.validate import numbers_in
from pgmcount.network import Network

_SCANNED = 64


class Along:
    """A network's count as a function of one symbol."""

    def __init__(self, net: Network, symbol: str) -> None:
        self.symbol = symbol
        self.varies = symbol in net.whole_symbols
        self.net = net.rebound({symbol: None}) if self.varies else net
        self._tally = tally(self.net, quiet=True)
        self._found: dict[int, Count] = {}
        self.faults: dict[int, PgmcountError] = {}

    def bound(self, value: int) -> Network:
        return self.net.bind(**{self.symbol: value}) if self.varies else self.net

    def __call__(self, value: int) -> Count:
        """An empty count where the network is faulty at this value."""
        value = value if self.varies else 1
        if value not in self._found:
            try:
                net = self.bound(value)
                found = self._tally.parameters_at(net) or tally(net).parameters()
                if found._amount is None and net.missing:
                    raise _Unset(f"{' and '.join(net.missing)} must have a value", net.place, _hint(net.missing))
            except _Unset:
                raise
            except PgmcountError as error:
                self.faults[value], found = error, Count(None)
            self._found[value] = found
        return self._found[value]


class _Unset(PgmcountError):
    pass


def _hint(names: Iterable[str]) -> str:
    return f"Only one symbol varies. Set the others: --set {','.join(f'{name}=3' for name in names)}"


@dataclass(frozen=True)
class Largest:
    """``fits`` is ``nothing``, ``everything``, ``large`` (all values from one on), or ``some``, up to ``largest``."""

    fits: str
    largest: int | None = None
    parameters: int | None = None
    remark: str | None = None


def largest(along: Along, budget: int) -> Largest:
    """Try small values one by one and then doubling ones, and bisect after the last that fits.

    A count can fall while the symbol is below the network's other numbers, as a window's does when it outgrows its
    plate. Above them it never falls, so the search goes on at least that far.
    """

    def fits(value: int) -> bool:
        amount = along(value)._amount
        return amount is not None and amount <= budget

    expressions = (expr for e in along.net.entries for expr in (*e.index_expressions(), *e.size_expressions()))
    numbers = {number for expr in expressions for number in numbers_in(expr, along.net.env)}
    horizon = 4 * max([_SCANNED // 4, *numbers])
    beyond = min((budget + 1) * horizon**3, 10 ** (limits.DIGITS - 1))  # a count that has not grown by now never does
    tried = {
        *range(1, _SCANNED + 1),
        *(number + step for number in numbers for step in range(-2, 3) if number + step > 0),
    }
    for value in (_SCANNED << doublings for doublings in count(1)):
        tried.add(value)
        if value > beyond or (value > horizon and not fits(value)):
            break
    fitting = [value for value in sorted(tried) if fits(value)]
    if not fitting:
        unknown = all(along(value)._amount is None for value in tried)
        return Largest("nothing", remark=_why(along, 1) if unknown else None)
    low = fitting[-1]
    misses = [value for value in sorted(tried) if value < low and along(value)._amount is not None and not fits(value)]
    remark = None
    if misses:
        last = _last(lambda value: not fits(value), misses[-1], min(value for value in fitting if value > misses[-1]))
        remark = f"the last {along.symbol} below that which does not fit is {last:,}"
        if low == max(tried):
            return Largest("large", remark=f"from {along.symbol} = {last + 1:,} on")
    if low == max(tried):
        return Largest("everything")
    low = _last(fits, low, min(value for value in tried if value > low))
    high = low + 1
    return Largest("some", low, along(low).value, _why(along, high) if along(high)._amount is None else remark)


def _last(holds: Callable[[int], bool], low: int, high: int) -> int:
    """It holds at ``low``, and not at ``high``."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _why(along: Along, value: int) -> str:
    cause = along.faults[value].message if value in along.faults else "it cannot be counted"
    return f"at {along.symbol} = {value:,}, {cause.removeprefix('at these sizes, ')}"
