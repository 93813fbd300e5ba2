"""A search along a flat ridge often ends where a probability reaches 0. Holding that at 0 would hide the ridge."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pgmcount.families.base import Task
from pgmcount.families.rows import RowFamily
from pgmcount.fitting.information.errors import NEAR_BOUNDARY
from pgmcount.fitting.likelihood import Likelihood, Values
from pgmcount.model.sets import ParameterSet

_LOOSE = 0.995  # the least that an EM step keeps of a cell which the likelihood does not press against 0
_TRACE = 1e-9  # the probability at which that is tried
_INSIDE = 2e-3


def off_loose_bounds(likelihood: Likelihood, values: Values, sets: Iterable[ParameterSet]) -> Values | None:
    """The ``values``, with those cells of the ``sets`` moved inside that are near 0 but not pressed against it.

    None if there is no such cell.
    """
    traced = dict(values.sets)
    tables = [each for each in sets if isinstance(each.family, RowFamily)]
    for table in tables:
        assert isinstance(table.family, RowFamily)
        support = table.family.rows(table.owner.scope).support
        traced[table] = {"rows": np.maximum(values.sets[table]["rows"], _TRACE * support)}
    expected = likelihood.expect(values._replace(sets=traced))

    moved = {}
    for table in tables:
        rows = traced[table]["rows"]
        stepped = table.family.fit(Task(expected.sets[table], table.owner.scope)).numbers["rows"]
        is_loose = (rows > 0) & (rows < NEAR_BOUNDARY) & (stepped > _LOOSE * rows)
        if is_loose.any():
            inside = np.where(is_loose, _INSIDE, values.sets[table]["rows"])
            moved[table] = {"rows": inside / inside.sum(axis=1, keepdims=True)}
    return values._replace(sets={**values.sets, **moved}) if moved else None
