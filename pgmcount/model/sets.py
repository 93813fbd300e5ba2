"""Parameter sets: which nodes use the same parameters, and whether they may."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmcount.declaration.entries import Entry, subscripted
from pgmcount.errors import PgmcountError, Problems, placed, plural
from pgmcount.families.base import Family, Parameters
from pgmcount.families.references import References
from pgmcount.families.scope import Scope, Variable
from pgmcount.families.values import Values
from pgmcount.language.expressions import Env
from pgmcount.model.unroll import Graph, Node
from pgmcount.priors import Prior
from pgmcount.support.arrays import Floats


@dataclass(eq=False)
class ParameterSet:
    nodes: list[Node]
    owner: Node  # the one whose entry gives the values, else the first
    prior_owner: Node  # likewise for the prior, which holds for the whole label
    cache: dict[Hashable, Parameters]  # a plate's values are read once, not once for each node

    @property
    def family(self) -> Family:
        return self.owner.entry.family

    @property
    def fixed(self) -> bool:
        return self.owner.entry.fixed

    @property
    def is_input(self) -> bool:
        return self.fixed and self.parameters.numbers is None

    @property
    def values(self) -> Values:
        return Values(self.owner.entry.values, self.owner.env)

    @property
    def prior(self) -> tuple[Prior | None, Env]:
        return self.prior_owner.entry.effective_prior, self.prior_owner.env

    @cached_property
    def parameters(self) -> Parameters:
        return self.read(self.owner)

    def read(self, node: Node) -> Parameters:
        entry = node.entry
        key = _reading_key(node) if entry.plate else node
        if key not in self.cache:
            with placed(entry.place):
                self.cache[key] = entry.family.read(Values(entry.values, node.env), node.scope)
        return self.cache[key]


def _reading_key(node: Node) -> Hashable:
    """Two nodes with the same key read their entry's values alike."""
    indices = [node.env[index] for index in sorted(node.entry.value_names & node.entry.indices)]
    return node.entry, *indices, node.kept, *(one.variable[1:] for one in (node, *node.parents))


def label_of(node: Node) -> Hashable:
    label = node.entry.share
    if label is None:
        return node
    with placed(node.entry.at("share")):
        return label.name, label.own, *(subscript.integer(node.env) for subscript in label.subscripts)


def parameter_sets(graph: Graph) -> list[ParameterSet]:
    """One set for each label and pattern of kept parents, in the file's order."""
    labels: defaultdict[Hashable, list[Node]] = defaultdict(list)
    for node in graph.nodes.values():
        labels[label_of(node)].append(node)
    problems = Problems()
    cache: dict[Hashable, Parameters] = {}
    sets: list[ParameterSet] = []
    for nodes in labels.values():
        if len(nodes) == 1:
            sets.append(ParameterSet(nodes, nodes[0], nodes[0], cache))
            continue
        with problems:
            _check_label(nodes)
            prior_owner = next((node for node in nodes if node.entry.prior), nodes[0])
            patterns: defaultdict[Hashable, list[Node]] = defaultdict(list)
            for node in nodes:
                patterns[node.lost].append(node)
            for same in patterns.values():
                owner = next((node for node in same if node.entry.values), same[0])
                sets.append(ParameterSet(same, owner, prior_owner, cache))
    problems.raise_all()
    return sets


def plain_options(family: Family) -> Family:
    """Options less ``reference``, which names nodes and so differs between entries that agree."""
    return replace(family, reference=References()) if family.reference.chosen else family


def _check_label(nodes: Sequence[Node]) -> None:
    first = nodes[0]
    for node in _one_per_entry(nodes):
        _check_entries(first, node)
    # Parents are compared by their place in the list, so that an edge node is held to the same sizes.
    seen: dict[int, tuple[Node, Variable]] = {}
    orders: dict[tuple[int, frozenset[str]], tuple[Node, Variable]] = {}
    for node in nodes:
        if node.listed != first.listed:
            raise _mismatch(first, node, f"they list {first.listed} and {plural(node.listed, 'parent')}")
        for position, variable in _by_position(node):
            other, known = seen.setdefault(position, (node, variable))
            if (known.size, known.dimensions) != (variable.size, variable.dimensions):
                raise _mismatch(other, node, f"{_sized(known)} and {_sized(variable)}")
            if isinstance(variable.states, tuple) or variable.size <= 100:
                other, known = orders.setdefault((position, frozenset(variable.states)), (node, variable))
                if known.states != variable.states and tuple(known.states) != tuple(variable.states):
                    raise _mismatch(
                        other, node, f"{known.name} and {variable.name} list the same states in another order"
                    )
    with_prior = [node for node in nodes if node.entry.prior]
    for node in with_prior[1:]:
        if _prior_at(node) != _prior_at(with_prior[0]):
            raise _mismatch(with_prior[0], node, "their priors differ", "Give the prior on one of them.")


