"""The command `fit`: estimate a network's values from data, and report the scores."""

from typing import Annotated

import typer

from pgmcount.cli import loading, options, parsing, terminal

EXAMPLES = """\
  pgmcount sample examples/diagnosis.yaml -n 500 --seed 1 -o rows.csv
  pgmcount fit examples/diagnosis.yaml rows.csv --prior 'dirichlet: 1' -o fitted.yaml"""


def command(
    path: options.NetworkPath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A CSV or Parquet file with a column for each node.")],
    output: options.NetworkOutput = None,
    weights: options.WeightsColumn = None,
    columns: options.NodeColumns = None,
    localise: options.Localise = None,
    share: options.Share = False,
    parameterise: options.Parameterise = None,
    everything: Annotated[bool, typer.Option("--all", help="List all the rows that were rarely seen.")] = False,
    report_format: options.FormatChoice = options.ReportFormat.text,
    settings: options.SymbolSettings = None,
    hide: options.HiddenNodes = None,
    structure_only: options.StructureOnly = False,
    prior: options.DefaultPrior = None,
) -> None:
    """Estimate the parameters from data, score the model, and say whether the data were enough."""
    from pgmcount import formats
    from pgmcount.fitting.fit import fit

    if output:
        formats.writer_for(output)  # refuses an unknown suffix before the long work
    net = loading.load_network(path, settings, hide, structure_only, prior)
    net, _ = loading.reduce_network(net, localise, share, parameterise)
    result = fit(net, data, weights=weights, columns=parsing.node_columns(columns))
    if output:
        loading.save_network(result.network, path, output)
    if report_format is options.ReportFormat.json:
        terminal.show_json(result)
    else:
        from pgmcount.report.fitting import page

        terminal.show_page(page(result, everything), report_format)
