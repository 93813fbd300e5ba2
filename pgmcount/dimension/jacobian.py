"""The rank of the map from some parameter sets to the observed distribution, at a random point modulo a prime.

The Jacobian has a row for each joint state of the observed nodes, which is far too many to write down. But a random
vector for each observed node makes a linear functional of their distribution, whose gradient is a random combination of
those rows. One pass of variable elimination forwards and one backwards give it. Gradients are collected until they stop
adding to the rank.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, listing, placed
from pgmcount.families.algebraic import Algebraic
from pgmcount.families.rational import Rational
from pgmcount.inference import factors
from pgmcount.inference.elimination import MODULAR, Elimination, Factor
from pgmcount.inference.plan import plan
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.support import modular, progress
from pgmcount.support.modular import Residues, RowSpace

_GRADIENTS_AT_ONCE = 48
_SPARE_GRADIENTS = 2  # so many gradients must add nothing before the rank is taken as final
_CELLS_AT_ONCE = 1 << 22

# Work is measured in cells of variable elimination.
_CELLS_PER_NODE = 200  # the overhead of NumPy's calls
_MATRIX_ENTRIES_PER_CELL = 200  # row reduction gets through so many entries in the time of one cell


class Jacobian:
    """The derivatives of the observed distribution of some nodes with respect to the parameters of some sets.

    Making one plans the work, and raises `PgmcountError` if that passes a limit. `rank` does the work.

    Parameters
    ----------
    model
        The model, which says what is hidden.
    sets
        The sets whose parameters are the Jacobian's columns. All other parameters are held constant.
    nodes
        The nodes whose tables are multiplied. A parent that is not among them is taken as a uniform root.
    counts
        The number of free parameters of every set.
    """

    def __init__(
        self, model: Model, sets: Sequence[ParameterSet], nodes: Sequence[Node], counts: Mapping[ParameterSet, int]
    ) -> None:
        self.model = model
        self.sets = sets
        self.nodes = nodes
        self.counts = counts

        self.columns_of: dict[ParameterSet, slice] = {}
        self.n_parameters = 0
        for parameter_set in sets:
            self.columns_of[parameter_set] = slice(self.n_parameters, self.n_parameters + counts[parameter_set])
            self.n_parameters += counts[parameter_set]

        self.observed = _observed_nodes(model, nodes)
        n_joint_states = math.prod(node.variable.size for node in self.observed)
        self.max_rank = min(self.n_parameters, n_joint_states - 1)

        self.table_cells = sum(_cells_held(node) for node in nodes)
        if self.table_cells > limits.CELLS:
            raise self._too_large(f"{self.table_cells:,} cells of tables and their derivatives", limits.CELLS)

        table_scopes = [factors.variables_of(node) for node in nodes]
        vector_scopes = [(node.name,) for node in self.observed]
        elimination_plan = plan([*table_scopes, *vector_scopes], factors.sizes_of(nodes), limits.CELLS)
        if elimination_plan is None:
            raise self._too_large("more than that for variable elimination", limits.CELLS)
        self.plan = elimination_plan

        matrix_entries = self.n_parameters * self.max_rank
        if matrix_entries > limits.JACOBIAN_CELLS:
            raise self._too_large(f"a matrix of {self.max_rank:,} by {self.n_parameters:,}", limits.JACOBIAN_CELLS)

        overhead = _CELLS_PER_NODE * len(nodes)
        row_reduction = matrix_entries // _MATRIX_ENTRIES_PER_CELL
        self.work_per_gradient = self.plan.cells + self.table_cells + overhead + row_reduction
        self.work = self.work_per_gradient * self.max_rank
        if self.work > limits.RANK_WORK:
            needed = f"{self.max_rank:,} gradients of {self.work_per_gradient:,} cells each"
            raise self._too_large(needed, limits.RANK_WORK)

    def _too_large(self, needed: str, limit: int) -> PgmcountError:
        names = listing((node.name for parameter_set in self.sets for node in parameter_set.nodes), 4)
        message = f"the effective dimension is out of reach: the limit is {limit:,} cells, and {names} need {needed}"
        return PgmcountError(message, self.sets[0].entry.place, "Hide fewer nodes, or use smaller sizes.")

    def rank(self, advance: progress.Advance) -> tuple[int, list[ParameterSet]]:
        """The rank, and the sets that the data do not determine. ``advance`` is told of ``work`` in all."""
        # An unlucky point can only give too low a rank, so one that falls short is checked at a second point.
        # Each point accounts for half of the work.
        space = self._row_space(seed=0, advance=advance)
        if space.rank < self.max_rank:
            second_space = self._row_space(seed=1, advance=advance)
            if second_space.rank > space.rank:
                space = second_space
        else:
            advance(self.work / 2)

        is_undetermined = np.zeros(self.n_parameters, bool)
        is_undetermined[space.undetermined()] = True
        undetermined_sets = [
            parameter_set for parameter_set, columns in self.columns_of.items() if is_undetermined[columns].any()
        ]
        return space.rank, undetermined_sets

    def _row_space(self, seed: int, advance: progress.Advance) -> RowSpace:
        """The span of the Jacobian's rows at the random point that ``seed`` gives."""
        rng = np.random.default_rng(seed)
        tables = self._tables_at_random_point(rng)
        gradients_that_fit = _CELLS_AT_ONCE // (self.plan.cells + self.table_cells)
        batch_size = max(1, min(_GRADIENTS_AT_ONCE, gradients_that_fit))

        space = RowSpace(self.n_parameters)
        n_tried = 0
        while space.rank < self.max_rank and n_tried < space.rank + _SPARE_GRADIENTS:
            rank_before = space.rank
            n_gradients = min(batch_size, self.max_rank - space.rank + _SPARE_GRADIENTS)
            space.add(self._random_gradients(tables, n_gradients, rng))
            n_tried += n_gradients
            advance((space.rank - rank_before) * self.work_per_gradient / 2)
        advance((self.max_rank - space.rank) * self.work_per_gradient / 2)
        return space

    def _tables_at_random_point(self, rng: np.random.Generator) -> list[Rational]:
        """Each node's table and its derivatives. The nodes of one set get the same parameters."""
        points: dict[ParameterSet, Residues] = {}
        tables = []
        for node in self.nodes:
            parameter_set = self.model.set_of(node)
            if parameter_set not in points:
                points[parameter_set] = rng.integers(2, modular.PRIME - 1, self.counts[parameter_set])
            tables.append(_table_at(node, parameter_set, points[parameter_set]))
        return tables

    def _random_gradients(self, tables: Sequence[Rational], n_gradients: int, rng: np.random.Generator) -> Residues:
        """Random combinations of the Jacobian's rows, of shape (gradients, parameters)."""
        # The last axis of each factor runs over the gradients. The tables are the same for all of them.
        all_factors = []
        for node, rational in zip(self.nodes, tables, strict=True):
            all_factors.append(factors.factor_of(node, rational.table[..., None], {}))
        for node in self.observed:
            vectors = rng.integers(modular.PRIME, size=(node.variable.size, n_gradients))
            all_factors.append(Factor((node.name,), vectors))
        table_derivatives = Elimination(self.plan, all_factors, MODULAR).derivatives()[: len(tables)]

        # The chain rule: for each parameter, sum over the cells d(functional)/d(cell) * d(cell)/d(parameter).
        gradients = np.zeros((self.n_parameters, n_gradients), np.int64)
        for node, rational, derivative in zip(self.nodes, tables, table_derivatives, strict=True):
            set_columns = self.columns_of.get(self.model.set_of(node))
            if set_columns is None or len(rational.cells) == 0:
                continue
            by_cell = derivative.reshape(rational.table.size, -1)
            terms = modular.times(by_cell[rational.cells], rational.slopes[:, None])
            run_starts = np.flatnonzero(np.diff(rational.columns, prepend=-1))  # each parameter's terms are adjacent
            columns = set_columns.start + rational.columns[run_starts]
            gradients[columns] += modular.reduced(np.add.reduceat(terms, run_starts))
        return modular.reduced(gradients.T)


