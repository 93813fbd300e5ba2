"""Replacing the names that another program cannot take, and restoring them.

The node ``x[1]`` with the states ``<5`` and ``ok`` is written as ``x_1`` with ``lt_5`` and ``ok``. A property of the
node records the changes, as percent-escaped pairs ``written:original``. The node's own pair always comes first::

    pgmcount_names = "x_1:x%5B1%5D,lt_5:%3C5"
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import quote, unquote

from pgmcount.families.scope import Variable

RECORD = "pgmcount_names"
_SIGNS_IN_WORDS = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt", "+": "plus"}
_START_OF_LONG_WORD = r"(?<![a-z])[a-z](?=[a-z]{3})"


def legal(names: Sequence[str], pattern: str, prefix: str) -> list[str]:
    """Replace the illegal names in a list.

    Parameters
    ----------
    names
        Distinct names.
    pattern
        Matches the legal names, which stay as they are.
    prefix
        A letter to put before a replacement that would be a keyword, or start with a digit.

    Returns
    -------
    list of str
        Distinct legal names, in the same order.
    """
    already_legal = {name for name in names if re.fullmatch(pattern, name)}
    taken = set(already_legal)
    last_suffix: dict[str, int] = {}  # by stem, so that many clashes do not each count up from 2
    legal_names = []
    for name in names:
        if name in already_legal:
            legal_names.append(name)
            continue
        stem = _identifier(name, pattern, prefix)
        replacement = stem
        while replacement in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            replacement = f"{stem}_{last_suffix[stem]}"
        taken.add(replacement)
        legal_names.append(replacement)
    return legal_names


def _identifier(name: str, pattern: str, prefix: str) -> str:
    """A name of ASCII letters, digits and underscores that resembles this one and matches the pattern."""
    spelt_out = re.sub(r"[<>]=?|\+", lambda sign: f" {_SIGNS_IN_WORDS[sign[0]]} ", name)
    without_accents = unicodedata.normalize("NFKD", spelt_out).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall("[A-Za-z0-9]+", without_accents))
    # Capitals are the last resort: some keywords are refused even inside a name.
    candidates = (stem, prefix + stem, prefix + stem.upper())
    return next(candidate for candidate in candidates if re.fullmatch(pattern, candidate) and candidate[:1].isalpha())


def record(original: Variable, written: Variable) -> str:
    """The text from which `restored` turns ``written`` back into ``original``. It is empty if they do not differ."""
    changed_states = [(new, old) for new, old in zip(written.states, original.states, strict=True) if new != old]
    if written.name == original.name and not changed_states:
        return ""
    pairs = [(written.name, original.name), *changed_states]
    return ",".join(f"{_escaped(new)}:{_escaped(old)}" for new, old in pairs)


def _escaped(name: str) -> str:
    text = quote(name, safe="", errors="surrogatepass")
    # Some readers look for their keywords anywhere, even in a string, so no long word may stay whole.
    return re.sub(f"{_START_OF_LONG_WORD}|~", lambda match: f"%{ord(match[0]):02X}", text)


def restored(written: Variable, record_text: str) -> Variable:
    """The variable with the original names that its record holds.

    The file may have been edited since we wrote it. A node or state that was renamed keeps its new name, and a
    damaged record is ignored.
    """
    pairs = []
    for pair in record_text.strip().split(","):
        halves = [unquote(half) for half in pair.split(":")]
        if len(halves) != 2 or "" in halves:
            return written
        pairs.append((halves[0], halves[1]))

    recorded_name, original_name = pairs[0]
    name = original_name if recorded_name == written.name else written.name
    original_states = dict(pairs[1:])
    states = tuple(original_states.get(state, state) for state in written.states)
    if len(set(states)) < len(states):
        return Variable(name, written.states, written.size)
    return Variable(name, states, written.size)
