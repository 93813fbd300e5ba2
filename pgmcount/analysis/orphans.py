"""The nodes that lose all their parents when only the last listed one is kept, since it lies outside its array."""

from __future__ import annotations

from pgmcount.declaration import reductions
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.errors import PgmcountError
from pgmcount.network import Network, preview_of


def first_orphan(declaration: Declaration) -> str | None:
    """The name of such a node among the first of each plate, as ``g[2,1]`` in a grid, or None if there is none."""
    entries = declaration.entries
    if not any(_may_lose_its_last_parent(entry) for entry in entries):
        return None
    try:
        before = preview_of(Network(declaration))
        after = preview_of(Network(declaration.with_entries(reductions.localise(entries, 1))))
    except PgmcountError:
        return None
    had_parents = {node.name for node in before.order if node.parents}
    return next((node.name for node in after.order if not node.parents and node.name in had_parents), None)


def _may_lose_its_last_parent(entry: Entry) -> bool:
    has_several = len(entry.parents) > 1 or any(parent.is_range for parent in entry.parents)
    return has_several and any(parent.loose for parent in entry.parents)
