"""`compare`: several networks side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from pgmcount.analysis.analyse import symbols_to_dict
from pgmcount.analysis.budget import Largest, largest_within
from pgmcount.analysis.compare_arguments import name_networks, read_budget, read_range
from pgmcount.analysis.count_function import CountFunction
from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.counting.time_budget import TimeBudget
from pgmcount.errors import PgmcountError, note, quote, suggest
from pgmcount.network import Network, declaration_of
from pgmcount.results import Result
from pgmcount.support.files import PathLike
from pgmcount.version import JSON_VERSION


@dataclass(frozen=True)
class Compared:
    """One network of a `Comparison`, at its own values of its symbols.

    Attributes
    ----------
    name : str
        The name that it goes by in the comparison.
    network : Network
        The network.
    parameters : Count
        Its number of free parameters.
    effective : int or None
        Its effective dimension. None unless that was asked for; with ``over``, it is in `Over` instead.
    """

    name: str
    network: Network
    parameters: Count
    effective: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """This part of the command's JSON."""
        return {
            "name": self.name,
            "symbols": symbols_to_dict(self.network),
            "parameters": self.parameters.to_dict(),
            "effective": self.effective,
        }


@dataclass(frozen=True)
class Stretch:
    """A run of a symbol's values over which the same networks have the fewest parameters.

    Attributes
    ----------
    first, last : int
        The first and the last value of the run.
    networks : tuple of str
        The names of those networks: several where they tie, and none where all are faulty.
    """

    first: int
    last: int
    networks: tuple[str, ...]


@dataclass(frozen=True)
class Over:
    """The networks' counts along a range of one symbol.

    Attributes
    ----------
    symbol : str
        The symbol that varies.
    values : tuple of int
        Its values.
    parameters : mapping of str to sequence of Count
        By each network's name, its count at each of the values. A count has no value where the network is faulty.
    smallest : tuple of Stretch
        Which networks have the fewest parameters, from the first value to the last.
    effective : mapping of str to sequence of int, or None
        By each network's name, its effective dimension at each of the values, or None where it is faulty. The whole is
        None unless it was asked for.
    """

    symbol: str
    values: tuple[int, ...]
    parameters: Mapping[str, Sequence[Count]]
    smallest: tuple[Stretch, ...]
    effective: Mapping[str, Sequence[int | None]] | None = None

    def to_dict(self) -> dict[str, Any]:
        """This part of the command's JSON."""
        parameters = {}
        for name, counts in self.parameters.items():
            parameters[name] = [{"value": count.value, "exact": count.exact, "log10": count.log10} for count in counts]
        effective = None
        if self.effective is not None:
            effective = {name: list(dimensions) for name, dimensions in self.effective.items()}
        return {
            "symbol": self.symbol,
            "values": list(self.values),
            "parameters": parameters,
            "smallest": [asdict(stretch) | {"networks": list(stretch.networks)} for stretch in self.smallest],
            "effective": effective,
        }


