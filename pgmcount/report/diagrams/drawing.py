"""`draw`: a diagram, and its files."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Source, optional
from pgmcount.network import Network
from pgmcount.report.diagrams import dot, figure
from pgmcount.support import files

_TEXT, _PICTURES = ("dot", "gv"), ("svg", "png", "pdf")
IN_A_NOTEBOOK = 500  # shapes and arrows; more take too long to show unasked
_PLAIN_LAYOUT = 1000  # from here on, Graphviz is told to spend less on the layout


@dataclass(frozen=True)
class Diagram:
    """``dot`` is its text for Graphviz. A notebook shows its picture."""

    dot: str
    _size: int = field(repr=False)

    def __str__(self) -> str:
        return self.dot

    def save(self, path: files.PathLike) -> None:
        """Write a .dot file; or, with the ``draw`` extra, an .svg, .png or .pdf file."""
        kind = kind_of(path)
        content = self.dot.encode() if kind in _TEXT else self._picture(kind)
        with files.writing(path) as stream:
            stream.write(content)

    def _picture(self, kind: str) -> bytes:
        if self._size > limits.DRAWN:
            message = f"the diagram has {self._size:,} nodes and arrows, and a picture can have {limits.DRAWN:,}"
            raise PgmcountError(message, hint="Use smaller sizes, or write a .dot file.")
        graph = optional("pygraphviz", "draw", "a picture").AGraph(string=self.dot)
        if kind == "png":
            graph.graph_attr.update(dpi=130, size="60,60")
        if self._size > _PLAIN_LAYOUT:
            graph.graph_attr.update(nslimit=1, nslimit1=1, mclimit=0.1, splines="line")
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about fonts that it stands in for
            return bytes(graph.draw(format=kind, prog="dot"))

    def _repr_svg_(self) -> str | None:
        try:
            return self._picture("svg").decode() if self._size <= IN_A_NOTEBOOK else None
        except PgmcountError:
            return None


def kind_of(path: files.PathLike) -> str:
    if (kind := files.suffix_of(path)) not in (*_TEXT, *_PICTURES):
        place = Place(Source(files.name_of(path)))
        raise PgmcountError("the name does not say what to draw", place, "End it in .dot, .svg, .png or .pdf.")
    return kind


def draw(
    net: Network, output: files.PathLike | None = None, *, unrolled: bool = False, parameters: bool = False
) -> Diagram:
    """Make a network's plate diagram, with each node's count on it, and save it if there is an ``output``.

    ``unrolled`` draws every node. ``parameters`` adds each parameter set as a node, with its prior above it.

    >>> import pgmcount
    >>> draw(pgmcount.loads("nodes: {a: {states: 2}, b: {states: 2, parents: a}}")).dot.count("->")
    1
    """
    found = (figure.unrolled if unrolled else figure.declared)(net, parameters)
    diagram = Diagram(dot.dot(found), len(found.shapes) + len(found.arrows))
    if output is not None:
        diagram.save(output)
    return diagram
