"""Diagrams as Graphviz reads them."""

import html
import re

import pygraphviz

import pgmcount


def unmarked(label):
    """A label's text, with subscripts in brackets as a file has them: ``z[t-1]``."""
    label = label.replace("<sub>", "[").replace("</sub>", "]").replace("</td></tr><tr><td>", "\n")
    return html.unescape(re.sub("<[^>]*>", "", label))


def parsed(net, **options):
    """The diagram's graph, and the name on each of its nodes."""
    graph = pygraphviz.AGraph(string=pgmcount.draw(net, **options).dot)
    return graph, {node: unmarked(node.attr["label"]).replace("−", "-") for node in graph}
