"""What every prior has: hyperparameters, as they are written and as numbers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pgmcount.errors import PgmcountError, Place, placed
from pgmcount.language.expressions import Env, Expr, constant
from pgmcount.support.arrays import Floats

Hyper = Expr | tuple[Expr, ...]


class Rule(NamedTuple):
    """What a hyperparameter may be."""

    words: str = "positive"
    low: float = math.ulp(0)
    high: float = math.inf
    lists: bool = False
    default: float | None = None


@dataclass(frozen=True)
class Prior(ABC):
    name: ClassVar[str]
    about: ClassVar[str]
    kind: ClassVar[str]  # what it is a prior on; a family names the kind that it takes
    rules: ClassVar[dict[str, Rule]]  # the first may be written without its key

    hyper: tuple[tuple[str, Hyper], ...] = ()
    place: Place | None = field(default=None, compare=False)

    @property
    def expressions(self) -> list[Expr]:
        return [expr for _, value in self.hyper for expr in each(value)]

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(expr.names for expr in self.expressions))

    def given(self, key: str) -> Hyper | None:
        default = self.rules[key].default
        return dict(self.hyper).get(key, None if default is None else constant(default))

    def numbers(self, key: str, env: Env, length: int | None = None) -> Floats:
        """A hyperparameter's values. One number stands for all ``length`` of them."""
        given, rule = self.given(key), self.rules[key]
        assert given is not None
        with placed(self.place):
            values = np.array([expr.real(env) for expr in each(given)])
        if (wrong := values[(values < rule.low) | (values >= rule.high)]).size:
            message = f"{key} of the {self.name} prior must be {rule.words}, but is {wrong[0]:g}"
            raise PgmcountError(message, self.place, f"Give a number that is {rule.words}.")
        if length is not None and isinstance(given, tuple) and len(given) != length:
            message = f"the {self.name} prior lists {len(given)} numbers for {key}, but needs {length}"
            raise PgmcountError(message, self.place, f"Give {length} numbers, or one for them all.")
        return values if length is None else np.broadcast_to(values, length)

    def number(self, key: str, env: Env) -> float:
        return float(self.numbers(key, env)[0])

    def check_keys(self) -> None:
        """Refuse a missing hyperparameter, or two that exclude each other."""
        if missing := [key for key in self.rules if self.given(key) is None]:
            raise PgmcountError(f"the {self.name} prior needs {missing[0]}", self.place, self.about)

    @abstractmethod
    def check(self, env: Env, size: int) -> None:
        """Refuse hyperparameters that do not suit a node of this many states or dimensions."""

    def put(self, env: Env) -> Prior:
        hyper = [(k, v.put(env) if isinstance(v, Expr) else tuple(e.put(env) for e in v)) for k, v in self.hyper]
        return type(self)(tuple(hyper), self.place)

    def written(self) -> dict[str, Any]:
        """The prior as it stands in a file."""
        values = {key: value if isinstance(value, Expr) else list(value) for key, value in self.hyper}
        first = next(iter(self.rules))
        return {self.name: values[first] if list(values) == [first] and self.kind != "gaussian" else values}


def each(value: Hyper) -> tuple[Expr, ...]:
    return (value,) if isinstance(value, Expr) else value
