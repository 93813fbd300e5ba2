"""Reference states, from which weights, effects and levels are measured."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pgmcount.errors import PgmcountError, Place, quote, suggest
from pgmcount.families.scope import Scope, Variable, squeezed
from pgmcount.language import document
from pgmcount.language.document import Item, Scalar
from pgmcount.support.arrays import Column

_WORDS = frozenset(["no", "false", "absent", "off", "none", "neg", "negative"])
_LETTERS = frozenset(["f", "n", "0"])


@dataclass(frozen=True)
class References:
    """The ``reference`` option: for the node or a parent a state, and for a range one state or one for each."""

    chosen: tuple[tuple[str, str | tuple[str, ...]], ...] = ()
    place: Place | None = field(default=None, compare=False)

    @classmethod
    def read(cls, item: Item) -> References:
        pairs = document.pairs(item, "a mapping from nodes to states, such as {Smoker: never}")
        return cls(tuple((document.text(key), _states(value)) for key, value in pairs), item.place)

    def renamed(self, names: Mapping[str, str], cut: bool = True) -> References:
        """Only the choices for these names, under their new ones. A range that was ``cut`` loses its list."""
        names = {squeezed(old): new for old, new in names.items()}
        kept = [(key, names[squeezed(key)], states) for key, states in self.chosen if squeezed(key) in names]
        usable = [(new, states) for key, new, states in kept if isinstance(states, str) or new == key or not cut]
        return References(tuple(usable), self.place)

    def unusual(self, scope: Scope) -> References:
        """Without the choices that would be made anyway. The scope has no ranges."""
        texts = [group.text for group in scope.groups] or [parent.name for parent in scope.parents]
        named = zip((scope.title, *texts), (scope.node, *scope.parents), strict=True)
        usual_ones = [(text, one, keyword_states(one) or [0]) for text, one in named if one.states]
        plain = {(text, one.states[found[0]]) for text, one, found in usual_ones if len(found) == 1}
        return References(tuple(choice for choice in self.chosen if choice not in plain), self.place)

    def given(self, scope: Scope) -> dict[int, int]:
        """The chosen states' positions, by the position of the parent. The node itself is at -1."""
        groups = {squeezed(group.text): group.positions for group in scope.groups}
        found = {}
        for key, states in self.chosen:
            positions = groups.get(squeezed(key))
            if positions is None and squeezed(key) in (squeezed(scope.title), scope.title.partition("[")[0]):
                positions = range(-1, 0)
            if positions is None:
                hint = suggest(key, [scope.title, *(group.text for group in scope.groups)], "names here")
                raise PgmcountError(f"{quote(key)} is neither {scope.title} nor one of its parents", self.place, hint)
            each = [states] * len(positions) if isinstance(states, str) else states
            if len(each) != len(positions):
                message = f"{key} has {len(each)} reference states, but needs {len(positions)}"
                raise PgmcountError(message, self.place, "Give one state, or one for each parent of a range.")
            for position, state in zip(positions, each, strict=True):
                found[position] = (*scope.parents, scope.node)[position].position(state, self.place)
        return found

    def of_node(self, scope: Scope) -> int:
        given = self.given(scope)
        return given[-1] if -1 in given else usual(scope.node)

    def of_parents(self, scope: Scope) -> list[int]:
        given = self.given(scope)
        return [given[n] if n in given else usual(parent) for n, parent in enumerate(scope.parents)]

    def names(self, scope: Scope, own: bool) -> dict[str, str]:
        """The reference states of the discrete parents, and with ``own`` of the node, by node."""
        pairs = [(scope.node, self.of_node(scope))] if own else []
        pairs += zip(scope.parents, self.of_parents(scope), strict=True)
        return {variable.name: variable.states[position] for variable, position in pairs if not variable.dimensions}


def _states(item: Item) -> str | tuple[str, ...]:
    return document.text(item) if isinstance(item, Scalar) else tuple(map(document.text, document.items(item)))


def keyword_states(variable: Variable) -> list[int]:
    """The positions of the states whose names mean "no"."""
    if variable.size > 2 and not isinstance(variable.states, tuple):
        return []
    words = _WORDS | _LETTERS if variable.size == 2 else _WORDS
    return [position for position, state in enumerate(variable.states) if state.lower() in words]


def usual(variable: Variable) -> int:
    """The state whose name means "no", else the first."""
    found = keyword_states(variable)
    if len(found) > 1:
        first, second = (variable.states[position] for position in found[:2])
        message = f"both {quote(first)} and {quote(second)} could be the reference state of {variable.name}"
        raise PgmcountError(message, hint=f"Choose one in this entry: reference: {{{variable.name}: {first}}}")
    return found[0] if found else 0


def levels(variable: Variable, reference: int) -> Column:
    """Each state's distance from the reference."""
    if reference not in (0, variable.size - 1):
        state = quote(variable.states[reference])
        message = f"levels count from the reference state of {variable.name}, {state}, which is neither first nor last"
        hint = f"List the states in order, or write reference: {{{variable.name}: {variable.states[0]}}}"
        raise PgmcountError(message, hint=hint)
    return np.abs(np.arange(variable.size) - reference)


def ranks(variable: Variable, reference: int) -> Column:
    """0 for the reference, and 1, 2, ... for the other states in their listed order."""
    positions = np.arange(variable.size)
    return np.where(positions == reference, 0, positions + (positions < reference))
