"""Several networks side by side."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from pgmcount import limits
from pgmcount.analysis.analyse import json_setting
from pgmcount.analysis.budget import Along, Largest, largest
from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.errors import PgmcountError, note, quote, suggest
from pgmcount.language import expressions
from pgmcount.network import Network
from pgmcount.results import Result
from pgmcount.support.files import PathLike
from pgmcount.version import JSON_VERSION


@dataclass(frozen=True)
class Compared:
    name: str
    network: Network
    parameters: Count
    effective: int | None = None

    def to_dict(self) -> dict[str, Any]:
        symbols = {name: json_setting(value) for name, value in self.network.symbols.items()}
        return {
            "name": self.name,
            "symbols": symbols,
            "parameters": self.parameters.to_dict(),
            "effective": self.effective,
        }


@dataclass(frozen=True)
class Stretch:
    """From ``first`` to ``last``, these networks have the fewest parameters."""

    first: int
    last: int
    networks: tuple[str, ...]


@dataclass(frozen=True)
class Over:
    symbol: str
    values: tuple[int, ...]
    parameters: Mapping[str, Sequence[Count]]  # by network; a count is empty where the network is faulty
    smallest: tuple[Stretch, ...]
    effective: Mapping[str, Sequence[int | None]] | None = None

    def to_dict(self) -> dict[str, Any]:
        numbers = {
            name: [{"value": c.value, "exact": c.exact, "log10": c.log10} for c in counts]
            for name, counts in self.parameters.items()
        }
        smallest = [{**asdict(stretch), "networks": list(stretch.networks)} for stretch in self.smallest]
        ranks = self.effective and {name: list(row) for name, row in self.effective.items()}
        return {
            "symbol": self.symbol,
            "values": list(self.values),
            "parameters": numbers,
            "smallest": smallest,
            "effective": ranks,
        }


@dataclass(frozen=True)
class Solve:
    symbol: str
    budget: int
    networks: Mapping[str, Largest]

    def to_dict(self) -> dict[str, Any]:
        return {
            "symbol": self.symbol,
            "budget": self.budget,
            "networks": {k: asdict(v) for k, v in self.networks.items()},
        }


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    networks: tuple[Compared, ...]
    over: Over | None
    solve: Solve | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "networks": [one.to_dict() for one in self.networks],
            "over": self.over and self.over.to_dict(),
            "solve": self.solve and self.solve.to_dict(),
        }


def compare(
    nets: Iterable[Network] | Mapping[str, Network],
    *,
    over: str | Mapping[str, Iterable[int]] | None = None,
    budget: float | None = None,
    solve: str | None = None,
    effective: bool = False,
    plot: PathLike | None = None,
) -> Comparison:
    """Put networks side by side.

    Parameters
    ----------
    nets
        The networks, or a mapping from names to them.
    over
        ``"M=1..50"`` or ``{"M": range(1, 51)}``: tabulate the counts, and say where each is the smallest.
    budget, solve
        Find each network's largest value of the symbol ``solve`` with at most ``budget`` parameters.
    effective
        Give each network's effective dimension too; with ``over``, at each of its values.
    plot
        Draw the counts along ``over`` into this .png, .svg or .pdf file.
    """
    named = dict(nets) if isinstance(nets, Mapping) else _named(list(nets))
    if not named:
        raise PgmcountError("there are no networks to compare")
    if plot is not None and over is None:
        raise PgmcountError("a plot needs a symbol to go along", hint="Add --over M=1..50.")
    if (budget is None) != (solve is None):
        raise PgmcountError("a budget and a symbol to solve for go together", hint="Write --budget 1e6 --solve M.")
    result = Comparison(
        tuple(
            Compared(name, net, tally(net).parameters(), _rank(net) if effective and not over else None)
            for name, net in named.items()
        ),
        None if over is None else _over(named, *_range(over), effective),
        None if solve is None else _solve(named, solve, budget),
    )
    if plot is not None:
        result._plot(plot)
    return result


def _rank(net: Network, **values: int) -> int:
    from pgmcount.dimension.effective import effective_dimension

    return effective_dimension(net.bind(**{k: v for k, v in values.items() if k in net.symbols})).dimension


def _named(nets: list[Network]) -> dict[str, Network]:
    """Networks of one name are told apart by their files, or else by a number."""
    names = [net.name or f"network {n}" for n, net in enumerate(nets, 1)]
    repeats = Counter(names)
    names = [str(net.place) if repeats[name] > 1 and net.place else name for name, net in zip(names, nets, strict=True)]
    repeats = Counter(names)
    return {
        f"{name} ({n})" if repeats[name] > 1 else name: net
        for n, (name, net) in enumerate(zip(names, nets, strict=True), 1)
    }


def _range(over: str | Mapping[str, Iterable[int]]) -> tuple[str, Sequence[int]]:
    hint = f"Write M=1..50: one symbol, and from 1 to {limits.COMPARED:,} whole numbers of 1 or more."
    try:
        if isinstance(over, str) and (match := re.fullmatch(r"\s*(\w+)\s*=(.+?)\.\.(.+)", over)):
            first, last = (expressions.parse(end, ()).integer({}) for end in match.group(2, 3))
            over = {match[1]: range(first, min(last, first + limits.COMPARED) + 1)}
        ((symbol, values),) = over.items()  # type: ignore[union-attr]
        numbers = [int(value) for value in values]
    except (AttributeError, ValueError, TypeError, PgmcountError):
        raise PgmcountError(f"{quote(str(over))} is not a range of a symbol", hint=hint) from None
    if not 0 < len(numbers) <= limits.COMPARED or min(numbers) < 1:
        raise PgmcountError(f"the range of {symbol} is empty, too long, or starts below 1", hint=hint)
    return symbol, numbers


def _along(nets: Mapping[str, Network], symbol: str) -> dict[str, Along]:
    known = {name: None for net in nets.values() for name in net.whole_symbols if name not in net.list_symbols}
    if symbol not in known:
        raise PgmcountError(f"no network has a size {quote(symbol)}", hint=suggest(symbol, known, "sizes"))
    return {name: Along(net, symbol) for name, net in nets.items()}


def _over(nets: Mapping[str, Network], symbol: str, values: Sequence[int], effective: bool) -> Over:
    functions = _along(nets, symbol)
    counts = {name: [along(value) for value in values] for name, along in functions.items()}
    for name, along in functions.items():
        for value, fault in list(along.faults.items())[:1]:
            note(f"{name} has no count at {symbol} = {value}: {fault.message}")

    def winners(n: int) -> tuple[str, ...]:
        amounts = {name: row[n]._amount for name, row in counts.items() if row[n]._amount is not None}
        return tuple(name for name, amount in amounts.items() if amount == min(amounts.values()))

    runs = [(names, list(positions)) for names, positions in groupby(range(len(values)), winners)]
    smallest = tuple(Stretch(values[at[0]], values[at[-1]], names) for names, at in runs)
    ranks = {
        name: [None if value in functions[name].faults else _rank(net, **{symbol: value}) for value in values]
        for name, net in (nets.items() if effective else ())
    }
    return Over(symbol, tuple(values), counts, smallest, ranks or None)


def _solve(nets: Mapping[str, Network], symbol: str, budget: Any) -> Solve:
    if isinstance(budget, str) or not 0 <= budget < 10**limits.DIGITS:
        raise PgmcountError(f"the budget cannot be {budget!r}", hint="Give a number, 0 or more.")
    return Solve(
        symbol, int(budget), {name: largest(along, int(budget)) for name, along in _along(nets, symbol).items()}
    )
