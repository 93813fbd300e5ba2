"""From entries and values of the symbols to plain nodes, their parents and an ancestral order."""

from __future__ import annotations

import graphlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import TypeVar

from pgmcount import limits
from pgmcount.declaration import infinite
from pgmcount.declaration.entries import INFINITE, Entry, Reference, Span, subscripted
from pgmcount.errors import PgmcountError, Problems, placed, plural, quote, suggest
from pgmcount.families.scope import Group, Numbered, Scope, Variable
from pgmcount.language.expressions import Env, Expr, Setting

Index = tuple[int, ...]
T = TypeVar("T")


class TooLarge(PgmcountError):
    """The unrolled network would pass a limit."""


@dataclass(slots=True, eq=False)
class Node:
    name: str
    entry: Entry
    env: Env  # the symbols, and the entry's indices at this node
    variable: Variable
    parents: tuple[Node, ...] = ()
    kept: tuple[int, ...] = ()  # how many parents each item of `parents` gives
    listed: int = 0  # the parents before any is dropped
    lost: tuple[int, ...] = ()  # the dropped ones' positions among those

    @property
    def is_discrete(self) -> bool:
        """Whether the node and all its parents are, so that it has a table."""
        return not any(one.variable.dimensions for one in (self, *self.parents))

    @property
    def table_cells(self) -> int:
        return math.prod(one.variable.size for one in (self, *self.parents))

    @property
    def scope(self) -> Scope:
        groups, start = [], 0
        for reference, count in zip(self.entry.parents, self.kept, strict=True):
            groups.append(Group(reference.text, range(start, start + count), reference.is_range))
            start += count
        return Scope(self.variable, tuple(parent.variable for parent in self.parents), tuple(groups), self.entry.title)


@dataclass(frozen=True)
class Graph:
    nodes: dict[str, Node]  # in the file's order
    order: list[Node]  # parents first
    whole: bool  # False where a cap left nodes or parents out


def unroll(entries: Sequence[Entry], env: Env, cap: int | None = None) -> Graph:
    """With a ``cap``, each plate and each range stops after about that many nodes; the faults found are still real."""
    return _Unroller(entries, env, cap).run()


def length(span: range) -> int:
    return max(0, span.stop - span.start)  # len() fails beyond 2^63


class _Unroller:
    def __init__(self, entries: Sequence[Entry], env: Env, cap: int | None) -> None:
        self.entries, self.env, self.cap = entries, env, cap
        self.nodes: dict[str, Node] = {}
        self.arrays: defaultdict[str, dict[Index, Node]] = defaultdict(dict)
        self.cut: set[str] = set()  # the arrays of which the cap left a part out
        self.coordinates: dict[tuple[str, int], set[int]] = {}
        self.whole = True
        self.arcs = 0
        self.problems = Problems()

    def run(self) -> Graph:
        for entry in self.entries:
            self._attempt(self._declare, entry)
        self.problems.raise_all()
        failed: set[Entry] = set()
        for node in self.nodes.values():
            if node.entry.parents and node.entry not in failed and not self._attempt(self._connect, node):
                failed.add(node.entry)
        with self.problems:
            order = _ancestral(self.nodes)
        self.problems.raise_all()
        return Graph(self.nodes, order, self.whole)

    def _attempt(self, step: Callable[[T], None], subject: T) -> bool:
        try:
            step(subject)
        except TooLarge:
            raise
        except PgmcountError as error:
            self.problems.add(error)
            return False
        return True

    def _declare(self, entry: Entry) -> None:
        with placed(entry.at("for")):
            envs = list(self._envs(entry, self.env, 0)) if entry.plate else [self.env]
        sizing = entry.size_names | (entry.prior.names if entry.states.infinite and entry.prior else set())
        shared = None if entry.plate and sizing & entry.indices else self._variable(entry, self.env)
        for env in envs:
            with placed(entry.place):
                index = tuple([subscript.integer(env) for subscript in entry.subscripts])
            name = subscripted(entry.name, index)
            if name in self.nodes:
                other = self.nodes[name].entry
                by = f"by {other.title} and by {entry.title}" if other is not entry else f"by {entry.title}"
                hint = "Make the ranges in `for` leave each other out, and use every index in the name."
                raise PgmcountError(f"{name} is declared twice, {by}", entry.at("for"), hint)
            variable = shared or self._variable(entry, env)
            node = self.nodes[name] = Node(name, entry, env, Variable(name, *variable[1:]))
            if index:
                self.arrays[entry.name][index] = node

    def _variable(self, entry: Entry, env: Env) -> Variable:
        if entry.states.infinite:
            env = {**env, INFINITE.name: infinite.cut(entry, self.entries, env)}
        return _variable(entry, env)

    def _envs(self, entry: Entry, env: Env, depth: int, so_far: int = 1) -> Iterator[dict[str, Setting]]:
        index, span = entry.plate[depth]
        values = span.integers(env)
        if self.cap is not None and length(values) > (most := max(2, round(self.cap ** (1 / len(entry.plate))))):
            values, self.whole = values[:most], False
            self.cut.add(entry.name)
        so_far *= length(values)
        if self.cap is None and len(self.nodes) + so_far > limits.NODES:
            message = f"{entry.title} would unroll the network to more than {limits.NODES:,} nodes"
            raise TooLarge(
                message, entry.at("for"), "Use smaller sizes. The cases of a data set are `-n`, not a plate."
            )
        for value in values:
            inner = {**env, index: value}
            yield from [inner] if depth + 1 == len(entry.plate) else self._envs(entry, inner, depth + 1, so_far)

    def _connect(self, node: Node) -> None:
        parents: list[Node] = []
        kept, lost = [], []
        for reference in node.entry.parents:
            found, listed = self._resolve(reference, node)
            before = len(parents)
            for position, parent in enumerate(found, node.listed):
                if parent:
                    parents.append(parent)
                else:
                    lost.append(position)
            kept.append(len(parents) - before)
            node.listed += listed
        if len(set(parents)) < len(parents):
            twice = next(parent for n, parent in enumerate(parents) if parent in parents[:n])
            message = f"{node.name} has the parent {twice.name} twice"
            raise PgmcountError(message, node.entry.at("parents"), "List each parent once.")
        node.parents, node.kept, node.lost = tuple(parents), tuple(kept), tuple(lost)
        _check_continuous(node)

    def _resolve(self, reference: Reference, node: Node) -> tuple[Sequence[Node | None], int]:
        """The listed parents, with None for each that is dropped, and how many they are."""
        if not reference.subscripts and not reference.needs:
            return [self._plain(reference)], 1
        with placed(reference.place):
            spans = [_integers(subscript, node.env) for subscript in reference.subscripts]
            listed = math.prod(map(length, spans))
            if any(need.integer(node.env) < 1 for need in reference.needs):
                return [None] * min(listed, limits.NODES), listed
        if not spans:
            return [self._plain(reference)], 1
        if self.cap is not None and listed > self.cap:
            spans, self.whole = [span[: self.cap] for span in spans], False
        self.arcs += listed
        if self.cap is None and self.arcs > limits.ARCS:
            message = f"{node.entry.title} would unroll the network to more than {limits.ARCS:,} arcs"
            raise TooLarge(message, reference.place, "Use smaller sizes, or narrower ranges.")
        array = self.arrays[reference.name]
        indices = list(islice(product(*spans), self.cap)) if listed else []
        found = [array.get(index) for index in indices]
        if None in found and reference.name not in self.cut:
            for index, parent in zip(indices, found, strict=True):
                if parent is None and not self._may_drop(reference, index):
                    raise _outside(node, reference, index)
        return found, listed

    def _plain(self, reference: Reference) -> Node:
        if reference.name not in self.nodes:
            hint = suggest(reference.name, self.nodes, "nodes")
            raise PgmcountError(f"the parent {quote(reference.name)} is not a node", reference.place, hint)
        return self.nodes[reference.name]

    def _may_drop(self, reference: Reference, index: Index) -> bool:
        """Whether it is the arithmetic that leads outside: every other coordinate occurs in the array."""
        array = self.arrays[reference.name]
        for axis, coordinate in enumerate(index):
            if array and axis not in reference.loose:
                if (reference.name, axis) not in self.coordinates:
                    self.coordinates[reference.name, axis] = {element[axis] for element in array}
                if coordinate not in self.coordinates[reference.name, axis]:
                    return False
        return bool(reference.loose)


