"""pgmcount analyse"""

from typing import Annotated

import typer

from pgmcount.cli import options, terminal
from pgmcount.errors import PgmcountError

EXAMPLES = """\
  pgmcount analyse examples/chain.yaml --set K=3,M=10
  pgmcount analyse examples/full-joint.yaml --localise 1 --share"""


def command(
    path: options.Net,
    set: options.Set = None,
    localise: Annotated[
        int | None,
        typer.Option("--localise", "--localize", metavar="R", min=0, help="Keep each node's last R parents."),
    ] = None,
    share: Annotated[
        bool, typer.Option("--share", help="Share parameters along plates, and among like nodes.")
    ] = False,
    parameterise: Annotated[
        str | None,
        typer.Option("--parameterise", "--parameterize", metavar="FAMILY", help="Give every table this family."),
    ] = None,
    structural_zeros: Annotated[
        bool, typer.Option("--structural-zeros", help="Count no parameter for a cell that is exactly 0.")
    ] = False,
    effective: options.Effective = False,
    rows: Annotated[str | None, typer.Option(metavar="N", help="Say what N rows of data will show.")] = None,
    kl: Annotated[
        float | None, typer.Option(metavar="X", help="Say how many rows a KL of X needs; 0.01 with --rows.")
    ] = None,
    max_parameters: Annotated[
        str | None, typer.Option(metavar="N", help="Exit with status 1 if the count is higher.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every node, not only the costliest.")] = False,
    format: options.Formats = options.Format.text,
    hide: options.Hide = None,
    structure_only: options.StructureOnly = False,
    prior: options.Prior = None,
) -> None:
    """Count the free parameters, and show how they could be fewer."""
    from pgmcount import formats
    from pgmcount.analysis.analyse import analyse
    from pgmcount.declaration import reductions

    most = None if max_parameters is None else options.whole_number(max_parameters, "--max-parameters")
    net = formats.read(path, structure_only)
    applied = []
    if structural_zeros:  # before --structure-only, which keeps them
        net = net.with_entries(reductions.with_structural_zeros(net.entries))
        applied.append("structural zeros")
    net = options.prepared(net, options.settings(set), hide, structure_only, prior)
    if localise is not None:
        net = net.localise(localise)
        applied.append(f"localised to {localise}")
    if share:
        net = net.share()
        applied.append("shared")
    if parameterise is not None:
        with options.flag("--parameterise"):
            net = net.parameterise(parameterise)
        applied.append(f"tables as {parameterise}")
    result = analyse(
        net, effective=effective, rows=None if rows is None else options.whole_number(rows, "--rows"), kl=kl
    )
    amount = result.parameters._amount
    if most is not None and amount is None:
        hint = f"Give {', '.join(net.missing)} values with --set." if net.missing else None
        raise PgmcountError("--max-parameters needs the count's value, which is not known", net.place, hint)
    terminal.show(result, format, everything=everything, applied=applied)
    if most is not None and amount > most:
        terminal.say("failed", "red", f"the network has more than {most:,} free parameters")
        raise typer.Exit(1)
