"""Telling, from its text, that a formula is the same at all the nodes of a group, as in a homogeneous chain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from pgmcount.declaration.entries import Entry, ends
from pgmcount.families.formula import FormulaFamily
from pgmcount.formulas.nodes import as_term, is_own
from pgmcount.language.formulas import Term
from pgmcount.language.formulas.tree import REDUCTIONS

_STILL = ""  # in place of the index that a subscript moves with, where it has none


def is_homogeneous(entry: Entry) -> bool:
    """Whether the nodes of each group of a formula entry surely have one and the same table.

    They have if the plate's indices serve only to name the node and its parents, and each subscript moves in step with
    those under ``parents``: then ``x[t-lag]`` is at the same position among the parents, whatever ``t`` is.
    """
    family = entry.family
    assert isinstance(family, FormulaFamily)
    terms = [formula.term for _, formula in family.formulas] + [part.formula.term for part in family.where]
    inner_indices = {inner.name for term in terms for inner in term.walk() if inner.op in REDUCTIONS}
    inner_indices.update(*(part.indices for part in family.where))
    if not inner_indices.isdisjoint(entry.indices):
        return False

    moves_with: defaultdict[tuple[str, int], set[str | None]] = defaultdict(set)  # by a parent's name and axis
    for parent in entry.parents:
        for axis, subscript in enumerate(parent.subscripts):
            moves_with[parent.name, axis].update(_index_of(as_term(end), entry.indices) for end in ends(subscript))
    for term in terms:
        for named in _names(term, entry):
            if named.name in entry.indices:
                return False
            for axis, argument in enumerate(named.args):
                if (named.name, axis) in moves_with:
                    moves_with[named.name, axis].add(_index_of(argument, entry.indices))
    return all(len(indices) == 1 and None not in indices for indices in moves_with.values())


def _names(term: Term, entry: Entry) -> Iterator[Term]:
    """The names in a term, but for the node's own, and for the plate's indices in the subscripts of its parents."""
    if is_own(term, entry):
        return
    if term.op == "name":
        yield term
    names_parent = term.op == "name" and any(parent.name == term.name and parent.subscripts for parent in entry.parents)
    for argument in term.args:
        for named in _names(argument, entry):
            if not (names_parent and named.name in entry.indices):
                yield named


def _index_of(subscript: Term, indices: Collection[str]) -> str | None:
    """The index that a subscript is, give or take what holds no index. None if it depends on them in another way."""
    if subscript.names.isdisjoint(indices):
        return _STILL
    if subscript.op == "name" and not subscript.args:
        return subscript.name
    if subscript.op in ("+", "-"):
        left, right = (_index_of(side, indices) for side in subscript.args)
        if right == _STILL:
            return left
        if left == _STILL and subscript.op == "+":
            return right
    return None
