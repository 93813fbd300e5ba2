"""The effective dimension: how many parameters the observed nodes can tell apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pgmcount.counting import walk
from pgmcount.declaration.entries import Entry
from pgmcount.dimension.jacobian import Jacobian
from pgmcount.errors import PgmcountError, Problems
from pgmcount.inference import factors
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.results import Result
from pgmcount.support import progress
from pgmcount.version import JSON_VERSION


@dataclass(frozen=True)
class Deficit:
    """So many directions in the parameters of these nodes change nothing that is observed."""

    directions: int
    nodes: tuple[str, ...]
    hidden: tuple[str, ...]  # those that link them


@dataclass(frozen=True, repr=False)
class EffectiveDimension(Result):
    name: str
    dimension: int
    parameters: int
    unidentified: tuple[str, ...]
    deficits: tuple[Deficit, ...]

    def to_dict(self) -> dict[str, Any]:
        deficits = [
            {"directions": d.directions, "nodes": list(d.nodes), "hidden": list(d.hidden)} for d in self.deficits
        ]
        figures = {"dimension": self.dimension, "parameters": self.parameters, "unidentified": list(self.unidentified)}
        return {"version": JSON_VERSION, "name": self.name, **figures, "deficits": deficits}


def effective_dimension(net: Network) -> EffectiveDimension:
    """The generic rank of the map from the parameters to the distribution of the observed nodes.

    It is exact, and the same on every run. The values of nodes that are not ``fixed`` play no part. ``unidentified``
    names the nodes whose parameters the data leave open, locally: swapping the labels of hidden states is not seen.

    >>> import pgmcount
    >>> item = {"for": "i = 1..4", "states": 2, "parents": "z"}
    >>> found = effective_dimension(pgmcount.from_dict({"nodes": {"z": {"states": 3, "hidden": True}, "x[i]": item}}))
    >>> found.parameters, found.dimension
    (14, 13)
    """
    _check(net)
    counts = walk.counts_by_set(net.unrolled)
    jacobians = _jacobians(net, counts)
    deficits = []
    with progress.task("Effective dimension", sum(jacobian.work for jacobian in jacobians)) as advance:
        for jacobian in jacobians:
            rank, sets = jacobian.rank(advance)
            if sets:
                nodes = [node for one in sets for node in one.nodes]
                hidden = {one.name: None for node in nodes for one in (*node.parents, node) if net.is_hidden(one)}
                deficits.append(Deficit(jacobian.size - rank, tuple(node.name for node in nodes), tuple(hidden)))
    named, total = {name for deficit in deficits for name in deficit.nodes}, sum(counts.values())
    return EffectiveDimension(
        net.name,
        total - sum(deficit.directions for deficit in deficits),
        total,
        tuple(name for name in net.unrolled.nodes if name in named),
        tuple(sorted(deficits, key=lambda deficit: -deficit.directions)),
    )


def _check(net: Network) -> None:
    problems = Problems()

    def refuse(entry: Entry, reason: str) -> None:
        message = f"the effective dimension cannot be found exactly, since {entry.title} {reason}"
        hint = "A rank in floating point, or with another link in its place, could be wrong. Leave out --effective."
        problems.add(PgmcountError(message, entry.place, hint))

    for entry in net.entries:
        if entry.states.infinite:
            refuse(entry, "has infinitely many states")
    problems.raise_all()
    for one in net.unrolled.sets:
        if (one.family.continuous or not one.is_input) and (reason := one.family.inexact(one.parameters, one.fixed)):
            refuse(one.owner.entry, reason)
    problems.raise_all()


def _jacobians(net: Network, counts: Mapping[ParameterSet, int]) -> list[Jacobian]:
    """One for each block whose rank is in doubt. Making them refuses what would not fit, before any is worked out."""
    set_of, below_zeros = net.unrolled.set_of, _below_zeros(net)
    found = []
    for nodes in _blocks(net):
        sets = list(dict.fromkeys(set_of[node] for node in nodes if counts[set_of[node]]))
        if sets and not below_zeros.isdisjoint(nodes):
            # Some states of the parents may never come together, which only the ancestors can tell.
            found.append(Jacobian(net, sets, sorted(factors.ancestors(nodes), key=lambda node: node.name), counts))
        elif sets and any(map(net.is_hidden, nodes)):
            found.append(Jacobian(net, sets, nodes, counts))
    return found


def _blocks(net: Network) -> list[list[Node]]:
    """A hidden node is joined to its children, and a node to those that it shares with. The blocks' ranks add up."""
    from networkx.utils import UnionFind

    joined = UnionFind()
    blocks: dict[Node, list[Node]] = {}
    for node in net.unrolled.nodes.values():
        joined.union(node, net.unrolled.set_of[node].owner, *filter(net.is_hidden, node.parents))
    for node in net.unrolled.nodes.values():
        blocks.setdefault(joined[node], []).append(node)
    return list(blocks.values())


def _below_zeros(net: Network) -> set[Node]:
    """The descendants of the nodes whose tables have zeros whatever the parameters."""
    sets = net.unrolled.sets
    zeros = {
        n for one in sets if not one.is_input and one.family.has_zeros(one.parameters, one.fixed) for n in one.nodes
    }
    found: set[Node] = set()
    for node in net.unrolled.order:
        if any(parent in zeros or parent in found for parent in node.parents):
            found.add(node)
    return found
