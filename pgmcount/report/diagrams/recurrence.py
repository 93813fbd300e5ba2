"""The parents by which a plate depends on itself. Drawn as arrows between entries, they would form a loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pgmcount.declaration.entries import Entry, Reference


class EarlierNodes(NamedTuple):
    """The key of a glyph such as ``z[t-1]``, which stands in a plate for the nodes that its entries look back to."""

    text: str
    plates: tuple[str, ...]


class Recurrence:
    """Knows which arrays of nodes depend on which."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._parent_arrays: dict[str, set[str]] = {}
        for entry in entries:
            self._parent_arrays.setdefault(entry.name, set()).update(parent.name for parent in entry.parents)

    def looks_back(self, entry: Entry, parent: Reference) -> bool:
        """Whether `parent` lies at other indices than the entry, in an array that depends on the entry's own."""
        if not entry.plate or not parent.subscripts or parent.subscripts == entry.subscripts:
            return False
        if parent.name == entry.name:
            return True
        return bool(parent.loose) and entry.name in self._ancestors(parent.name)

    def _ancestors(self, array: str) -> set[str]:
        ancestors: set[str] = set()
        waiting = [array]
        while waiting:
            unseen = self._parent_arrays.get(waiting.pop(), set()) - ancestors
            ancestors |= unseen
            waiting.extend(unseen)
        return ancestors