def _observed_nodes(model: Model, nodes: Sequence[Node]) -> list[Node]:
    """Those of the nodes and their parents that are observed, and have more than one state."""
    members: list[Node] = []
    for node in nodes:
        members.extend((*node.parents, node))
    return [node for node in dict.fromkeys(members) if node.variable.size > 1 and not model.is_hidden(node)]


def _cells_held(node: Node) -> int:
    """About how many numbers the node's table and its derivatives take. An input may be of any discrete family."""
    family = node.entry.family
    return family.rational_cells(node.scope) if isinstance(family, Algebraic) else node.table_cells


def _table_at(node: Node, parameter_set: ParameterSet, point: Residues) -> Rational:
    """The node's table where its free parameters are ``point``, with the derivatives sorted by parameter."""
    family = parameter_set.family_of(node.entry)
    scope = node.scope
    with placed(node.entry.place):
        if parameter_set.is_input:
            uniform = modular.distributions(np.ones((scope.rows, scope.node.size)))
            return Rational.constant(uniform)
        assert isinstance(family, Algebraic)
        if parameter_set.fixed:
            assert parameter_set.numbers is not None
            return Rational.constant(family.exact_table(parameter_set.numbers, scope))
        table, cells, columns, slopes = family.rational(point, parameter_set.numbers, scope)
    order = np.argsort(columns, kind="stable")
    return Rational(table, cells[order], columns[order], slopes[order])
