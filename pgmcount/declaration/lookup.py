"""Which entries a reference may point into, found without unrolling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry, Reference, Span, ends
from pgmcount.language.expressions import Expr


class Shape(NamedTuple):
    size: Expr
    width: Expr | None
    names: tuple[str, ...]


class Lookup:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._plain: dict[str, Entry] = {}
        self._elements: dict[tuple[object, ...], Entry] = {}
        self.arrays: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if not entry.subscripts:
                self._plain[entry.name] = entry
                continue
            self.arrays[entry.name].append(entry)
            if not entry.plate:
                self._elements[entry.name, entry.subscripts] = entry

    def single(self, reference: Reference) -> Entry | None:
        """The one entry without a plate that a reference names as it is written, if there is one."""
        if not reference.subscripts:
            return self._plain.get(reference.name)
        return self._elements.get((reference.name, reference.subscripts))

    def sources(self, reference: Reference) -> list[Entry]:
        single = self.single(reference)
        return [single] if single else self.arrays[reference.name]

    def reached(self, reference: Reference, child: Entry) -> list[Entry]:
        """The sources, less those that the reference plainly never points into."""
        sources = self.sources(reference)
        return [source for source in sources if len(sources) == 1 or not _apart(reference, child, source)]

    def shape(self, reference: Reference, child: Entry) -> Shape | None:
        """The size of the parents that a reference gives, unless that varies among them."""
        sources = self.reached(reference, child)
        shapes = [Shape(s.states.size, s.family.width, s.states.names) for s in sources]
        if not shapes or any(source.plate and source.size_names & source.indices for source in sources):
            return None
        first = shapes[0]
        reordered = any(s.names != first.names and set(s.names) == set(first.names) for s in shapes[1:])
        return None if reordered or any(shape[:2] != first[:2] for shape in shapes) else first


def _apart(reference: Reference, child: Entry, source: Entry) -> bool:
    """Whether a reference plainly never points into this entry."""
    spans = dict(source.plate)
    for wanted, subscript in zip(map(ends, reference.subscripts), source.subscripts, strict=True):
        span = spans.get(subscript.name) or Span(subscript, subscript)
        if not span.names & source.indices:
            for low, high in ((wanted.low, span.high), (span.low, wanted.high)):
                if affine.at_least(affine.combine((1, low), (-1, high)), 1, child.plate):
                    return True
    return False
