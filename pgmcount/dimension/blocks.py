"""Cutting a network into blocks whose Jacobians' ranks add up, and picking out those whose rank is in doubt."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pgmcount.families.algebraic import Algebraic
from pgmcount.inference import factors
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet


class DoubtfulBlock(NamedTuple):
    """Parameter sets that the data may not determine, and the nodes whose tables it takes to tell."""

    sets: list[ParameterSet]
    nodes: list[Node]


def doubtful_blocks(model: Model, counts: Mapping[ParameterSet, int]) -> Iterator[DoubtfulBlock]:
    """The blocks that have a hidden node or lie below a structural zero. All the others have full rank.

    ``counts`` has the number of free parameters of each set. The family of each, but for inputs, is `Algebraic`.
    """
    below_zeros = _descendants_of_zeros(model)
    for nodes in _independent_blocks(model):
        block_sets = dict.fromkeys(model.set_of(node) for node in nodes)
        free_sets = [parameter_set for parameter_set in block_sets if counts[parameter_set]]
        if not free_sets:
            continue
        if not below_zeros.isdisjoint(nodes):
            # Some states of the parents may never come together, which only the ancestors can tell.
            with_ancestors = sorted(factors.ancestors(nodes), key=lambda node: node.name)
            yield DoubtfulBlock(free_sets, with_ancestors)
        elif any(model.is_hidden(node) for node in nodes):
            yield DoubtfulBlock(free_sets, nodes)


def _independent_blocks(model: Model) -> list[list[Node]]:
    """The connected components, where a node is linked to its hidden parents and to the nodes that it shares with."""
    from networkx.utils import UnionFind

    nodes = model.nodes.values()
    components = UnionFind()
    for node in nodes:
        hidden_parents = filter(model.is_hidden, node.parents)
        components.union(node, model.set_of(node).owner, *hidden_parents)

    # Grouped here, since the components' own sets would not keep the order of the nodes.
    blocks: dict[Node, list[Node]] = {}
    for node in nodes:
        blocks.setdefault(components[node], []).append(node)
    return list(blocks.values())


def _descendants_of_zeros(model: Model) -> set[Node]:
    """The descendants of the nodes whose tables have zeros whatever the parameters."""
    with_zeros: set[Node] = set()
    for parameter_set in model.sets:
        if parameter_set.is_input:
            continue
        family = parameter_set.family
        assert isinstance(family, Algebraic)
        if family.has_zeros(parameter_set.numbers, parameter_set.fixed):
            with_zeros.update(parameter_set.nodes)

    descendants: set[Node] = set()
    for node in model.order:
        if any(parent in with_zeros or parent in descendants for parent in node.parents):
            descendants.add(node)
    return descendants
