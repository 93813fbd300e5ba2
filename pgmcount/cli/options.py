"""The options that several commands take, and the network that they describe."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from pgmcount.errors import PgmcountError, Place, Source, placed, quote
from pgmcount.language import expressions

if TYPE_CHECKING:
    from pgmcount.network import Network


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    latex = "latex"


Net = Annotated[
    str, typer.Argument(metavar="NET", help="A network file in any readable format, or - for standard input.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="K=3,M=10", help="Give symbols values. K= removes a default. Repeatable."),
]
Hide = Annotated[
    list[str] | None, typer.Option(metavar="NODE", help="Mark a node, or an array, as hidden. Repeatable.")
]
StructureOnly = Annotated[bool, typer.Option("--structure-only", help="Ignore the file's values, also broken ones.")]
Prior = Annotated[
    str | None, typer.Option(metavar="'dirichlet: 0.5'", help="The prior of the tables that declare none.")
]
Formats = Annotated[Format, typer.Option("--format", case_sensitive=False, help="The form of the report.")]
Effective = Annotated[bool, typer.Option("--effective", help="Also count what the observed nodes can tell apart.")]
NetworkOutput = Annotated[
    str | None, typer.Option("-o", "--output", metavar="OUT", help="Write the network to this file.")
]
Plot = Annotated[str | None, typer.Option(metavar="FILE", help="Draw the curves into a .png, .svg or .pdf file.")]


def flag(name: str) -> placed:
    """Errors inside this block name the option."""
    return placed(Place(Source(name)))


def whole_number(text: str, option: str) -> int:
    """1000000, 1e6, 10^6, 1_000_000 and 1,000,000 are all the same."""
    grouped = all(len(group) == 3 for group in text.split(",")[1:])
    with flag(option):
        try:
            number = expressions.parse(text.replace("_", "").replace(",", "" if grouped else ","), ()).integer({})
        except PgmcountError:
            number = -1
        if number < 0:
            raise PgmcountError(f"{quote(text)} is not a whole number, 0 or more", hint="Write, say, 1000 or 1e6.")
    return number


def settings(texts: Iterable[str] | None) -> dict[str, object]:
    found: dict[str, object] = {}
    with flag("--set"):
        for piece in (piece for text in texts or () for piece in expressions.split(text)):
            name, equals, value = (part.strip() for part in piece.partition("="))
            if not equals:
                raise PgmcountError(
                    f"{quote(piece)} is not NAME=VALUE", hint="Write K=3,M=1e6, or V=[2,3,5] for a list."
                )
            is_list = value.startswith("[") and value.endswith("]")
            numbers = [
                expressions.parse(one, ()).value({})
                for one in (value[1:-1].split(",") if is_list else [value])
                if value
            ]
            found[name] = numbers if is_list else numbers[0] if numbers else None
    return found


def network(
    path: str, set: Sequence[str] | None, hide: Sequence[str] | None, structure_only: bool, prior: str | None
) -> Network:
    from pgmcount import formats

    return prepared(formats.read(path, structure_only), settings(set), hide, structure_only, prior)


def prepared(
    net: Network, values: dict[str, object], hide: Sequence[str] | None, structure_only: bool, prior: str | None
) -> Network:
    """The options come before the check, since they may mend what the file's defaults would break."""
    from pgmcount import formats, priors
    from pgmcount.declaration import reductions

    net = net.rebound(values) if values else net
    if prior is not None:
        from pgmcount.formats.yaml import tree as yaml_tree

        chosen = priors.read(yaml_tree.parse(Source("--prior", prior)), net.symbols)
        net = net.with_entries(reductions.with_prior(net.entries, chosen))
    net = formats.finished(net, structure_only)
    return net.hide(*hide) if hide else net
