"""Counting with `states: inf`. The size is treated as one more symbol, and a count that depends on it is infinite."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pgmcount.counting.count import Count
from pgmcount.counting.tally import Block, Tally
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import INFINITE, Entry


class Infinity(Count):
    """An infinite count. It has no ``value``, and compares as larger than any other."""

    _infinite = True
    _amount = math.inf
    latex = r"\infty"

    def __init__(self) -> None:
        super().__init__(None)

    @property
    def formula(self) -> Any:
        import sympy

        return sympy.oo

    @property
    def growth(self) -> Any:
        return self.formula

    def _texts(self) -> dict[str, str | None]:
        return {"formula": "oo", "valid": "True", "bound": None, "growth": "oo"}


class Unbounded(Tally):
    """The counts of a network in which some nodes have infinitely many states.

    Parameters
    ----------
    declaration
        The network.
    count_finite
        Counts a network with finite states. It gets ``declaration`` with the infinite size as a symbol without a value.
    """

    def __init__(self, declaration: Declaration, count_finite: Callable[[Declaration], Tally]) -> None:
        with_size_symbol = replace(declaration, symbols={**declaration.symbols, INFINITE.name: None})
        self._symbolic = count_finite(with_size_symbol)
        self._is_surely_infinite = any(_has_infinitely_many_parameters(entry) for entry in declaration.entries)

    def parameters(self) -> Count:
        if self._is_surely_infinite:
            return Infinity()
        return _at_infinite_size(self._symbolic.parameters())

    def nodes(self) -> Count:
        return self._symbolic.nodes()

    def arcs(self) -> Count:
        return self._symbolic.arcs()

    def joint(self) -> Count:
        return _at_infinite_size(self._symbolic.joint())

    def blocks(self) -> Iterator[Block]:
        for block in self._symbolic.blocks():
            yield replace(block, each=_at_infinite_size(block.each), count=_at_infinite_size(block.count))


def _has_infinitely_many_parameters(entry: Entry) -> bool:
    """Whether this is plain from the entry alone, without a formula. For a plate it is not: that may be empty."""
    has_free_parameters = not entry.fixed and bool(entry.family.prior_kind)
    return entry.states.infinite and has_free_parameters and not entry.plate


def _at_infinite_size(count: Count) -> Count:
    """What a count comes to when the symbol for the infinite size is infinite."""
    if count.formula is None:
        return count
    symbol_names = {symbol.name for symbol in count.formula.free_symbols}
    if INFINITE.name not in symbol_names:
        return count
    if count._amount is None:
        return Infinity()
    # At the other symbols' values the size drops out, as with an empty plate. So the value holds, but not the formula.
    return Count(count.value, is_formula=False)
