"""pgmcount draw"""

import sys
from typing import Annotated

import typer

from pgmcount.cli import options, terminal

EXAMPLES = """\
  pgmcount draw examples/topic-model.yaml --parameters -o topics.svg
  pgmcount draw examples/hmm.yaml --set T=4 --unrolled -o hmm.dot"""


def command(
    path: options.Net,
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="OUT", help="A .dot, .svg, .png or .pdf file; - prints the DOT."),
    ] = "-",
    unrolled: Annotated[bool, typer.Option("--unrolled", help="Draw every node, not the plates.")] = False,
    parameters: Annotated[bool, typer.Option("--parameters", help="Draw the parameter sets and priors too.")] = False,
    set: options.Set = None,
    hide: options.Hide = None,
    structure_only: options.StructureOnly = False,
    prior: options.Prior = None,
) -> None:
    """Draw a plate diagram, with each node's count on it."""
    from pgmcount.report.diagrams.drawing import draw

    net = options.network(path, set, hide, structure_only, prior)
    diagram = draw(net, unrolled=unrolled, parameters=parameters)
    if output == "-":
        with terminal.standard_output():
            sys.stdout.buffer.write(diagram.dot.encode())
    else:
        with terminal.libraries_silenced():
            diagram.save(output)
