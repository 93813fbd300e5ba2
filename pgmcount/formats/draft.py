"""A node of another program's file, while it is being read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pgmcount import limits
from pgmcount.declaration.entries import Entry, Reference, States
from pgmcount.errors import PgmcountError, Place, plural
from pgmcount.families import Deterministic, Table
from pgmcount.families.base import Family
from pgmcount.families.scope import Group, Numbered, Scope, Variable, turned_rows
from pgmcount.families.values import missing_row
from pgmcount.language.document import Array, Item, Items, Scalar
from pgmcount.language.expressions import constant
from pgmcount.support.arrays import Column, Floats


@dataclass
class Draft:
    """What its methods take is in the file's terms."""

    variable: Variable  # as the file has it
    shown: Variable  # with the names that we had to change when we wrote the file
    place: Place | None
    parents: list[Draft] | None = None  # None until its table is met
    table_place: Place | None = None
    family: Family = field(default_factory=Table)
    values: dict[str, Item] = field(default_factory=dict)
    decision: bool = False
    step: int = 1  # -1 where the file has the states in the reverse order

    @property
    def scope(self) -> Scope:
        parents = tuple(parent.variable for parent in self.parents or ())
        groups = tuple(Group(parent.name, range(n, n + 1)) for n, parent in enumerate(parents))
        return Scope(self.variable, parents, groups, self.variable.name)

    def turn(self) -> None:
        self.shown, self.step = self.shown._replace(states=self.shown.states[::-1]), -1

    def state(self, position: int) -> str:
        return self.shown.states[position if self.step > 0 else -1 - position]

    def row(self, row: Floats, place: Place) -> Floats:
        if len(row) != self.variable.size:
            has = f"this row has {plural(len(row), 'number')}"
            message = f"{has}, but {self.variable.name} has {plural(self.variable.size, 'state')}"
            raise PgmcountError(message, place, "Give one for each state.")
        return row

    def row_of(self, label: Sequence[str], place: Place, numbered: bool = False) -> int:
        """The position of the row with these states of the parents, or with these positions of theirs."""
        parents, row = [parent.variable for parent in self.parents or ()], 0
        if len(label) != len(parents):
            message = f"the label ({', '.join(label)}) does not name one state for each of "
            raise PgmcountError(message + plural(len(parents), "parent"), place, "Mend the label.")
        for parent, state in zip(parents, label, strict=True):
            listed = parent._replace(states=Numbered(parent.size)) if numbered and state.isdigit() else parent
            row = row * parent.size + listed.position(state, place)
        return row

    def _in_shown_order(self, rows: Column) -> Column:
        return turned_rows(rows, self.scope.shape, [parent.step for parent in self.parents or ()])

    def set_outcomes(self, states: Sequence[int], place: Place | None) -> None:
        """A deterministic node's state in each row, with the last parent changing fastest."""
        self.family = Deterministic()
        if len(states) != self.scope.rows:
            message = f"{self.variable.name} has {plural(len(states), 'outcome')}, but needs {self.scope.rows:,}"
            raise PgmcountError(message, place, "Give one for each combination of the parents' states.")
        ordered = self._in_shown_order(np.array(states)).tolist()
        self.values = {"outcomes": Items([Scalar(self.state(k), place, quoted=True) for k in ordered], place)}

    def entry(self) -> Entry:
        states, parents = self.shown.states, [parent.shown for parent in self.parents or ()]
        family = Table() if self.decision else self.family
        if family.reference.chosen:
            scope = Scope(self.shown, tuple(parents), (), self.shown.name)
            family = replace(family, reference=family.reference.unusual(scope))
        return Entry(
            self.shown.name,
            States(constant(len(states))) if isinstance(states, Numbered) else States.named(tuple(states)),
            tuple(Reference.plain(parent.name, self.table_place) for parent in parents),
            family,
            {} if self.decision else self.values,
            fixed=self.decision,
            place=self.place,
            places={"parents": self.table_place},
        )

    def set_flat(self, numbers: Floats, place: Place | None, own_state_slowest: bool = False) -> None:
        """A whole table, with the last parent changing fastest."""
        scope = self.scope
        if numbers.size != (cells := scope.rows * scope.node.size):
            message = f"the table of {scope.node.name} has {plural(numbers.size, 'number')}, but needs {cells:,}"
            raise PgmcountError(message, place, "Give one for each state in each row.")
        rows = numbers.reshape(-1, scope.rows).T if own_state_slowest else numbers.reshape(scope.rows, -1)
        self.values = {"table": Array(np.ascontiguousarray(self._in_shown_order(rows)[:, :: self.step]), place)}

    def set_rows(self, rows: Sequence[int], numbers: Floats, offsets: Sequence[int], default: Floats | None) -> None:
        """Rows at the given positions; ``offsets`` says where each stands in the file."""
        scope, place = self.scope, self.table_place
        assert place is not None
        present = set(rows)
        if len(present) < len(rows):
            counts = Counter(rows)
            n = max(n for n, row in enumerate(rows) if counts[row] > 1)
            hint = "Each row needs its own label."
            raise PgmcountError(f"{scope.row_name(rows[n])} is repeated", place.source.place(offsets[n]), hint)
        if len(present) < scope.rows and default is None:
            raise missing_row(scope, present, place)
        if scope.rows * scope.node.size > limits.CELLS:
            raise PgmcountError(f"the table of {scope.node.name} has more than {limits.CELLS:,} cells", place)
        table = np.empty((scope.rows, scope.node.size))
        where = np.full(scope.rows, -1)
        if default is not None:
            table[:] = default
        table[rows], where[rows] = numbers.reshape(len(rows), scope.node.size), offsets
        self.values = {"table": Array(table, place, where)}
