"""The phrases that messages and hints are built from."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

# Control characters, line and paragraph separators, marks that turn the direction of text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_QUOTE = 60
_LONGEST_LINE = 450
_LONGEST_COMPARED = 200  # difflib's time can grow with the square of a word's length


def printable(text: str) -> str:
    """``text`` with its control characters spelt out, since they could otherwise steer a terminal."""
    return _UNPRINTABLE.sub(_escaped, text)


def abridged(line: str) -> str:
    """A ``line`` of a message as it is printed: `printable`, and without its middle if it would fill a screen."""
    line = printable(line)
    if len(line) <= _LONGEST_LINE:
        return line
    kept = _LONGEST_LINE // 3
    return f"{line[: 2 * kept]} ... {line[-kept:]}"


def _escaped(match: re.Match[str]) -> str:
    return ascii(match[0]).strip("'")


def quote(text: str) -> str:
    """A user's ``text`` as it stands inside a message: in quotes, and cut short if it is long."""
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - len("...")] + "..."
    return f"'{text}'"


def listing(names: Iterable[str], most: int = 8) -> str:
    """The first ``most`` of the ``names``, and the number of the others.

    >>> listing(["a", "b", "c", "d"], most=2)
    'a, b and 2 more'
    """
    names = list(names)
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def plural(count: int, noun: str) -> str:
    """A ``count`` with its ``noun``, which is given in the singular.

    >>> plural(1, "node"), plural(2000, "node")
    ('1 node', '2,000 nodes')
    """
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def suggest(word: str, known: Iterable[str], kind: str) -> str:
    """A hint for an unknown ``word``: the nearest of the ``known`` words, or else a list of them.

    ``kind`` says what the known words are, in the plural. Letter case does not count.

    >>> suggest("Stats", ["states", "parents"], "keys")
    "Did you mean 'states'?"
    """
    spellings = {name.casefold(): name for name in known}
    if not spellings:
        return f"There are no {kind}."
    nearest = difflib.get_close_matches(word[:_LONGEST_COMPARED].casefold(), spellings, n=1)
    if nearest:
        return f"Did you mean {quote(spellings[nearest[0]])}?"
    return f"The {kind} are: {listing(spellings.values(), most=20)}."
