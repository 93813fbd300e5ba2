"""Gaussian mixtures, whose dimension comes from a theorem, as their tables are no rational functions.

Normal densities with distinct means are linearly independent, together with their derivatives by the means and the
covariances, and so are products of them. At a generic point each row of a gaussian node has a mean of its own. So the
data determine its parameters, and show its hidden parents as well as if those were observed, but for their labels.
"""

from __future__ import annotations

from collections.abc import Set

from pgmcount.families.gaussian import Gaussian
from pgmcount.model.graph import Node
from pgmcount.model.model import Model


def revealing_nodes(model: Model) -> set[Node]:
    """The observed gaussian nodes with free values and no children, which are those that the theorem covers."""
    parents = {parent for node in model.order for parent in node.parents}
    revealing = set()
    for node in model.order:
        is_free_gaussian = isinstance(node.entry.family, Gaussian) and not model.set_of(node).fixed
        if is_free_gaussian and node not in parents and not model.is_hidden(node):
            revealing.add(node)
    return revealing


def with_parents_observed(model: Model, nodes: Set[Node]) -> Model:
    """The model in which the parents of these nodes are not hidden."""
    revealed = {parent for node in nodes for parent in node.parents if model.is_hidden(parent)}
    return _Revealed(model, revealed) if revealed else model


class _Revealed(Model):
    """A model with the same graph and values as another, in which some of its hidden nodes are observed."""

    def __init__(self, model: Model, revealed: Set[Node]) -> None:
        super().__init__(model.declaration, model.graph, model.sources.parameters)
        self._revealed = revealed

    def is_hidden(self, node: Node) -> bool:
        return node not in self._revealed and super().is_hidden(node)

    def hidden_nodes(self) -> set[int]:
        return super().hidden_nodes() - {node.number for node in self._revealed}
