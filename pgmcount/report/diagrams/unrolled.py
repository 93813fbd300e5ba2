"""The unrolled diagram: a glyph for each node."""

from __future__ import annotations

from pgmcount.counting import walk
from pgmcount.counting.method import tally
from pgmcount.declaration.entries import subscripted
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.report.characters import plain
from pgmcount.report.diagrams.scene import UNNAMED_PARAMETERS, Glyph, Scene, caption, family_lines, shown_prior
from pgmcount.report.page import integer


def unrolled_scene(net: Network, with_parameters: bool) -> Scene:
    """Return the diagram of every node of `net`. `with_parameters` adds the parameter sets and their priors."""
    scene = Scene(caption(net, tally(net).parameters()))
    counts_by_set = walk.counts_by_set(net.unrolled)
    for node in net.unrolled.nodes.values():
        scene.glyphs[node] = _glyph(net, node, counts_by_set[net.unrolled.set_of[node]])
        for parent in node.parents:
            scene.arrows[parent, node] = []
    if with_parameters:
        _add_parameter_sets(scene, net)
    return scene


def _glyph(net: Network, node: Node, set_count: int) -> Glyph:
    """`set_count` is the count of the node's parameter set. Only the set's owner shows it."""
    parameter_set = net.unrolled.set_of[node]
    is_owner = node is parameter_set.owner
    if parameter_set.fixed:
        count_text = "fixed"
    elif is_owner:
        count_text = plain(integer(set_count))
    else:
        count_text = "shared"
    return Glyph(
        kind="hidden" if net.is_hidden(node) else "observed",
        lines=[node.name, *family_lines(node.entry), count_text],
        count=set_count if is_owner else 0,
        fixed=parameter_set.fixed,
    )


def _add_parameter_sets(scene: Scene, net: Network) -> None:
    for parameter_set in net.unrolled.sets:
        if parameter_set.family.prior_kind and not parameter_set.is_input:
            prior = shown_prior([parameter_set.prior_owner.entry, parameter_set.owner.entry])
            scene.add_parameter_set(parameter_set, _set_name(parameter_set.owner), parameter_set.nodes, prior)


def _set_name(owner: Node) -> str:
    share = owner.entry.share
    if share is None or share.own:
        return UNNAMED_PARAMETERS
    indices = tuple(subscript.integer(owner.env) for subscript in share.subscripts)
    name = subscripted(share.name, indices)
    # A node at a plate's edge has lost parents, so its set differs from the others under the same label.
    return f"{name} (edge)" if owner.lost else name
