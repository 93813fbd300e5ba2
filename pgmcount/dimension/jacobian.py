"""The rank of the map from some parameter sets to the observed distribution, at a random point modulo the prime.

A random vector for each observed node makes a linear functional of that distribution. One pass of variable elimination
forwards and one backwards give its gradient, which is a random combination of the Jacobian's rows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, listing, placed
from pgmcount.families.rational import Rational
from pgmcount.inference import factors
from pgmcount.inference.elimination import MODULAR, Elimination, Factor
from pgmcount.inference.plan import plan
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.support import modular, progress
from pgmcount.support.modular import Residues, RowSpace

_ROWS_AT_ONCE = 48
_SPARE_ROWS = 2  # so many gradients in a row must add nothing before the rank is taken as final
_CELLS_AT_ONCE = 1 << 22
_CELLS_PER_NODE = 200  # what NumPy's calls cost, as cells of elimination


class Jacobian:
    """By the parameters of ``sets``. The other ``nodes`` are constants, and parents outside them are uniform roots."""

    def __init__(
        self, net: Network, sets: Sequence[ParameterSet], nodes: Sequence[Node], counts: Mapping[ParameterSet, int]
    ) -> None:
        self.net, self.sets, self.nodes, self.counts = net, sets, nodes, counts
        *starts, self.size = accumulate((counts[one] for one in sets), initial=0)
        self.starts = dict(zip(sets, starts, strict=True))
        everyone = {one: None for node in nodes for one in (*node.parents, node)}
        self.observed = [node for node in everyone if node.variable.size > 1 and not net.is_hidden(node)]
        self.most_rank = min(self.size, math.prod(node.variable.size for node in self.observed) - 1)
        self.table_cells = sum(node.entry.family.rational_cells(node.scope) for node in nodes)
        if self.table_cells > limits.CELLS:
            raise self._too_large(f"{self.table_cells:,} cells of tables and their derivatives", limits.CELLS)
        scopes = [*map(factors.variables_of, nodes), *((node.name,) for node in self.observed)]
        if (found := plan(scopes, factors.sizes_of(nodes), limits.CELLS)) is None:
            raise self._too_large("more than that for variable elimination", limits.CELLS)
        self.plan = found
        self.step = found.cells + self.table_cells + _CELLS_PER_NODE * len(nodes) + self.size * self.most_rank // 200
        if self.size * self.most_rank > limits.JACOBIAN_CELLS:
            raise self._too_large(f"a matrix of {self.most_rank:,} by {self.size:,}", limits.JACOBIAN_CELLS)
        if self.work > limits.RANK_WORK:
            raise self._too_large(f"{self.most_rank:,} gradients of {self.step:,} cells each", limits.RANK_WORK)

    @property
    def work(self) -> int:
        return self.step * self.most_rank

    def _too_large(self, what: str, limit: int) -> PgmcountError:
        names = listing((node.name for one in self.sets for node in one.nodes), 4)
        message = f"the effective dimension is out of reach: the limit is {limit:,} cells, and {names} need {what}"
        return PgmcountError(message, self.sets[0].owner.entry.place, "Hide fewer nodes, or use smaller sizes.")

    def rank(self, advance: progress.Advance) -> tuple[int, list[ParameterSet]]:
        """The rank, and the sets that the data do not determine. An unlucky point can only give too low a rank."""
        space = self._space(0, advance)
        if space.rank < self.most_rank:
            space = max(space, self._space(1, advance), key=lambda found: found.rank)
        else:
            advance(self.work / 2)
        open_ = np.zeros(self.size, bool)
        open_[space.undetermined()] = True
        return space.rank, [one for one, start in self.starts.items() if open_[start : start + self.counts[one]].any()]

    def _space(self, seed: int, advance: progress.Advance) -> RowSpace:
        rng, space = np.random.default_rng(seed), RowSpace(self.size)
        forms, tried = self._forms(rng), 0
        batch = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // (self.plan.cells + self.table_cells)))
        while space.rank < self.most_rank and tried < space.rank + _SPARE_ROWS:
            count, before = min(batch, self.most_rank - space.rank + _SPARE_ROWS), space.rank
            space.add(self._gradients(forms, count, rng))
            tried += count
            advance((space.rank - before) * self.step / 2)
        advance((self.most_rank - space.rank) * self.step / 2)
        return space

    def _forms(self, rng: np.random.Generator) -> list[Rational]:
        set_of = self.net.unrolled.set_of
        sets = dict.fromkeys(set_of[node] for node in self.nodes)
        points = {one: rng.integers(2, modular.PRIME - 1, self.counts[one]) for one in sets}
        return [_form(node, set_of[node], points[set_of[node]]) for node in self.nodes]

    def _gradients(self, forms: Sequence[Rational], count: int, rng: np.random.Generator) -> Residues:
        given = [factors.factor_of(n, form.table[..., None], {}) for n, form in zip(self.nodes, forms, strict=True)]
        given += [Factor((n.name,), rng.integers(modular.PRIME, size=(n.variable.size, count))) for n in self.observed]
        found = np.zeros((self.size, count), np.int64)
        for node, form, by_cell in zip(
            self.nodes, forms, Elimination(self.plan, given, MODULAR).derivatives(), strict=False
        ):
            if (start := self.starts.get(self.net.unrolled.set_of[node])) is not None and len(form.cells):
                terms = modular.times(by_cell.reshape(form.table.size, -1)[form.cells], form.slopes[:, None])
                firsts = np.flatnonzero(np.diff(form.columns, prepend=-1))
                found[start + form.columns[firsts]] += modular.reduced(np.add.reduceat(terms, firsts))
        return modular.reduced(found.T)


def _form(node: Node, parameters: ParameterSet, point: Residues) -> Rational:
    """With its derivatives in the order of the parameters."""
    family, scope = node.entry.family, node.scope
    with placed(node.entry.place):
        if parameters.is_input:
            return Rational.constant(modular.distributions(np.ones((scope.rows, scope.node.size))))
        if parameters.fixed:
            return Rational.constant(family.exact_table(parameters.parameters, scope))
        table, cells, columns, slopes = family.rational(point, parameters.parameters, scope)
    order = np.argsort(columns, kind="stable")
    return Rational(table, cells[order], columns[order], slopes[order])
