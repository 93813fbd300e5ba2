"""bnlearn's fitted networks, of the class `bn.fit`, in R's .rds and .rda files."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import States
from pgmcount.errors import PgmcountError, Place, Source, listing, note, warn
from pgmcount.families import Gaussian
from pgmcount.formats import r_objects
from pgmcount.formats.builder import Builder
from pgmcount.formats.draft import Draft
from pgmcount.formats.r_objects import RObject
from pgmcount.language.document import Array
from pgmcount.support.arrays import Floats

_DISCRETE = {"bn.fit.dnode", "bn.fit.onode"}  # an ordinal node has an ordinary table
_GAUSSIAN = {"bn.fit.gnode", "bn.fit.cgnode"}


def parse(data: bytes, source: Source, structure_only: bool) -> Declaration:
    """The declaration of the one fitted network in ``data``, the bytes of the file that ``source`` names."""
    place = Place(source)
    fitted = _fitted_network(r_objects.read(data), place)
    try:
        return _declaration(fitted.fields(), Builder(source, structure_only), place)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        hint = "Make it again with bn.fit() or custom.fit()."
        raise PgmcountError("this bn.fit is not laid out as bnlearn lays it out", place, hint) from error


def _fitted_network(objects: dict[str, RObject], place: Place) -> RObject:
    names = [name for name, candidate in objects.items() if "bn.fit" in candidate.classes]
    if len(names) > 1:
        hint = f'Save the one that you mean in R: saveRDS({names[0]}, "network.rds").'
        raise PgmcountError(f"this file holds several fitted networks: {listing(names)}", place, hint)
    if names:
        if len(objects) > 1:
            note(f"of this file's objects, only the fitted network {names[0]} is read", place)
        return objects[names[0]]
    if any("bn" in candidate.classes for candidate in objects.values()):
        hint = 'Fit it in R first: saveRDS(bn.fit(dag, data), "network.rds").'
        raise PgmcountError("this is a bnlearn structure, of the class bn, which has no states", place, hint)
    classes = [candidate.classes[0] for candidate in objects.values() if candidate.classes]
    held = f", but {listing(dict.fromkeys(classes))}" if classes else ""
    hint = "Save a network of bnlearn's by itself: saveRDS(fitted, \"network.rds\"). as.bn.fit() converts gRain's."
    raise PgmcountError(f"this R file holds no bn.fit{held}", place, hint)


def _declaration(nodes: dict[str, RObject], builder: Builder, place: Place) -> Declaration:
    gaussian = {name for name, node in nodes.items() if _GAUSSIAN.intersection(node.classes)}
    for name, node in nodes.items():
        if name in gaussian:
            builder.declare(name, ["real"], place)  # a draft needs a state, which its entry loses below
        elif _DISCRETE.intersection(node.classes):
            states, *_ = node.fields()["prob"].attributes["dimnames"].items()
            builder.declare(name, states.strings(), place)
        else:
            hint = "Only discrete, ordinal and gaussian nodes can be."
            raise PgmcountError(f"{name} is of the class {listing(node.classes)}, which cannot be read", place, hint)
    for name, node in nodes.items():
        fields = node.fields()
        parents = fields["parents"].strings()
        if gaussian.intersection(parents):
            message = f"{name} is a linear gaussian node, with a continuous parent, which cannot be read"
            hint = "A gaussian node's parents must be discrete. In R, nparams() counts this network, or discretize()."
            raise PgmcountError(message, place, hint)
        draft = builder.connect(name, parents, place)
        if name in gaussian:
            draft.family = Gaussian()
        if not builder.structure_only:
            with builder.reading_values():
                read_values = _read_gaussian if name in gaussian else _read_table
                read_values(draft, fields, place)
    declaration = builder.declaration()
    return declaration.with_entries(
        replace(entry, states=States()) if entry.name in gaussian else entry for entry in declaration.entries
    )


def _read_table(draft: Draft, fields: dict[str, RObject], place: Place) -> None:
    """bnlearn's table has the node's own axis first, and then one for each parent."""
    dimnames = fields["prob"].attributes["dimnames"]
    table = np.moveaxis(fields["prob"].array(), 0, -1)
    levels = [axis.strings() for axis in dimnames.items()[1:]]
    parents = [parent.variable.name for parent in draft.parents]
    axis_names = dimnames.attributes["names"].strings()[1:] if "names" in dimnames.attributes else []
    if sorted(axis_names) == sorted(parents):
        axes = [axis_names.index(parent) for parent in parents]
        table = table.transpose(*axes, -1)
        levels = [levels[axis] for axis in axes]
    rows = _in_order_of_states(table, levels, draft).reshape(-1, draft.variable.size)
    unseen = np.asarray(np.isnan(rows).all(1))
    if unseen.any():
        first = draft.scope.row_name(int(unseen.argmax()))
        warn(f"rows for which bnlearn had no data are taken as uniform: {unseen.sum():,}, from {first}", place)
    draft.set_flat(np.where(unseen[:, None], 1 / draft.variable.size, rows).ravel(), place)


def _read_gaussian(draft: Draft, fields: dict[str, RObject], place: Place) -> None:
    """There is an intercept and a deviation for each row, with the first parent changing fastest."""
    levels = [parent.strings() for parent in fields["dlevels"].items()] if draft.parents else []

    def by_row(key: str) -> Floats:
        numbers = fields[key].array().reshape([len(states) for states in levels], order="F")
        return _in_order_of_states(numbers, levels, draft).reshape(-1, 1)

    means, variances = by_row("coefficients"), by_row("sd") ** 2
    if np.isnan(means + variances).any():
        raise PgmcountError(f"bnlearn had too few data for some means or deviations of {draft.variable.name}", place)
    draft.values = {"means": Array(means, place), "covariances": Array(variances[..., None], place)}


def _in_order_of_states(numbers: Floats, levels: list[list[str]], draft: Draft) -> Floats:
    """Reorder the leading axes, labelled by ``levels``, so that each follows its parent's own states."""
    for axis, (parent, labels) in enumerate(zip(draft.parents, levels, strict=True)):
        if sorted(labels) != sorted(parent.variable.states):
            raise PgmcountError(f"{draft.variable.name} has other states for its parent {parent.variable.name}")
        numbers = numbers.take([labels.index(state) for state in parent.variable.states], axis)
    return numbers
