"""The scanner of the formats that look like C: BIF, Hugin, DSC and Netica."""

from __future__ import annotations

import re
from functools import cache

import numpy as np

from pgmcount.errors import PgmcountError, Place, Source, quote
from pgmcount.support.arrays import Floats

STRING = r'"(?:[^"\\]|\\.)*+"'
C_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_LINE_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NUMERIC = re.compile(r"[-+0-9.eE\s]*")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})\s*", re.DOTALL)


class Scanner:
    """Matches patterns at a moving position. Comments are blanked first, so that offsets stay true."""

    def __init__(self, source: Source, comments: str, marks: str, string: str = _LINE_STRING) -> None:
        self.source = source
        self.text = source.text
        if any(mark in self.text for mark in marks.split()):
            blank = lambda match: match[0] if match[0][0] == '"' else re.sub(r"[^\n]", " ", match[0])  # noqa: E731
            self.text = re.sub(f"{string}|{comments}", blank, self.text, flags=re.DOTALL)
        self.at = _SPACE.match(self.text).end()  # type: ignore[union-attr]

    @property
    def done(self) -> bool:
        return self.at >= len(self.text)

    @property
    def place(self) -> Place:
        return self.source.place(min(self.at, max(len(self.text.rstrip()) - 1, 0)) if self.done else self.at)

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := _compiled(pattern).match(self.text, self.at):
            self.at = match.end()
        return match

    def need(self, pattern: str, wanted: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> PgmcountError:
        if self.done:
            return PgmcountError(f"the file ends where {wanted} should be", self.place, "It seems to be cut short.")
        found = self.text[self.at : self.at + 40].split()[0]
        cut = not re.search(r"[;}]", self.text[self.at :])
        hint = "The file seems to be cut short." if cut else "Look for a missing ; or bracket here, or just before."
        return PgmcountError(f"expected {wanted}, but found {quote(found)}", self.place, hint)


def unquote(token: str) -> str:
    """A name without its quotes. A backslash escapes only a quote and itself."""
    if len(token) < 2 or token[0] != '"' or token[-1] != '"':
        return token
    return re.sub(r'\\(["\\])', r"\1", token[1:-1])


def numbers(text: str, place: Place | None, separators: str = ",") -> Floats:
    """All the numbers in a stretch of text."""
    for separator in separators:
        text = text.replace(separator, " ")
    words = text.split()
    try:
        if _NUMERIC.fullmatch(text):
            return np.array(words, float)
    except ValueError:
        pass
    wrong = next(word for word in words if not _NUMBER.fullmatch(word))
    raise PgmcountError(f"expected a number, but found {quote(wrong)}", place, "Write it like 0.25 or 1e-3.")


def words(text: str) -> list[str]:
    """The names and strings in a list, however it is nested."""
    return [unquote(word) for word in re.findall(rf'{STRING}|[^\s,()"]+', text, re.DOTALL)]


def readings(text: str) -> list[list[str]]:
    """A list of names has commas, or blanks, or both between them. With commas, bare names may hold blanks."""
    blanks = [unquote(word) for word in re.findall(rf'{STRING}|[^\s,"]+', text)]
    if '"' in text:
        pieces = re.findall(rf'(?:{STRING}|[^,"])+', text)
        if any('"' in piece and not re.fullmatch(rf"\s*{STRING}\s*", piece) for piece in pieces):
            return [blanks]
        return [[unquote(piece.strip()) for piece in pieces if piece.strip()], blanks]
    intervals = [piece.strip() for piece in re.findall(r"(?:[(\[][^,]*,[^,]*?[)\]]|[^,])+", text)]  # such as (0, 9.5]
    return [[piece.strip() for piece in text.split(",") if piece.strip()], intervals, blanks]
