"""Values that have an item for each row of the parents: listed in order, or keyed by the parents' states."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from pgmcount.errors import PgmcountError, Place, Problems, plural
from pgmcount.families.scope import Scope, Variable
from pgmcount.language import document
from pgmcount.language.document import Item, Items, Pairs, Scalar
from pgmcount.notation.values import IGNORE_VALUES

_MOST_PARENTS_TO_SPLIT = 12  # a key whose states hold commas is split by search, which grows fast with the parents


def by_row(item: Item, scope: Scope, key: str) -> list[Item]:
    """The items under ``key``, one for each row, with the last parent changing fastest."""
    if not scope.parents:
        parts = document.items(item)
        is_list_of_one_row = len(parts) == 1 and not isinstance(parts[0], Scalar)
        return parts if is_list_of_one_row else [item]
    if isinstance(item, Pairs):
        return _keyed_rows(item, scope)
    parts = document.items(item)
    if scope.rows == 1 and len(parts) != 1:
        return [item]
    if len(parts) != scope.rows:
        message = f"`{key}` of {scope.node.name} needs {plural(scope.rows, 'row')}, but has {len(parts):,} items"
        hint = (
            "Give one for each combination of the parents' states, with the last parent changing fastest, "
            f"or key them: `{', '.join(scope.row_states(0))}: ...`"
        )
        raise PgmcountError(message, item.place, hint)
    return parts


def missing_row(scope: Scope, present: Collection[int], place: Place | None) -> PgmcountError:
    """The error for a table that has only the rows at the positions ``present``."""
    row = next(row for row in range(scope.rows) if row not in present)
    others = scope.rows - len(present) - 1
    message = f"{scope.row_name(row)} is missing" + (f", and {others:,} more" if others else "")
    return PgmcountError(message, place, f"Add it. {IGNORE_VALUES}")


def _keyed_rows(item: Pairs, scope: Scope) -> list[Item]:
    rows: dict[int, Item] = {}
    problems = Problems()
    for key, value in item.pairs:
        with problems:
            row = 0
            for parent, state in zip(scope.parents, _states_in_key(key, scope.parents), strict=True):
                row = row * parent.size + parent.position(state, key.place)
            if row in rows:
                raise PgmcountError(f"{scope.row_name(row)} is repeated", key.place, "Keep one of the two.")
            rows[row] = value
    problems.raise_all()
    if len(rows) < scope.rows:
        raise missing_row(scope, rows, item.place)
    return [rows[row] for row in range(scope.rows)]


def _states_in_key(key: Item, parents: Sequence[Variable]) -> list[str]:
    if isinstance(key, Items):
        states = [document.text(state) for state in key.items]
    elif len(parents) == 1:
        states = [document.text(key)]
    else:
        states = _split_at_commas(document.text(key), parents)
    if len(states) != len(parents):
        names = ", ".join(parent.name for parent in parents)
        hint = f'Give a state for each of {names}. Where states hold commas, use a list: ["a,b", c]: ...'
        raise PgmcountError(f"this key names {len(states)} states, for {len(parents)} parents", key.place, hint)
    return states


def _split_at_commas(text: str, parents: Sequence[Variable]) -> list[str]:
    """A key's states. Where it has too many commas, and just one reading gives states of the parents, that one."""
    pieces = text.split(",")
    if len(parents) < len(pieces) and len(parents) <= _MOST_PARENTS_TO_SPLIT:
        readings = list(islice(_readings(pieces, parents), 2))
        if len(readings) == 1:
            return readings[0]
    return [piece.strip() for piece in pieces]


def _readings(pieces: list[str], parents: Sequence[Variable]) -> Iterator[list[str]]:
    """The ways to join all the pieces into a state for each parent."""
    if not parents:
        if not pieces:
            yield []
        return
    for end in range(1, len(pieces) - len(parents) + 2):
        state = ",".join(pieces[:end]).strip()
        if state in parents[0].states:
            for rest in _readings(pieces[end:], parents[1:]):
                yield [state, *rest]
