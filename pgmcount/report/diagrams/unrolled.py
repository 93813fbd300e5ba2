"""The unrolled diagram: a glyph for each node."""

from __future__ import annotations

from pgmcount.counting import walk
from pgmcount.counting.method import tally
from pgmcount.declaration.entries import Entry, subscripted
from pgmcount.families.formula import FormulaFamily
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.network import Network, declaration_of, entries_with_values, model_of
from pgmcount.report.characters import plain
from pgmcount.report.diagrams.scene import (
    UNNAMED_PARAMETERS,
    Glyph,
    Scene,
    add_arrays,
    array_lines,
    caption,
    family_lines,
    shown_prior,
)
from pgmcount.report.page import integer


def unrolled_scene(net: Network, with_parameters: bool) -> Scene:
    """Return the diagram of every node of `net`. `with_parameters` adds the parameter sets and their priors."""
    scene = Scene(caption(net, tally(declaration_of(net)).parameters()))
    model = model_of(net)
    counts_by_set = walk.counts_by_set(model)
    for node in model.nodes.values():
        scene.glyphs[node] = _glyph(model, node, counts_by_set[model.set_of(node)])
        for parent in node.parents:
            scene.arrows[parent, node] = []
    if with_parameters:
        _add_parameter_sets(scene, model, entries_with_values(net))
        users = model.declaration.array_users
        nodes = model.nodes.values()
        add_arrays(scene, net, {name: [node for node in nodes if node.entry in users[name]] for name in users})
    return scene


def _glyph(model: Model, node: Node, set_count: int) -> Glyph:
    """`set_count` is the count of the node's parameter set. Only the set's owner shows it."""
    parameter_set = model.set_of(node)
    is_owner = node is parameter_set.owner
    if isinstance(node.entry.family, FormulaFamily):
        count_lines = array_lines(model.declaration, node.entry)
    elif parameter_set.fixed:
        count_lines = ["fixed"]
    elif is_owner:
        count_lines = [plain(integer(set_count))]
    else:
        count_lines = ["shared"]
    return Glyph(
        kind="hidden" if model.is_hidden(node) else "observed",
        label=node.name,
        notes=[*family_lines(node.entry), *count_lines],
        count=set_count if is_owner else 0,
        fixed=parameter_set.fixed,
    )


def _add_parameter_sets(scene: Scene, model: Model, with_values: set[Entry]) -> None:
    for parameter_set in model.sets:
        if parameter_set.family.prior_kind and not parameter_set.is_input:
            entries = [parameter_set.prior_group.entry, parameter_set.entry]
            prior = shown_prior(entries, has_values=not with_values.isdisjoint(entries))
            scene.add_parameter_set(parameter_set, _set_name(parameter_set.owner), parameter_set.nodes, prior)


def _set_name(owner: Node) -> str:
    share = owner.entry.share
    if share is None or share.own:
        return UNNAMED_PARAMETERS
    indices = tuple(subscript.integer(owner.env) for subscript in share.subscripts)
    name = subscripted(share.name, indices)
    # A node at a plate's edge has lost parents, so its set differs from the others under the same label.
    return f"{name} (edge)" if owner.group.dropped else name
