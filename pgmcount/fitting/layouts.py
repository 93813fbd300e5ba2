"""Telling the long layout from the wide one, by the header and the options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pgmcount.data.columns import fields
from pgmcount.data.names import Names
from pgmcount.data.opened import Opened
from pgmcount.data.selection import column_names
from pgmcount.declaration.axis import Axis, axis_of, with_open_end
from pgmcount.declaration.declaration import Declaration
from pgmcount.errors import PgmcountError, listing
from pgmcount.families.scope import squeezed
from pgmcount.model.graph import Node
from pgmcount.network import Network, declaration_of, preview_of
from pgmcount.sampling.tracks import Tracks, short_graph, track_of


def long_axis(net: Network, data: Opened, columns: Mapping[str, Any] | None, is_asked_for: bool) -> Axis | None:
    """The axis of data in the long layout, or None for the wide one. ``is_asked_for`` is by --id or --time.

    An array runs down the lines if the data have its long column, and none for a single node of it.
    """
    declaration = declaration_of(net)
    if not is_asked_for and not any(entry.subscripts for entry in declaration.entries):
        return None
    observed = [node for node in preview_of(net).nodes.values() if not node.entry.hidden]
    arrays = {node.entry.name: _Array() for node in observed if node.entry.subscripts}
    known_names = []
    for node in observed:
        known_names += _names(node, node.name)
        if node.entry.subscripts:
            arrays[node.entry.name].add(node)
    known_names += [name for array in arrays.values() for name in array.long]

    given = {squeezed(str(key)): column_names(str(key), names) for key, names in (columns or {}).items()}
    known_names += [name for names in given.values() for name in names]
    known_names = list(dict.fromkeys(known_names))
    present = {*Names(known_names).columns_in(data.header_naming(known_names)), *given}

    wide: set[str] = set()
    long: set[str] = set()
    for name, array in arrays.items():
        if name in given:
            is_one_step = len(array.wide) == len(array.long) and not is_asked_for
            is_long = len(given[name]) == _long_width(declaration, name) and not is_one_step
            (long if is_long else wide).add(name)
        elif not present.isdisjoint(array.wide | array.nodes):
            wide.add(name)
        elif not present.isdisjoint(array.long | array.tracks):
            long.add(name)
    if is_asked_for and not long:
        # So that the error says which columns are lacking, or how many to give.
        long = (arrays.keys() - wide) or (arrays.keys() & given.keys())
        wide -= long
        if not long:
            cause = f"the data give {listing(sorted(wide))} in the wide one" if wide else "no array is observed"
            hint = "Leave them out, or give an array such as x[t] one column, x, with a line for each step."
            raise PgmcountError(f"--id and --time are for the long layout, but {cause}", data.place, hint)
    return axis_of(declaration, long, outside=wide) if long else None


def _long_width(declaration: Declaration, array: str) -> int | None:
    """The number of an array's columns in the long layout. None if it has no such layout."""
    try:
        axis = axis_of(declaration, {array})
        if axis.symbol is None:
            declaration, axis = with_open_end(declaration, axis)
        tracks = Tracks(declaration, axis, short_graph(declaration, axis))
    except PgmcountError:
        return None
    return sum(node.variable.dimensions or 1 for track, node in tracks.nodes.items() if track.array == array)


class _Array:
    """The names by which an array's first nodes go in each layout."""

    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self.tracks: set[str] = set()
        self.wide: set[str] = set()  # columns
        self.long: set[str] = set()

    def add(self, node: Node) -> None:
        track = track_of(node).name
        self.nodes.add(node.name)
        self.tracks.add(track)
        self.wide.update(_names(node, node.name))
        self.long.update(_names(node, track))


def _names(node: Node, name: str) -> list[str]:
    return [field.name for field in fields([node.variable._replace(name=name)])]
