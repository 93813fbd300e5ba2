"""Reading an entry's values: numbers, rows of probabilities, and what is listed by row or by parent."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pgmcount.errors import PgmcountError, Place, Problems, placed, plural, quote, suggest, warn
from pgmcount.families.scope import Group, Scope, Variable, squeezed
from pgmcount.language import document, expressions
from pgmcount.language.document import Array, Item, Items, Pairs, Scalar
from pgmcount.language.expressions import Env, Expr, MissingValue
from pgmcount.support.arrays import Floats

RESCALED = 0.01  # a row this close to a sum of 1 is rescaled
QUIETLY = 1e-4  # and this close, without a warning
IGNORE_VALUES = "To count the network without its values, use --structure-only."
_PLAIN_NUMBER = re.compile(rf"[-+]?{expressions.DECIMAL}")


@dataclass(frozen=True)
class Values:
    """An entry's values by key, with the values of the names that they may use."""

    given: Mapping[str, Item]
    env: Env

    def number(self, item: Item) -> float:
        text = document.text(item, "a number")
        if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
            return number
        with placed(item.place):
            return expressions.parse_freely(text).real(self.env)

    def is_zero(self, item: Item) -> bool:
        try:
            return self.number(item) == 0
        except MissingValue:
            return False

    def array(self, item: Item, shape: tuple[int, ...], what: str) -> Floats:
        """Nested lists of this shape. A list of one may be written as its item."""
        if isinstance(item, Array) and item.numbers.shape == shape:
            if not np.isfinite(item.numbers).all():
                raise PgmcountError(f"{what} must be finite numbers", item.place)
            return item.numbers
        if not shape:
            return np.array(self.number(item))
        inner = document.items(item)
        if shape[0] == 1 and len(inner) != 1:
            inner = [item]
        if len(inner) != shape[0]:
            wanted = plural(shape[0], "number" if math.prod(shape[1:]) == 1 else "list")
            hint = "Decimals take a point, not a comma: 0.5." if len(inner) == 2 * shape[0] else None
            raise PgmcountError(f"expected {wanted} for {what}, but found {len(inner)}", item.place, hint)
        if len(shape) == 1:
            return np.array([self.number(one) for one in inner], float)
        return np.array([self.array(one, shape[1:], what) for one in inner]).reshape(shape)

    def row(self, item: Item, node: Variable) -> Floats:
        """A list, or a mapping from state to probability in which a missing state has 0. Its sum is not checked."""
        if not isinstance(item, Pairs):
            return self.array(item, (node.size,), f"the states of {node.name}")
        row = np.zeros(node.size)
        for key, value in document.pairs(item, "a row"):
            row[node.position(document.text(key), key.place)] = self.number(value)
        return row

    def distribution(self, item: Item, node: Variable, name: str) -> Floats:
        return normalised(self.row(item, node)[None], lambda _: (name, item.place))[0]  # type: ignore[no-any-return]


def normalised(rows: Floats, describe: Callable[[int], tuple[str, Place | None]]) -> Floats:
    """Rows that sum to 1. ``describe`` gives a row's name and place."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = rows.sum(1)
    gaps = np.abs(sums - 1)
    worst = gaps.max()
    if not worst <= RESCALED + 1e-12 or rows.min() < 0:
        faulty = np.flatnonzero(~(gaps <= RESCALED + 1e-12) | (rows < 0).any(1))
        problems = Problems()
        for row in faulty[:3]:
            problems.add(_not_a_distribution(rows[row], sums[row], *describe(int(row))))
        problems.raise_all()
    if worst > QUIETLY + 1e-12:
        row = int(gaps.argmax())
        (name, place), others = describe(row), int((gaps > QUIETLY + 1e-12).sum()) - 1
        more = f", like {plural(others, 'more row')}" if others else ""
        warn(f"{name} sums to {sums[row]:.6g} and was rescaled{more}", place)
    # Rows that are right already stay as they are, so that saving and loading changes no bit.
    return rows if worst < 1e-12 else rows / np.where(gaps < 1e-12, 1, sums)[:, None]


def _not_a_distribution(row: Floats, total: float, name: str, place: Place | None) -> PgmcountError:
    if row.min() < 0:
        return PgmcountError(f"{name} has the negative probability {row.min():g}", place, IGNORE_VALUES)
    hint = "Percentages need their sign: 20%." if abs(total - 100) < 1 else "Make its probabilities add up to 1."
    return PgmcountError(f"{name} sums to {total:.6g}, not to 1", place, f"{hint} {IGNORE_VALUES}")


def by_row(item: Item, scope: Scope, key: str) -> list[Item]:
    """An item for each row: listed with the last parent changing fastest, or keyed by the parents' states."""
    if not scope.parents:
        inner = document.items(item)
        return inner if len(inner) == 1 and not isinstance(inner[0], Scalar) else [item]
    if isinstance(item, Pairs):
        return _keyed_rows(item, scope)
    inner = document.items(item)
    if scope.rows == 1 and len(inner) != 1:
        return [item]
    if len(inner) != scope.rows:
        message = f"`{key}` of {scope.node.name} needs {plural(scope.rows, 'row')}, but has {len(inner):,} items"
        hint = "Give one for each combination of the parents' states, with the last parent changing fastest, "
        raise PgmcountError(message, item.place, hint + f"or key them: `{', '.join(scope.row_states(0))}: ...`")
    return inner


def _keyed_rows(item: Pairs, scope: Scope) -> list[Item]:
    rows: dict[int, Item] = {}
    problems = Problems()
    for key, value in item.pairs:
        with problems:
            row = 0
            for parent, state in zip(scope.parents, _key_states(key, scope.parents), strict=True):
                row = row * parent.size + parent.position(state, key.place)
            if row in rows:
                raise PgmcountError(f"{scope.row_name(row)} is repeated", key.place, "Keep one of the two.")
            rows[row] = value
    problems.raise_all()
    if len(rows) < scope.rows:
        raise missing_row(scope, rows, item.place)
    return [rows[row] for row in range(scope.rows)]


