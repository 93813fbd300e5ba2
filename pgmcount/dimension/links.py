"""From a formula's values to a table, with the derivatives, in either field.

Each link takes a `Rational` whose ``table`` has the values, of shape (cases, evaluated states), and gives the table's.
"""

from __future__ import annotations

from decimal import Decimal

import numpy as np

from pgmcount.dimension.fields import Field, Precise
from pgmcount.families.rational import Rational
from pgmcount.inference.elimination import Array


def of_scores(field: Precise, scores: Rational) -> Rational:
    """The scores are the logarithms of the states' weights."""
    relative = scores.table - scores.table.max(axis=1, keepdims=True)
    weights = field.note(field.each(lambda score: Decimal(score).exp(), relative))
    table = weights / weights.sum(axis=1, keepdims=True)
    # A state whose score is log(0) cannot occur, and its score has no derivative.
    can_occur = (weights != 0).ravel()[scores.cells]
    scores = Rational(scores.table, scores.cells[can_occur], scores.columns[can_occur], scores.slopes[can_occur])
    is_own_state = np.eye(table.shape[1], dtype=int)
    return chained(field, scores, table, table[:, None, :] * (is_own_state - table[:, :, None]))


def against_the_first(field: Field, scores: Rational) -> Rational:
    """Each score less that of the first state, which is all that a row tells of them."""
    n_cases, n_states = scores.table.shape
    slopes = np.eye(n_states, dtype=np.int64)
    slopes[0] -= 1
    differences = field.reduced(scores.table - scores.table[:, :1])
    return chained(field, scores, differences, np.broadcast_to(slopes, (n_cases, n_states, n_states)))


def of_breaks(field: Field, breaks: Rational) -> Rational:
    """Each state but the last takes a share of what is left."""
    n_cases, n_breaks = breaks.table.shape
    table = np.zeros((n_cases, n_breaks + 1), field.dtype)
    slopes = np.zeros((n_cases, n_breaks, n_breaks + 1), field.dtype)
    left: Array = np.ones(n_cases, field.dtype)
    left_slopes: Array = np.zeros((n_cases, n_breaks), field.dtype)
    for state, share in enumerate(breaks.table.T):
        table[:, state] = field.times(left, share)
        slopes[:, :, state] = field.times(left_slopes, share[:, None])
        slopes[:, state, state] = left
        left = field.reduced(left - table[:, state])
        left_slopes = field.reduced(left_slopes - slopes[:, :, state])
    table[:, -1] = left
    slopes[:, :, -1] = left_slopes
    return chained(field, breaks, table, slopes)


def of_cumulative(field: Field, at_most: Rational) -> Rational:
    """Each state but the last has the chance of itself or an earlier one."""
    table = field.reduced(np.diff(at_most.table, prepend=0, append=1))
    own_cells = at_most.cells + at_most.cells // max(at_most.table.shape[1], 1)  # each row is longer by one
    return Rational(
        table,
        cells=np.concatenate([own_cells, own_cells + 1]),
        columns=np.tile(at_most.columns, 2),
        slopes=np.concatenate([at_most.slopes, field.reduced(-at_most.slopes)]),
    )


def in_order(rational: Rational, order: Array) -> Rational:
    """The table whose k-th state is the state ``order[k]`` of this one."""
    cases, states = np.divmod(rational.cells, len(order))
    cells = cases * len(order) + np.argsort(order)[states]
    return rational._replace(table=rational.table[:, order], cells=cells)


def chained(field: Field, values: Rational, table: Array, slopes: Array) -> Rational:
    """The chain rule, for a ``table`` whose ``slopes`` by the ``values`` have the shape (cases, values, states)."""
    n_states = table.shape[1]
    cases, positions = np.divmod(values.cells, max(values.table.shape[1], 1))
    products = field.times(slopes[cases, positions], values.slopes[:, None])
    cells = cases[:, None] * n_states + np.arange(n_states)
    return Rational(table, cells.ravel(), values.columns.repeat(n_states), products.ravel())
