"""`draw`, and the `Diagram` that it returns."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Source, optional
from pgmcount.network import Network
from pgmcount.report.diagrams.declared import declared_scene
from pgmcount.report.diagrams.dot import to_dot
from pgmcount.report.diagrams.sticks import add_random_measures
from pgmcount.report.diagrams.unrolled import unrolled_scene
from pgmcount.support import files
from pgmcount.support.arguments import checks_arguments

_DOT_SUFFIXES = ("dot", "gv")
_PICTURE_SUFFIXES = ("svg", "png", "pdf")
# These two count glyphs and arrows together.
MOST_IN_A_NOTEBOOK = 500  # more take too long to show unasked
_MOST_WITH_CAREFUL_LAYOUT = 1000  # beyond this, Graphviz is told to spend less on the layout


@dataclass(frozen=True)
class Diagram:
    """A picture of a network, as `draw` returns it.

    ``str(diagram)`` is its DOT text. With the ``draw`` extra, a notebook shows the picture if it has at most 500 nodes
    and arrows. A diagram can be pickled.

    Attributes
    ----------
    dot : str
        The diagram in Graphviz's DOT language.
    """

    dot: str
    _size: int = field(repr=False)  # glyphs and arrows

    def __str__(self) -> str:
        return self.dot

    @checks_arguments
    def save(self, path: files.PathLike) -> None:
        """Write the diagram to a file.

        Parameters
        ----------
        path : str or path-like
            The file. Its suffix sets the format: .dot or .gv for the DOT text, or .svg, .png or .pdf for a picture,
            which needs the ``draw`` extra.

        Raises
        ------
        PgmcountError
            If the suffix is none of these, the extra is missing, the diagram is too large for a picture, or the file
            cannot be written.
        """
        suffix = files.suffix_of(path)
        if suffix in _DOT_SUFFIXES:
            content = self.dot.encode()
        elif suffix in _PICTURE_SUFFIXES:
            content = self._picture(suffix)
        else:
            place = Place(Source(files.name_of(path)))
            raise PgmcountError("the name does not say what to draw", place, "End it in .dot, .svg, .png or .pdf.")
        with files.writing(path) as stream:
            stream.write(content)

    def _picture(self, picture_format: str) -> bytes:
        if self._size > limits.DRAWN:
            message = f"the diagram has {self._size:,} nodes and arrows, and a picture can have {limits.DRAWN:,}"
            raise PgmcountError(message, hint="Use smaller sizes, or write a .dot file.")
        pygraphviz = optional("pygraphviz", "draw", "a picture")
        graph = pygraphviz.AGraph(string=self.dot)
        if picture_format == "png":
            graph.graph_attr.update(dpi=130, size="60,60")  # the size is a cap, in inches
        if self._size > _MOST_WITH_CAREFUL_LAYOUT:
            graph.graph_attr.update(nslimit=1, nslimit1=1, mclimit=0.1, splines="line")
        # Graphviz warns of each font that it replaces by another.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return bytes(graph.draw(format=picture_format, prog="dot"))

    def _repr_svg_(self) -> str | None:
        """The picture for a notebook, which falls back on text when it gets None."""
        if self._size > MOST_IN_A_NOTEBOOK:
            return None
        try:
            return self._picture("svg").decode()
        except PgmcountError:
            return None


def draw(
    net: Network,
    output: files.PathLike | None = None,
    *,
    unrolled: bool = False,
    parameters: bool = False,
    sticks: bool = False,
) -> Diagram:
    """Draw a network's plate diagram, with each node's count of free parameters on it.

    Parameters
    ----------
    net : Network
        The network to draw.
    output : str or path-like, optional
        A file to save the diagram in: .dot or .gv, or with the ``draw`` extra .svg, .png or .pdf.
    unrolled : bool, default False
        Draw every node instead of the plates. Each symbol that sets a size or an index then needs a value.
    parameters : bool, default False
        Draw each parameter set as a node too, with its prior above it.
    sticks : bool, default False
        Draw the parameters, with each mixture as a random measure: breaks, weights and atoms make G, from which each
        case draws its own parameters.

    Returns
    -------
    Diagram
        The diagram, whether or not it was saved.

    Raises
    ------
    PgmcountError
        If the network is to be unrolled and cannot be, ``sticks`` finds no mixture, or `Diagram.save` cannot
        write ``output``.

    Examples
    --------
    >>> import pgmcount
    >>> net = pgmcount.loads("nodes: {a: {states: 2}, b: {states: 2, parents: a}}")
    >>> pgmcount.draw(net).dot.count("->")
    1
    """
    if sticks and unrolled:
        raise PgmcountError("sticks are drawn in plates, so they cannot be unrolled", hint="Choose one of the two.")
    build_scene = unrolled_scene if unrolled else declared_scene
    scene = build_scene(net, with_parameters=parameters and not sticks)
    if sticks:
        add_random_measures(scene, net)
    diagram = Diagram(to_dot(scene), len(scene.glyphs) + len(scene.arrows))
    if output is not None:
        diagram.save(output)
    return diagram
