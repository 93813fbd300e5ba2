"""Where a formula is evaluated: a group of like nodes, with all that its names can mean there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from pgmcount.declaration.entries import Entry, ends, subscripted
from pgmcount.families.formula import FormulaFamily
from pgmcount.families.scope import Scope
from pgmcount.formulas.arrays import NamedArray
from pgmcount.formulas.meanings import Meanings
from pgmcount.language.expressions import Env
from pgmcount.support.arrays import Column, Ints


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
    cells_for_a_case: list[int] = field(default_factory=list)  # `conditional` keeps that one figure here

    @property
    def family(self) -> FormulaFamily:
        assert isinstance(self.entry.family, FormulaFamily)
        return self.entry.family

    def env(self, row: int) -> Env:
        """The symbols, and the indices at one node."""
        return {**self.symbols, **{index: int(column[row]) for index, column in self.indices.items()}}

    @cached_property
    def meanings(self) -> Meanings:
        return Meanings(self.scope, self.family.reference)

    @cached_property
    def parent_dimensions(self) -> Ints:
        """Each parent's dimensions, which are 0 if it is discrete; and then a 0 for a slot without a parent."""
        return np.array([*(parent.dimensions for parent in self.scope.parents), 0])

    def node_name(self, row: int) -> str:
        env = self.env(row)
        return subscripted(self.entry.name, tuple(subscript.integer(env) for subscript in self.entry.subscripts))

    def parent_names(self, row: int) -> list[str]:
        """The names of the parents that the node at ``row`` keeps."""
        env = self.env(row)
        listed = []
        for reference in self.entry.parents:
            ranges = [ends(subscript).integers(env) for subscript in reference.subscripts]
            listed += [subscripted(reference.name, element) for element in product(*ranges)]
        dropped = set(self.dropped)
        return [name for position, name in enumerate(listed) if position not in dropped]