def _integers(subscript: Expr | Span, env: Env) -> range:
    if isinstance(subscript, Span):
        return subscript.integers(env)
    value = subscript.integer(env)
    return range(value, value + 1)


def _variable(entry: Entry, env: Env) -> Variable:
    states, width = entry.states, entry.family.width
    if states.names:
        return Variable("", states.names, len(states.names))
    key, expr = ("dimensions", width) if width else ("states", states.size)
    with placed(entry.at(key)):
        size = expr.integer(env)
        if size < 1:
            shown = f"{expr} = {size}" if expr.names else size
            raise PgmcountError(f"{entry.title} has {shown} {key}", hint="A node needs at least 1.")
        return Variable("", (), 1, size) if width else Variable("", Numbered(size, states.first.integer(env)), size)


def _outside(node: Node, reference: Reference, index: Index) -> PgmcountError:
    message = f"{node.name} has the parent {subscripted(reference.name, index)}, which does not exist"
    hint = f"Extend the plate of {reference.name}, or shorten this one. Only arithmetic such as i-1 may lead outside."
    return PgmcountError(message, reference.place, hint)


def _check_continuous(node: Node) -> None:
    if not node.entry.family.takes_continuous:
        for parent in node.parents:
            if parent.variable.dimensions:
                message = f"{node.name} is a {node.entry.family.name} node, but its parent {parent.name} is continuous"
                hint = "Only sigmoid and stick-breaking nodes can have gaussian parents."
                raise PgmcountError(message, node.entry.at("parents"), hint)


def _ancestral(nodes: dict[str, Node]) -> list[Node]:
    seen: set[Node] = set()
    for node in nodes.values():
        if not seen.issuperset(node.parents):
            break
        seen.add(node)
    else:
        return list(nodes.values())
    try:
        return list(graphlib.TopologicalSorter({node: node.parents for node in nodes.values()}).static_order())
    except graphlib.CycleError as error:
        cycle: list[Node] = error.args[1]
    names = [node.name for node in cycle]
    path = " -> ".join(names if len(names) < 14 else [*names[:8], "...", *names[-4:]])
    message = f"there is a cycle of {plural(len(names) - 1, 'arc')}: {path}"
    raise PgmcountError(message, cycle[0].entry.at("parents"), "Remove one of these arcs: no node is its own ancestor.")
