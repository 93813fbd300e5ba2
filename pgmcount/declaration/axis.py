"""The index that runs down the lines of the long layout: the first one of some arrays."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pgmcount.declaration import affine
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry, Span
from pgmcount.errors import PgmcountError, listing
from pgmcount.language.expressions import Expr

_OPEN_END = "the length"  # no file can name this symbol


@dataclass(frozen=True)
class Axis:
    """Which arrays run down the lines, and from where to where.

    Attributes
    ----------
    arrays
        Their names, hidden ones too.
    first
        The lowest first index of any of them, which is that of a sequence's first line.
    symbol, offset
        With n steps, ``symbol`` is ``n + offset``. It is None if numbers end all the arrays.
    fixed_length
        The number of steps that every sequence must have, because an array ends at a number.
    """

    arrays: frozenset[str]
    first: int
    symbol: str | None
    offset: int
    fixed_length: int | None

    def settings(self, n_steps: int) -> dict[str, int]:
        """The symbol's value for a sequence of this length."""
        return {} if self.symbol is None else {self.symbol: n_steps + self.offset}


def axis_of(declaration: Declaration, arrays: Collection[str], outside: Collection[str] = ()) -> Axis:
    """The axis of these ``arrays``, and of any other that ends as they do and is not said to be ``outside``."""
    spans = {entry: _first_span(entry) for entry in declaration.entries if entry.subscripts}
    symbol = _length_symbol(
        declaration, [span for entry, span in spans.items() if entry.plate and entry.name in arrays]
    )
    declaration.require(name for name in declaration.whole_symbols if name != symbol)
    env = {name: value for name, value in declaration.env.items() if name != symbol}
    spans = {entry: span.put(env) for entry, span in spans.items()}

    if symbol is None:
        last = max(span.high.integer(env) for entry, span in spans.items() if entry.name in arrays)
        reaching_the_end = {entry.name for entry, span in spans.items() if span.high.integer(env) == last}
    else:
        reaching_the_end = {entry.name for entry, span in spans.items() if symbol in span.high.names}
    if symbol is not None and (mixed := reaching_the_end.intersection(outside)):
        message = (
            f"the data have {listing(sorted(arrays))} in the long layout, but {listing(sorted(mixed))} in the wide one"
        )
        raise PgmcountError(message, hint=f"Give all the arrays that end at {symbol} in one layout.")
    along = frozenset({*arrays, *reaching_the_end.difference(outside)})
    spans = {entry: span for entry, span in spans.items() if entry.name in along}
    lows = [span.low.integer(env) for span in spans.values() if not span.low.names]
    if not lows:
        raise _no_long_layout(next(iter(spans)), "start at a number")
    first = min(lows)

    fixed_ends = [
        span.high.integer(env) for entry, span in spans.items() if symbol is None or entry.name not in reaching_the_end
    ]
    fixed_length = max(fixed_ends) - first + 1 if fixed_ends else None
    if symbol is None:
        return Axis(along, first, None, 0, fixed_length)
    beyond_symbol = []
    for entry, span in spans.items():
        if span.high.names:
            distance = affine.gap(span.high, Expr("name", name=symbol))
            if distance is not None:
                beyond_symbol.append(distance)
            elif span.high.op != "min":  # such an end stays within the others
                raise _no_long_layout(entry, f"end at {symbol}, give or take a number")
    return Axis(along, first, symbol, first - 1 - max(beyond_symbol), fixed_length)


def longest_arrays(declaration: Declaration) -> set[str]:
    """The arrays that run down the lines where no header says so: those with a symbol, or the longest."""
    spans = {entry: _first_span(entry) for entry in declaration.entries if entry.subscripts}
    plates = [entry for entry in spans if entry.plate]
    looking_back = [entry for entry in plates if any(0 in parent.loose for parent in entry.parents)]
    symbol = _length_symbol(declaration, [spans[entry] for entry in looking_back or plates])
    if symbol is not None:
        return {entry.name for entry, span in spans.items() if symbol in span.high.names}
    declaration.require(declaration.whole_symbols)
    ends = {entry: span.high.integer(declaration.env) for entry, span in spans.items()}
    last = max([end for entry, end in ends.items() if not entry.hidden] or ends.values(), default=0)
    return {entry.name for entry, end in ends.items() if end == last}


def with_open_end(declaration: Declaration, axis: Axis) -> tuple[Declaration, Axis]:
    """The same network with a symbol in the place of the numbers that end its arrays, so that it can be made short."""
    assert axis.symbol is None and axis.fixed_length is not None
    last = axis.first + axis.fixed_length - 1
    along = [entry for entry in declaration.entries if entry.name in axis.arrays]
    ends = {entry: _first_span(entry).high.integer(declaration.env) for entry in along}
    array_ends = {entry.name: ends[entry] for entry in sorted(along, key=ends.__getitem__)}

    def opened(entry: Entry) -> Entry:
        if entry not in ends or ends[entry] < array_ends[entry.name]:
            return entry
        time = entry.subscripts[0]
        end = affine.combine((1, Expr("name", name=_OPEN_END)), (1, ends[entry] - last))
        plate = [(index, Span(span.low, end) if index == time.name else span) for index, span in entry.plate]
        return replace(entry, plate=tuple(plate))

    symbols = {**declaration.symbols, _OPEN_END: last}
    opened_declaration = replace(declaration, entries=tuple(map(opened, declaration.entries)), symbols=symbols)
    return opened_declaration, replace(axis, symbol=_OPEN_END, offset=axis.first - 1)


def _first_span(entry: Entry) -> Span:
    """The least and the greatest first subscript of an entry's nodes, in terms of the symbols."""
    return Span(_extreme(entry, greatest=False), _extreme(entry, greatest=True))


def _extreme(entry: Entry, greatest: bool) -> Expr:
    extreme = entry.subscripts[0]
    for index, span in reversed(entry.plate):  # an inner range may use an outer index
        variable = Expr("name", name=index)
        slope = affine.terms(extreme).get(variable, 0)
        end = span.high if (slope > 0) == greatest else span.low
        extreme = affine.combine((1, extreme), (-slope, variable), (slope, end))
    if not extreme.names.isdisjoint(entry.indices):
        raise _no_long_layout(entry, "be a sum of its indices")
    return extreme


def _length_symbol(declaration: Declaration, spans: Sequence[Span]) -> str | None:
    """The symbol that ends these ranges. One that also starts one, as r in 1..r and r+1..T, is the last choice."""
    at_ends = {
        term.name
        for span in spans
        for term, factor in affine.terms(span.high).items()
        if factor == 1 and term.op == "name" and not term.args
    }
    at_starts = frozenset[str]().union(*(span.low.names for span in spans))

    def preference(name: str) -> tuple[bool, bool, int]:
        value = declaration.symbols[name]
        return name not in at_starts, value is None, value if isinstance(value, int) else 0

    return max((name for name in declaration.symbols if name in at_ends), key=preference, default=None)


def _no_long_layout(entry: Entry, demand: str) -> PgmcountError:
    message = f"in the long layout, the first subscript of {entry.title} must {demand}"
    return PgmcountError(message, entry.at("for"), "Use the wide layout, with a column for each node.")
