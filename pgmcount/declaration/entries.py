"""The parts of a declared network. An entry is one node, or a plate of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pgmcount.errors import Place
from pgmcount.families import Table
from pgmcount.families.base import Family, Given
from pgmcount.families.values import formulas
from pgmcount.language.expressions import Env, Expr, constant
from pgmcount.priors import DEFAULTS, Prior

ZERO, ONE = constant(0), constant(1)
# The size of `states: inf`. No file can name this symbol. Counting keeps it, and unrolling cuts the stick instead.
INFINITE = Expr("name", name="∞")


class Span(NamedTuple):
    """A range of integers, both ends included."""

    low: Expr
    high: Expr

    @property
    def names(self) -> frozenset[str]:
        return self.low.names | self.high.names

    def put(self, env: Env) -> Span:
        return Span(self.low.put(env), self.high.put(env))

    def integers(self, env: Env) -> range:
        return range(self.low.integer(env), self.high.integer(env) + 1)

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"


def subscripted(name: str, subscripts: tuple[object, ...]) -> str:
    return f"{name}[{','.join(map(str, subscripts))}]" if subscripts else name


class Reference(NamedTuple):
    """One item of ``parents``: a plain name, an element of an array, or a range of elements."""

    name: str
    subscripts: tuple[Expr | Span, ...] = ()
    text: str = ""
    place: Place | None = None
    # The subscripts that do arithmetic on an index variable: where they lead outside, the parent is dropped.
    loose: tuple[int, ...] = ()
    # Left by `localise` where ranges vary in width: the parent is dropped unless each of these is 1 or more.
    needs: tuple[Expr, ...] = ()

    @classmethod
    def plain(cls, name: str, place: Place | None = None) -> Reference:
        return cls(name, (), name, place)

    @property
    def is_range(self) -> bool:
        return any(isinstance(subscript, Span) for subscript in self.subscripts)

    @property
    def expressions(self) -> list[Expr]:
        return [*(end for subscript in self.subscripts for end in ends(subscript)), *self.needs]


def ends(subscript: Expr | Span) -> Span:
    return subscript if isinstance(subscript, Span) else Span(subscript, subscript)


def loose_subscripts(subscripts: tuple[Expr | Span, ...], indices: frozenset[str]) -> tuple[int, ...]:
    return tuple(n for n, one in enumerate(subscripts) if any(e.op != "name" and e.names & indices for e in ends(one)))


class States(NamedTuple):
    """Listed names, or a size with the number of the first state."""

    size: Expr = ONE
    names: tuple[str, ...] = ()
    first: Expr = ZERO

    @property
    def infinite(self) -> bool:
        return self.size.name == INFINITE.name

    @classmethod
    def named(cls, names: tuple[str, ...]) -> States:
        return cls(constant(len(names)), names)


class Label(NamedTuple):
    """A share label. One that is an entry's ``own`` differs from every label that a file can name."""

    name: str
    subscripts: tuple[Expr, ...] = ()
    own: bool = False

    @property
    def key(self) -> tuple[str, bool]:
        """The same for all the values of an indexed label."""
        return self.name, self.own

    def __str__(self) -> str:
        return subscripted(self.name, self.subscripts)


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    states: States
    parents: tuple[Reference, ...] = ()
    family: Family = field(default_factory=Table)
    values: Given = field(default_factory=dict)
    subscripts: tuple[Expr, ...] = ()
    plate: tuple[tuple[str, Span], ...] = ()
    share: Label | None = None
    prior: Prior | None = None
    hidden: bool = False
    fixed: bool = False
    description: str = ""
    place: Place | None = None
    places: Mapping[str, Place | None] = field(default_factory=dict)  # of its keys

    @property
    def title(self) -> str:
        return subscripted(self.name, self.subscripts)

    @property
    def indices(self) -> frozenset[str]:
        return frozenset(index for index, _ in self.plate)

    @property
    def effective_prior(self) -> Prior | None:
        return self.prior or DEFAULTS.get(self.family.prior_kind or "")

    def at(self, key: str) -> Place | None:
        return self.places.get(key) or self.place

    def size_expressions(self) -> list[Expr]:
        return [self.states.size, self.states.first, *([self.family.width] if self.family.width else [])]

    def index_expressions(self) -> Iterator[Expr]:
        yield from self.subscripts
        yield from (end for _, span in self.plate for end in span)
        yield from (expr for parent in self.parents if parent.subscripts or parent.needs for expr in parent.expressions)
        yield from self.share.subscripts if self.share else ()

    def value_expressions(self) -> list[Expr]:
        return [expr for item in self.family.numeric(self.values) for _, expr in formulas(item)]

    @cached_property
    def value_names(self) -> frozenset[str]:
        return frozenset().union(*(expr.names for expr in self.value_expressions()))

    @cached_property
    def size_names(self) -> frozenset[str]:
        return frozenset().union(*(expr.names for expr in self.size_expressions()))
