"""The files that rows can be written to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from pgmcount.data import columns, csv_writer, frames, npz_writer
from pgmcount.data.columns import Field
from pgmcount.errors import PgmcountError, Place, Source, listing, note, quote
from pgmcount.families.scope import Numbered
from pgmcount.sampling import api
from pgmcount.sampling.request import Request
from pgmcount.sampling.rows import Rows
from pgmcount.sampling.sampler import Sampler
from pgmcount.support import files, progress

Writer = Callable[[IO[bytes], Iterable[Rows], Sequence[Field], Sampler], None]
WRITERS: dict[str, Writer] = {
    ".csv": csv_writer.write,
    ".csv.gz": csv_writer.write,
    ".parquet": frames.write_parquet,
    ".npz": npz_writer.write,
}


def writer_for(path: files.PathLike) -> Writer:
    target = Path(path)
    for suffix, writer in WRITERS.items():
        if target.name.lower().endswith(suffix):
            return writer
    if target.exists() and not target.is_file() and not target.is_dir():  # a device, or a pipe
        return csv_writer.write
    hint = f"End it in one of {', '.join(WRITERS)}. A folder of parts needs --workers or --scheduler."
    raise PgmcountError("the name does not say which format to write", Place(Source(files.name_of(path))), hint)


def written_fields(request: Request, include_hidden: bool) -> list[Field]:
    net = request.net
    variables = [node.variable for node in net.unrolled.nodes.values() if include_hidden or not net.is_hidden(node)]
    if not variables:
        raise PgmcountError("there is no observed node to write", net.place, "Add --include-hidden.")
    return columns.fields(variables, with_draw=request.draws is not None)


def for_spreadsheets(fields: Sequence[Field]) -> list[Field]:
    """The fields with an apostrophe before each name that a spreadsheet would run as a formula."""
    changed: list[str] = []

    def guarded(names: Sequence[str]) -> Sequence[str]:
        if isinstance(names, Numbered):
            return names
        found = [columns.guarded(name) for name in names]
        changed.extend(name for name, new in zip(names, found, strict=True) if name != new)
        if len(set(found)) < len(found):
            raise PgmcountError(
                f"with an apostrophe, {quote(changed[-1])} or its like would be another name", hint="Add --raw-names."
            )
        return found

    titles = guarded([field.name for field in fields])
    found = [
        field._replace(name=name, states=guarded(field.states)) for field, name in zip(fields, titles, strict=True)
    ]
    if changed:
        names = listing(dict.fromkeys(changed), 4)
        note(f"names that a spreadsheet would run as formulas get an apostrophe: {names}; --raw-names leaves it out")
    return found


def write(writer: Writer, stream: IO[bytes], sampler: Sampler, fields: Sequence[Field], threads: int | None) -> None:
    blocks = api.blocks(sampler, threads)
    with progress.task("Sampling", sampler.request.total) as advance:

        def counted() -> Iterator[Rows]:
            for rows in blocks:
                yield rows
                advance(rows.n)

        writer(stream, counted(), fields, sampler)
