"""Counting with `states: inf`. The size is one more symbol, and a count that depends on it is infinite."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pgmcount.counting.count import Count
from pgmcount.counting.tally import Block, Tally
from pgmcount.declaration.entries import INFINITE
from pgmcount.network import Network


class Infinity(Count):
    _infinite = True
    _amount = math.inf
    latex = r"\infty"

    def __init__(self) -> None:
        super().__init__(None)

    @property
    def formula(self) -> Any:
        import sympy

        return sympy.oo

    growth = formula

    def _texts(self) -> dict[str, str | None]:
        return {"formula": "oo", "valid": "True", "bound": None, "growth": "oo"}


class Unbounded(Tally):
    def __init__(self, net: Network, count: Callable[[Network], Tally]) -> None:
        self.inner = count(replace(net, symbols={**net.symbols, INFINITE.name: None}))
        self.surely = any(
            entry.states.infinite and not entry.fixed and not entry.plate and entry.family.prior_kind
            for entry in net.entries
        )

    def parameters(self) -> Count:
        return Infinity() if self.surely else _judged(self.inner.parameters())

    def nodes(self) -> Count:
        return self.inner.nodes()

    def arcs(self) -> Count:
        return self.inner.arcs()

    def joint(self) -> Count:
        return _judged(self.inner.joint())

    def blocks(self) -> Iterator[Block]:
        return (replace(block, each=_judged(block.each), count=_judged(block.count)) for block in self.inner.blocks())


def _judged(count: Count) -> Count:
    if count.formula is None or all(symbol.name != INFINITE.name for symbol in count.formula.free_symbols):
        return count
    return Infinity() if count._amount is None else Count(count.value, is_formula=False)
