"""A scene in Graphviz's language. Users' names stand only in quoted labels, where nothing in them is markup."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pgmcount.errors import printable
from pgmcount.report.characters import plain
from pgmcount.report.diagrams.scene import Glyph, PlateLabels, Scene

_COLOURED_FROM = 16  # with this many nodes, colour shows the counts
_LABEL_WIDTH = 60
_CAPTION_WIDTH = 200
_PALEST_RGB = (255, 247, 222)
_DEEPEST_RGB = (240, 110, 50)
_PLATE_STYLE = "labelloc=b, labeljust=r, style=rounded, fontsize=11, margin=14"
_GLYPH_STYLES = {
    "observed": 'style=filled, fillcolor="#d9d9d9"',
    "hidden": 'style=filled, fillcolor="white"',
    "parameters": 'shape=box, style="rounded,filled", fillcolor="#e3eefa", color="#3b6ea5", height=0.35, width=0.4',
    "prior": 'shape=plain, fontcolor="#3b6ea5"',
}


def to_dot(scene: Scene) -> str:
    """Return `scene` as the text of a .dot file."""
    identifiers = {key: f"n{position}" for position, key in enumerate(scene.glyphs)}
    counts = [glyph.count for glyph in scene.glyphs.values() if glyph.count is not None]
    deepest_count = max(counts) if len(counts) >= _COLOURED_FROM else 0
    caption = [scene.caption]
    if deepest_count:
        caption.append("The deeper the colour, the more parameters.")

    statements_by_plate: defaultdict[PlateLabels, list[str]] = defaultdict(list)
    for key, glyph in scene.glyphs.items():
        attributes = f"label={_quoted([plain(line) for line in (glyph.label, *glyph.notes)])}, {_glyph_style(glyph, deepest_count)}"
        statements_by_plate[glyph.plates].append(f"{identifiers[key]} [{attributes}];")

    lines = [
        "digraph network {",
        f'  graph [label={_quoted(caption, _CAPTION_WIDTH)}, fontname="Helvetica", fontsize=12, pad=0.2];',
        '  node [fontname="Helvetica", fontsize=11, margin=0.04];',
        '  edge [fontname="Helvetica", fontsize=10, arrowsize=0.8];',
        *_plate_contents((), "cluster", statements_by_plate),
    ]
    for (source, target), labels in scene.arrows.items():
        attributes = _arrow_attributes(scene.glyphs[source], [plain(label) for label in labels])
        lines.append(f"  {identifiers[source]} -> {identifiers[target]}{attributes};")
    lines.append("}")
    return "\n".join(lines) + "\n"


def _quoted(lines: Sequence[str], width: int = _LABEL_WIDTH) -> str:
    """A label of several lines, each cut to `width` characters."""
    escaped_lines = []
    for line in map(printable, lines):
        shortened = line if len(line) <= width else line[: width - 1] + "…"
        escaped_lines.append(shortened.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;"))
    return '"' + "\\n".join(escaped_lines) + '"'


def _glyph_style(glyph: Glyph, deepest_count: int) -> str:
    """`deepest_count` is the count that gets the deepest colour, or 0 in a diagram without colours."""
    style = _GLYPH_STYLES[glyph.kind]
    if deepest_count and glyph.count is not None:
        # The fill is taken by the count, so a dashed outline marks the hidden nodes.
        outline = "filled,dashed" if glyph.kind == "hidden" else "filled"
        style = f'style="{outline}", fillcolor="{_colour(glyph.count / deepest_count)}"'
    if glyph.fixed:
        style += ", shape=box, margin=0.1"
    return style


def _colour(fraction: float) -> str:
    depth = math.sqrt(fraction)  # spreads out the many small counts
    colour = "#"
    for palest, deepest in zip(_PALEST_RGB, _DEEPEST_RGB, strict=True):
        channel = round(palest + depth * (deepest - palest))
        colour += f"{channel:02x}"
    return colour


def _arrow_attributes(source: Glyph, labels: Sequence[str]) -> str:
    attributes = []
    if labels:
        padded = [f" {label} " for label in labels]
        attributes.append(f"label={_quoted(padded)}")
    if source.kind in ("parameters", "prior"):
        attributes.append('color="#3b6ea5"')
    return f" [{', '.join(attributes)}]" if attributes else ""


def _plate_contents(
    plate: PlateLabels, subgraph_name: str, statements_by_plate: Mapping[PlateLabels, list[str]]
) -> Iterator[str]:
    """The glyphs that lie directly in a plate, then a subgraph for each plate inside it. The whole graph is ``()``."""
    depth = len(plate)
    indent = "  " * (depth + 1)
    for statement in statements_by_plate.get(plate, ()):
        yield indent + statement

    descendants = [other for other in statements_by_plate if len(other) > depth and other[:depth] == plate]
    inner_labels = dict.fromkeys(descendant[depth] for descendant in descendants)
    for position, label in enumerate(inner_labels):
        inner_name = f"{subgraph_name}_{position}"
        yield f"{indent}subgraph {inner_name} {{"
        yield f"{indent}  graph [label={_quoted([label])}, {_PLATE_STYLE}];"
        yield from _plate_contents((*plate, label), inner_name, statements_by_plate)
        yield f"{indent}}}"
