"""Reading and writing networks. A new format is a module here, and one more line in the table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pgmcount.declaration import reductions
from pgmcount.errors import PgmcountError, Place, Source, listing, placed, quote, suggest
from pgmcount.language import document
from pgmcount.model import validate
from pgmcount.network import Network
from pgmcount.support import files


class Format(NamedTuple):
    """``reader`` has ``parse(source, structure_only)`` and ``recognises(start)``; ``writer`` has ``dump(network)``."""

    suffixes: tuple[str, ...]
    reader: str
    writer: str | None = None


# Modules are named, not imported, so that a command loads only what it uses. YAML takes what no other recognises.
FORMATS = {
    "xmlbif": Format(("xmlbif", "xml", "bifxml"), "xmlbif.reader", "xmlbif.writer"),
    "xdsl": Format(("xdsl",), "xdsl.reader", "xdsl.writer"),
    "net": Format(("net", "hugin", "oobn"), "hugin.reader", "hugin.writer"),
    "dsc": Format(("dsc",), "dsc"),
    "bif": Format(("bif",), "bif.reader", "bif.writer"),
    "uai": Format(("uai",), "uai"),
    "dne": Format(("dne", "dnet"), "netica.reader"),
    "yaml": Format(("yaml", "yml", "json"), "yaml.reader", "yaml.writer"),
}
_LEADING_COMMENTS = re.compile(r"(?:\s+|//[^\n]*|[%#][^\n]*|/\*.*?\*/)*+", re.DOTALL)


def _module(name: str) -> Any:
    return import_module(f"{__name__}.{name}")


def load(path: files.PathLike, structure_only: bool = False) -> Network:
    """Read a network from a file in any readable format, gzipped or not. ``-`` is standard input.

    The content decides the format. With ``structure_only`` the file's values are ignored, also broken ones.
    """
    return finished(read(path, structure_only), structure_only)


def loads(text: str, format: str | None = None, structure_only: bool = False) -> Network:
    """Read a network from text. Without ``format``, the content decides.

    >>> loads("nodes: {Rain: {states: [no, yes]}}").states("Rain")
    ('no', 'yes')
    """
    source = files.source("<text>", text)
    name = _format_named(format) if format else _format_of(source)
    return finished(_parse(source, name, structure_only), structure_only)


def from_dict(mapping: Mapping[str, Any], structure_only: bool = False) -> Network:
    """Make a network from what a network file would hold, as Python's mappings, lists, numbers and arrays."""
    tree = document.from_python(mapping)
    return finished(_module("yaml.reader").from_tree(tree, None, structure_only), structure_only)


def save(net: Network, path: files.PathLike) -> None:
    """Write a network in the format that the path's suffix names. The file appears whole or not at all."""
    content = content_for(net, path)
    with files.writing(path) as stream:
        stream.write(content)


def content_for(net: Network, path: files.PathLike) -> bytes:
    return str(_module(writer_for(path)).dump(net)).encode("utf-8", "backslashreplace")


def writer_for(path: files.PathLike) -> str:
    writers = {
        s: format.writer
        for format in FORMATS.values()
        for s in format.suffixes
        if format.writer and s not in ("json", "oobn")
    }
    if files.suffix_of(path) not in writers:
        hint = f"End the name in one of {listing((f'.{suffix}' for suffix in writers), 20)}."
        raise PgmcountError("the name does not say which format to write", Place(Source(files.name_of(path))), hint)
    return writers[files.suffix_of(path)]


def read(path: files.PathLike, structure_only: bool) -> Network:
    """A file's network, not yet checked: the command line changes it first."""
    source = files.read(path)
    net = _parse(source, _format_of(source), structure_only)
    return net if net.name or path == "-" else replace(net, name=Path(Path(path).name.removesuffix(".gz")).stem)


def finished(net: Network, structure_only: bool) -> Network:
    if structure_only:
        net = net.with_entries(reductions.structure_only(net.entries))
    net.checked()
    validate.check_reachable(net)
    return net


def _parse(source: Source, name: str, structure_only: bool) -> Network:
    with placed(Place(source)):
        net: Network = _module(FORMATS[name].reader).parse(source, structure_only)
    return net


def _format_named(name: str) -> str:
    names = {alias: key for key, format in FORMATS.items() for alias in (*format.suffixes, key)}
    if name.lower().lstrip(".") not in names:
        raise PgmcountError(f"unknown format {quote(name)}", hint=suggest(name, FORMATS, "formats"))
    return names[name.lower().lstrip(".")]


def _format_of(source: Source) -> str:
    comments = _LEADING_COMMENTS.match(source.text)
    start = source.text[comments.end() if comments else 0 :][:100_000]
    if re.match(r"(---|\{|[\"']?(version|name|description|symbols|defaults|nodes)[\"']?\s*:)", start, re.IGNORECASE):
        return "yaml"
    others = {name: format for name, format in FORMATS.items() if name != "yaml"}
    suffix = files.suffix_of(source.name)
    for name, format in sorted(others.items(), key=lambda pair: suffix not in pair[1].suffixes):
        if _module(format.reader).recognises(start):
            return name
    if tag := _module("xml_tree").root_tag(start) if suffix not in ("xmlbif", "xdsl") else "":
        hint = "The XML formats that can be read are XMLBIF and GeNIe's .xdsl."
        raise PgmcountError(f"this is XML of an unknown kind, <{tag}>", Place(source), hint)
    if suffix in ("dsl", "o3prm", "neta", "hkb", "rds", "rda"):
        hint = f"Save it in one of these formats: {listing(FORMATS)}."
        raise PgmcountError(f"the format .{suffix} cannot be read", Place(source), hint)
    # Nothing knows it, so it is faulty. The suffix says whose error message will help.
    return next((name for name, format in others.items() if suffix in format.suffixes), "yaml")
