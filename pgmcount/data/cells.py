"""From the text of a data file's cells to states and numbers."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from pgmcount.data.columns import Field, guarded
from pgmcount.errors import PgmcountError, Place, listing, plural, quote, suggest, warn
from pgmcount.families.scope import Numbered

MISSING = -1
_NOTHING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "?", ".", "-", "*", "\\n"])
_NUMBER = re.compile(
    r"[-+]?(?:[0-9]+|[0-9]{1,3}(?P<group>[.,' \xa0\u202f])[0-9]{3}(?:(?P=group)[0-9]{3})*)?"
    r"(?:(?P<point>[.,])[0-9]*)?(?:[eE][-+]?[0-9]+)?"
)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


class Names:
    """Finds a name as it is written, then behind the apostrophe that we put before it, then in any letter case."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        listed = [] if isinstance(names, Numbered) else list(enumerate(names))
        self.exact = {guarded(name): n for n, name in listed} | {name: n for n, name in listed}
        self.folded: defaultdict[str, set[int]] = defaultdict(set)
        for name, n in self.exact.items():
            self.folded[_folded(name)].add(n)

    def find(self, text: str) -> int | None:
        if isinstance(self.names, Numbered):
            return self.names.index(text.strip()) if text.strip() in self.names else None
        for one in (text, text.strip()):
            if one in self.exact:
                return self.exact[one]
        found = self.folded.get(_folded(text), ())
        return min(found) if len(found) == 1 else None


class States(dict[str, int]):
    """Each text's state. A text is worked out when it is first met."""

    def __init__(self, field: Field) -> None:
        self.field, self.names = field, Names(field.states)

    def __missing__(self, text: str) -> int:
        for one in _spellings(text):
            if (found := self.names.find(one)) is not None:
                return self.setdefault(text, found)
        if _folded(text) in _NOTHING:
            return self.setdefault(text, MISSING)
        hint = suggest(text, self.field.states[:1000], "states")
        raise PgmcountError(f"{self.field.name} has no state {quote(text)}", hint=hint)


def _spellings(text: str) -> Iterator[str]:
    """Programs write the states 1 and 0.5 as 1.0, 1.00e+00, True and 0,5. But 1,000 may be a thousand."""
    yield text
    yield (pointed := re.sub(r"^(-?[0-9]+),([0-9]+)$", r"\1.\2", text.strip()))
    if re.fullmatch(r"-?[0-9]{1,15}\.(?!000$)0+|-?[0-9]\.[0-9]+e\+0[0-9]", pointed) and float(pointed).is_integer():
        yield str(int(float(pointed)))
    if pointed.lower() in ("false", "true"):
        yield str(int(pointed.lower() == "true"))


class Numbers:
    """A column's numbers, with a decimal point or a decimal comma, but not with both."""

    def __init__(self, field: Field, separator: str = ",") -> None:
        self.field, self.separator, self.point = field, separator, ""
        self.is_sure = False  # whether a cell has shown that the sign does not stand between thousands

    def __getitem__(self, text: str) -> float:
        if _folded(text) in _NOTHING:
            return math.nan
        cell = text.strip().replace("−", "-")
        match = _NUMBER.fullmatch(cell)
        if match and not (match["group"] and match["group"] == match["point"]):
            self._check_point(cell, match["point"] or {".": ",", ",": "."}.get(match["group"], ""))
            with suppress(ValueError):
                if math.isfinite(number := float(cell.replace(match["group"] or "_", "").replace(",", "."))):
                    return number
        raise PgmcountError(
            f"{quote(text)} is no number for {self.field.name}", hint="Write it like 1.5, without a unit."
        )

    def is_plain(self, text: str) -> bool:
        """Whether cells with only these characters can be read all at once."""
        return bool(re.fullmatch("[-+0-9.eE]*" if self.is_sure and self.point == "." else "[-+0-9]*", text))

    def _check_point(self, cell: str, point: str) -> None:
        self.is_sure |= bool(point) and not re.fullmatch(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}", cell)
        self.point = self.point or point
        if point not in ("", self.point):
            message = f"it is not clear which sign is the decimal point in {quote(cell)}, for {self.field.name}"
            raise PgmcountError(message, hint="Use one sign in the whole column, and none between thousands.")

    def finish(self, place: Place) -> None:
        """Say so where the sign is not the usual one for this separator, and could stand between thousands."""
        if self.point and not self.is_sure and self.point != ("," if self.separator == ";" else "."):
            message = f"in {self.field.name}, 1{self.point}500 could be one and a half, or fifteen hundred"
            if self.point == ",":
                raise PgmcountError(message, place, "Use a decimal point, and no sign between thousands.")
            warn(f"{message}; it is read as one and a half", place)


def found_columns(header: Iterable[str], fields: Sequence[Field]) -> dict[int, list[int]]:
    """For each field that a header has, its positions there. An exact name goes before one in another letter case."""
    names, header = Names([field.name for field in fields]), list(header)
    found: defaultdict[int, list[int]] = defaultdict(list)
    for position, text in enumerate(header):
        if (n := names.find(text)) is not None:
            found[n].append(position)
    return {n: [p for p in some if header[p] == fields[n].name] or some for n, some in found.items()}


def positions(header: Sequence[str], fields: Sequence[Field], place: Place) -> list[int]:
    if not header:
        raise PgmcountError("the data are empty", place, "Their first line names the nodes.")
    found = found_columns(header, fields)
    if absent := [field.name for n, field in enumerate(fields) if n not in found]:
        others = [text for p, text in enumerate(header) if [p] not in found.values()] or header
        message = f"the data have no column for {plural(len(absent), 'node')}: {listing(absent)}"
        raise PgmcountError(message, place, suggest(absent[0], others, "columns"))
    if twice := [fields[n].name for n, some in found.items() if len(some) > 1]:
        raise PgmcountError(f"there are two columns for {twice[0]}", place, "Rename or remove one of them.")
    return [found[n][0] for n in range(len(fields))]
