"""Which nodes are summed over in a batch of rows, and the plan for doing so."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pgmcount import limits
from pgmcount.errors import PgmcountError, listing
from pgmcount.families.formula import FormulaFamily
from pgmcount.inference.plan import Plan, Variables, plan
from pgmcount.model.graph import Node
from pgmcount.model.model import Model


def has_factor(model: Model, node: Node) -> bool:
    """False for an input, about which the network says nothing."""
    return isinstance(node.entry.family, FormulaFamily) or not model.set_of(node).is_input


def require_no_hidden_gaussian(hidden: Sequence[Node]) -> None:
    """Refuse the gaussian nodes among these ``hidden`` ones."""
    gaussian = [node for node in hidden if node.variable.dimensions]
    if gaussian:
        message = f"only nodes with states can be hidden in a fit, but these are gaussian: {_names(gaussian)}"
        hint = "If the data have their columns, remove `hidden`. Otherwise give them states, or take them out."
        raise PgmcountError(message, gaussian[0].entry.at("hidden"), hint)


def _names(nodes: Sequence[Node]) -> str:
    return listing(node.name for node in nodes)


class Structure(NamedTuple):
    """The factors of some nodes, without their values."""

    variables: dict[Node, Variables]  # those of each node's factor, sorted by name
    sizes: dict[str, int]  # of all variables
    scopes: list[Variables]  # the distinct ones of the factors, and one for each target and piece of evidence
    with_evidence: list[str]  # the variables that have a column
    kept: Variables

    def plan(self, most: int) -> Plan | None:
        """None if a row would take more than ``most`` cells."""
        for scope in (self.kept, *self.scopes):  # planning takes the square of a scope's length
            if math.prod(self.sizes[name] for name in scope) > most:
                return None
        return plan(self.scopes, self.sizes, most, self.kept)

    def too_large(self) -> PgmcountError:
        """The refusal, with the figures, where no plan is within the limit."""
        unlimited = self.plan(10**60)
        if unlimited is None:
            cost = "more than 1e+60 cells for each row"
            largest = max(self.scopes, key=len)
        else:
            cells = unlimited.cells
            cost = f"{cells:,} cells for each row" if cells < 10**15 else f"{cells:.1e} cells for each row"
            largest = max((bucket.clique for bucket in unlimited.buckets), key=unlimited.cells_of)
        message = f"exact inference would take {cost}, and the limit is {limits.CELLS:,}"
        cause = f"These {len(largest):,} unobserved nodes must be summed over together: {listing(sorted(largest))}."
        remedy = "Give them fewer states or fewer arcs, or observe some of them."
        if not set(largest).isdisjoint(self.with_evidence):
            remedy = "Remove the rows that lack so many of them, or in a fit all rows with gaps: drop --keep-gaps."
        return PgmcountError(message, hint=f"{cause} {remedy}")


def structure_of(
    nodes: Sequence[Node],
    unobserved: Collection[str],
    with_column: Collection[str],
    kept: Sequence[Node] = (),
    targets: Sequence[Node] = (),
) -> Structure:
    """The structure of the factors of ``nodes``, where those named in ``unobserved`` are unknown in some row.

    Such a node is a variable if it has a child here. Otherwise its factor sums to 1, and just drops out of the rows
    that lack it. The ``kept`` nodes and the ``targets`` are variables in any case. ``with_column`` names the nodes
    that are not hidden.
    """
    sizes = {node.name: node.variable.size for node in (*kept, *targets)}
    for node in nodes:
        for parent in node.parents:
            if parent.name in unobserved and parent.variable.size > 1:
                sizes[parent.name] = parent.variable.size
    variables = {}
    for node in nodes:
        names = {member.name for member in (*node.parents, node)}
        variables[node] = tuple(sorted(name for name in names if name in sizes))
    with_evidence = [name for name in sizes if name in with_column]
    alone = [(name,) for name in (*with_evidence, *(target.name for target in targets))]
    scopes = list(dict.fromkeys([*variables.values(), *alone]))
    return Structure(variables, sizes, scopes, with_evidence, tuple(node.name for node in kept))
