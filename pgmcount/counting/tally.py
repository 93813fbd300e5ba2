"""Counting one network: which method serves it, and the blocks that its count is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pgmcount.counting.count import Count
from pgmcount.declaration.entries import Entry
from pgmcount.network import Network


@dataclass(frozen=True)
class Block:
    """Nodes that are counted alike: ``sets`` sets of ``each`` parameters, ``count`` in all."""

    nodes: str
    parents: tuple[str, ...]
    family: str
    share: str | None
    sets: Count
    each: Count
    count: Count
    _entry: Entry = field(repr=False)
    _occupied: bool = field(default=True, repr=False)  # False where it has no node at the symbols' values
    _shape: tuple[int, int] | None = field(default=None, repr=False)  # states and rows, where they are numbers

    @classmethod
    def of(cls, entry: Entry, nodes: str, parents: Sequence[str], counts: Sequence[Count], **more: Any) -> Block:
        label = entry.share and (entry.title if entry.share.own else str(entry.share))
        sets, each, count = counts
        return cls(nodes, tuple(parents), entry.family.name, label, sets, each, count, entry, **more)

    def to_dict(self) -> dict[str, Any]:
        names = {"nodes": self.nodes, "parents": list(self.parents), "family": self.family, "share": self.share}
        return names | {"sets": self.sets.to_dict(), "each": self.each.to_dict(), "count": self.count.to_dict()}


class Tally(ABC):
    """The counts of one network."""

    @abstractmethod
    def parameters(self) -> Count: ...

    def parameters_at(self, bound: Network) -> Count | None:
        """The count of the same network at other values of its symbols, where that needs no new derivation."""
        return None

    @abstractmethod
    def nodes(self) -> Count: ...

    @abstractmethod
    def arcs(self) -> Count: ...

    @abstractmethod
    def joint(self) -> Count:
        """One table over all the nodes."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]: ...


def owners(entries: Sequence[Entry]) -> dict[Hashable, Entry]:
    """For each label of single nodes, the entry that its set is counted on: the one with values, else the first."""
    found: dict[Hashable, Entry] = {}
    for entry in entries:
        if entry.share and (entry.share not in found or (entry.values and not found[entry.share].values)):
            found[entry.share] = entry
    return found
