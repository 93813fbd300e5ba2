"""The nodes that a formula names: which parent a name with subscripts is, and its values in some cases."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pgmcount.declaration.entries import Entry, ends
from pgmcount.families.formula import FormulaFamily
from pgmcount.families.scope import Cases
from pgmcount.formulas.meanings import Meaning, Meanings
from pgmcount.formulas.site import Site
from pgmcount.language.expressions import Expr
from pgmcount.language.formulas import Term
from pgmcount.support.arrays import Column, Ints

# In place of a parent's slot.
DROPPED = -2
NO_PARENT = -3


def as_term(expr: Expr) -> Term:
    """An expression in the terms of a formula."""
    op = "name" if expr.op == "item" else expr.op
    return Term(op, tuple(map(as_term, expr.args)), expr.name, expr.number)


def is_own(term: Term, entry: Entry) -> bool:
    """Whether a term is the node's own name, as it stands in its entry."""
    return term.op == "name" and term.name == entry.name and term.args == tuple(map(as_term, entry.subscripts))


def names_its_node(entry: Entry) -> bool:
    """Whether the entry's formulas, or the parts that they use, name the node itself."""
    family = entry.family
    assert isinstance(family, FormulaFamily)
    terms = [formula.term for _, formula in family.formulas]
    for part in reversed(family.where):
        if any(part.name in term.names for term in terms):
            terms.append(part.formula.term)
    return any(is_own(inner, entry) for term in terms for inner in term.walk())


def slots_of(site: Site, name: str, subscripts: Sequence[Ints], whole: Callable[[Term], Ints]) -> Ints:
    """The position among the parents of each element of ``name``, or `DROPPED` or `NO_PARENT`.

    ``whole`` evaluates a term of the plate's indices, at each case's node.
    """
    listed_position = np.array(site.listed)  # one past the last, for what no reference lists
    start = np.array(0)
    for reference in site.entry.parents:
        spans = [[whole(as_term(end)) for end in ends(subscript)] for subscript in reference.subscripts]
        if reference.name == name and len(spans) == len(subscripts):
            inside, offset = np.array(True), np.array(0)
            for along, (low, high) in zip(subscripts, spans, strict=True):
                inside = inside & (low <= along) & (along <= high)
                offset = offset * (high - low + 1) + along - low
            listed_position = np.where(inside, start + offset, listed_position)
        count = np.array(1)
        for low, high in spans:
            count = count * np.maximum(high - low + 1, 0)
        start = start + count

    is_kept = np.ones(site.listed, bool)
    is_kept[list(site.dropped)] = False
    slot_by_position = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, DROPPED), NO_PARENT)
    return _without_equal_cases(np.asarray(slot_by_position[listed_position]))


def _without_equal_cases(slots: Ints) -> Ints:
    """With a last axis of 1 where all cases agree, as in a window that moves with its node."""
    slots = np.atleast_1d(slots)
    return slots[..., :1] if (slots == slots[..., :1]).all() else slots


def values_of(slots: Ints, dimensions: Ints, cases: Cases, meanings: Meanings, meaning: Meaning, exact: bool) -> Column:
    """The worth of the parents at ``slots`` in each case; 0 where a slot has none.

    ``dimensions`` counts from 0, and picks one of a gaussian parent's. Both broadcast with a last axis of the cases.
    """
    stride = int(dimensions.max(initial=0)) + 1
    keys = np.where(slots < 0, -1, slots * stride + dimensions)
    distinct, inverse = np.unique(keys, return_inverse=True)
    which: Ints = inverse.reshape(keys.shape)

    first = int(len(distinct) > 0 and distinct[0] < 0)
    columns = np.empty((len(distinct), cases.n), object if exact else float)
    columns[:first] = 0
    wanted_slots, wanted_dimensions = (part.tolist() for part in np.divmod(distinct[first:], stride))
    for group in meanings.alike(wanted_slots):
        slot = wanted_slots[group[0]]
        rows = slice(first, None) if len(group) == len(wanted_slots) else first + np.array(group)
        if meanings.variable(slot).dimensions:
            columns[rows] = [cases.parents[wanted_slots[n]][:, wanted_dimensions[n]] for n in group]
        else:
            states = np.array([cases.parents[wanted_slots[n]] for n in group])
            worths = meanings.table(slot, meaning, exact)
            # Most often a state is worth its position, and a cast is several times quicker than a look-up.
            is_position = not exact and np.array_equal(worths, np.arange(len(worths)))
            columns[rows] = states if is_position else worths.take(states)

    if which.shape[-1] > 1:
        return np.asarray(columns[which, np.arange(cases.n)])
    if np.array_equal(which.ravel(), np.arange(len(distinct))):  # each once and in order, which needs no copy
        return columns.reshape(*which.shape[:-1], cases.n)
    return np.asarray(columns[which[..., 0]])
