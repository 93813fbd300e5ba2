"""A scene as a TikZ picture. Graphviz decides where everything stands, and TeX sets the labels.

The layout is Graphviz's JSON output (graphviz.org/docs/outputs/json). It gives positions in points and the sizes of
nodes in inches. No text is taken from it: labels come from the scene, and are escaped as those of a report are.
"""

from __future__ import annotations

import json
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from pgmcount import limits
from pgmcount.errors import PgmcountError
from pgmcount.report import latex
from pgmcount.report.diagrams.scene import Glyph, Scene
from pgmcount.report.page import Inline

Attributes = Mapping[str, Any]  # of a graph, a cluster, a node or an edge in the layout
Point = tuple[float, float]

_POINTS_PER_INCH = 72
_STRAIGHT_WITHIN = 1.5  # points by which a spline may stray from a line and still be drawn as one
_ROUND_SHAPES = ("circle", "ellipse")
_HEAD = r"""\documentclass[tikz,border=6pt]{standalone}
% To use the picture in another document, copy it and these two lines.
\usepackage{amsmath,tikz}
\usetikzlibrary{arrows.meta,shapes.geometric}
\begin{document}
\begin{tikzpicture}[
  x=1pt, y=1pt, line width=0.6pt, inner sep=0pt, align=center,
  observed/.style={draw, font=\large, fill=black!15},
  hidden/.style={draw, font=\large, fill=white},
  accent/.style={color={rgb,255:red,59; green,110; blue,165}},
  parameters/.style={accent, draw, text=black, fill=white},
  prior/.style={accent},
  ellipsis/.style={font=\Large},
  note/.style={font=\footnotesize, text=black!70},
  plate/.style={rounded corners=6pt, black!60},
  arrow/.style={-{Stealth[length=6pt, width=4.5pt]}},
]"""
_FOOT = "\\end{tikzpicture}\n\\end{document}\n"


def to_tikz(scene: Scene, layout_json: bytes) -> str:
    """Return `scene` as a document for pdfLaTeX. `layout_json` is what Graphviz makes of the scene's DOT text."""
    layout = json.loads(layout_json, strict=False)  # Graphviz leaves control characters in labels as they are
    _check_extent(layout)
    objects = layout.get("objects", [])  # subgraphs, then nodes; an object's position here is its number
    keys_by_name = {f"n{position}": key for position, key in enumerate(scene.glyphs)}
    keys_by_number = {item["_gvid"]: keys_by_name[item["name"]] for item in objects if item["name"] in keys_by_name}

    commands: list[str] = []
    for item in objects:
        if item["name"].startswith("cluster"):
            member = next(keys_by_number[number] for number in item["nodes"] if number in keys_by_number)
            commands.extend(_plate(item, scene.glyphs[member]))
    for number, key in keys_by_number.items():
        commands.extend(_node(objects[number], scene.glyphs[key]))
    commands.extend(_arrows(scene, layout, keys_by_number))
    if "lp" in layout:
        commands.append(_text("font=\\small", layout["lp"], [scene.caption]))
    return "\n".join([_HEAD, *(f"  {command}" for command in commands), _FOOT])


def _check_extent(layout: Attributes) -> None:
    left, bottom, right, top = map(float, layout["bb"].split(","))
    extent = math.ceil(max(right - left, top - bottom))
    if extent > limits.TIKZ_POINTS:
        message = f"the diagram is {extent:,} points long, and TeX can draw {limits.TIKZ_POINTS:,}"
        raise PgmcountError(message, hint="Use smaller sizes, or write a .pdf file and include that.")


def _plate(cluster: Attributes, member: Glyph) -> Iterator[str]:
    """A plate's outline, and its range in the lower right corner. `member` is any glyph inside it."""
    left, bottom, right, top = map(float, cluster["bb"].split(","))
    depth = cluster["name"].count("_")  # the plates inside cluster_0 are cluster_0_0, cluster_0_1, ...
    label = latex.inline(member.plates[depth - 1])
    corners = f"{_coordinate((left, top))} rectangle {_coordinate((right, bottom))}"
    yield rf"\draw[plate] {corners} node[note, above left=5pt] {{{label}}};"


