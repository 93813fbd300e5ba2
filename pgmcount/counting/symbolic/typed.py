"""What typed tables require of the symbols: one of 3 rows of 3 cells, for K states under K states, needs K = 3."""

from __future__ import annotations

from collections.abc import Iterable

import sympy

from pgmcount.counting.symbolic.algebra import Formula, has_index, power, to_formula
from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry, Span
from pgmcount.declaration.lookup import Lookup
from pgmcount.notation.table import typed_shape


def shape_equations(entries: Iterable[Entry], lookup: Lookup) -> list[Formula]:
    """Return the equations under which the typed tables of ``entries`` have the right numbers of rows and states."""
    equations = []
    for entry in entries:
        if "table" not in entry.values:
            continue
        sizes = _row_count(entry, lookup), to_formula(entry.states.size, entry.indices)
        for size, typed_size in zip(sizes, typed_shape(entry.values["table"]), strict=True):
            if size is not None and typed_size is not None and size.free_symbols and not has_index(size):
                equations.append(sympy.Eq(size, typed_size))
    return list(dict.fromkeys(equations))


def _row_count(entry: Entry, lookup: Lookup) -> Formula | None:
    """The product of the parents' sizes, of which none may be dropped under a typed table. None if they vary."""
    rows = sympy.S.One
    for parent in entry.parents:
        shape = lookup.shape(parent, entry)
        if shape is None:
            return None
        widths = [to_formula(affine.width(span), entry.indices) for span in parent.subscripts if isinstance(span, Span)]
        rows *= power(to_formula(shape.size, entry.indices), sympy.Mul(*widths))
    return rows
