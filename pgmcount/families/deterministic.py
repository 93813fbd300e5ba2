"""A node that is a function of its parents, and so has no parameters."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pgmcount.errors import PgmcountError, plural
from pgmcount.families import references
from pgmcount.families.base import REFERENCE, Amount, Family, Fitted, Given, Key, Parameters, Sizes, Task
from pgmcount.families.scope import Cases, Scope, row_index
from pgmcount.families.table import Table
from pgmcount.families.values import Values, by_row
from pgmcount.language import document
from pgmcount.language.document import Item
from pgmcount.support.arrays import Column, Floats, narrowest

_LOGIC = {"or": np.maximum, "and": np.minimum, "xor": np.bitwise_xor}
FUNCTIONS: dict[str, Callable[[Column, Column], Column]] = {
    **_LOGIC,
    "min": np.minimum,
    "max": np.maximum,
    "sum": np.add,
}


@dataclass(frozen=True)
class Deterministic(Family):
    """With ``outcomes``, its structure holds the state of each row."""

    names = ("deterministic",)
    options: ClassVar = {
        "function": Key("Gives the node's level from the parents' levels.", tuple(FUNCTIONS)),
        "reference": REFERENCE,
    }
    value_keys: ClassVar = {"outcomes": "A state for each row: listed with the last parent changing fastest, or keyed."}
    row_keys = ("outcomes",)
    parameterises = False

    function: str = ""

    @classmethod
    def configure(cls, keys: Given, names: Collection[str]) -> tuple[Self, Given]:
        if "function" in keys and "outcomes" in keys:
            raise PgmcountError(
                "there are both a `function` and `outcomes`", keys["outcomes"].place, "Keep one of them."
            )
        return super().configure(keys, names)

    def numeric(self, given: Given) -> Iterable[Item]:
        return ()

    def structure_only(self, given: Given) -> tuple[Family, Given]:
        return self if self.function else Deterministic(), {}

    def with_parents(self, renamed: Mapping[str, str], given: Given) -> Family:
        return Table() if given else super().with_parents(renamed, given)

    def count(self, sizes: Sizes, values: Values) -> Amount:
        return 0

    def reference_states(self, scope: Scope) -> dict[str, str]:
        return self.reference.names(scope, own=True) if self.function else {}

    def _inputs(self, scope: Scope) -> list[Column]:
        """What each state of each parent gives to the function."""
        pairs = zip(scope.parents, self.reference.of_parents(scope), strict=True)
        if self.function in _LOGIC:
            return [(np.arange(parent.size) != reference).astype(int) for parent, reference in pairs]
        return [references.levels(parent, reference) for parent, reference in pairs]

    def read(self, values: Values, scope: Scope) -> Parameters:
        if values.given:
            items = by_row(values.given["outcomes"], scope, "outcomes")
            states = [inner[0] if len(inner := document.items(item)) == 1 else item for item in items]
            outcomes = [scope.node.position(document.text(state, "a state"), state.place) for state in states]
            return Parameters({}, np.array(outcomes, narrowest(scope.node.size)))
        if not self.function:
            return Parameters()
        tops = [np.array([inputs.max()]) for inputs in self._inputs(scope)]
        highest = int(self._apply(tops, 1, "or" if self.function == "xor" else self.function)[0])
        if highest >= len(references.levels(scope.node, self.reference.of_node(scope))):
            message = f"the {self.function} of its parents reaches {highest}, but {scope.node.name} has "
            raise PgmcountError(message + plural(scope.node.size, "state"), hint=f"Give it {highest + 1} states.")
        return Parameters({})

    @staticmethod
    def _apply(columns: Iterable[Column], n: int, function: str) -> Column:
        result = None
        for column in columns:
            result = column if result is None else FUNCTIONS[function](result, column)
        return np.full(n, int(function == "and")) if result is None else result

    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        if self.function:
            return {"function": self.function}
        return {"outcomes": [scope.node.states[state] for state in parameters.structure.tolist()]}

    def declare(self, parameters: Parameters, scope: Scope) -> tuple[Family, dict[str, Any]]:
        return (self, {}) if self.function else super().declare(parameters, scope)

    def fit(self, task: Task) -> Fitted:
        """Outcomes that the file does not give are those that the data show most."""
        if self.function or task.structure is not None:
            return Fitted(Parameters({}, task.structure))
        found = Table().fit(task._replace(prior=None))
        return Fitted(
            Parameters({}, found.parameters["rows"].argmax(1).astype(narrowest(task.scope.node.size))), found.seen
        )

    def cells(self, scope: Scope, structure: Any) -> int:
        return 0 if self.function else scope.rows * scope.node.size

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        return scope.given(row), scope.node.states[int(parameters.structure[row])]

    def inexact(self, parameters: Parameters, fixed: bool) -> str:
        return "has neither a `function` nor `outcomes`" if parameters.numbers is None else ""

    def decide(self, parameters: Parameters, scope: Scope, cases: Cases) -> Column:
        if not self.function:
            return np.asarray(parameters.structure.take(row_index(scope.shape, cases)))
        inputs = (given.take(column) for given, column in zip(self._inputs(scope), cases.parents, strict=True))
        levels = references.levels(scope.node, self.reference.of_node(scope))
        return levels.take(self._apply(inputs, cases.n, self.function))

    def probabilities(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        found = np.zeros((cases.n, scope.node.size))
        found[np.arange(cases.n), self.decide(parameters, scope, cases)] = 1
        return found