def _node(node: Attributes, glyph: Glyph) -> Iterator[str]:
    options = ", ".join([glyph.kind, *_shape_options(node, glyph)])
    centre = _coordinate(_point(node["pos"]))
    yield rf"\node[{options}] ({node['name']}) at {centre} {{{latex.inline(glyph.label)}}};"
    if glyph.notes and "xlp" in node:
        yield _text("note", node["xlp"], glyph.notes)


def _shape_options(node: Attributes, glyph: Glyph) -> Iterator[str]:
    width = float(node["width"]) * _POINTS_PER_INCH
    height = float(node["height"]) * _POINTS_PER_INCH
    if node.get("shape", "ellipse") not in _ROUND_SHAPES:
        yield f"minimum width={width:.0f}pt, minimum height={height:.0f}pt"
    elif round(width) == round(height):
        yield f"circle, minimum size={width:.0f}pt"
    else:
        yield f"ellipse, minimum width={width:.0f}pt, minimum height={height:.0f}pt"

    styles = node.get("style", "").split(",")
    if "rounded" in styles:
        yield "rounded corners"
    if "dashed" in styles:
        yield "dashed"
    fill = node.get("fillcolor", "")
    if "filled" in styles and fill.startswith("#"):
        red, green, blue = bytes.fromhex(fill[1:])
        if not red == green == blue:  # greys are left to the styles, where one edit changes them all
            yield f"fill={{rgb,255:red,{red}; green,{green}; blue,{blue}}}"


def _arrows(scene: Scene, layout: Attributes, keys_by_number: Mapping[int, Hashable]) -> Iterator[str]:
    objects = layout.get("objects", [])
    for edge in layout.get("edges", []):
        if edge.get("style") == "invis":  # it only steers the layout
            continue
        source, target = keys_by_number[edge["tail"]], keys_by_number[edge["head"]]
        style = "arrow, accent" if scene.glyphs[source].kind in ("parameters", "prior") else "arrow"
        yield rf"\draw[{style}] {_path(edge, objects[edge['tail']], objects[edge['head']])};"
        label_position = edge.get("lp") or edge.get("xlp")
        if label_position:
            yield _text("note", label_position, scene.arrows[source, target])


def _path(edge: Attributes, source: Attributes, target: Attributes) -> str:
    """An arrow's path. Its ends are the nodes' names, so it meets their outlines even if TeX sets them larger."""
    # A spline is its start, then two control points and an end for each piece. "e,x,y" is the arrowhead's tip.
    spline = [_point(pair) for pair in edge["pos"].split() if not pair.startswith(("e,", "s,"))]
    start, end = f"({source['name']})", f"({target['name']})"
    if source is not target and _is_straight(spline, _point(source["pos"]), _point(target["pos"])):
        return f"{start} -- {end}"

    stops = [start, *map(_coordinate, spline[1:-1]), end]
    path = start
    for first in range(1, len(stops), 3):
        leaving, arriving, stop = stops[first : first + 3]
        path += f" .. controls {leaving} and {arriving} .. {stop}"
    return path


def _is_straight(spline: Sequence[Point], start: Point, end: Point) -> bool:
    """Whether every point of `spline` lies near the line through `start` and `end`."""
    run, rise = end[0] - start[0], end[1] - start[1]
    largest_area = _STRAIGHT_WITHIN * math.hypot(run, rise)
    # The cross product is a point's distance from the line, times the line's length.
    return all(abs(run * (y - start[1]) - rise * (x - start[0])) <= largest_area for x, y in spline)


def _text(style: str, position: str, lines: Sequence[Inline]) -> str:
    # The braces keep a line's start from being read as an argument of the line break before it.
    text = r" \\ ".join("{" + latex.inline(line) + "}" for line in lines)
    return rf"\node[{style}] at {_coordinate(_point(position))} {{{text}}};"


def _point(pair: str) -> Point:
    x, y = pair.split(",")
    return float(x), float(y)


def _coordinate(point: Point) -> str:
    return f"({point[0]:.1f},{point[1]:.1f})"
