"""What a family sees of a network: one node, its parents, and cases of their states."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from pgmcount.errors import PgmcountError, Place, quote, suggest
from pgmcount.support.arrays import Column, narrowest


@dataclass(frozen=True)
class Numbered(Sequence[str]):
    """States named by consecutive integers. No name is made until it is asked for."""

    size: int
    first: int = 0

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[str]:
        return map(str, range(self.first, self.first + self.size))

    @overload
    def __getitem__(self, position: int) -> str: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[str]: ...
    def __getitem__(self, position: int | slice) -> str | Sequence[str]:
        found = range(self.first, self.first + self.size)[position]
        return str(found) if isinstance(found, int) else [str(number) for number in found]

    def __contains__(self, name: object) -> bool:
        return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,30}", str(name))) and 0 <= int(str(name)) - self.first < self.size

    def index(self, name: Any, start: int = 0, stop: int = 0) -> int:
        if name not in self:
            raise ValueError(name)
        return int(name) - self.first


class Variable(NamedTuple):
    """A discrete node has states. A continuous one has dimensions instead, and counts as one state in a row index."""

    name: str
    states: Sequence[str]
    size: int
    dimensions: int = 0

    def position(self, state: str, place: Place | None = None) -> int:
        try:
            return self.states.index(state)
        except ValueError:
            hint = suggest(state, self.states[:1000], "states")
            raise PgmcountError(f"{self.name} has no state {quote(state)}", place, hint) from None


class Group(NamedTuple):
    """One item of ``parents``, as it is written, and the positions of the parents that it stands for."""

    text: str
    positions: range
    is_range: bool = False


class Scope(NamedTuple):
    node: Variable
    parents: tuple[Variable, ...]
    groups: tuple[Group, ...]
    title: str  # the node's entry, as it is written: x[i]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(parent.size for parent in self.parents)

    @property
    def rows(self) -> int:
        return math.prod(self.shape)

    def row_states(self, row: int) -> list[str]:
        states = []
        for parent in reversed(self.parents):
            row, position = divmod(row, parent.size)
            states.append(parent.states[position])
        return states[::-1]

    def given(self, row: int) -> str:
        return ", ".join(f"{p.name} = {state}" for p, state in zip(self.parents, self.row_states(row), strict=True))

    def row_name(self, row: int) -> str:
        """A row in words, for messages."""
        return f"the row of {self.node.name}" + (f" for {self.given(row)}" if self.parents else "")


class Cases(NamedTuple):
    """A column for each parent. With several draws of the parameters, ``lead`` holds each case's draw."""

    parents: Sequence[Column]
    n: int
    lead: tuple[Column, ...] = ()

    def part(self, which: slice | Column) -> Cases:
        n = len(range(self.n)[which]) if isinstance(which, slice) else len(which)
        return Cases([column[which] for column in self.parents], n, tuple(draw[which] for draw in self.lead))


def row_index(shape: Sequence[int], cases: Cases) -> Column:
    """Each case's row in a table, with the last parent changing fastest."""
    kind = narrowest(math.prod(shape) + 1)
    index = cases.parents[0].astype(kind) if shape else np.zeros(cases.n, kind)
    for size, column in zip(shape[1:], cases.parents[1:], strict=True):
        index *= size
        np.add(index, column, out=index, casting="unsafe")
    return index


def every_row(shape: Sequence[int]) -> Cases:
    """One case for each row of a table, in order."""
    rows = stride = math.prod(shape)
    columns = []
    for size in shape:
        stride //= size
        columns.append(np.tile(np.repeat(np.arange(size, dtype=narrowest(size)), stride), rows // (size * stride)))
    return Cases(columns, rows)


def cases_at(shape: Sequence[int], rows: Column) -> Cases:
    """One case for each of these rows of a table."""
    strides = [math.prod(shape[n + 1 :]) for n in range(len(shape))]
    return Cases(
        [(rows // s % size).astype(narrowest(size)) for s, size in zip(strides, shape, strict=True)], len(rows)
    )


def turned_rows(rows: Column, shape: Sequence[int], steps: Sequence[int]) -> Column:
    """A table's rows, with the states of each parent whose step is -1 in the reverse order."""
    if -1 not in steps:
        return rows
    columns = [np.arange(size)[::step][c] for size, step, c in zip(shape, steps, every_row(shape).parents, strict=True)]
    return np.asarray(rows[row_index(shape, Cases(columns, len(rows)))])


def squeezed(text: str) -> str:
    """A parent as it is written, less the spaces inside its brackets."""
    name, bracket, rest = text.partition("[")
    return name + bracket + "".join(rest.split())
