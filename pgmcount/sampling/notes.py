"""What a sample says about the choices that were made for it: of missing values, and of where a stick ends."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pgmcount.declaration import infinite
from pgmcount.errors import listing, note, warn
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet
from pgmcount.sampling.drawing import Drawing


def note_inputs(model: Model, inputs: Sequence[ParameterSet], forced: Collection[str]) -> None:
    if titles := _unforced_titles(model, inputs, forced):
        note(f"fixed nodes without values are drawn as uniform, or standard normal: {listing(titles)}")


def note_missing_values(model: Model, drawing: Drawing, forced: Collection[str]) -> None:
    """In a network that has values, a part with neither values nor a prior was probably overlooked."""
    has_values = model.array_values or any(entry.has_values for entry in model.declaration.entries)
    if not has_values:
        return
    blank_sets = []
    for lot in drawing.lots:
        variable = lot[0].owner.variable
        has_parameters = variable.size > 1 or variable.dimensions > 0
        if has_parameters and lot[0].declared_prior is None:
            blank_sets += lot
    blank_arrays = [name for name, array in drawing.arrays.items() if array.entry.prior is None]
    if names := [*_unforced_titles(model, blank_sets, forced), *blank_arrays]:
        note(f"these have no values, so random ones are drawn from the default prior: {listing(names)}")


def note_cut_sticks(model: Model) -> None:
    last_groups = {group.entry: group for group in model.graph.groups if group.entry.states.infinite}
    for entry, group in last_groups.items():
        stick = infinite.stick_of(entry, model.declaration.entries)
        states = model.graph.first(group).variable.size
        leftover = stick.leftover(group.env, states - 1)
        tolerance = stick.number("tolerance", group.env)
        message = f"the stick of {entry.title} is cut at {states:,} states, which leaves {leftover:.2g} of the mass"
        if leftover < tolerance:
            note(message)
        else:
            warn(f"{message}, more than the tolerance {tolerance:g}", entry.at("prior"))


def _unforced_titles(model: Model, sets: Sequence[ParameterSet], forced: Collection[str]) -> list[str]:
    """The titles of the entries that use these sets for a node that no intervention sets."""
    titles: dict[str, None] = {}
    for parameter_set in sets:
        for group in model.shared_groups.get(parameter_set, [parameter_set.group]):
            nodes = group.nodes if group.entry.share else parameter_set.members
            if any(model.graph.names[node] not in forced for node in nodes):
                titles[group.entry.title] = None
    return list(titles)
