"""All that decides the rows of a sample."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pgmcount.errors import PgmcountError
from pgmcount.families.values import Values
from pgmcount.language import document, expressions
from pgmcount.language.expressions import whole
from pgmcount.network import Network

States = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    net: Network
    n: int
    seed: int
    draws: int | None
    do: Mapping[str, Any]  # a state's position, or a gaussian node's numbers
    given: Mapping[str, int]

    @classmethod
    def checked(
        cls, net: Network, n: int, seed: int | None, draws: int | None, do: States | None, given: States | None
    ) -> Request:
        n = whole("the number of rows", n, 0)
        seed = secrets.randbits(32) if seed is None else whole("the seed", seed, 0, 2**128)
        draws = None if draws is None else whole("the number of draws", draws, 1, 10**18 // max(n, 1))
        for name in given or ():
            if net.node(name).variable.dimensions:
                raise PgmcountError(f"{name} is continuous, so it cannot be given", hint="--do can set it.")
        forced, seen = ({name: _state(net, name, s) for name, s in (states or {}).items()} for states in (do, given))
        for name in forced.keys() & seen.keys():
            if forced[name] != seen.pop(name):
                raise PgmcountError(
                    f"the evidence is impossible: {name} is set to another state", hint="Keep one of the two."
                )
        return cls(net, n, seed, draws, forced, seen)

    @property
    def total(self) -> int:
        return self.n * (self.draws or 1)


def _state(net: Network, name: str, state: Any) -> Any:
    variable = net.node(name).variable
    if not variable.dimensions:
        return variable.position(str(state))
    numbers = [one.strip() for one in expressions.split(state.strip("[] "))] if isinstance(state, str) else state
    return Values({}, {}).array(document.from_python(numbers), (variable.dimensions,), name).tolist()
