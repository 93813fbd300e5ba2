"""The full table: a row of probabilities for each combination of the parents' states."""

from __future__ import annotations

from dataclasses import dataclass, field

from pgmcount.families.base import Amount, Numbers, Sizes
from pgmcount.families.blocks import Simplex
from pgmcount.families.rows import RowFamily
from pgmcount.families.scope import Cases, Scope, row_index
from pgmcount.support.arrays import Column, Floats, Mask


@dataclass(frozen=True)
class Table(RowFamily):
    """With ``zeros: structural``, a cell that is 0 stays 0, and is no parameter."""

    names = ("table",)
    structure = ("support",)

    zeros: str = "free"
    # The entry's table is there only to say where the zeros are.
    only_zeros: bool = field(default=False, compare=False)
    # Once that table is read: marks the cells that may be above 0, of shape (rows, states).
    support: Mask | None = field(default=None, compare=False, repr=False)

    @property
    def counts_values(self) -> bool:
        return self.zeros == "structural"

    def count(self, sizes: Sizes) -> Amount:
        if sizes.typed is not None:
            return sizes.typed
        return (sizes.states - 1) * sizes.rows

    def rows(self, scope: Scope) -> Simplex:
        return Simplex((scope.rows, scope.node.size), self.support)

    def row_of(self, scope: Scope, cases: Cases) -> Column:
        return row_index(scope.shape, cases)

    def table(self, numbers: Numbers, scope: Scope) -> Floats:
        return numbers["rows"]

    def has_zeros(self, numbers: Numbers | None, fixed: bool) -> bool:
        return self.support is not None or super().has_zeros(numbers, fixed)
