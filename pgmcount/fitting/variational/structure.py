"""Which infinite networks can be fitted, and such a network with its data as a `Mixture`."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.errors import PgmcountError, warn
from pgmcount.families.gaussian import Gaussian
from pgmcount.families.table import Table
from pgmcount.fitting.factors.merging import WeightedRows
from pgmcount.fitting.variational.children import Categorical, Children
from pgmcount.fitting.variational.gaussian import BaseMeasure, Variances
from pgmcount.fitting.variational.matrices import Matrices
from pgmcount.fitting.variational.mixture import Mixture
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.priors import NormalInverseWishart, Stick
from pgmcount.priors.rows import BDeu, RowPrior
from pgmcount.support.arrays import Floats

# Without a declared prior, a cluster is expected to have this share of the data's variance, and may lie anywhere.
_VARIANCE_SHARE = 0.1
_STRENGTH = 0.01

_HINT = (
    "`fit` takes one hidden node with `states: inf` and no parents, which is the only parent of gaussian nodes or "
    "tables. For any other network, give a number of states."
)


def check_mixture(declaration: Declaration) -> None:
    """Refuse a network with infinitely many states that is no plain mixture."""
    root = next(entry for entry in declaration.entries if entry.states.infinite)
    for entry in declaration.entries:
        fault = _fault_of_root(root, declaration) if entry is root else _fault_of_child(entry, root, declaration)
        if fault:
            subject = "it" if entry is root else entry.title
            message = f"{root.title} has infinitely many states, and cannot be fitted since {subject} {fault}"
            raise PgmcountError(message, entry.place, _HINT)


def _fault_of_root(root: Entry, declaration: Declaration) -> str | None:
    if root.parents:
        return "has parents"
    if root.plate:
        return "is in a plate"
    if not root.hidden and root.title not in declaration.hidden_elements:
        return "lacks `hidden: true`"
    if root.fixed:
        return "is fixed"
    if len(declaration.entries) == 1:
        return "has no children"
    return None


def _fault_of_child(entry: Entry, root: Entry, declaration: Declaration) -> str | None:
    if entry.states.infinite:
        return "has infinitely many too"
    if [parent.name for parent in entry.parents] != [root.name]:
        return f"does not have {root.title} as its only parent"
    if entry.hidden or any(name.partition("[")[0] == entry.name for name in declaration.hidden_elements):
        return "is hidden too"
    if entry.fixed:
        return "is fixed"
    if not isinstance(entry.family, Gaussian | Table):
        return "is neither gaussian nor a table"
    if isinstance(entry.prior, BDeu):
        return "has a bdeu prior, which infinitely many rows would share"
    return None


def mixture_of(model: Model, rows: WeightedRows) -> tuple[Mixture, list[ParameterSet]]:
    """The mixture, and the parameter sets of the stick and then of the children, in the order of their `numbers`."""
    root = next(parameter_set for parameter_set in model.sets if parameter_set.entry.states.infinite)
    sets = [root]
    children: list[Children] = []
    tables_by_size = defaultdict(list)
    for parameter_set in model.sets:
        if isinstance(parameter_set.family, Gaussian):
            children.append(_gaussian(parameter_set, parameter_set.family, rows))
            sets.append(parameter_set)
        elif parameter_set is not root:
            tables_by_size[parameter_set.owner.variable.size].append(parameter_set)
    for n_states, tables in tables_by_size.items():
        children.append(_categorical(tables, n_states, rows))
        sets += tables
    if not children:
        raise PgmcountError(f"{root.owner.name} has no children at these sizes", root.entry.place, _HINT)
    stick, env = root.prior
    assert isinstance(stick, Stick)
    return Mixture(*stick.pitman_yor(env), children, rows.weights), sets


def _categorical(tables: list[ParameterSet], n_states: int, rows: WeightedRows) -> Categorical:
    shapes, columns = [], []
    for table in tables:
        prior, env = table.prior
        assert isinstance(prior, RowPrior)
        shapes.append(prior.breaks(env, np.ones(n_states, bool), 1))
        columns.append([rows.columns[node.name] for node in table.nodes])
    a, b = np.array(shapes).swapaxes(0, 1)
    return Categorical.of(columns, a, b)


def _gaussian(parameter_set: ParameterSet, family: Gaussian, rows: WeightedRows) -> Children:
    by_node = np.array([rows.columns[node.name] for node in parameter_set.nodes], float)
    values = np.ascontiguousarray(by_node.transpose(2, 0, 1))
    prior = _base_measure(parameter_set, values, rows.weights)
    kind = Matrices if family.has_matrices else Variances
    return kind(values - prior.origin[:, None, None], prior, family.covariance in ("tied", "spherical"))


def _base_measure(parameter_set: ParameterSet, values: Floats, weights: Floats) -> BaseMeasure:
    """The declared prior, or else one scaled to the ``values``, of shape (dimensions, nodes, rows)."""
    name, place, dimensions = parameter_set.owner.name, parameter_set.entry.place, len(values)
    cases = ~np.isnan(values) * weights
    totals = cases.sum((1, 2))
    if not totals.all():
        message = f"the data have no value for dimension {totals.argmin() + 1} of {name}"
        raise PgmcountError(message, place, "Leave that dimension out.")
    origin = np.nansum(cases * values, (1, 2)) / totals
    variances = np.nansum(cases * (values - origin[:, None, None]) ** 2, (1, 2)) / totals
    varies = np.nanmax(values, (1, 2)) > np.nanmin(values, (1, 2))
    spread = np.sqrt(np.where(varies, variances, 1))

    if parameter_set.declared_prior is None:
        if not varies.all():
            message = f"dimension {varies.argmin() + 1} of {name} does not vary, so no prior can be scaled to the data"
            raise PgmcountError(message, place, "Leave that dimension out, or declare a normal-inverse-wishart prior.")
        return BaseMeasure(np.zeros(dimensions), _STRENGTH, dimensions + 2, _VARIANCE_SHARE * variances, origin, spread)

    prior, env = parameter_set.prior
    assert isinstance(prior, NormalInverseWishart)
    mean = prior.numbers("mean", env, dimensions) - origin
    strength, scale = prior.number("strength", env), np.full(dimensions, prior.number("scale", env))
    df = prior.df(env, dimensions)
    # What the prior adds to every cluster's sum of squares, against that of a tenth of the rows.
    if (varies & (scale + strength * mean**2 > variances * (totals / 10 + df + 10))).any():
        cause = f"the prior of {name} is far from the data, or much wider, and may blur the clusters"
        warn(f"{cause}. Set its mean and scale, or remove it to get one that is scaled to the data", place)
    return BaseMeasure(mean, strength, df, scale, origin, spread)
