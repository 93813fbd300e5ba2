"""The command `draw`: a diagram into a file, or its DOT text to standard output."""

import sys
from typing import Annotated

import typer

from pgmcount.cli import loading, options, terminal

EXAMPLES = """\
  pgmcount draw examples/topic-model.yaml --parameters -o topics.svg
  pgmcount draw examples/hmm.yaml --set T=4 --unrolled -o hmm.dot"""


def command(
    path: options.NetworkPath,
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="OUT", help="A .dot, .svg, .png or .pdf file; - prints the DOT."),
    ] = "-",
    unrolled: Annotated[bool, typer.Option("--unrolled", help="Draw every node, not the plates.")] = False,
    parameters: Annotated[bool, typer.Option("--parameters", help="Draw the parameter sets and priors too.")] = False,
    sticks: Annotated[bool, typer.Option("--sticks", help="Draw a mixture as a random measure.")] = False,
    settings: options.SymbolSettings = None,
    hide: options.HiddenNodes = None,
    structure_only: options.StructureOnly = False,
    prior: options.DefaultPrior = None,
) -> None:
    """Draw a plate diagram, with each node's count on it."""
    from pgmcount.report.diagrams.drawing import draw

    net = loading.load_network(path, settings, hide, structure_only, prior)
    diagram = draw(net, unrolled=unrolled, parameters=parameters, sticks=sticks)
    if output in terminal.STANDARD_OUTPUT_NAMES:
        with terminal.standard_output():
            sys.stdout.buffer.write(diagram.dot.encode())
    else:
        with terminal.standard_error_silenced():
            diagram.save(output)
