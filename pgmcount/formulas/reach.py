"""Which elements of the named arrays a formula needs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pgmcount.declaration.entries import Entry
from pgmcount.families.formula import FormulaFamily
from pgmcount.families.scope import Cases
from pgmcount.formulas import nodes
from pgmcount.formulas.arrays import ABSENT
from pgmcount.formulas.expand import Expander
from pgmcount.formulas.site import Site
from pgmcount.language.formulas import Term
from pgmcount.language.formulas.tree import REDUCTIONS
from pgmcount.support.arrays import Ints, Mask


def mark_reached(site: Site, cases: Cases, rows: Ints, reached: Mapping[str, Mask]) -> None:
    """Mark in ``reached``, which has a mask for each array, the elements that these cases at these nodes need."""

    def mark(name: str, positions: Ints, needed: Mask) -> None:
        positions, is_reached = np.broadcast_arrays(positions, needed & (positions != ABSENT))
        reached[name][positions[is_reached]] = True

    for key, _ in site.family.formulas:
        Expander(site, key, cases, rows, on_elements=mark).expanded(exact=False)


def depends_on_parents(entry: Entry) -> bool:
    """Whether the parents' states can decide which elements are needed: by an index, a condition or a range."""
    family = entry.family
    assert isinstance(family, FormulaFamily)
    varying = {parent.name for parent in entry.parents}  # and the parts that name one

    def varies(term: Term) -> bool:
        return any(inner.name in varying and not nodes.is_own(inner, entry) for inner in term.walk())

    for part in family.where:
        if varies(part.formula.term):
            varying.add(part.name)
    terms = (term for formula in family.all_formulas for term in formula.term.walk())
    return any(varies(selector) for term in terms for selector in _selectors(term))


def _selectors(term: Term) -> tuple[Term, ...]:
    """The arguments of a term that choose what is evaluated."""
    if term.op == "if":
        return term.args[1:2]
    if term.op in REDUCTIONS:
        return term.args[1:]
    return term.args if term.op == "name" else ()
