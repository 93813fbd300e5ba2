"""The declared network, and all that the library's users do with one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmcount import limits
from pgmcount.declaration import infinite, reductions
from pgmcount.declaration.entries import Entry
from pgmcount.errors import PgmcountError, Place, placed, quote, suggest
from pgmcount.families.scope import Numbered
from pgmcount.language import expressions
from pgmcount.language.expressions import Env, Number, Setting
from pgmcount.model import validate
from pgmcount.model.sets import Unrolled
from pgmcount.model.unroll import Node, unroll
from pgmcount.results import notebook_diagram
from pgmcount.support.arrays import Floats

if TYPE_CHECKING:
    import networkx

_PUBLIC = "name description symbols bind hide localise share parameterise graph states parents table values"


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A Bayesian network as it is declared. It is immutable: every change gives a new one.

    Get one from `load`, `loads` or `from_dict`. Its public attributes are ``name``, ``description`` and ``symbols``.

    >>> import pgmcount
    >>> plate = {"for": "i = 1..M", "states": 2, "parents": "x[i-1]"}
    >>> net = pgmcount.from_dict({"symbols": ["M"], "nodes": {"x[i]": plate}})
    >>> list(net.bind(M=3).graph().edges)
    [('x[1]', 'x[2]'), ('x[2]', 'x[3]')]
    """

    entries: tuple[Entry, ...]
    symbols: Mapping[str, Setting | None] = field(default_factory=dict)
    name: str = ""
    description: str = ""
    place: Place | None = None
    hidden_elements: frozenset[str] = frozenset()  # nodes of plates that were hidden one by one

    def __repr__(self) -> str:
        symbols = "".join(f", {name}={value}" if value else f", {name}" for name, value in self.symbols.items())
        return f"<Network {self.name!r}: {len(self.entries)} entries{symbols}>"

    def __dir__(self) -> list[str]:
        return _PUBLIC.split()

    def __post_init__(self) -> None:
        object.__setattr__(self, "symbols", MappingProxyType(dict(self.symbols)))

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.entries, dict(self.symbols), self.name, self.description, self.place, self.hidden_elements
        return Network, fields

    def bind(self, /, **values: object) -> Network:
        """Give symbols values: a number, a list for a symbol with an index, or None to remove a value."""
        return self.rebound(values).checked()

    def hide(self, *names: str) -> Network:
        """Mark nodes as never observed. A name is a node's, an entry's (``z[t]``) or an array's (``z``)."""
        titles = {name for entry in self.entries for name in (entry.name, entry.title)}
        elements = frozenset(self.node(name).name for name in names if name not in titles)
        chosen = set(names)
        entries = [replace(e, hidden=True) if e.name in chosen or e.title in chosen else e for e in self.entries]
        return replace(self, entries=tuple(entries), hidden_elements=self.hidden_elements | elements)

    def localise(self, r: int) -> Network:
        """Let every node keep its last ``r`` listed parents."""
        return self.with_entries(reductions.localise(self.entries, r))

    def share(self) -> Network:
        """Let each plate share one set of parameters, and single nodes of one shape likewise."""
        return self.with_entries(reductions.share(self.entries))

    def parameterise(self, family: str) -> Network:
        """Give every ``table`` node this family."""
        return self.with_entries(reductions.parameterise(self.entries, family))

    def graph(self) -> networkx.DiGraph:
        """The unrolled network as a new networkx DAG, whose nodes have ``states``, ``family`` and ``hidden``.

        ``states`` is a tuple of names, or the number of states that count from 0, or None for a gaussian node.
        """
        import networkx

        nodes = self.unrolled.nodes.values()
        graph = networkx.DiGraph(name=self.name)
        graph.add_nodes_from(
            (n.name, {"states": _brief_states(n), "family": n.entry.family.name, "hidden": self.is_hidden(n)})
            for n in nodes
        )
        graph.add_edges_from((parent.name, node.name) for node in nodes for parent in node.parents)
        return graph

    def states(self, name: str) -> tuple[str, ...]:
        """A node's states. A gaussian node has none."""
        return tuple(state_names(self.node(name)))

    def parents(self, name: str) -> tuple[str, ...]:
        """A node's parents, in their listed order."""
        return tuple(parent.name for parent in self.node(name).parents)

    def table(self, name: str) -> Floats:
        """The table of a node of any family with values: an axis for each parent, in order, then the node's own."""
        node = self.node(name)
        family, parameters, scope = self.unrolled.conditional(node)
        with placed(node.entry.place):
            table = family.table(parameters, scope)
            if len(scope.parents) >= np._core.multiarray.MAXDIMS:  # type: ignore[attr-defined]
                raise PgmcountError(f"{name} has more parents than an array can have axes")
        return np.array(table).reshape(*scope.shape, -1)

    def values(self, name: str) -> dict[str, Any] | None:
        """A node's values by their keys in the file, or None if it has none."""
        node = self.node(name)
        parameters = self.unrolled.set_of[node].parameters
        if parameters.numbers is None:
            return None
        copied = replace(parameters, numbers={key: array.copy() for key, array in parameters.numbers.items()})
        return node.entry.family.write(copied, node.scope)

    def _repr_svg_(self) -> str | None:
        return notebook_diagram(self)

    # The rest serves the other packages, and is not part of the public interface.

    @cached_property
    def env(self) -> Env:
        return {name: value for name, value in self.symbols.items() if value is not None}

    @cached_property
    def whole_symbols(self) -> list[str]:
        """The symbols that set a size or an index."""
        used: set[str] = set()
        for entry in self.entries if self.symbols else ():
            used.update(entry.size_names, *(expr.names for expr in entry.index_expressions()))
        return [name for name in self.symbols if name in used]

    @cached_property
    def list_symbols(self) -> frozenset[str]:
        found: set[str] = set()
        for entry in self.entries if self.symbols else ():
            used = [*entry.size_expressions(), *entry.index_expressions(), *entry.value_expressions()]
            found.update(*(expr.lists for expr in [*used, *(entry.prior.expressions if entry.prior else [])]))
        return frozenset(found)

    @property
    def missing(self) -> list[str]:
        """The symbols that need a value before the network can be unrolled."""
        return [name for name in self.whole_symbols if name not in self.env]

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.env]:
            verb = "has no value" if len(missing) == 1 else "have no values"
            hint = f"Set them under `symbols`, or with --set {','.join(f'{name}=3' for name in missing)}"
            raise PgmcountError(f"{' and '.join(missing)} {verb}, so the nodes cannot be listed", self.place, hint)

    @cached_property
    def preview(self) -> Unrolled:
        return validate.checked_part(self)

    @cached_property
    def unrolled(self) -> Unrolled:
        self.require(dict.fromkeys([*self.whole_symbols, *sorted(infinite.needed_symbols(self.entries))]))
        if self.preview.whole:
            return self.preview
        unrolled = Unrolled.of(unroll(self.entries, self.env))
        validate.check_sets(unrolled, set(self.symbols) - self.env.keys())
        return unrolled

    def node(self, name: str) -> Node:
        nodes = self.unrolled.nodes
        if name not in nodes:
            raise PgmcountError(f"there is no node {quote(str(name))}", self.place, suggest(str(name), nodes, "nodes"))
        return nodes[name]

    def knows(self, name: str) -> bool:
        """Whether `hide` would take this name."""
        return any(name in (e.name, e.title) for e in self.entries) or (
            not self.missing and name in self.unrolled.nodes
        )

    def is_hidden(self, node: Node) -> bool:
        return node.entry.hidden or node.name in self.hidden_elements

    def with_entries(self, entries: Iterable[Entry]) -> Network:
        entries = tuple(entries)
        return self if entries == self.entries else replace(self, entries=entries)

    def rebound(self, values: Mapping[str, object]) -> Network:
        """Like `bind`, but without the check."""
        for name in values:
            if name not in self.symbols:
                hint = suggest(name, self.symbols, "symbols")
                raise PgmcountError(f"the network has no symbol {quote(name)}", self.place, hint)
        return replace(self, symbols={**self.symbols, **{name: _setting(name, v) for name, v in values.items()}})

    def checked(self) -> Network:
        with placed(self.place):
            for name, value in self.env.items():
                check_setting(self, name, value)
            _ = self.preview
        return self


