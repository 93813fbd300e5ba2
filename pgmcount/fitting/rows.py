"""The E-step on wide rows, which have a column for each node that is not hidden."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pgmcount.data.batch import Batch
from pgmcount.errors import PgmcountError, listing
from pgmcount.families.gaussian import Gaussian
from pgmcount.fitting.factors.batch import Factors, Step, Tally
from pgmcount.fitting.factors.cells import FormulaCases, SetCases
from pgmcount.fitting.factors.division import divided
from pgmcount.fitting.factors.merging import WeightedRows, gathered
from pgmcount.fitting.factors.patterns import gaps_of
from pgmcount.fitting.factors.structure import Structure, has_factor, require_no_hidden_gaussian
from pgmcount.fitting.likelihood import Expected, Values
from pgmcount.model.graph import Node
from pgmcount.model.model import Model

_Outcome = tuple[float, SetCases, FormulaCases]  # the log-likelihood of some nodes in some rows, and their cases


def require_summable(model: Model) -> None:
    """Refuse the hidden nodes that cannot be summed over: gaussian ones, and inputs, which have no distribution."""
    hidden = [model.graph.node(number) for number in sorted(model.hidden_nodes())]
    require_no_hidden_gaussian(hidden)
    inputs = [node for node in hidden if not has_factor(model, node)]
    if inputs:
        message = f"these nodes are hidden, and fixed without values: {listing(node.name for node in inputs)}"
        raise PgmcountError(message, inputs[0].entry.at("fixed"), "Give them values, or remove `fixed` or `hidden`.")


class RowLikelihood:
    """The `Likelihood` of a ``model`` on the rows of some ``batches``, which are gone through once.

    The batches have a column for each node that is not hidden, and a row or more in all. They may have gaps, but not
    in an input or in a gaussian node that has children.

    Raises
    ------
    PgmcountError
        If a hidden node is gaussian or an input, or if exact inference on some row would pass the limit.
    """

    def __init__(self, model: Model, batches: Iterable[Batch]) -> None:
        require_summable(model)
        self.model = model
        nodes = [node for node in model.nodes.values() if has_factor(model, node)]
        self._parts: list[Counted | _Inferred] = []
        for rows, structure in divided(nodes, gathered(batches)):
            is_inferred = {node: _needs_inference(node, structure, rows) for node in nodes}
            inferred = [node for node in nodes if is_inferred[node]]
            counted = [node for node in nodes if not is_inferred[node]]
            if counted:
                self._parts.append(Counted(model, counted, rows))
                rows = rows.of_nodes(inferred)
            if inferred:
                self._parts.append(_Inferred(model, inferred, rows))

    def expect(self, values: Values) -> Expected:
        """The E-step. It raises `NoDistribution` where a formula gives none at these ``values``."""
        log_likelihood = 0.0
        sets: SetCases = {}
        formulas: FormulaCases = {}
        for part in self._parts:
            own_log_likelihood, own_sets, own_formulas = part.expect(values)
            if not own_log_likelihood > -math.inf:
                return Expected(-math.inf, {}, {})
            log_likelihood += own_log_likelihood
            for parameter_set, cases in own_sets.items():
                sets.setdefault(parameter_set, []).extend(cases)
            for group, group_cases in own_formulas.items():
                formulas.setdefault(group, []).extend(group_cases)
        return Expected(log_likelihood, sets, formulas)


def _needs_inference(node: Node, structure: Structure, rows: WeightedRows) -> bool:
    """Whether the node's expected statistics depend on the values."""
    if structure.variables[node]:
        return True
    return isinstance(node.entry.family, Gaussian) and bool(gaps_of(rows.columns[node.name]).any())


class Counted:
    """Nodes that touch nothing that is summed over. Their statistics are counted once, and the rows let go."""

    def __init__(self, model: Model, nodes: Sequence[Node], rows: WeightedRows) -> None:
        factors = Factors(model, nodes, rows.columns, rows.n)
        tally = Tally(factors)
        for chunk in factors.chunks:
            tally.add(chunk, factors.selectors(chunk), [rows.weights[chunk]], None)
        counts = tally.counts()
        self._cells = factors.cells
        self._seen_cells = np.flatnonzero(counts)
        self._counts = counts[self._seen_cells]
        self._gaussian_cases = tally.gaussian_cases()
        self._cases = tally.cases()

    def expect(self, values: Values) -> _Outcome:
        log_likelihood = float(self._counts @ self._cells.logs(values)[self._seen_cells])
        for parameter_set, parts in self._gaussian_cases.items():
            for part in parts:
                log_likelihood += float(part.family.log_likelihoods(values.sets[parameter_set], part).sum())
        return log_likelihood, *self._cases


class _Inferred:
    """Nodes whose statistics come from each row's posterior."""

    def __init__(self, model: Model, nodes: Sequence[Node], rows: WeightedRows) -> None:
        self._factors = Factors(model, nodes, rows.columns, rows.n)
        self._weights = rows.weights

    def expect(self, values: Values) -> _Outcome:
        step = Step(self._factors, values)
        log_likelihood = 0.0
        for chunk in self._factors.chunks:
            summed = step.eliminate(chunk)
            log_likelihood += float(summed.logs @ self._weights[chunk])
            step.add(summed, self._weights[chunk])
        return log_likelihood, *step.cases()
