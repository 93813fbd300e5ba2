"""The effective dimension: how many parameters the observed nodes can tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pgmcount.counting import walk
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.dimension.blocks import doubtful_blocks
from pgmcount.dimension.jacobian import Jacobian
from pgmcount.errors import PgmcountError, Problems
from pgmcount.families.algebraic import Algebraic
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.network import Network, declaration_of, model_of
from pgmcount.results import Result
from pgmcount.support import progress
from pgmcount.version import JSON_VERSION


@dataclass(frozen=True)
class Deficit:
    """A group of nodes whose parameters can move together without changing anything that is observed.

    Attributes
    ----------
    directions : int
        The number of independent directions in which they can move so.
    nodes : tuple of str
        The names of the nodes whose parameters take part.
    hidden : tuple of str
        The names of the hidden nodes among these nodes and their parents.
    """

    directions: int
    nodes: tuple[str, ...]
    hidden: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class EffectiveDimension(Result):
    """The result of `effective_dimension`.

    Attributes
    ----------
    name : str
        The network's name.
    dimension : int
        The effective dimension: ``parameters`` less the directions of all the ``deficits``.
    parameters : int
        The number of free parameters.
    unidentified : tuple of str
        The names of the nodes whose parameters the data leave open, in the network's order. This is a local notion:
        that the labels of hidden states can be swapped does not count.
    deficits : tuple of Deficit
        Where the dimension is lost, the largest loss first. It is empty where ``dimension`` equals ``parameters``.
    """

    name: str
    dimension: int
    parameters: int
    unidentified: tuple[str, ...]
    deficits: tuple[Deficit, ...]

    def to_dict(self) -> dict[str, Any]:
        """The result as the command's JSON."""
        return {
            "version": JSON_VERSION,
            "name": self.name,
            "dimension": self.dimension,
            "parameters": self.parameters,
            "unidentified": list(self.unidentified),
            "deficits": [_deficit_to_dict(deficit) for deficit in self.deficits],
        }


def _deficit_to_dict(deficit: Deficit) -> dict[str, Any]:
    return {"directions": deficit.directions, "nodes": list(deficit.nodes), "hidden": list(deficit.hidden)}


def effective_dimension(net: Network) -> EffectiveDimension:
    """Find how many of a network's parameters data on its observed nodes can tell apart.

    This is the generic rank of the Jacobian of the map from the parameters to the distribution of the observed nodes.
    It is worked out in exact arithmetic, and is the same on every run.

    Parameters
    ----------
    net : Network
        A discrete network whose sizes have values. The values of nodes that are not ``fixed`` play no part.

    Returns
    -------
    EffectiveDimension
        The dimension, the number of free parameters, and the nodes that make up the difference.

    Raises
    ------
    PgmcountError
        If a node's family or its infinite states allow no exact rank, or the work would pass a limit.

    Examples
    --------
    >>> import pgmcount
    >>> item = {"for": "i = 1..4", "states": 2, "parents": "z"}
    >>> net = pgmcount.from_dict({"nodes": {"z": {"states": 3, "hidden": True}, "x[i]": item}})
    >>> result = pgmcount.effective_dimension(net)
    >>> result.parameters, result.dimension
    (14, 13)
    """
    _require_finite_states(declaration_of(net))
    model = model_of(net)
    _require_rational_tables(model)
    counts = walk.counts_by_set(model)
    # Making a Jacobian refuses one that is too large. All are made first, so that a refusal comes before any work.
    jacobians = [Jacobian(model, block.sets, block.nodes, counts) for block in doubtful_blocks(model, counts)]

    deficits = []
    with progress.task("Effective dimension", sum(jacobian.work for jacobian in jacobians)) as advance:
        for jacobian in jacobians:
            rank, undetermined_sets = jacobian.rank(advance)
            if undetermined_sets:
                deficits.append(_deficit(model, undetermined_sets, directions=jacobian.n_parameters - rank))
    deficits.sort(key=lambda deficit: -deficit.directions)

    parameters = sum(counts.values())
    unidentified = {name for deficit in deficits for name in deficit.nodes}
    return EffectiveDimension(
        name=net.name,
        dimension=parameters - sum(deficit.directions for deficit in deficits),
        parameters=parameters,
        unidentified=tuple(name for name in model.nodes if name in unidentified),
        deficits=tuple(deficits),
    )


def _deficit(model: Model, sets: Sequence[ParameterSet], directions: int) -> Deficit:
    nodes = [node for parameter_set in sets for node in parameter_set.nodes]
    hidden_names = []
    for node in nodes:
        for member in (*node.parents, node):
            if model.is_hidden(member):
                hidden_names.append(member.name)
    return Deficit(directions, tuple(node.name for node in nodes), tuple(dict.fromkeys(hidden_names)))


def _require_finite_states(declaration: Declaration) -> None:
    problems = Problems()
    for entry in declaration.entries:
        if entry.states.infinite:
            problems.add(_no_exact_rank(entry, "has infinitely many states"))
    problems.raise_all()


def _require_rational_tables(model: Model) -> None:
    """Refuse the nodes whose tables are no rational functions of their parameters."""
    problems = Problems()
    for parameter_set in model.sets:
        family = parameter_set.family
        if parameter_set.is_input and not family.continuous:
            continue  # it is taken as uniform, whatever its family
        if isinstance(family, Algebraic):
            reason = family.inexact(parameter_set.numbers, parameter_set.fixed)
        else:
            reason = f"is a {family.name} node"
        if reason:
            problems.add(_no_exact_rank(parameter_set.entry, reason))
    problems.raise_all()


def _no_exact_rank(entry: Entry, reason: str) -> PgmcountError:
    message = f"the effective dimension cannot be found exactly, since {entry.title} {reason}"
    hint = "A rank in floating point, or with another link in its place, could be wrong. Leave out --effective."
    return PgmcountError(message, entry.place, hint)
