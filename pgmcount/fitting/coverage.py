"""Where the data of a fit were thin."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pgmcount.data.weights import int_if_whole
from pgmcount.errors import listing, plural, warn
from pgmcount.families.base import Fitted
from pgmcount.families.rows import RowFamily
from pgmcount.fitting.arrays.result import FittedArray
from pgmcount.fitting.estimates import Estimates
from pgmcount.fitting.result import RARE, RareRow
from pgmcount.model.sets import ParameterSet
from pgmcount.notation import notation_of
from pgmcount.support.arrays import Floats, Ints

_LISTED = 1000  # of the rare rows of one set or array
_DECIMALS = 9  # a search stops just short of a boundary, and what is left is noise


class Coverage(NamedTuple):
    """The attributes of `Fit` that have these names."""

    unseen_rows: int
    rarely_seen_rows: int
    rare: tuple[RareRow, ...]


def coverage_of(estimates: Estimates) -> Coverage:
    """How often the data showed the rows and the elements that were estimated."""
    seen_by_set = [fitted.seen for fitted in estimates.sets.values() if fitted.seen is not None]
    times_seen = np.concatenate([[], *seen_by_set, *(array.seen for array in estimates.arrays)])
    rare = [row for parameter_set, fitted in estimates.sets.items() for row in _rare_rows(parameter_set, fitted)]
    rare += [row for array in estimates.arrays for row in _rare_elements(array)]
    return Coverage(
        unseen_rows=int((times_seen == 0).sum()),
        rarely_seen_rows=int(((times_seen > 0) & (times_seen < RARE)).sum()),
        rare=tuple(sorted(rare, key=lambda row: row.seen)),
    )


def warn_of_lost_values(fitted: Mapping[ParameterSet, Fitted]) -> None:
    """A fit depends on the data alone, so where they are silent it overwrites values that someone may have chosen."""
    lost = {parameter_set.owner.name: _lost_rows(parameter_set, outcome) for parameter_set, outcome in fitted.items()}
    names = [name for name, n_rows in lost.items() if n_rows]
    if names:
        cause = f"the data never show {plural(sum(lost.values()), 'row')} of {listing(names)}"
        defaults = "defaults (in a table, uniform or the prior's mean)"
        consequence = f"in the fit the network's own values there are replaced by {defaults}"
        warn(f"{cause}, so {consequence}. To keep all of a node's values, give it `fixed: true`")


def _lost_rows(parameter_set: ParameterSet, fitted: Fitted) -> int:
    """How many rows had values that were replaced without any data."""
    if parameter_set.numbers is None or fitted.seen is None:
        return 0
    is_lost = fitted.seen == 0
    if isinstance(parameter_set.family, RowFamily):  # its rows may have been uniform already
        is_lost &= ~np.isclose(fitted.numbers["rows"], parameter_set.numbers["rows"]).all(axis=1)
    return int(is_lost.sum())


def _rare_rows(parameter_set: ParameterSet, fitted: Fitted) -> Iterator[RareRow]:
    """A set's rarest rows, the rarest first."""
    if fitted.seen is None:
        return
    notation = notation_of(parameter_set.family)
    owner = parameter_set.owner
    for row in _rarest(fitted.seen).tolist():
        name, filled = notation.describe_row(fitted.numbers, owner.scope, row)
        yield RareRow(owner.name, name, int_if_whole(fitted.seen[row]), filled)


def _rare_elements(array: FittedArray) -> Iterator[RareRow]:
    for position in _rarest(array.seen).tolist():
        element = array.elements.element_name(position)
        value = round(array.values[position], _DECIMALS)
        yield RareRow(array.name, element, int_if_whole(array.seen[position]), f"{value:z.3g}")


def _rarest(seen: Floats) -> Ints:
    """The positions of the rare ones that are listed, the rarest first."""
    rare = np.flatnonzero(seen < RARE)
    return rare[np.argsort(seen[rare], kind="stable")][:_LISTED]
