"""Finding a name among the states of a node, or among the columns of a header."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from pgmcount.data.columns import guarded
from pgmcount.errors import PgmcountError, Place, listing, plural, suggest
from pgmcount.families.scope import Numbered


def folded(text: str) -> str:
    """``text`` without what people do not see as a difference: letter case, extra blanks, how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


class Names:
    """Finds a name as it is written, then behind the apostrophe that we put before it, then in any letter case."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        listed = () if isinstance(names, Numbered) else names
        self._exact = {guarded(name): position for position, name in enumerate(listed)}
        self._exact.update({name: position for position, name in enumerate(listed)})
        self._folded: defaultdict[str, set[int]] = defaultdict(set)
        for name, position in self._exact.items():
            self._folded[folded(name)].add(position)

    def find(self, text: str) -> int | None:
        """The position of the name that ``text`` means. None if it means none, or could mean two."""
        stripped = text.strip()
        if isinstance(self.names, Numbered):
            return self.names.index(stripped) if stripped in self.names else None
        for spelling in (text, stripped):
            if spelling in self._exact:
                return self._exact[spelling]
        candidates = self._folded.get(folded(text), ())
        return min(candidates) if len(candidates) == 1 else None

    def columns_in(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each name that ``header`` has, its positions there. An exact name goes before any other spelling."""
        matches: defaultdict[str, list[int]] = defaultdict(list)
        for column, text in enumerate(header):
            position = self.find(text)
            if position is not None:
                matches[self.names[position]].append(column)
        for name, columns in matches.items():
            exact = [column for column in columns if header[column] == name]
            matches[name] = exact or columns
        return dict(matches)


def find_columns(header: Sequence[str], wanted: Sequence[str], place: Place) -> dict[str, int]:
    """The position in ``header`` of each ``wanted`` name. One that is absent or repeated is an error at ``place``."""
    if not header:
        raise PgmcountError("the data are empty", place, "Their first line names the nodes.")
    matches = Names(wanted).columns_in(header)
    absent = [name for name in wanted if name not in matches]
    if absent:
        message = f"the data have no column for {plural(len(absent), 'node')}: {listing(absent)}"
        raise PgmcountError(message, place, _suggest_column(absent[0], header, matches))
    for name, columns in matches.items():
        if len(columns) > 1:
            raise PgmcountError(f"there are two columns for {name}", place, "Rename or remove one of them.")
    return {name: matches[name][0] for name in wanted}


def _suggest_column(name: str, header: Sequence[str], matches: dict[str, list[int]]) -> str:
    taken = {column for columns in matches.values() for column in columns}
    others = [text for column, text in enumerate(header) if column not in taken and text]
    if not others:
        return f"The columns are: {listing(filter(None, header), most=20)}."
    return suggest(name, others, "columns that name no node" if taken else "columns")
