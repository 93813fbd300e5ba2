"""pgmcount fit"""

from typing import Annotated

import typer

from pgmcount.cli import options, terminal

EXAMPLES = """\
  pgmcount sample examples/diagnosis.yaml -n 500 --seed 1 -o rows.csv
  pgmcount fit examples/diagnosis.yaml rows.csv --prior 'dirichlet: 1' -o fitted.yaml"""


def command(
    path: options.Net,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A CSV or Parquet file with a column for each node.")],
    output: options.NetworkOutput = None,
    everything: Annotated[bool, typer.Option("--all", help="List all the rows that were rarely seen.")] = False,
    format: options.Formats = options.Format.text,
    set: options.Set = None,
    hide: options.Hide = None,
    structure_only: options.StructureOnly = False,
    prior: options.Prior = None,
) -> None:
    """Estimate the parameters from data, score the model, and say whether the data were enough."""
    from pgmcount import formats
    from pgmcount.fitting.fit import fit

    if output:
        formats.writer_for(output)
    result = fit(options.network(path, set, hide, structure_only, prior), data)
    if output:
        formats.save(result.network, output)
    terminal.show(result, format, everything=everything)
