"""Choosing how to count a network."""

from __future__ import annotations

from pgmcount.counting import walk
from pgmcount.counting.infinite import Unbounded
from pgmcount.counting.tally import Tally
from pgmcount.errors import note
from pgmcount.model.unroll import TooLarge
from pgmcount.network import Network


def tally(net: Network, quiet: bool = False) -> Tally:
    if any(entry.states.infinite for entry in net.entries):
        return Unbounded(net, lambda symbolic: _finite(symbolic, quiet=True))
    return _finite(net, quiet)


def _finite(net: Network, quiet: bool) -> Tally:
    rows = walk.plain_rows(net.entries, net.env)
    if rows is not None:
        return walk.Walked(rows, is_formula=True)

    from pgmcount.counting.symbolic.algebra import NoClosedForm
    from pgmcount.counting.symbolic.derive import Derived

    try:
        derived = Derived(net)
    except NoClosedForm:
        return _by_unrolling(net, needed=not quiet)
    if not derived.finds_all_faults and not net.missing:
        _by_unrolling(net, needed=False)
    return derived


def _by_unrolling(net: Network, needed: bool = True) -> Tally:
    if net.missing:
        if needed:
            note(f"no formula was found; set {', '.join(net.missing)} to count by unrolling")
        return walk.Unknown()
    try:
        return walk.Walked(walk.unrolled_rows(net.unrolled), is_formula=not net.whole_symbols)
    except TooLarge as error:
        if needed:
            note(f"no formula was found, and {error.message}")
        return walk.Unknown()
