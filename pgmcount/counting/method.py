"""Choosing how to count a network.

Plain nodes are counted as they stand, which needs no sympy. Plates and symbols get formulas. Where none is found,
the network is unrolled, if its symbols have values and it is small enough.
"""

from __future__ import annotations

from functools import partial

from pgmcount.counting import walk
from pgmcount.counting.infinite import Unbounded
from pgmcount.counting.tally import Tally, Unknown
from pgmcount.counting.time_budget import current_budget
from pgmcount.declaration.declaration import Declaration
from pgmcount.errors import note
from pgmcount.model.compile import compile_model, preview
from pgmcount.model.unroll import TooLarge


def tally(declaration: Declaration, quiet: bool = False) -> Tally:
    """Count a network by the best method that reaches it.

    Parameters
    ----------
    declaration
        The network. Its symbols need no values.
    quiet
        Whether to leave out the note that says why counts are unknown.

    Raises
    ------
    PgmcountError
        If the network is faulty at the values of its symbols.
    """
    if any(entry.states.infinite for entry in declaration.entries):
        return Unbounded(declaration, partial(_tally_finite, quiet=True))
    return _tally_finite(declaration, quiet)


def _tally_finite(declaration: Declaration, quiet: bool) -> Tally:
    plain = walk.walk_plain(declaration)
    if plain is not None:
        return plain

    from pgmcount.counting.symbolic.algebra import NoClosedForm
    from pgmcount.counting.symbolic.derive import Derived

    try:
        derived = Derived(declaration)
    except NoClosedForm as error:
        unrolled = by_unrolling(declaration, quiet)
        if declaration.whole_symbols:
            unrolled.obstacle = error.reason
        return unrolled
    if not derived.finds_all_faults:
        by_unrolling(declaration, quiet=True)  # raises the faults that the derivation may have missed
    return derived


def by_unrolling(declaration: Declaration, quiet: bool) -> Tally:
    """Count a network node by node. The counts are unknown if a symbol has no value, or the network is too large."""
    if declaration.missing:
        if not quiet:
            note(f"no formula was found; set {', '.join(declaration.missing)} to count by unrolling")
        return Unknown()
    budget = current_budget()
    if budget.may_leave_out and budget.seconds_left <= 0 and not _is_quick_to_unroll(declaration):
        budget.tell_user()
        return Unknown()
    try:
        with budget.spending():
            return walk.walk_model(compile_model(declaration), is_formula=not declaration.whole_symbols)
    except TooLarge as error:
        if not quiet:
            note(f"no formula was found, and {error.message}")
        return Unknown()


def _is_quick_to_unroll(declaration: Declaration) -> bool:
    """Whether the network is so small that a preview has all of it."""
    return preview(declaration).graph.whole
