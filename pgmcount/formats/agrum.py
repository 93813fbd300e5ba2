"""Networks from and to pyAgrum's BayesNet.

pyAgrum does not say which kind of compact node a table stands for, and its arrays of them hold zeros. So such a node is
asked for single rows; a family is fitted to those in which one parent changes, and is kept if it gives the others too.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, Source, note, optional
from pgmcount.families import Deterministic, NoisyOr, Sigmoid
from pgmcount.families.base import Family, Parameters
from pgmcount.families.deterministic import FUNCTIONS
from pgmcount.families.references import References
from pgmcount.families.scope import Cases, Scope, every_row
from pgmcount.families.values import Values
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.export import Export, Target
from pgmcount.language import document
from pgmcount.network import Network
from pgmcount.support.arrays import Floats

_PROBES = 4096  # a table with more rows is compared at so many


def from_pyagrum(bn: Any) -> Network:
    """Make a network from pyAgrum's ``BayesNet``. Noisy-OR, logit and aggregator nodes stay compact where they can."""
    if not hasattr(bn, "cpt") or hasattr(bn, "utility"):
        raise unsupported(f"this is no BayesNet, but of the class {type(bn).__name__}", None)
    builder = Builder(Source("<pyAgrum>"), False)
    builder.name = bn.propertyWithDefault("name", "")
    for node in sorted(bn.nodes()):
        builder.declare(bn.variable(node).name(), list(bn.variable(node).labels()), None)
    for name in builder.drafts:
        tensor = bn.cpt(name)
        # pyAgrum's first variable changes fastest, so its arrays have the parents in the reverse order.
        draft = builder.connect(name, tensor.names[1:], None)
        if tensor.memoryFootprint() == 8 * draft.scope.rows * draft.variable.size:
            draft.set_flat(np.moveaxis(tensor.toarray().T, 0, -1).ravel(), None)
        else:
            _fill_compact(draft, tensor)
    return builder.network().checked()


def _rows(tensor: Any, scope: Scope, cases: Cases) -> Floats:
    where, found = optional("pyagrum", "", "from_pyagrum").Instantiation(tensor), np.empty((cases.n, scope.node.size))
    for case in range(cases.n):
        for position, column in enumerate(cases.parents, 1):
            where.chgVal(position, int(column[case]))
        for state in range(scope.node.size):
            where.chgVal(0, state)
            found[case, state] = tensor.get(where)
    return found


def _near(shape: tuple[int, ...], base: list[int]) -> Cases:
    """The cases in which one parent leaves its base state, in order, and then the base itself."""
    changes = [(n, state) for n, size in enumerate(shape) for state in range(size) if state != base[n]]
    cases = np.tile(np.array(base, int), (len(changes) + 1, 1))
    for row, (n, state) in enumerate(changes):
        cases[row, n] = state
    return Cases(list(cases.T), len(cases))


def _probes(shape: tuple[int, ...], rows: int) -> Cases:
    if rows <= _PROBES:
        return every_row(shape)
    rng, corners = np.random.default_rng(0), [_near(shape, [min(k, size - 1) for size in shape]) for k in (0, 1)]
    density = rng.random(_PROBES)
    drawn = [rng.integers(min(1, size - 1), size, _PROBES) * (rng.random(_PROBES) < density) for size in shape]
    columns = [np.concatenate(parts) for parts in zip(drawn, *(corner.parents for corner in corners), strict=True)]
    return Cases(columns, len(columns[0]))


def _candidates(tensor: Any, scope: Scope) -> Iterator[tuple[Family, Parameters]]:
    first = References(tuple((one.name, one.states[0]) for one in (scope.node, *scope.parents)))
    yield from ((Deterministic(first, function), Parameters({})) for function in FUNCTIONS)
    if scope.node.size != 2 or not tensor.memoryFootprint():  # an aggregator holds no numbers
        return
    for end in (0, -1):  # with the last states as references, a noisy-OR is a noisy-AND
        reference = References(tuple((one.name, one.states[end]) for one in (scope.node, *scope.parents)))
        stays = _rows(tensor, scope, _near(scope.shape, [end % size for size in scope.shape]))[:, end]
        stays[:-1] /= stays[-1]
        causes, leak = np.column_stack([stays, 1 - stays]), bool(stays[-1] < 1)
        yield NoisyOr(reference, leak), Parameters({"causes": np.clip(causes if leak else causes[:-1], 0, 1)})
    odds = np.diff(np.log(_rows(tensor, scope, _near(scope.shape, [0] * len(scope.parents)))))
    weights = odds[:-1] - odds[-1]
    if max(scope.shape, default=0) > 2:
        starts = np.cumsum([0, *(size - 1 for size in scope.shape if size > 1)])[:-1]
        yield Sigmoid(first, "linear"), Parameters({"bias": odds[-1], "weights": weights[starts]})
    yield Sigmoid(first), Parameters({"bias": odds[-1], "weights": weights})


def _fill_compact(draft: Draft, tensor: Any) -> None:
    scope = draft.scope
    cases = _probes(scope.shape, scope.rows)
    expected = _rows(tensor, scope, cases)
    with np.errstate(all="ignore"):
        for family, parameters in _candidates(tensor, scope):
            with suppress(PgmcountError):
                values = {key: document.from_python(v) for key, v in family.declare(parameters, scope)[1].items()}
                found = family.probabilities(family.read(Values(values, {}), scope), scope, cases)
                if np.allclose(found, expected, rtol=1e-7, atol=1e-12):
                    draft.family, draft.values = replace(family, reference=family.reference.unusual(scope)), values
                    return
    if scope.rows * scope.node.size > limits.CELLS // 10:
        raise unsupported(f"{scope.node.name} is of a compact kind that we lack, and too large for a table", None)
    table = expected if scope.rows <= _PROBES else _rows(tensor, scope, every_row(scope.shape))
    if np.isin(table, (0, 1)).all() and (table.sum(1) == 1).all():
        draft.set_outcomes(table.argmax(1).tolist(), None)
    else:
        note(f"none of our compact families gives the rows of {scope.node.name}, so it becomes a table")
        draft.set_flat(table.ravel(), None)


def to_pyagrum(net: Network) -> Any:
    """A network with values as pyAgrum's ``BayesNet``, with a full table on every node."""
    gum = optional("pyagrum", "", "to_pyagrum")
    export, bn = Export(net, Target("pyAgrum")), gum.BayesNet(net.name)
    for node, variable in export.written.items():
        bn.add(gum.LabelizedVariable(node.name, "", variable.states))
    for node in export.nodes:
        for parent in node.parents:
            bn.addArc(parent.name, node.name)
        table = export.table(node).reshape(*node.scope.shape, -1)
        bn.cpt(node.name).fillWith(np.moveaxis(table, -1, 0).ravel("F").tolist())
    return bn
