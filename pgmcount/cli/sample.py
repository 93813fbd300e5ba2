"""pgmcount sample"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pgmcount.cli import options, terminal
from pgmcount.errors import PgmcountError, note, quote

if TYPE_CHECKING:
    from pgmcount.network import Network
    from pgmcount.sampling.sampler import Sampler

EXAMPLES = """\
  pgmcount sample examples/diagnosis.yaml -n 10 --seed 1 --given Fever=high
  pgmcount sample examples/hmm.yaml -n 1e4 -o rows.csv --save-network truth.yaml
  pgmcount sample examples/hmm.yaml -n 1e7 --workers 4 -o parts"""


def command(
    path: options.Net,
    n: Annotated[str, typer.Option("-n", metavar="N", help="The number of rows: 1000, 1e6.")],
    output: Annotated[
        str | None,
        typer.Option(
            "-o", "--output", metavar="OUT", help="A .csv, .csv.gz, .parquet or .npz file; for a cluster, a folder."
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed gives the same rows.")] = None,
    draws: Annotated[
        str | None, typer.Option(metavar="D", help="Draw the parameters D times, with N rows each.")
    ] = None,
    do: Annotated[
        list[str] | None, typer.Option(metavar="NODE=STATE", help="Cut a node from its parents and set it. Repeatable.")
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE=STATE", help="Draw from the posterior under this evidence. Repeatable."),
    ] = None,
    save_network: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the network with the values that were drawn for it.")
    ] = None,
    include_hidden: Annotated[bool, typer.Option("--include-hidden", help="Write the hidden nodes too.")] = False,
    raw_names: Annotated[
        bool, typer.Option("--raw-names", help="In CSV, put no apostrophe before names like =A1.")
    ] = False,
    threads: Annotated[int | None, typer.Option(min=1, help="By default one for each core, up to 4.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Write Parquet parts on a local cluster of this size.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Write Parquet parts on this dask cluster.")
    ] = None,
    set: options.Set = None,
    hide: options.Hide = None,
    structure_only: options.StructureOnly = False,
    prior: options.Prior = None,
) -> None:
    """Draw rows from the joint distribution, as CSV on standard output or into a file."""
    from pgmcount.sampling import outputs
    from pgmcount.sampling.parts import Folder
    from pgmcount.sampling.request import Request
    from pgmcount.sampling.sampler import Sampler
    from pgmcount.support import files

    output = None if output == "-" else output
    if (workers and scheduler) or ((workers or scheduler) and not output):
        raise PgmcountError("a cluster takes either --workers or --scheduler, and a folder after -o")
    folder = Folder(Path(output)) if output and (workers or scheduler) else None
    writer = outputs.writer_for(output) if output and not folder else outputs.WRITERS[".csv"]
    net = options.network(path, set, hide, structure_only, prior)
    earlier = folder.manifest() if folder and seed is None else None
    request = Request.checked(
        net,
        options.whole_number(n, "-n"),
        earlier["seed"] if earlier else seed,
        None if draws is None else options.whole_number(draws, "--draws"),
        _states(net, do, "--do"),
        _states(net, given, "--given"),
    )
    fields, sampler = outputs.written_fields(request, include_hidden), Sampler(request)
    if writer is outputs.WRITERS[".csv"] and not folder and not raw_names:
        fields = outputs.for_spreadsheets(fields)
    if seed is None:
        note(f"the seed is {request.seed}; --seed {request.seed} gives these rows again")
    with _saving(sampler, save_network):
        if folder:
            from pgmcount.sampling import cluster

            cluster.write_parts(sampler, fields, folder, scheduler, workers)
        elif output:
            with files.writing(output) as stream:
                outputs.write(writer, stream, sampler, fields, threads)
        else:
            with terminal.standard_output(streamed=True):
                outputs.write(writer, sys.stdout.buffer, sampler, fields, threads)


@contextmanager
def _saving(sampler: Sampler, path: str | None) -> Iterator[None]:
    """The network's file appears only with its rows, but a fault in it is met before them."""
    from pgmcount import formats
    from pgmcount.support import files

    if path is None:
        yield
        return
    content = formats.content_for(sampler.network, path)
    with files.writing(path) as stream:
        stream.write(content)
        stream.flush()
        yield


def _states(net: Network, texts: list[str] | None, option: str) -> dict[str, str]:
    """Both a node's name and a state's may hold an equals sign."""
    found: dict[str, str] = {}
    nodes = net.unrolled.nodes
    with options.flag(option):
        for text in texts or ():
            cuts = [(text[:n].strip(), text[n + 1 :].strip()) for n, character in enumerate(text) if character == "="]
            if not cuts:
                raise PgmcountError(f"{quote(text)} is not NODE=STATE", hint=f"Write {option} Rain=yes.")
            name, state = next((cut for cut in cuts if cut[0] in nodes), cuts[0])
            if "=" in state and "," in state and state not in net.node(name).variable.states:
                raise PgmcountError(f"{quote(text)} names more than one node", hint=f"Repeat {option} for each.")
            if found.setdefault(name, state) != state:
                raise PgmcountError(
                    f"it is impossible for {name} to be both {found[name]} and {state}", hint="Keep one."
                )
    return found
