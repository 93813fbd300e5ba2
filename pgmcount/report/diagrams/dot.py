"""A figure in Graphviz's language. Users' names stand only in quoted labels, where nothing in them is markup."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgmcount.errors import printable
from pgmcount.report.diagrams.figure import Figure, Plates, Shape

_LARGE = 16  # nodes; from here on, colour shows the counts
_LONGEST_LINE = 60
_PALE, _DEEP = (255, 247, 222), (240, 110, 50)
_PLATE = "labelloc=b, labeljust=r, style=rounded, fontsize=11, margin=14"
_STYLES = {
    "observed": 'style=filled, fillcolor="#d9d9d9"',
    "hidden": 'style=filled, fillcolor="white"',
    "parameters": 'shape=box, style="rounded,filled", fillcolor="#e3eefa", color="#3b6ea5", height=0.35, width=0.4',
    "prior": 'shape=plain, fontcolor="#3b6ea5"',
}


def _label(lines: Sequence[str], most: int = _LONGEST_LINE) -> str:
    shown = [line if len(line) <= most else f"{line[: most - 1]}…" for line in map(printable, lines)]
    escaped = [line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in shown]
    return '"' + "\\n".join(escaped) + '"'


def dot(figure: Figure) -> str:
    return "".join(f"{line}\n" for line in _lines(figure))


def _lines(figure: Figure) -> Iterator[str]:
    names = {key: f"n{n}" for n, key in enumerate(figure.shapes)}
    counts = [shape.count for shape in figure.shapes.values() if shape.count is not None]
    most = max(counts) if len(counts) >= _LARGE else 0
    caption = [figure.caption, *(["The deeper the colour, the more parameters."] if most else [])]
    yield "digraph network {"
    yield f'  graph [label={_label(caption, 200)}, fontname="Helvetica", fontsize=12, pad=0.2];'
    yield '  node [fontname="Helvetica", fontsize=11, margin=0.04];'
    yield '  edge [fontname="Helvetica", fontsize=10, arrowsize=0.8];'
    inside: defaultdict[Plates, list[str]] = defaultdict(list)
    for key, shape in figure.shapes.items():
        inside[shape.plates].append(f"{names[key]} [label={_label(shape.lines)}, {_style(shape, most)}];")
    yield from _plate((), inside)
    for (source, target), labels in figure.arrows.items():
        options = [f"label={_label([f' {label} ' for label in labels])}"] if labels else []
        options += [] if figure.shapes[source].kind in ("observed", "hidden") else ['color="#3b6ea5"']
        yield f"  {names[source]} -> {names[target]}{' [' + ', '.join(options) + ']' if options else ''};"
    yield "}"


def _style(shape: Shape, most: int) -> str:
    style = _STYLES[shape.kind]
    if most and shape.count is not None:
        depth = math.sqrt(shape.count / most)
        colour = "".join(f"{round(pale + depth * (deep - pale)):02x}" for pale, deep in zip(_PALE, _DEEP, strict=True))
        style = f'style="filled{",dashed" * (shape.kind == "hidden")}", fillcolor="#{colour}"'
    return style + ", shape=box, margin=0.1" * shape.fixed


def _plate(path: Plates, inside: dict[Plates, list[str]], name: str = "cluster") -> Iterator[str]:
    indent = "  " * (len(path) + 1)
    yield from (indent + line for line in inside.get(path, ()))
    deeper = dict.fromkeys(p[: len(path) + 1] for p in inside if len(p) > len(path) and p[: len(path)] == path)
    for n, inner in enumerate(deeper):
        yield f"{indent}subgraph {name}_{n} {{"
        yield f"{indent}  graph [label={_label(inner[-1:])}, {_PLATE}];"
        yield from _plate(inner, inside, f"{name}_{n}")
        yield f"{indent}}}"
