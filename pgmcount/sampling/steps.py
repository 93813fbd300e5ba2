"""How one node's column is made from its parents' columns. Every way gives the same states."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmcount.families.base import Family, Parameters, RowFamily
from pgmcount.families.scope import Cases, Scope, row_index
from pgmcount.sampling.breaks import Sticks, breaks_of, search
from pgmcount.sampling.stream import Stream
from pgmcount.support.arrays import Column, Floats

# From the parents' cases, the node's stream and the number of the first row, into the last argument.
Step = Callable[[Cases, Stream, int, Column], None]

Columns = dict[str, Column]
_CELLS_AT_ONCE = 1 << 18


class Link(NamedTuple):
    """One column, and what it is made from."""

    name: str
    parents: tuple[str, ...]
    stream: Stream
    step: Step


def run(links: Iterable[Link], rows: range, columns: Columns, lead: tuple[Column, ...]) -> None:
    for name, parents, stream, step in links:
        step(Cases([columns[parent] for parent in parents], len(rows), lead), stream, rows.start, columns[name])


def step_for(family: Family, parameters: Parameters, scope: Scope, n: int, drawn_often: bool) -> Step:
    """``n`` says how many cases will be drawn. With ``drawn_often`` the parameters have an axis of draws."""
    if family.continuous:
        return _continuous(family.generator(parameters, scope), drawn_often)
    discrete = not any(parent.dimensions for parent in scope.parents)
    if discrete and not drawn_often and scope.rows <= n and scope.rows * scope.node.size <= _CELLS_AT_ONCE:
        return from_rows(Sticks(family.table(parameters, scope), n), partial(row_index, scope.shape))
    if isinstance(family, RowFamily):
        rows = family.rows(parameters, scope)
        return from_rows(Sticks(rows, n), partial(family.row_of, parameters, scope), rows.shape[-2] * drawn_often)
    return _case_by_case(family, parameters, scope, drawn_often)


def from_rows(sticks: Sticks, row_of: Callable[[Cases], Column], per_draw: int = 0) -> Step:
    def step(cases: Cases, stream: Stream, start: int, out: Column) -> None:
        rows = row_of(cases)
        sticks.draw((cases.lead[0] * per_draw + rows).astype(np.uint32) if per_draw else rows, stream, start, out)

    return step


def _case_by_case(family: Family, parameters: Parameters, scope: Scope, drawn_often: bool) -> Step:
    """For families with many parents, which never build a table."""
    most = max(1, _CELLS_AT_ONCE // scope.node.size)

    def step(cases: Cases, stream: Stream, start: int, out: Column) -> None:
        cases = cases if drawn_often else cases._replace(lead=())
        if (states := family.decide(parameters, scope, cases)) is not None:
            out[:] = states
            return
        for first in range(0, cases.n, most):
            part = cases.part(slice(first, first + most))
            breaks = breaks_of(family.probabilities(parameters, scope, part))
            out[first : first + most] = search(breaks, np.arange(part.n), stream.uniform(start + first, part.n))

    return step


def _continuous(generate: Callable[[Cases, Floats], Floats], drawn_often: bool) -> Step:
    def step(cases: Cases, stream: Stream, start: int, out: Column) -> None:
        noise = stream.normal(start * out.shape[1], out.size).reshape(out.shape)
        out[:] = generate(cases if drawn_often else cases._replace(lead=()), noise)

    return step


def input_step(scope: Scope, n: int) -> Step:
    """A fixed node without values is uniform or standard normal, whatever its parents."""
    if scope.node.dimensions:
        return _continuous(lambda cases, noise: noise, False)
    sticks = Sticks(np.ones((1, scope.node.size)), n)
    return from_rows(sticks, lambda cases: np.zeros(cases.n, np.uint8))


def constant_step(value: Any) -> Step:
    def step(cases: Cases, stream: Stream, start: int, out: Column) -> None:
        out[:] = value

    return step
