"""Cutting a network into blocks whose Jacobians' ranks add up, and picking out those whose rank is in doubt."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pgmcount.dimension.observed import observed_formulas
from pgmcount.dimension.point import Owner, free_parameters
from pgmcount.families.algebraic import Algebraic
from pgmcount.families.formula import FormulaFamily
from pgmcount.formulas.arrays import NamedArray
from pgmcount.inference import factors
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet


class DoubtfulBlock(NamedTuple):
    """Parameter sets and arrays that the data may not determine, and the nodes whose tables it takes to tell."""

    owners: list[Owner]
    nodes: list[Node]
    is_observed: bool = False  # whether its nodes are formulas, of which the data show every row


def doubtful_blocks(model: Model, counts: Mapping[ParameterSet, int]) -> Iterator[DoubtfulBlock]:
    """The blocks that have a hidden node or an array, or lie below a structural zero. All the others have full rank.

    ``counts`` has the number of free parameters of each set.
    """
    below_zeros = _descendants_of_zeros(model)
    for nodes in _independent_blocks(model):
        block_sets = dict.fromkeys(model.set_of(node) for node in nodes)
        free_sets = [parameter_set for parameter_set in block_sets if counts[parameter_set]]
        arrays = dict.fromkeys(array for node in nodes for array in free_arrays(model, node))
        owners: list[Owner] = [*free_sets, *arrays]
        if not owners:
            continue
        if not below_zeros.isdisjoint(nodes):
            # Some states of the parents may never come together, which only the ancestors can tell.
            with_ancestors = sorted(factors.ancestors(nodes), key=lambda node: node.name)
            yield DoubtfulBlock(owners, with_ancestors)
        elif any(model.is_hidden(node) for node in nodes):
            yield DoubtfulBlock(owners, nodes)
        elif arrays:
            yield DoubtfulBlock(owners, nodes, is_observed=True)


def free_arrays(model: Model, node: Node) -> list[NamedArray]:
    """The arrays with free parameters that a node's formulas name."""
    if not isinstance(node.entry.family, FormulaFamily):
        return []
    return [array for array in model.site(node.group).arrays.values() if free_parameters(array)]


def _independent_blocks(model: Model) -> list[list[Node]]:
    """The connected components, where a node is linked to its hidden parents and to those with its parameters."""
    from networkx.utils import UnionFind

    nodes = model.nodes.values()
    components = UnionFind()
    for node in nodes:
        hidden_parents = filter(model.is_hidden, node.parents)
        components.union(node, model.set_of(node).owner, *hidden_parents, *free_arrays(model, node))

    # Grouped here, since the components' own sets would not keep the order of the nodes.
    blocks: dict[Node, list[Node]] = {}
    for node in nodes:
        blocks.setdefault(components[node], []).append(node)
    return list(blocks.values())


def _descendants_of_zeros(model: Model) -> set[Node]:
    """The descendants of the nodes whose tables have zeros whatever the parameters."""
    with_zeros: set[Node] = set()
    for parameter_set in model.sets:
        if isinstance(parameter_set.entry.family, Algebraic) and not parameter_set.is_input:
            family = parameter_set.family
            assert isinstance(family, Algebraic)
            if family.has_zeros(parameter_set.numbers, parameter_set.fixed):
                with_zeros.update(parameter_set.nodes)
    parents = dict.fromkeys(parent for node in model.order for parent in node.parents)
    for formula in observed_formulas(model, list(parents)):
        if formula.may_have_zeros(model):
            with_zeros.update(formula.nodes)

    descendants: set[Node] = set()
    for node in model.order:
        if any(parent in with_zeros or parent in descendants for parent in node.parents):
            descendants.add(node)
    return descendants
