"""The columns of a table of data, as `sample` writes them and `fit` reads them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pgmcount.errors import PgmcountError, quote
from pgmcount.families.scope import Variable
from pgmcount.support.arrays import Column

DRAW = ".draw"
_FORMULA = re.compile(r"[\t\r]*(?:[=@]|[-+](?!(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)?\Z))")


class Field(NamedTuple):
    """A discrete node, with its states; or, without any, one dimension of a gaussian node or the number of the draw."""

    name: str
    node: str
    states: Sequence[str] = ()
    dimension: int | None = None

    def of(self, columns: Mapping[str, Column]) -> Column:
        return columns[self.node] if self.dimension is None else columns[self.node][:, self.dimension]


def guarded(name: str) -> str:
    """A name as CSV has it: with an apostrophe before it, where a spreadsheet would run it as a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def fields(variables: Iterable[Variable], with_draw: bool = False) -> list[Field]:
    found = [Field(DRAW, DRAW)] if with_draw else []
    for name, states, _, width in variables:
        found += [Field(f"{name}.{n + 1}" if width > 1 else name, name, (), n) for n in range(width)]
        found += [] if width else [Field(name, name, states)]
    if twice := [name for name, count in Counter(field.name for field in found).items() if count > 1]:
        raise PgmcountError(f"two columns would have the name {quote(twice[0])}", hint="Rename the node of that name.")
    return found
