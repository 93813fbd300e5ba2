"""pgmcount shrink"""

from typing import Annotated

import typer

from pgmcount.cli import options, terminal

EXAMPLES = """\
  pgmcount shrink examples/diagnosis.yaml --budget 12 -o small.yaml
  pgmcount shrink examples/diagnosis.yaml --max-kl 0.01 --allow arcs,noisy-or --plot curve.png"""
_KINDS = "Only these changes, of: arcs, sigmoid, stick-breaking, noisy-or, rules, deterministic, sharing."


def command(
    path: options.Net,
    budget: Annotated[str | None, typer.Option(metavar="N", help="The most parameters to keep.")] = None,
    max_kl: Annotated[float | None, typer.Option(metavar="X", help="Instead: the most KL to lose, in nats.")] = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="KINDS", help=_KINDS)] = None,
    plot: options.Plot = None,
    output: options.NetworkOutput = None,
    everything: Annotated[bool, typer.Option("--all", help="List every change, and more of the curve.")] = False,
    format: options.Formats = options.Format.text,
    set: options.Set = None,
    hide: options.Hide = None,
    structure_only: options.StructureOnly = False,
    prior: options.Prior = None,
) -> None:
    """Find the closest network within a budget of parameters. Without one, find the savings that cost nothing."""
    from pgmcount import formats
    from pgmcount.report import plots
    from pgmcount.shrinking.shrink import shrink

    if output:
        formats.writer_for(output)
    if plot:
        plots.check(plot)
    most = None if budget is None else options.whole_number(budget, "--budget")
    net = options.network(path, set, hide, structure_only, prior)
    result = shrink(net, most, max_kl=max_kl, allow=allow or None, plot=plot)
    if output:
        formats.save(result.network, output)
    terminal.show(result, format, everything=everything)
