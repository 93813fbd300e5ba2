"""The named arrays that formulas take their parameters from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pgmcount.declaration.entries import Condition, Span
from pgmcount.errors import Place
from pgmcount.language.document import Item
from pgmcount.language.expressions import Expr
from pgmcount.notation.values import expressions_in
from pgmcount.priors import Prior

KINDS = ("real", "positive", "probability", "simplex", "ordered")
# The names of the priors that each kind takes. The first is its default.
PRIORS_BY_KIND = {
    "real": ("normal",),
    "positive": ("gamma",),
    "probability": ("beta",),
    "simplex": ("dirichlet", "stick-breaking"),
    "ordered": ("normal",),
}


@dataclass(frozen=True, eq=False)
class ArrayEntry:
    """One key of ``parameters``. Its fields are the keys of the file, as docs/formulas.md describes them."""

    name: str
    kind: str  # one of `KINDS`
    # Each axis's index and range. An axis that the file does not name gets a name that no file can use, such as #1.
    axes: tuple[tuple[str, Span], ...] = ()
    condition: Condition | None = None
    values: Item | None = None  # as they are typed
    prior: Prior | None = None  # the declared one
    fixed: bool = False
    outside: Expr | None = None
    description: str = ""
    place: Place | None = None
    places: Mapping[str, Place | None] = field(default_factory=dict)  # of its keys

    @property
    def title(self) -> str:
        """Its key in the file: ``v[i = 1..M, j = i+1..M]``."""
        if not self.axes:
            return self.name
        ranges = ", ".join(str(span) if index.startswith("#") else f"{index} = {span}" for index, span in self.axes)
        condition = f" if {self.condition}" if self.condition else ""
        return f"{self.name}[{ranges}{condition}]"

    @property
    def size_names(self) -> frozenset[str]:
        """The symbols in its ranges and its condition."""
        names = frozenset[str]().union(*(span.names for _, span in self.axes))
        if self.condition:
            names |= self.condition.names
        return names - {index for index, _ in self.axes}

    def expressions(self) -> Iterator[Expr]:
        """The expressions in its key and under it."""
        for _, span in self.axes:
            yield from span
        if self.condition:
            yield from (self.condition.left, self.condition.right)
        if self.values:
            yield from (expr for _, expr in expressions_in(self.values))
        if self.prior:
            yield from self.prior.expressions
        if self.outside:
            yield self.outside

    @property
    def ignores_its_values(self) -> bool:
        """Whether the file gives it values, but was read for its structure alone."""
        return self.values is None and "values" in self.places

    def at(self, key: str) -> Place | None:
        """Where one of its keys stands; if that is absent, where the array does."""
        return self.places.get(key) or self.place
