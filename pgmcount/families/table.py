"""The full table: a row of probabilities for each combination of the parents' states."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from pgmcount.errors import PgmcountError, Place
from pgmcount.families.base import Amount, Family, Given, Key, Parameters, RowFamily, Sizes, listed
from pgmcount.families.scope import Scope
from pgmcount.families.values import Values, by_row, normalised
from pgmcount.language import document
from pgmcount.language.document import Array, Item, Scalar
from pgmcount.support.arrays import Column, Floats


@dataclass(frozen=True)
class Table(RowFamily):
    """Its structure, with ``zeros: structural``, marks the cells that may be above 0."""

    names = ("table",)
    options: ClassVar = {
        "zeros": Key("structural: cells that are exactly 0 are no parameters.", ("free", "structural"))
    }
    value_keys: ClassVar = {"table": "The rows: listed with the last parent changing fastest, or keyed by states."}
    row_keys = ("table",)
    prior_kind = "rows"

    zeros: str = "free"
    only_zeros: bool = field(default=False, compare=False)  # the table is kept for its zeros alone

    @property
    def counts_values(self) -> bool:
        return self.zeros == "structural"

    def structure_only(self, given: Given) -> tuple[Family, Given]:
        return (replace(self, only_zeros=True), given) if self.counts_values and given else (self, {})

    def with_parents(self, renamed: Mapping[str, str], given: Given) -> Family:
        return Table()

    def count(self, sizes: Sizes, values: Values) -> Amount:
        if self.counts_values and values.given:
            return sizes.several * _free_cells(values.given["table"], values)
        return (sizes.states - 1) * sizes.rows

    def read(self, values: Values, scope: Scope) -> Parameters:
        if not values.given:
            return Parameters()
        rows, places = _rows(values, scope)
        support = rows != 0 if self.counts_values else None
        if not self.only_zeros:
            return Parameters({"rows": normalised(rows, lambda row: (scope.row_name(row), places(row)))}, support)
        if (empty := np.flatnonzero(~rows.any(1))).size:
            row = int(empty[0])
            raise PgmcountError(f"{scope.row_name(row)} is all zeros", places(row), "Allow at least one state.")
        return Parameters(None, support)

    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        return {"table": parameters["rows"] if scope.parents else parameters["rows"][0]}

    def declare(self, parameters: Parameters, scope: Scope) -> tuple[Family, dict[str, Any]]:
        if parameters.numbers is None and parameters.structure is not None:
            even = parameters.structure / parameters.structure.sum(1, keepdims=True)
            return replace(self, only_zeros=True), self.write(Parameters({"rows": even}), scope)
        return Table(zeros=self.zeros), super().declare(parameters, scope)[1]

    def table(self, parameters: Parameters, scope: Scope) -> Floats:
        return parameters["rows"]

    def cells(self, scope: Scope, structure: Any) -> int:
        return scope.rows * scope.node.size

    def support(self, structure: Any, scope: Scope) -> Column:
        return np.broadcast_to(True, (scope.rows, scope.node.size)) if structure is None else np.asarray(structure)

    def fitted(self, rows: Floats, structure: Any) -> Parameters:
        # A cell that the data left empty must not read back as a structural zero, which would change the count.
        return super().fitted(rows if structure is None else np.maximum(rows, 1e-300 * structure), structure)

    def has_zeros(self, parameters: Parameters, fixed: bool) -> bool:
        return parameters.structure is not None or super().has_zeros(parameters, fixed)

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        return scope.given(row), listed(parameters["rows"][row])


def _rows(values: Values, scope: Scope) -> tuple[Floats, Any]:
    """The rows as they are written, and a function that gives each one's place."""
    table = values.given["table"]
    if isinstance(table, Array):
        shapes = [(scope.rows, scope.node.size), (*scope.shape, scope.node.size)]
        if table.numbers.shape in shapes:
            return table.numbers.reshape(shapes[0]), table.row_place
    items = by_row(table, scope, "table")
    places: list[Place | None] = [item.place for item in items]
    return np.array([values.row(item, scope.node) for item in items]), places.__getitem__


def _free_cells(item: Item, values: Values) -> int:
    """The cells that are not 0, less one for each row."""
    if isinstance(item, Array):
        return int(np.count_nonzero(item.numbers)) - item.numbers.size // int(item.numbers.shape[-1])
    inner = [value for _, value in item.pairs] if isinstance(item, document.Pairs) else document.items(item)
    if all(isinstance(one, Scalar) for one in inner):
        return sum(not values.is_zero(one) for one in inner) - 1
    return sum(_free_cells(one, values) for one in inner)
