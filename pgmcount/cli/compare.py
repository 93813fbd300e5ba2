"""The command `compare`: load several networks under the same options, and put them side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from pgmcount.cli import loading, options, parsing, terminal

if TYPE_CHECKING:
    from pgmcount.declaration.declaration import Declaration
    from pgmcount.network import Network

EXAMPLES = """\
  pgmcount compare examples/chain.yaml examples/full-joint.yaml --over M=1..50 --plot growth.png
  pgmcount compare examples/chain.yaml examples/full-joint.yaml --budget 1e6 --solve M"""


def command(
    paths: Annotated[list[str], typer.Argument(metavar="NET...", help="The networks' files.")],
    settings: options.SymbolSettings = None,
    over: Annotated[str | None, typer.Option(metavar="M=1..50", help="Tabulate the counts along one symbol.")] = None,
    budget: Annotated[str | None, typer.Option(metavar="N", help="The most parameters that you can afford.")] = None,
    solve: Annotated[
        str | None, typer.Option(metavar="M", help="Find this symbol's largest value within the budget.")
    ] = None,
    effective: options.WithEffective = False,
    plot: options.PlotPath = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every row of --over.")] = False,
    report_format: options.FormatChoice = options.ReportFormat.text,
    hide: options.HiddenNodes = None,
    structure_only: options.StructureOnly = False,
    prior: options.DefaultPrior = None,
) -> None:
    """Put networks side by side: formulas, growth, crossovers and the largest size within a budget."""
    from pgmcount import formats
    from pgmcount.analysis.compare import compare

    declarations = [formats.read(path, structure_only) for path in paths]
    values = parsing.symbol_settings(settings)
    _refuse_unknown_symbols(declarations, values)
    nets = []
    for declaration in declarations:
        own_values = {name: value for name, value in values.items() if name in declaration.symbols}
        nets.append(loading.apply_options(declaration, own_values, None, structure_only, prior))
    for name in hide or ():
        nets = _hidden_where_known(nets, name)

    most_parameters = parsing.optional_whole_number(budget, "--budget")
    result = compare(nets, over=over, budget=most_parameters, solve=solve, effective=effective, plot=plot)
    if report_format is options.ReportFormat.json:
        terminal.show_json(result)
    else:
        from pgmcount.report.comparison import page

        terminal.show_page(page(result, everything), report_format)


def _refuse_unknown_symbols(declarations: list[Declaration], values: dict[str, object]) -> None:
    """A symbol need only be in one of the networks. One that is in none gets the first network's error."""
    for name, value in values.items():
        if not any(name in declaration.symbols for declaration in declarations):
            declarations[0].with_settings({name: value})  # raises, and suggests a symbol


def _hidden_where_known(nets: list[Network], name: str) -> list[Network]:
    """Hide a node in the networks that have it. A node that is in none gets the first network's error."""
    if not any(_can_hide(net, name) for net in nets):
        nets[0].hide(name)  # raises, and says why
    return [net.hide(name) if _can_hide(net, name) else net for net in nets]


def _can_hide(net: Network, name: str) -> bool:
    """Whether the name is that of an entry, an array or a node of the network."""
    from pgmcount.network import declaration_of, model_of

    declaration = declaration_of(net)
    if any(name in (entry.name, entry.title) for entry in declaration.entries):
        return True
    return not declaration.missing and name in model_of(net).graph.numbers
