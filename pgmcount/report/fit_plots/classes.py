"""The classes of a fitted network: a discrete node, and the children that it alone describes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pgmcount.families.gaussian import Gaussian
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.support.arrays import Floats


@dataclass(frozen=True)
class Classes:
    """A class node, or one node of a chain of them, with a child for each of the children's parameter sets."""

    model: Model
    node: Node
    items: list[Node]  # the discrete children
    measures: list[Node]  # the gaussian ones

    @property
    def is_hidden(self) -> bool:
        return self.model.is_hidden(self.node)

    def names(self, shares: Floats | None) -> list[str]:
        """Each class as a legend has it: ``z = 1 (35%)``."""
        child = (self.items + self.measures)[0]
        parents = {node.parents[0].name for node in self.model.set_of(child).nodes}
        title = self.node.entry.title if len(parents) > 1 else self.node.name
        names = [f"{title} = {state}" for state in self.node.variable.states]
        if shares is None:
            return names
        return [f"{name} ({share:.{0 if share >= 0.01 else 1}%})" for name, share in zip(names, shares, strict=True)]

    def name_of(self, node: Node) -> str:
        """A node that stands for others, since they share their parameters, goes by its entry."""
        return node.entry.title if len(self.model.set_of(node).members) > 1 else node.name

    def fitted_shares(self) -> Floats | None:
        """The classes' probabilities, where they depend on nothing."""
        if self.node.parents or self.node.entry.plate or self.model.set_of(self.node).is_input:
            return None
        return np.asarray(self.model.table(self.node)[0])

    def moments(self) -> tuple[Floats, Floats]:
        """Of all the measures side by side: means (classes, dimensions) and covariances (classes, dimensions, same)."""
        means = np.hstack([self.model.conditional(node).numbers["means"] for node in self.measures])
        covariances = np.zeros((*means.shape, means.shape[1]))
        start = 0
        for node in self.measures:
            end = start + node.variable.dimensions
            covariances[:, start:end, start:end] = self._covariance_matrices(node)
            start = end
        return means, covariances

    def _covariance_matrices(self, node: Node) -> Floats:
        family, _, numbers = self.model.conditional(node)
        assert isinstance(family, Gaussian)
        covariances = np.asarray(numbers["covariances"], float)
        if family.has_matrices:
            return covariances
        return np.asarray(covariances.reshape(len(covariances), -1, 1) * np.eye(node.variable.dimensions))


def classes_of(model: Model) -> Classes | None:
    """The hidden node with the most observed children of which it is the only parent.

    Without one, an observed node serves if it has a gaussian child or several others, as in naive Bayes.
    """
    children: dict[str, list[Node]] = defaultdict(list)
    for parameter_set in model.sets_in(model.graph.groups):
        child = parameter_set.owner
        if model.is_hidden(child) or parameter_set.is_input or len(child.parents) != 1:
            continue
        (parent,) = child.parents
        if parent.variable.dimensions or parent.entry.name == child.entry.name:
            continue
        children[parent.entry.title if parent.entry.share else parent.name].append(child)

    candidates = []
    for siblings in children.values():
        items = [child for child in siblings if not child.variable.dimensions]
        measures = [child for child in siblings if child.variable.dimensions]
        classes = Classes(model, siblings[0].parents[0], items, measures)
        if classes.is_hidden or measures or len(items) > 1:
            candidates.append(classes)
    return max(candidates, key=lambda classes: (classes.is_hidden, len(classes.items + classes.measures)), default=None)