def _one_per_entry(nodes: Iterable[Node]) -> Iterable[Node]:
    return {node.entry: node for node in reversed(list(nodes))}.values()


def _by_position(node: Node) -> Iterable[tuple[int, Variable]]:
    lost = set(node.lost)
    positions = (position for position in range(node.listed) if position not in lost)
    return [(-1, node.variable), *zip(positions, (parent.variable for parent in node.parents), strict=False)]


def _prior_at(node: Node) -> Prior:
    prior = node.entry.prior
    assert prior is not None
    with placed(prior.place):
        return prior.put(node.env)


def _check_entries(first: Node, node: Node) -> None:
    a, b = first.entry, node.entry
    if a.family.name != b.family.name:
        raise _mismatch(first, node, f"their families are {a.family.name} and {b.family.name}")
    if plain_options(a.family).put(first.env) != plain_options(b.family).put(node.env):
        raise _mismatch(first, node, "their options differ", "Give both the same options.")
    if a.fixed != b.fixed:
        raise _mismatch(first, node, "only one of them is fixed", "Give both `fixed: true`, or neither.")
    if a.family.reference.chosen or b.family.reference.chosen:
        _check_references(first, node)


def _check_references(first: Node, node: Node) -> None:
    if first.lost != node.lost or len(first.parents) != len(node.parents):
        return
    with placed(node.entry.place):
        chosen = [one.entry.family.reference_states(one.scope) for one in (first, node)]
    for a, b in zip((first, *first.parents), (node, *node.parents), strict=True):
        if a.variable.states == b.variable.states and chosen[0].get(a.name) != chosen[1].get(b.name):
            raise _mismatch(first, node, "their reference states differ", "Give both the same `reference`.")


def _sized(variable: Variable) -> str:
    size = plural(variable.dimensions, "dimension") if variable.dimensions else plural(variable.size, "state")
    return f"{variable.name} has {size}"


def _mismatch(first: Node, second: Node, cause: str, hint: str = "") -> PgmcountError:
    label = second.entry.share
    assert label is not None
    named = "" if label.own else " " + subscripted(label.name, tuple(s.integer(second.env) for s in label.subscripts))
    message = f"{first.name} and {second.name} share the parameters{named}, but {cause}"
    return PgmcountError(
        message, second.entry.at("share"), hint or "Make them agree, or give them labels of their own."
    )


def check_values(parameters: ParameterSet, nodes: Iterable[Node]) -> None:
    """Read the values that these nodes of a set give, and see that they agree."""
    for node in nodes:
        _check_parents_kept(node)
        found = parameters.read(node)
        if node is not parameters.owner and not _same(found, parameters.parameters):
            raise _mismatch(parameters.owner, node, "their values differ", "Give the values on one of them.")


def _check_parents_kept(node: Node) -> None:
    if node.lost:
        entry: Entry = node.entry
        message = f"{entry.title} gives values, but {node.name} loses a parent at the edge of the plate"
        hint = f"Declare {node.name} on its own, with values of its own, and leave it out of this `for`."
        raise PgmcountError(message, next(iter(entry.values.values())).place or entry.place, hint)


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, Parameters):
        return _same(a.numbers, b.numbers) and _same(a.structure, b.structure)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return a is not None and b is not None and np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-12, atol=0)


@dataclass(frozen=True, eq=False)
class Unrolled:
    """Plain nodes with their parameter sets. Sampling, fitting and inference work on this."""

    nodes: dict[str, Node]
    order: list[Node]
    sets: list[ParameterSet]
    whole: bool

    @classmethod
    def of(cls, graph: Graph) -> Unrolled:
        return cls(graph.nodes, graph.order, parameter_sets(graph), graph.whole)

    @cached_property
    def set_of(self) -> dict[Node, ParameterSet]:
        return {node: parameters for parameters in self.sets for node in parameters.nodes}

    def conditional(self, node: Node) -> tuple[Family, Parameters, Scope]:
        """A node's family with its values. It is an error if it has none."""
        parameters = self.set_of[node].parameters
        if parameters.numbers is None:
            hint = "Give them in the file, fit them to data, or draw them with `sample --save-network`."
            raise PgmcountError(f"{node.name} has no values", node.entry.place, hint)
        return node.entry.family, parameters, node.scope

    def table(self, node: Node) -> Floats:
        """A node's full table, of shape (rows, states). An input's is uniform."""
        if self.set_of[node].is_input:
            return np.full((node.scope.rows, node.variable.size), 1 / node.variable.size)
        family, parameters, scope = self.conditional(node)
        with placed(node.entry.place):
            return family.table(parameters, scope)
