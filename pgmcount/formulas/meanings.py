"""What the state of a node is worth in a formula. That depends on where its name stands."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from enum import Enum
from fractions import Fraction
from functools import lru_cache

import numpy as np

from pgmcount.families import references
from pgmcount.families.references import OWN, References
from pgmcount.families.scope import Numbered, Scope, Variable
from pgmcount.support.arrays import Column

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?")


class Meaning(Enum):
    """Where all of a node's states are named by numbers, the first two are those numbers."""

    LEVEL = "in arithmetic: the distance from the reference state"
    POSITION = "inside an index: the listed position, from 0"
    NAME = "beside == or !=: a number that stands for the state's name"


@lru_cache(maxsize=1024)
def numbers_of(states: Sequence[str]) -> Sequence[Fraction] | range | None:
    """The numbers that name these states, or None if any has another kind of name."""
    if isinstance(states, Numbered):
        return range(states.first, states.first + states.size)
    if all(map(_NUMBER.fullmatch, states)):
        return [Fraction(state) for state in states]
    return None


class Meanings:
    """The worth of each state of a node and its parents. A *slot* is a parent's position, or `OWN` for the node."""

    def __init__(self, scope: Scope, reference: References) -> None:
        self._variables = (*scope.parents, scope.node)
        self._chosen = reference.given(scope)
        self._name_numbers: dict[str, int] = {}
        self._tables: dict[Hashable, Column] = {}
        kinds: dict[Hashable, int] = {}
        slots = [*range(len(scope.parents)), OWN]
        self._kind_of = [
            kinds.setdefault((self.variable(slot).states, self._chosen.get(slot)), len(kinds)) for slot in slots
        ]

    def variable(self, slot: int) -> Variable:
        return self._variables[slot]

    def name_number(self, state: str) -> int:
        """The number that stands for this name."""
        return self._name_numbers.setdefault(state, len(self._name_numbers))

    def alike(self, slots: Sequence[int]) -> list[list[int]]:
        """The positions in ``slots``, in groups that have the same `table`."""
        groups: defaultdict[int, list[int]] = defaultdict(list)
        for position, slot in enumerate(slots):
            groups[self._kind_of[slot]].append(position)
        return list(groups.values())

    def table(self, slot: int, meaning: Meaning, exact: bool) -> Column:
        """The worth of each state of a discrete node: as Python's numbers if ``exact``, and else as floats."""
        key = self._kind_of[slot], meaning, exact
        if key not in self._tables:
            self._tables[key] = np.array(self._worth(slot, meaning), object if exact else float)
        return self._tables[key]

    def _worth(self, slot: int, meaning: Meaning) -> Sequence[Fraction] | Sequence[int]:
        variable = self.variable(slot)
        if meaning is Meaning.NAME:
            return [self.name_number(state) for state in variable.states]
        if (numbers := numbers_of(variable.states)) is not None:
            return numbers
        if meaning is Meaning.POSITION:
            return range(variable.size)
        reference = self._chosen[slot] if slot in self._chosen else references.usual(variable)
        return list(references.levels(variable, reference).tolist())