def state_names(node: Node) -> Iterable[str]:
    if node.variable.size > limits.STATES:
        message = f"{node.name} has more than {limits.STATES:,} states, too many to list"
        raise PgmcountError(message, node.entry.at("states"), "Give it fewer.")
    return node.variable.states


def _brief_states(node: Node) -> tuple[str, ...] | int | None:
    return (
        node.variable.size if node.variable.states == Numbered(node.variable.size) else tuple(state_names(node)) or None
    )


def check_setting(net: Network, name: str, value: Setting) -> None:
    is_list = isinstance(value, tuple)
    if not is_list and name in net.list_symbols:
        raise PgmcountError(f"{name} is used with an index, so its value is a list", hint=f"Write {name}=[2,3,5].")
    for number in value if isinstance(value, Sequence) else [value]:
        if name in net.whole_symbols and not (isinstance(number, int) and number >= 1):
            message = f"{name} sets a size or an index, so it cannot be {expressions.show(number)}"
            raise PgmcountError(message, hint="Give a whole number, 1 or more.")


def _setting(name: str, value: object) -> Setting | None:
    if isinstance(value, list | tuple | range | np.ndarray) and np.ndim(np.asarray(value, object)):
        return tuple(_number(name, one) for one in value)
    return None if value is None else _number(name, value)


def _number(name: str, value: object) -> Number:
    if isinstance(value, str):
        return expressions.parse(value, ()).value({})
    if isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < 10**limits.DIGITS:
        return int(value)
    if isinstance(value, Fraction | float | np.floating) and isinstance(value, Real) and math.isfinite(value):
        return expressions.parse(str(value), ()).value({})
    raise PgmcountError(f"the value of {name} must be a number of at most {limits.DIGITS:,} digits, or a list of them")