def missing_row(scope: Scope, present: Collection[int], place: Place | None) -> PgmcountError:
    row = next(row for row in range(scope.rows) if row not in present)
    others = scope.rows - len(present) - 1
    message = f"{scope.row_name(row)} is missing" + (f", and {others:,} more" if others else "")
    return PgmcountError(message, place, f"Add it. {IGNORE_VALUES}")


def _key_states(key: Item, parents: Sequence[Variable]) -> list[str]:
    if isinstance(key, Items):
        states = [document.text(state) for state in key.items]
    elif len(parents) == 1:
        states = [document.text(key)]
    else:
        pieces = document.text(key).split(",")
        states = [piece.strip() for piece in pieces]
        if len(pieces) > len(parents):
            readings = list(islice(_readings(pieces, parents), 2))
            states = readings[0] if len(readings) == 1 else states
    if len(states) != len(parents):
        names = ", ".join(parent.name for parent in parents)
        hint = f'Give a state for each of {names}. Where states hold commas, use a list: ["a,b", c]: ...'
        raise PgmcountError(f"this key names {len(states)} states, for {len(parents)} parents", key.place, hint)
    return states


def _readings(pieces: list[str], parents: Sequence[Variable]) -> Iterator[list[str]]:
    """The ways to join the pieces of a key into states, some of which hold commas."""
    if not parents or len(parents) > 12:
        yield from [] if pieces else [[]]
        return
    for end in range(1, len(pieces) - len(parents) + 2):
        if (state := ",".join(pieces[:end]).strip()) in parents[0].states:
            yield from ([state, *rest] for rest in _readings(pieces[end:], parents[1:]))


def named_groups(item: Item, scope: Scope, key: str) -> Iterator[tuple[Group, Item]]:
    """The items of a mapping whose keys are parents as they are written."""
    groups = {squeezed(group.text): group for group in scope.groups} | {group.text: group for group in scope.groups}
    for name, value in document.pairs(item, f"a mapping from parents in `{key}`"):
        text = document.text(name)
        group = groups.get(text) or groups.get(squeezed(text))
        if group is None:
            hint = suggest(text, [group.text for group in scope.groups], "parents")
            raise PgmcountError(f"{quote(text)} in `{key}` is not a parent of {scope.title}", name.place, hint)
        yield group, value


def spread(group: Group, item: Item) -> Iterator[tuple[int, Item, bool]]:
    """Each parent's position and item, and whether that is one scalar for a whole range."""
    if not group.is_range or isinstance(item, Scalar):
        return ((position, item, group.is_range) for position in group.positions)
    inner = document.items(item)
    if len(inner) != len(group.positions):
        message = f"{group.text} is {plural(len(group.positions), 'parent')}, but has {len(inner)} items here"
        raise PgmcountError(message, item.place, "Give an item for each parent, or one number for them all.")
    return ((position, one, False) for position, one in zip(group.positions, inner, strict=True))


def by_parent(item: Item, scope: Scope, key: str) -> list[tuple[Item, bool] | None]:
    """Each parent's item, as ``spread`` gives it, from a mapping or a list in order. A one-state parent needs none."""
    inner = document.items(item)
    if isinstance(item, Pairs):
        grouped = list(named_groups(item, scope, key))
    elif len(inner) == len(scope.parents):
        return [(one, False) for one in inner]
    elif len(inner) == len(scope.groups):
        grouped = list(zip(scope.groups, inner, strict=True))
    elif len(scope.groups) == 1:
        grouped = [(scope.groups[0], item)]
    else:
        message = f"`{key}` has {plural(len(inner), 'item')}, but {scope.title} has {len(scope.parents)} parents"
        raise PgmcountError(message, item.place, "Give one for each parent, or a mapping from the parents' names.")
    found = {position: (one, fills) for group, value in grouped for position, one, fills in spread(group, value)}
    for position, parent in enumerate(scope.parents):
        if position not in found and (parent.size > 1 or parent.dimensions):
            hint = "Add it; a parent that has no influence gets 0."
            raise PgmcountError(f"`{key}` has nothing for the parent {parent.name}", item.place, hint)
    return [found.get(position) for position in range(len(scope.parents))]


def keyed_by_parent(arrays: Sequence[Floats], scope: Scope) -> dict[str, object]:
    """An array for each parent, keyed as ``by_parent`` reads them."""
    return {
        group.text: [arrays[n] for n in group.positions] if group.is_range else arrays[group.positions[0]]
        for group in scope.groups
        if group.positions
    }


def with_names(item: Item, names: Mapping[str, str]) -> Item:
    """An item whose keys name parents, with new names for them."""
    if isinstance(item, Items):
        return Items([with_names(inner, names) for inner in item.items], item.place)
    if not isinstance(item, Pairs):
        return item
    known = {squeezed(old): new for old, new in names.items()}
    keys = [Scalar(known.get(squeezed(k.text), k.text), k.place) if isinstance(k, Scalar) else k for k, _ in item.pairs]
    return Pairs([(key, with_names(v, names)) for key, (_, v) in zip(keys, item.pairs, strict=True)], item.place)


def formulas(item: Item) -> Iterator[tuple[Scalar, Expr]]:
    """The scalars under an item that are more than plain numbers."""
    for scalar in document.scalars(item):
        if not _PLAIN_NUMBER.fullmatch(scalar.text):
            with placed(scalar.place):
                expr = expressions.parse_freely(document.text(scalar, "a number"))
            yield scalar, expr
