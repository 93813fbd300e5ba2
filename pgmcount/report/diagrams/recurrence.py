"""The parents by which a plate depends on itself. Drawn as arrows between entries, they would form a loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pgmcount.declaration.entries import Entry, Reference
from pgmcount.declaration.lookup import Lookup


class EarlierNodes(NamedTuple):
    """The key of a glyph such as ``z[t-1]``, which stands in a plate for the nodes that its entries look back to."""

    text: str
    plates: tuple[str, ...]


class Recurrence:
    """Knows which entries depend on which."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._lookup = Lookup(entries)

    def looping_sources(self, entry: Entry, parent: Reference) -> list[Entry]:
        """The entries in which `parent` finds earlier nodes, and which are `entry` itself or depend on it."""
        if not entry.plate:
            return []
        sources = self._lookup.reached(parent, entry)
        return [source for source in sources if source is entry or (parent.loose and entry in self._ancestors(source))]

    def _ancestors(self, entry: Entry) -> set[Entry]:
        ancestors: set[Entry] = set()
        waiting = [entry]
        while waiting:
            child = waiting.pop()
            for parent in child.parents:
                unseen = set(self._lookup.reached(parent, child)) - ancestors
                ancestors |= unseen
                waiting.extend(unseen)
        return ancestors
