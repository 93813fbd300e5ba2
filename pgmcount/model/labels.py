"""Checking that the nodes of one share label can use the same parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pgmcount.declaration.entries import subscripted
from pgmcount.declaration.sharing import without_references
from pgmcount.errors import PgmcountError, placed, plural
from pgmcount.families.references import OWN
from pgmcount.families.scope import Variable
from pgmcount.model.graph import Node
from pgmcount.priors import Prior

_MOST_NUMBERED_STATES = 100  # more are not compared with named states


def check_label(nodes: Sequence[Node]) -> None:
    """Refuse a label whose nodes disagree. ``nodes`` has one node of each group, in the file's order."""
    first = nodes[0]
    for node in {node.entry: node for node in reversed(nodes)}.values():
        _check_options(first, node)
    _check_states(nodes)
    with_prior = [node for node in nodes if node.entry.prior]
    for node in with_prior[1:]:
        if _prior_at(node) != _prior_at(with_prior[0]):
            raise mismatch(with_prior[0], node, "their priors differ", "Give the prior on one of them.")


def mismatch(first: Node, second: Node, cause: str, hint: str = "") -> PgmcountError:
    """The error for two nodes that share a label but cannot, placed at the second."""
    label = second.entry.share
    assert label is not None
    named = "" if label.own else " " + subscripted(label.name, second.group.label_index)
    message = f"{first.name} and {second.name} share the parameters{named}, but {cause}"
    return PgmcountError(
        message, second.entry.at("share"), hint or "Make them agree, or give them labels of their own."
    )


def _check_options(first: Node, node: Node) -> None:
    family, other = first.entry.family, node.entry.family
    if family.name != other.name:
        raise mismatch(first, node, f"their families are {family.name} and {other.name}")
    if without_references(family).put(first.env) != without_references(other).put(node.env):
        raise mismatch(first, node, "their options differ", "Give both the same options.")
    if first.entry.fixed != node.entry.fixed:
        raise mismatch(first, node, "only one of them is fixed", "Give both `fixed: true`, or neither.")
    if family.reference.chosen or other.reference.chosen:
        _check_references(first, node)


def _check_references(first: Node, node: Node) -> None:
    if first.group.dropped != node.group.dropped or len(first.parents) != len(node.parents):
        return
    with placed(node.entry.place):
        first_states = first.entry.family.reference_states(first.scope)
        node_states = node.entry.family.reference_states(node.scope)
    for left, right in zip((first, *first.parents), (node, *node.parents), strict=True):
        if left.variable.states == right.variable.states and first_states.get(left.name) != node_states.get(right.name):
            raise mismatch(first, node, "their reference states differ", "Give both the same `reference`.")


def _check_states(nodes: Sequence[Node]) -> None:
    """Parents are compared by their place in the list, so that a node at an edge is held to the same sizes."""
    first = nodes[0]
    first_at_position: dict[int, tuple[Node, Variable]] = {}
    first_with_names: dict[tuple[int, frozenset[str]], tuple[Node, Variable]] = {}
    for node in nodes:
        if node.group.listed != first.group.listed:
            raise mismatch(first, node, f"they list {first.group.listed} and {plural(node.group.listed, 'parent')}")
        for position, variable in _by_listed_position(node):
            other, known = first_at_position.setdefault(position, (node, variable))
            if (known.size, known.dimensions) != (variable.size, variable.dimensions):
                raise mismatch(other, node, f"{_size_in_words(known)} and {_size_in_words(variable)}")
            if isinstance(variable.states, tuple) or variable.size <= _MOST_NUMBERED_STATES:
                other, known = first_with_names.setdefault((position, frozenset(variable.states)), (node, variable))
                if tuple(known.states) != tuple(variable.states):
                    cause = f"{known.name} and {variable.name} list the same states in another order"
                    raise mismatch(other, node, cause)


def _by_listed_position(node: Node) -> Iterator[tuple[int, Variable]]:
    yield OWN, node.variable
    dropped = set(node.group.dropped)
    positions = (position for position in range(node.group.listed) if position not in dropped)
    yield from zip(positions, node.scope.parents, strict=False)


def _prior_at(node: Node) -> Prior:
    prior = node.entry.prior
    assert prior is not None
    with placed(prior.place):
        return prior.put(node.env)


def _size_in_words(variable: Variable) -> str:
    size = plural(variable.dimensions, "dimension") if variable.dimensions else plural(variable.size, "state")
    return f"{variable.name} has {size}"
