"""The keys of shared sets: which of them a cell has, and the count of a set in terms of its key.

Each component of a key gets an index of its own. For the label s[i+j] on the grid 1..M × 1..N, the one component is
k = i + j, and projecting i and j away leaves the keys 2 <= k <= M + N.

A remainder, as in s[i % 7], is not linear. There the dividend i is projected first, and its range is then wrapped round
the modulus.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import sympy

from pgmcount.counting.symbolic.algebra import Formula, Index, NoClosedForm, Substitution, substitute, to_formula
from pgmcount.counting.symbolic.arrays import indices_of
from pgmcount.counting.symbolic.cells import Cell
from pgmcount.counting.symbolic.guards import Guards, between
from pgmcount.counting.symbolic.loops import floor_divide, loop_nests
from pgmcount.counting.symbolic.regions import project, resolve_extrema
from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry
from pgmcount.language.expressions import Expr

Key = dict[Formula, Formula]  # the index of each component, with its value in terms of the entry's indices
_MAX_START_FOR_LISTED_PERIODS = 8


class Periodic(NamedTuple):
    """The subscript dividend % modulus + offset, in which only the dividend has indices."""

    dividend: Formula
    modulus: Formula
    offset: Formula


def _label_subscripts(entry: Entry) -> tuple[Expr, ...]:
    assert entry.share is not None
    return entry.share.subscripts


def key_of(entry: Entry, losses: Sequence[Formula]) -> Key:
    """Return the key of a node of ``entry``: its label's subscripts, and then the numbers of parents in ``losses``."""
    subscripts = [to_formula(subscript, entry.indices) for subscript in _label_subscripts(entry)]
    return {Index(f"#k{position}"): value for position, value in enumerate([*subscripts, *losses])}


def as_periodic(subscript: Expr, entry: Entry) -> Periodic | None:
    """Return the parts of ``subscript``, from the label of ``entry``, or None if it has not the form of `Periodic`."""
    coefficients = affine.terms(subscript)
    terms_with_indices = [term for term in coefficients if term.names & entry.indices]
    if len(terms_with_indices) != 1:
        return None
    (term,) = terms_with_indices
    if term.op != "%" or coefficients[term] != 1:
        return None
    dividend, modulus = term.args
    if modulus.names & entry.indices:
        return None
    offset = affine.combine((1, subscript), (-1, term))
    return Periodic(to_formula(dividend, entry.indices), to_formula(modulus, entry.indices), to_formula(offset))


def count_by_key(count: Formula, cell: Cell, key: Key) -> Formula:
    """Return ``count``, that of a node's set in ``cell``, in terms of the components of ``key``.

    Raises NoClosedForm if the entry's indices cannot all be eliminated.
    """
    indices = indices_of(cell.entry)
    equations = [value - component for component, value in key.items()]  # each is 0
    equations += [guard.expr for guard in cell.guards if guard.opposite in cell.guards]  # the cell's equalities
    while equations:
        solution = _solve_for_an_index(sympy.expand(equations.pop(0)), indices)
        if solution:
            count = substitute(count, solution)
            equations = [substitute(equation, solution) for equation in equations]

    if not count.free_symbols.isdisjoint(indices):
        count = sympy.expand(count, multinomial=False)  # what is left of the indices may cancel
    if not count.free_symbols.isdisjoint(indices):
        raise NoClosedForm
    return count


def _solve_for_an_index(equation: Formula, indices: Sequence[Formula]) -> Substitution:
    """Solve equation = 0 for the first index whose coefficient is 1 or -1. The result is empty if there is none."""
    for index, sign in product(indices, (1, -1)):
        if equation.has(index) and not (equation - sign * index).has(index):
            return {index: index - sign * equation}
    return {}


def key_regions(cell: Cell, key: Key) -> Iterator[Guards]:
    """Yield the values that ``key`` takes in ``cell``, as regions over its components. The regions may overlap."""
    # Only the label's subscripts can be periodic. They come first in the key, so the zip leaves out the losses.
    periodic_components = {}
    for component, subscript in zip(key, _label_subscripts(cell.entry), strict=False):
        if periodic := as_periodic(subscript, cell.entry):
            periodic_components[component] = periodic

    # The same key, with the dividend in the place of each periodic component.
    unwrapped_key = {}
    for component, value in key.items():
        if component in periodic_components:
            unwrapped_key[_dividend_index(component)] = periodic_components[component].dividend
        else:
            unwrapped_key[component] = value

    for values, case in resolve_extrema(list(unwrapped_key.values()), cell.guards):
        nodes_with_keys = cell.guards + case
        for component, value in zip(unwrapped_key, values, strict=True):
            nodes_with_keys += between(component, value, value)
        regions = [project(indices_of(cell.entry), nodes_with_keys)]

        for component, periodic in periodic_components.items():
            wrapped_regions: list[Guards] = []
            for region in regions:
                wrapped_regions.extend(_wrapped(region, component, periodic))
            regions = wrapped_regions
        yield from regions


def _dividend_index(component: Formula) -> Formula:
    """The index that stands for a periodic component's dividend, before the remainder is taken."""
    return Index(f"{component}u")


def _wrapped(region: Guards, component: Formula, periodic: Periodic) -> Iterator[Guards]:
    """Turn a region over a component's dividend into regions over the component, one for each period."""
    remainder = component - periodic.offset
    for nest in loop_nests([_dividend_index(component)], region, allow_empty=False):
        (loop,) = nest.loops
        if loop.filters:
            raise NoClosedForm
        for period in _periods_to_cover(loop.low, periodic.modulus, nest.guards):
            dividend = remainder + periodic.modulus * period
            yield nest.guards + between(remainder, 0, periodic.modulus - 1) + between(dividend, loop.low, loop.high)


def _periods_to_cover(start: Formula, modulus: Formula, context: Guards) -> Sequence[Formula]:
    """The periods to search for the remainders of a range from ``start``. The first two that it touches have all."""
    first_period = floor_divide(start, modulus, context)
    if start.is_Integer and not first_period.is_Integer and 0 <= start <= _MAX_START_FOR_LISTED_PERIODS:
        # A period such as 2 // r is not linear. It lies in 0..start, so listing those keeps the guards linear.
        return range(int(start) + 2)
    return first_period, first_period + 1
