"""Saying at which node, in which state and in which case a formula goes wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgmcount.declaration.entries import subscripted
from pgmcount.errors import listing
from pgmcount.families.scope import Cases
from pgmcount.formulas.site import Site
from pgmcount.support.arrays import Column, Ints, Mask


class Fault:
    """The first place that is marked in ``is_faulty``, whose shape is (..., states, cases) with 1 for any."""

    def __init__(self, site: Site, cases: Cases, rows: Ints, is_faulty: Mask) -> None:
        self._site = site
        self._cases = cases
        self._rows = rows
        self._shape = is_faulty.shape
        self._place = np.unravel_index(is_faulty.argmax(), is_faulty.shape)

    def pick(self, values: Column) -> Any:
        """The item of ``values`` at this place."""
        values = values.reshape((1,) * (len(self._shape) - values.ndim) + values.shape)
        place = (0,) * (values.ndim - len(self._place)) + self._place
        return values[tuple(min(position, length - 1) for position, length in zip(place, values.shape, strict=True))]

    def element(self, name: str, subscripts: Sequence[Ints]) -> str:
        """An element as it is written: ``w[0]``."""
        return subscripted(name, tuple(self.pick(along) for along in subscripts))

    @property
    def where(self) -> str:
        """Such as ``for y[2] = yes, given x[1] = no``. It leaves out what the fault does not depend on."""
        state, case = map(int, self._place[-2:])
        row = int(self._rows[min(case, len(self._rows) - 1)])
        words = f"for {self._site.node_name(row)}"
        if self._shape[-2] > 1:
            words += f" = {self._site.scope.node.states[state]}"
        if self._shape[-1] > 1 and self._cases.parents:
            words += f", given {given(self._site, self._cases, case, row)}"
        return words


def given(site: Site, cases: Cases, case: int, row: int) -> str:
    """One case of the parents of the node at ``row``, as in ``a = yes, b = 0.25``."""
    phrases = []
    for name, parent, column in zip(site.parent_names(row), site.scope.parents, cases.parents, strict=True):
        state = _numbers(column[case]) if parent.dimensions else parent.states[column[case]]
        phrases.append(f"{name} = {state}")
    return listing(phrases)


def parameters(numbers: Mapping[str, Column], draw: int) -> str:
    """The values of some arrays, abridged. ``draw`` picks one of those that have an axis of draws."""
    phrases = [f"{name} = {_numbers(values[draw] if values.ndim > 1 else values)}" for name, values in numbers.items()]
    return listing(phrases)


def _numbers(values: Column) -> str:
    shown = [f"{value:.4g}" for value in values.tolist()]
    return shown[0] if len(shown) == 1 else f"[{listing(shown, 6)}]"
