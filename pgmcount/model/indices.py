"""The indices of a plate, as a column for each, and expressions evaluated on such columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pgmcount.declaration.entries import COMPARISONS, Condition, Span
from pgmcount.language.expressions import Env, Expr
from pgmcount.support.arrays import Column, Ints

_SMALL = 2**31  # the sum or product of two integers below this fits 64 bits
_OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "//": np.floor_divide,
    "%": np.remainder,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(frozen=True, slots=True)
class Indices:
    """The values of a plate's indices at ``count`` nodes. A column has Python's integers if 64 bits are too few."""

    symbols: Env
    columns: Mapping[str, Column]
    count: int

    def env(self, row: int) -> Env:
        """The symbols, and the indices at one node."""
        if not self.columns:
            return self.symbols
        return {**self.symbols, **{index: int(column[row]) for index, column in self.columns.items()}}

    def select(self, rows: Ints) -> Indices:
        """The indices at these nodes, which may repeat."""
        return Indices(self.symbols, {index: column[rows] for index, column in self.columns.items()}, len(rows))

    def evaluate(self, expr: Expr) -> Column:
        """The value of an expression at each node. It must be a whole number."""
        if not self.count:
            return np.empty(0, np.int64)
        if expr.names.isdisjoint(self.columns):
            return np.repeat(_column([expr.integer(self.symbols)]), self.count)
        quick = self._in_64_bits(expr)
        return self._exactly(expr) if quick is None else quick

    def span(self, span: Span) -> tuple[Column, Column]:
        """The first integer of a range at each node, and how many it has."""
        low = self.evaluate(span.low)
        if span.high is span.low:
            return low, np.ones(self.count, np.int64)
        return low, np.maximum(self.evaluate(span.high) - low + 1, 0)

    def extended(self, index: str, lows: Column, lengths: Ints) -> Indices:
        """With one more index, innermost, which takes ``lengths`` values from ``lows`` on at each node."""
        outer, offsets = ragged(lengths)
        return Indices(self.symbols, {**self.select(outer).columns, index: lows[outer] + offsets}, len(outer))

    def satisfying(self, condition: Condition | None) -> Indices:
        """The indices at those nodes where ``condition`` holds, in the same order; at all of them for None."""
        if condition is None:
            return self
        holds = COMPARISONS[condition.sign](self.evaluate(condition.left), self.evaluate(condition.right))
        return self.select(np.flatnonzero(holds))

    def _in_64_bits(self, expr: Expr) -> Column | None:
        """The values by NumPy's arithmetic, or None where that might not be exact."""
        if expr.names.isdisjoint(self.columns):
            value = expr.value(self.symbols)
            return np.array(value) if isinstance(value, int) and abs(value) < _SMALL else None
        if expr.op == "name":
            result = self.columns[expr.name]
        else:
            arguments = [values for argument in expr.args if (values := self._in_64_bits(argument)) is not None]
            if len(arguments) < len(expr.args) or (expr.op in ("//", "%") and not arguments[1].all()):
                return None
            if expr.op == "negative":
                return -arguments[0]
            if expr.op not in _OPERATIONS:
                return None
            result = reduce(_OPERATIONS[expr.op], arguments)
        return result if np.abs(result).max() < _SMALL else None

    def _exactly(self, expr: Expr) -> Column:
        """The values by exact arithmetic, once for each distinct combination of the indices in the expression."""
        used = sorted(expr.names & self.columns.keys())
        points = list(zip(*(self.columns[index].tolist() for index in used), strict=True))
        value_at = {
            point: expr.integer({**self.symbols, **dict(zip(used, point, strict=True))})
            for point in dict.fromkeys(points)
        }
        return _column([value_at[point] for point in points])


def ragged(lengths: Ints) -> tuple[Ints, Ints]:
    """For lists of these lengths, laid end to end: each item's list, and its position in that list."""
    lists = np.repeat(np.arange(len(lengths)), lengths)
    starts = np.cumsum(lengths) - lengths
    return lists, np.arange(len(lists)) - starts[lists]


def _column(integers: Sequence[int]) -> Column:
    fits = max(map(abs, integers)) < 2**61  # so that a difference of two of them fits too
    return np.array(integers, np.int64 if fits else object)
