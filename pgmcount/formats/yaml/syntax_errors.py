"""Turning the YAML parser's errors into messages that name the cause, and where possible show the mended line."""

from __future__ import annotations

import re
from collections.abc import Iterator

import yaml

from pgmcount.errors import PgmcountError, Place, Source
from pgmcount.language import document

Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_LONGEST_MENDED_LINE = 2000
_KEY_THAT_TAKES_INDICES = re.compile(
    r"(?i)[{,]\s*(?:parents|for|share|states|probability|score|break|cumulative|mean|variance):\s+(?=[^\"'\s])"
)
_START_OF_FLOW = re.compile(r":\s+[\[{]|^\s*- [\[{]")
_INDEXED_NAME_IN_FLOW = re.compile(r"(?<=[\[{,:])(\s*)([^\s\[\]{},:\"'][^\[\]{},:\"]*\[[^\]\"]*\])(?=\s*[,:\]}])")
_NAME_WITH_SPECIAL_START = re.compile(r"(?<=[\[{,])(\s*)([>|%@`?][^,:\]}\"]*)")


def syntax_error(error: yaml.MarkedYAMLError, source: Source) -> PgmcountError:
    """Our error for one that the parser raised in this source."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    places = [Place(source, mark.line + 1, mark.column + 1) for mark in marks] or [Place(source)]
    noticed_at, begun_at = places[0], places[-1]
    if known_cause := _stray_character(source, noticed_at) or _mendable_line(source, noticed_at):
        return known_cause

    message = f"this is not valid YAML: {error.problem}"
    context = error.context or ""
    general_hint = "Check the indentation, and that each key has a colon and a space after it."
    if "simple key" in context:
        return PgmcountError(message, begun_at, general_hint)
    if "flow" in context or "quoted" in context:
        hint = "Close each bracket and quote that opens here, and put commas between the items."
        return PgmcountError(message, begun_at, hint)
    return PgmcountError(message, noticed_at, general_hint)


def _stray_character(source: Source, place: Place) -> PgmcountError | None:
    line = source.line(place.line)
    indentation = line.removesuffix(line.lstrip())
    if "\t" in indentation:
        hint = "Write:\n" + line.replace("\t", "    ") if line.strip() else "Empty this line."
        return PgmcountError("YAML does not allow a tab here; indent with spaces", place, hint)
    if fence := re.search(r"^ *```", source.text, re.MULTILINE):
        return PgmcountError("``` is Markdown, not YAML", source.place(fence.start()), "Remove the lines that have it.")
    if blank := re.search(r"(?:^ *|:)([\xa0\u2007\u202f\u3000])", source.text, re.MULTILINE):
        hint = "It comes with text from web pages. Replace each by a plain space."
        return PgmcountError("this is a no-break space, not a space", source.place(blank.start(1)), hint)
    return None


def _mendable_line(source: Source, place: Place) -> PgmcountError | None:
    line = source.line(place.line)
    if len(line) >= _LONGEST_MENDED_LINE or _parses(line):
        return None
    for cause, mended in _repairs(line):
        if mended != line and _parses(mended):
            return PgmcountError(cause, place, f"Write: {mended.strip()}")
    return None


def _parses(line: str) -> bool:
    try:
        list(yaml.parse(line, Loader))
    except yaml.YAMLError:
        return False
    return True


def _repairs(line: str) -> Iterator[tuple[str, str]]:
    """Things that people type and YAML does not allow, each with the line as it should be."""
    yield "inside { }, a colon needs a space after it", re.sub(r":(?=[,}\]])", ": ", line)

    brackets = "inside [ ] or { }, YAML takes the brackets of an index for a list"
    yield brackets, re.sub(r"(?i)^(\s*parents\s*:\s*)\[(.*)\](\s*(#.*)?)$", r"\1\2\3", line)
    values_quoted = _with_indexed_values_quoted(line)
    yield brackets, values_quoted
    yield brackets, _with_indexed_names_quoted(values_quoted)

    yield "a name that starts with this character needs quotes", _NAME_WITH_SPECIAL_START.sub(r'\1"\2"', line)
    yield "text with a colon or a special character needs quotes", re.sub(r"^([^:]*:\s+)([^\"\[{]*)$", r'\1"\2"', line)


def _with_indexed_values_quoted(line: str) -> str:
    """``{parents: [x[i], y]}`` becomes ``{parents: "x[i], y"}``."""
    starts = [match.end() for match in _KEY_THAT_TAKES_INDICES.finditer(line)]
    for start in reversed(starts):  # from the right, so that the other offsets stay true
        rest = document.quote_value(line, start)[start:]
        has_index = rest.startswith('"') and re.search(r"\w\[", rest.split('"')[1])
        if has_index:
            line = line[:start] + re.sub(r'^"\[([^"]*)\]"', r'"\1"', rest)
    return line


def _with_indexed_names_quoted(line: str) -> str:
    """``weights: {x[i]: 1}`` becomes ``weights: {"x[i]": 1}``."""
    opening = _START_OF_FLOW.search(line)
    if not opening:
        return line
    start = opening.end() - 1
    mended = line[:start]
    for part in re.split(r'("[^"]*")', line[start:]):
        mended += part if part.startswith('"') else _INDEXED_NAME_IN_FLOW.sub(r'\1"\2"', part)
    return mended
