"""The unrolled diagram: a glyph for each node."""

from __future__ import annotations

from pgmcount.counting import walk
from pgmcount.counting.method import tally
from pgmcount.families.formula import FormulaFamily
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.network import Network, declaration_of, model_of
from pgmcount.report.characters import plain
from pgmcount.report.diagrams.parameters import add_unrolled_parameters
from pgmcount.report.diagrams.scene import (
    Glyph,
    Scene,
    array_lines,
    caption,
    family_lines,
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
        add_unrolled_parameters(scene, net)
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
