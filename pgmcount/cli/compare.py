"""pgmcount compare"""

from typing import Annotated

import typer

from pgmcount.cli import options, terminal

EXAMPLES = """\
  pgmcount compare examples/chain.yaml examples/full-joint.yaml --over M=1..50 --plot growth.png
  pgmcount compare examples/chain.yaml examples/full-joint.yaml --budget 1e6 --solve M"""


def command(
    paths: Annotated[list[str], typer.Argument(metavar="NET...", help="The networks' files.")],
    set: options.Set = None,
    over: Annotated[str | None, typer.Option(metavar="M=1..50", help="Tabulate the counts along one symbol.")] = None,
    budget: Annotated[str | None, typer.Option(metavar="N", help="The most parameters that you can afford.")] = None,
    solve: Annotated[
        str | None, typer.Option(metavar="M", help="Find this symbol's largest value within the budget.")
    ] = None,
    effective: options.Effective = False,
    plot: options.Plot = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every row of --over.")] = False,
    format: options.Formats = options.Format.text,
    hide: options.Hide = None,
    structure_only: options.StructureOnly = False,
    prior: options.Prior = None,
) -> None:
    """Put networks side by side: formulas, growth, crossovers and the largest size within a budget."""
    from pgmcount import formats
    from pgmcount.analysis.compare import compare

    nets = [formats.read(path, structure_only) for path in paths]
    # A symbol or a node need only be in one of the networks. What is in none goes to the first, which refuses it.
    values = options.settings(set)
    nets[0].rebound({name: value for name, value in values.items() if not any(name in net.symbols for net in nets)})
    nets = [
        options.prepared(n, {k: v for k, v in values.items() if k in n.symbols}, None, structure_only, prior)
        for n in nets
    ]
    for name in hide or ():
        having = [net for net in nets if net.knows(name)] or nets
        nets = [net.hide(name) if net in having else net for net in nets]
    most = None if budget is None else options.whole_number(budget, "--budget")
    terminal.show(
        compare(nets, over=over, budget=most, solve=solve, effective=effective, plot=plot),
        format,
        everything=everything,
    )
