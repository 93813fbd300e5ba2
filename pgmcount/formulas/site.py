"""Where a formula is evaluated: a group of like nodes, with all that its names can mean there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from pgmcount.declaration.entries import Entry
from pgmcount.families.formula import FormulaFamily
from pgmcount.families.scope import Scope
from pgmcount.formulas.arrays import NamedArray
from pgmcount.language.expressions import Env
from pgmcount.support.arrays import Column


@dataclass(frozen=True, eq=False)
class Site:
    """Nodes of one entry whose own and whose parents' states are the same, and which lose the same parents.

    A node's *row* is its position in the group. No range of parents may have been cut short by a preview.
    """

    entry: Entry
    scope: Scope  # of the first node
    symbols: Env
    indices: Mapping[str, Column]  # the plate's indices, by row
    listed: int  # the number of parents before any is dropped
    dropped: tuple[int, ...]  # the positions of the dropped ones among those
    arrays: Mapping[str, NamedArray]  # those that the formulas name

    @property
    def family(self) -> FormulaFamily:
        assert isinstance(self.entry.family, FormulaFamily)
        return self.entry.family

    def env(self, row: int) -> Env:
        """The symbols, and the indices at one node."""
        return {**self.symbols, **{index: int(column[row]) for index, column in self.indices.items()}}
