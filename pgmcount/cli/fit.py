"""The command `fit`: estimate a network's values from data, and report the scores."""

from typing import Annotated

import typer

from pgmcount.cli import loading, options, parsing, terminal

EXAMPLES = """\
  pgmcount sample examples/diagnosis.yaml -n 500 --seed 1 -o rows.csv
  pgmcount fit examples/diagnosis.yaml rows.csv --prior 'dirichlet: 1' -o fitted.yaml"""


def command(
    path: options.NetworkPath,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A CSV or Parquet file with a column for each observed node.")
    ],
    output: options.NetworkOutput = None,
    weights: options.WeightsColumn = None,
    columns: options.NodeColumns = None,
    keep_gaps: options.KeepGaps = False,
    id_column: options.IdColumn = None,
    time_column: options.TimeColumn = None,
    starts: options.Starts = None,
    seed: options.SearchSeed = 0,
    effective: options.WithEffective = False,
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
    net, applied = loading.reduce_network(net, localise, share, parameterise)
    result = fit(
        net,
        data,
        weights=weights,
        columns=parsing.node_columns(columns),
        keep_gaps=keep_gaps,
        id=id_column,
        time=time_column,
        starts=starts,
        seed=seed,
        effective=effective,
    )
    if output:
        loading.save_network(result.network, path, output)
    if report_format is options.ReportFormat.json:
        terminal.show_json(result)
    else:
        from pgmcount.report.fitting import page

        terminal.show_page(page(result, everything, applied), report_format)