@dataclass(frozen=True)
class Solve:
    """How large one symbol can be in each network, within a budget.

    Attributes
    ----------
    symbol : str
        The symbol that was solved for.
    budget : int
        The most free parameters that a network may have.
    networks : mapping of str to Largest
        The answer for each network, by its name.
    """

    symbol: str
    budget: int
    networks: Mapping[str, Largest]

    def to_dict(self) -> dict[str, Any]:
        """This part of the command's JSON."""
        networks = {name: asdict(answer) for name, answer in self.networks.items()}
        return {"symbol": self.symbol, "budget": self.budget, "networks": networks}


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """The result of `compare`.

    Attributes
    ----------
    networks : tuple of Compared
        Each network with its count, in the order in which they were given.
    over : Over or None
        The counts along a range of a symbol. None unless ``over`` was given.
    solve : Solve or None
        The largest values within a budget. None unless ``budget`` and ``solve`` were given.
    """

    networks: tuple[Compared, ...]
    over: Over | None
    solve: Solve | None

    def to_dict(self) -> dict[str, Any]:
        """The result as the command's JSON."""
        return {
            "version": JSON_VERSION,
            "networks": [compared.to_dict() for compared in self.networks],
            "over": None if self.over is None else self.over.to_dict(),
            "solve": None if self.solve is None else self.solve.to_dict(),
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
    """Put the counts of several networks side by side.

    Parameters
    ----------
    nets : iterable of Network, or mapping of str to Network
        The networks. Without a mapping they go by their own names, and those of one name by their files or a number.
    over : str or mapping, optional
        One symbol and its values, as ``"M=1..50"`` or ``{"M": range(1, 51)}``. The counts are tabulated along them.
    budget : float, optional
        The most free parameters that a network may have. It goes together with ``solve``.
    solve : str, optional
        A symbol. Each network's largest value of it within ``budget`` is found.
    effective : bool, default False
        Whether to give each network's effective dimension too; with ``over``, at each of its values.
    plot : str or path, optional
        A .png, .svg or .pdf file to draw the counts along ``over`` into.

    Returns
    -------
    Comparison
        The counts. It prints as the command does, and ``to_dict()`` gives the command's JSON.

    Examples
    --------
    >>> import pgmcount
    >>> plate = {"for": "i = 1..M", "states": 2, "parents": "x[1..i-1]"}
    >>> full = pgmcount.from_dict({"symbols": ["M"], "nodes": {"x[i]": plate}})
    >>> result = pgmcount.compare({"full": full, "chain": full.localise(1)}, budget=1000, solve="M")
    >>> result.solve.networks["full"].largest, result.solve.networks["chain"].largest
    (9, 500)
    """
    named = name_networks(nets)
    if not named:
        raise PgmcountError("there are no networks to compare")
    if plot is not None and over is None:
        raise PgmcountError("a plot needs a symbol to go along", hint="Add --over M=1..50.")
    if (budget is None) != (solve is None):
        raise PgmcountError("a budget and a symbol to solve for go together", hint="Write --budget 1e6 --solve M.")

    time_budget = TimeBudget.for_entries(sum(len(declaration_of(net).entries) for net in named.values()))
    compared = []
    for name, net in named.items():
        with time_budget.in_force():
            parameters = tally(declaration_of(net)).parameters()
        _ = parameters._terms  # its formula is written first, before the table can use up the time
        dimension = _effective_dimension_at(net, {}) if effective and not over else None
        compared.append(Compared(name, net, parameters, dimension))

    table = None
    if over is not None:
        symbol, values = read_range(over)
        with time_budget.in_force():
            table = _tabulate(named, symbol, values, effective)

    solution = None
    if solve is not None and budget is not None:
        with time_budget.in_force():
            solution = _solve(named, solve, read_budget(budget))

    result = Comparison(tuple(compared), table, solution)
    if plot is not None:
        result._plot(plot)
    return result


def _effective_dimension_at(net: Network, settings: Mapping[str, int]) -> int:
    """The effective dimension with these values for symbols. A symbol that the network lacks is passed over."""
    from pgmcount.dimension.effective import effective_dimension

    own_settings = {symbol: value for symbol, value in settings.items() if symbol in net.symbols}
    return effective_dimension(net.bind(**own_settings)).dimension


def _count_functions(nets: Mapping[str, Network], symbol: str) -> dict[str, CountFunction]:
    """Each network's count as a function of ``symbol``, which must be a size in at least one of them."""
    sizes: list[str] = []
    for declaration in map(declaration_of, nets.values()):
        sizes.extend(name for name in declaration.whole_symbols if name not in declaration.list_symbols)
    if symbol not in sizes:
        hint = suggest(symbol, dict.fromkeys(sizes), "sizes")
        raise PgmcountError(f"no network has a size {quote(symbol)}", hint=hint)
    return {name: CountFunction(declaration_of(net), symbol) for name, net in nets.items()}


def _tabulate(nets: Mapping[str, Network], symbol: str, values: Sequence[int], effective: bool) -> Over:
    functions = _count_functions(nets, symbol)
    counts = {}
    for name, count_at in functions.items():
        counts[name] = count_at.along(values)

    for name, count_at in functions.items():
        if count_at.faults:
            value = next(value for value in values if value in count_at.faults)
            note(f"{name} has no count at {symbol} = {value}: {count_at.faults[value].message}")

    dimensions: dict[str, list[int | None]] | None = None
    if effective:
        dimensions = {}
        for name, net in nets.items():
            faults = functions[name].faults
            dimensions[name] = [
                None if value in faults else _effective_dimension_at(net, {symbol: value}) for value in values
            ]
    return Over(symbol, tuple(values), counts, _stretches(values, counts), dimensions)


def _stretches(values: Sequence[int], counts: Mapping[str, Sequence[Count]]) -> tuple[Stretch, ...]:
    """Cut the values into runs over which the same networks are the smallest."""

    def smallest_at(position: int) -> tuple[str, ...]:
        amounts = {name: row[position]._amount for name, row in counts.items() if row[position]._amount is not None}
        least = min(amounts.values(), default=None)
        return tuple(name for name, amount in amounts.items() if amount == least)

    stretches = []
    for names, run in groupby(range(len(values)), smallest_at):
        positions = list(run)
        stretches.append(Stretch(values[positions[0]], values[positions[-1]], names))
    return tuple(stretches)


def _solve(nets: Mapping[str, Network], symbol: str, budget: int) -> Solve:
    functions = _count_functions(nets, symbol)
    answers = {name: largest_within(count_at, budget) for name, count_at in functions.items()}
    return Solve(symbol, budget, answers)
