"""The model: a declaration at set sizes, with its values. Sampling, fitting and inference work on this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import SetAddress
from pgmcount.errors import PgmcountError, Problems, listing, placed, quote, suggest
from pgmcount.families.base import Conditional, Numbers
from pgmcount.families.formula import FormulaFamily
from pgmcount.formulas.arrays import NamedArray
from pgmcount.formulas.kinds import off_the_boundary
from pgmcount.formulas.site import Site
from pgmcount.model.graph import Graph, Group, Node
from pgmcount.model.labels import check_label
from pgmcount.model.parameters import ArrayValues, Parameters, SetValues
from pgmcount.model.sets import ParameterSet, Sources
from pgmcount.support.arrays import Floats


class Model:
    """A graph with a parameter set for each node. Making one refuses labels whose nodes disagree.

    Work that can be done once for like nodes goes by ``graph.groups`` and `sets_of`. `nodes` and `order` give an
    object for each node, for algorithms that are node by node in their nature, and cost in step with the network.
    """

    def __init__(self, declaration: Declaration, graph: Graph, parameters: Parameters = Parameters()) -> None:
        self.declaration = declaration
        self.graph = graph
        self.sources = Sources(declaration, graph, parameters)
        self._sets_by_group: dict[Group, list[ParameterSet]] = {}
        self._label_starts: dict[ParameterSet, int] = {}  # for a shared set, the first node of its label
        self.shared_groups: dict[ParameterSet, list[Group]] = {}
        self._gather_shared_sets()

    def _gather_shared_sets(self) -> None:
        groups_by_label: defaultdict[Hashable, list[Group]] = defaultdict(list)
        for group in self.graph.groups:
            if group.entry.share:
                groups_by_label[group.entry.share.key, group.label_index].append(group)
        problems = Problems()
        for groups in groups_by_label.values():
            with problems:
                if len(groups) > 1:
                    check_label([self.graph.first(group) for group in groups])
                self._add_label(groups)
        problems.raise_all()

    def _add_label(self, groups: Sequence[Group]) -> None:
        """A label has one set for each pattern of dropped parents."""
        prior_group = next((group for group in groups if group.entry.prior), groups[0])
        by_pattern: defaultdict[tuple[int, ...], list[Group]] = defaultdict(list)
        for group in groups:
            by_pattern[group.dropped].append(group)
        for dropped, alike in by_pattern.items():
            address = SetAddress(groups[0].label_index, dropped)
            with_this_set = (group for group in alike if address in (group.entry.sets or ()))
            with_values = (group for group in alike if group.entry.values)
            owner_group = next(chain(with_this_set, with_values, alike))
            members = sorted(node for group in alike for node in group.nodes)
            shared = ParameterSet(self.sources, members, owner_group, prior_group)
            self.shared_groups[shared] = alike
            self._label_starts[shared] = groups[0].nodes[0]
            self._sets_by_group |= {group: [shared] for group in alike}

    # By group.

    def sets_of(self, group: Group) -> list[ParameterSet]:
        """The one set that a group's nodes share, or else a set for each of them."""
        if group not in self._sets_by_group:
            own = [ParameterSet(self.sources, (node,), group, group) for node in group.nodes]
            self._sets_by_group.setdefault(group, own)
        return self._sets_by_group[group]

    @cached_property
    def sets(self) -> list[ParameterSet]:
        """All the sets, in the file's order, with those of one label together."""
        return self.sets_in(self.graph.groups)

    def sets_in(self, groups: Iterable[Group]) -> list[ParameterSet]:
        """The sets of some groups, in the order of `sets`. Those of the other groups are not made."""
        distinct = dict.fromkeys(parameter_set for group in groups for parameter_set in self.sets_of(group))

        def position(parameter_set: ParameterSet) -> tuple[int, int]:
            first = parameter_set.members[0]
            return self._label_starts.get(parameter_set, first), first

        return sorted(distinct, key=position)

    def hidden_nodes(self) -> set[int]:
        """The numbers of the nodes that are never observed."""
        numbers = self.graph.numbers
        one_by_one = {numbers[name] for name in self.declaration.hidden_elements if name in numbers}
        return one_by_one.union(*(group.nodes for group in self.graph.groups if group.entry.hidden))

    def parameters(self, numbers: Mapping[ParameterSet, Numbers], arrays: Mapping[str, Floats] = {}) -> Parameters:
        """Values for some sets, none a formula's, and flat values for some arrays, in the form that a network keeps."""
        positions = {entry: position for position, entry in enumerate(self.declaration.entries)}
        sets = {}
        for parameter_set, own in numbers.items():
            conditional = Conditional(parameter_set.family, parameter_set.owner.scope, own)
            entry = positions[parameter_set.entry]
            sets[parameter_set.key] = SetValues(conditional, entry, parameter_set.declared_prior, parameter_set.fixed)
        array_values = {
            name: ArrayValues(self.arrays[name], off_the_boundary(self.arrays[name], values))
            for name, values in arrays.items()
        }
        return Parameters(sets, array_values)

    # Formulas.

    @property
    def arrays(self) -> Mapping[str, NamedArray]:
        """The named arrays. The elements of each are listed when it is first looked up."""
        return self.sources.arrays

    @cached_property
    def array_values(self) -> dict[str, Floats]:
        """The flat values of those arrays that have any, be they typed, fitted or drawn."""
        arrays = self.sources.arrays
        return {name: arrays.flat_values(name) for name in arrays if arrays.has_values(name)}

    def site(self, group: Group) -> Site:
        """Where the formulas of a group's entry are evaluated."""
        return self.sources.site(group)

    # Node by node.

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Every node by its name, in the file's order."""
        return {name: self.graph.node(number) for number, name in enumerate(self.graph.names)}

    @cached_property
    def order(self) -> list[Node]:
        """Every node, parents first."""
        return [self.graph.node(number) for number in self.graph.order]

    def node(self, name: str) -> Node:
        """The node of this name. It is an error if there is none."""
        numbers = self.graph.numbers
        if name not in numbers:
            element = next((other for other in numbers if other.startswith(f"{name}[")), None)
            if element:
                hint = f"It is an array: name each element that you mean, as in {quote(element)}."
            else:
                hint = suggest(str(name), numbers, "nodes")
            raise PgmcountError(f"there is no node {quote(str(name))}", self.declaration.place, hint)
        return self.graph.node(numbers[name])

    def is_hidden(self, node: Node) -> bool:
        return node.entry.hidden or node.name in self.declaration.hidden_elements

    def set_of(self, node: Node) -> ParameterSet:
        return self.sets_of(node.group)[0 if node.entry.share else node.row]

    def conditional(self, node: Node) -> Conditional:
        """A node's family with its values. It is an error if it has none."""
        parameter_set = self.set_of(node)
        if parameter_set.numbers is None:
            hint = "Give them in the file, fit them to data, or draw them with `sample --save-network`."
            message = f"{node.name} has no values"
            if isinstance(node.entry.family, FormulaFamily):
                lacking = [name for name in self.site(node.group).arrays if not self.sources.arrays.has_values(name)]
                message += f" for {listing(lacking)}"
            raise PgmcountError(message, node.entry.place, hint)
        return Conditional(parameter_set.family_of(node.entry), node.scope, parameter_set.numbers)

    def table(self, node: Node) -> Floats:
        """A node's full table, of shape (rows, states). An input's is uniform."""
        if self.set_of(node).is_input:
            return np.full((node.scope.rows, node.variable.size), 1 / node.variable.size)
        with placed(node.entry.place):
            return self.conditional(node).table()
