"""Rules: a few rows, each for all the cases that meet its condition first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Problems, plural
from pgmcount.families.base import Amount, Family, Given, Parameters, RowFamily, Sizes, listed
from pgmcount.families.scope import Cases, Scope
from pgmcount.families.table import Table
from pgmcount.families.values import Values, named_groups, spread
from pgmcount.language import document
from pgmcount.language.document import Item, Items, Pairs, Scalar
from pgmcount.support.arrays import Column, narrowest

Condition = dict[int, Column]  # for some parents, by position: which of their states it allows
_Box = dict[int, int]  # the same as bit masks


@dataclass(frozen=True)
class Rules(RowFamily):
    """Its structure is the list of conditions."""

    names = ("rules",)
    value_keys: ClassVar = {"rules": "A list of {when: {Parent: state or [states]}, row: [...]}. The first match wins."}
    prior_kind = "rows"
    parameterises = False
    required = "rules"

    @property
    def counts_values(self) -> bool:
        return True

    def numeric(self, given: Given) -> Iterable[Item]:
        return [rule["row"] for rule in _rules(given) if "row" in rule]

    def structure_only(self, given: Given) -> tuple[Family, Given]:
        if not given:
            return self, given
        places = [item.place for item in document.items(given["rules"])]
        whens: list[list[tuple[Item, Item]]] = [
            [(Scalar("when"), rule["when"])] if "when" in rule else [] for rule in _rules(given)
        ]
        return self, {"rules": Items([Pairs(*pair) for pair in zip(whens, places, strict=True)], given["rules"].place)}

    def with_parents(self, renamed: Mapping[str, str], given: Given) -> Family:
        return Table()

    def count(self, sizes: Sizes, values: Values) -> Amount:
        return (sizes.states - 1) * len(_rules(values.given))

    def read(self, values: Values, scope: Scope) -> Parameters:
        rules, whole = _rules(values.given), values.given["rules"]
        places = [item.place for item in document.items(whole)]
        conditions = [_condition(rule["when"], scope) if "when" in rule else {} for rule in rules]
        _check_reach(conditions, scope, places, whole.place)
        bare = [place for rule, place in zip(rules, places, strict=True) if "row" not in rule]
        if len(bare) == len(rules):
            return Parameters(None, conditions)
        if bare:
            raise PgmcountError("this rule has no `row`, but others do", bare[0], "Give every rule its row, or none.")
        rows = [
            values.distribution(r["row"], scope.node, f"rule {n} of {scope.node.name}") for n, r in enumerate(rules, 1)
        ]
        return Parameters({"rows": np.array(rows)}, conditions)

    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        rules = []
        for n, condition in enumerate(parameters.structure):
            rule: dict[str, Any] = {"when": _written(condition, scope)} if condition else {}
            rules.append(rule | ({} if parameters.numbers is None else {"row": parameters["rows"][n]}))
        return {"rules": rules}

    def declare(self, parameters: Parameters, scope: Scope) -> tuple[Family, dict[str, Any]]:
        return self, self.write(parameters, scope)

    def cells(self, scope: Scope, structure: Any) -> int:
        return len(structure) * scope.node.size

    def support(self, structure: Any, scope: Scope) -> Column:
        return np.ones((len(structure), scope.node.size), bool)

    def describe(self, parameters: Parameters) -> str:
        return plural(len(parameters.structure), "rule")

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        return f"rule {row + 1}", listed(parameters["rows"][row])

    def row_of(self, parameters: Parameters, scope: Scope, cases: Cases) -> Column:
        conditions: list[Condition] = parameters.structure
        found = np.full(cases.n, len(conditions) - 1, narrowest(len(conditions)))
        for n in reversed(range(len(conditions) - 1)):
            matches = np.ones(cases.n, bool)
            for position, allowed in conditions[n].items():
                matches &= allowed.take(cases.parents[position])
            found[matches] = n
        return found


def _rules(given: Given) -> list[dict[str, Item]]:
    wanted = "a rule, such as {when: {Age: young}, row: [0.9, 0.1]}"
    return [document.fields(item, ("when", "row"), wanted) for item in document.items(given["rules"])] if given else []


def _condition(item: Item, scope: Scope) -> Condition:
    condition = {}
    for group, value in named_groups(item, scope, "when"):
        for position, states, _ in spread(group, value):
            parent = scope.parents[position]
            if parent.size > limits.STATES:
                raise PgmcountError(f"{parent.name} has too many states for a rule", value.place, "Give it fewer.")
            condition[position] = allowed = np.zeros(parent.size, bool)
            allowed[[parent.position(document.text(state), state.place) for state in document.items(states)]] = True
    return {position: allowed for position, allowed in condition.items() if not allowed.all()}


def _written(condition: Condition, scope: Scope) -> dict[str, Any]:
    def states(position: int) -> str | list[str]:
        parent = scope.parents[position]
        names = (
            [parent.states[k] for k in np.flatnonzero(condition[position]).tolist()]
            if position in condition
            else list(parent.states)
        )
        return names[0] if len(names) == 1 else names

    groups = [group for group in scope.groups if any(position in condition for position in group.positions)]
    return {g.text: [states(n) for n in g.positions] if g.is_range else states(g.positions[0]) for g in groups}


def _check_reach(
    conditions: list[Condition], scope: Scope, places: Sequence[Place | None], whole: Place | None
) -> None:
    boxes = [{n: _mask(allowed) for n, allowed in condition.items()} for condition in conditions]
    search, problems = (
        _Search([(1 << parent.size) - 1 if parent.size <= limits.STATES else 1 for parent in scope.parents], whole),
        Problems(),
    )
    for n, box in enumerate(boxes):
        if not all(box.values()) or search.escaping(box, boxes[:n]) is None:
            message = f"no case reaches rule {n + 1} of {scope.title}"
            problems.add(PgmcountError(message, places[n], "The first match wins. Move this rule up, or remove it."))
    if (missed := search.escaping({}, boxes)) is not None:
        states = [
            f"{scope.parents[n].name} = {scope.parents[n].states[mask.bit_length() - 1]}" for n, mask in missed.items()
        ]
        message = f"no rule of {scope.title} matches {', '.join(states) or 'any case'}"
        problems.add(PgmcountError(message, whole, "Add a rule for it, or a last rule without `when`."))
    problems.raise_all()


def _mask(allowed: Column) -> int:
    return int.from_bytes(np.packbits(allowed, bitorder="little").tobytes(), "little")


class _Search:
    """Finds cases that rules leave over, by splitting boxes of cases. It never lists the cases."""

    def __init__(self, everything: list[int], place: Place | None) -> None:
        self.everything, self.place = everything, place
        self.steps = 0

    def escaping(self, start: _Box, rules: list[_Box]) -> _Box | None:
        """A box inside ``start`` that meets none of the rules, if there is one."""
        waiting = [(start, rules)]
        while waiting:
            box, rules = waiting.pop()
            self.steps += len(rules)
            if self.steps > limits.RULE_STEPS:
                raise PgmcountError("these rules are too tangled to check", self.place, "Use fewer, or a table.")
            rules = [rule for rule in rules if all(box.get(n, mask) & mask for n, mask in rule.items())]
            if not rules:
                return box
            open_ = ([(n, m) for n, m in rule.items() if box.get(n, self.everything[n]) & ~m] for rule in rules)
            for n, mask in min(open_, key=len):
                allowed = box.get(n, self.everything[n])
                waiting.append(({**box, n: allowed & ~mask}, rules))
                box = {**box, n: allowed & mask}
        return None
