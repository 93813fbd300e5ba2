"""YAML text as a tree. It is built from the parser's events, since a loader would turn `no` into False."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Source, quote
from pgmcount.language import document
from pgmcount.language.document import Item, Items, Pairs, Scalar

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD + name for name in ("str", "int", "float", "bool", "null", "map", "seq"))}
_UNPRINTABLE = re.compile("[^\t\n -~\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
# Word processors and web pages put these in, and YAML would take them for part of a name.
_ODD_INDENT = re.compile("^ *[\xa0\u2000-\u200b\u202f\u3000]", re.MULTILINE)


def parse(source: Source) -> Item:
    if match := _UNPRINTABLE.search(source.text):
        message = f"the character {match[0]!a} cannot stand in a network file"
        raise PgmcountError(message, source.place(match.start()), "Remove it, or save the file as plain text.")
    if match := _ODD_INDENT.search(source.text):
        message = f"this line is indented with the special space {match[0][-1]!a}"
        raise PgmcountError(message, source.place(match.end() - 1), "Type the indentation again with ordinary spaces.")
    try:
        return _Builder(source).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise PgmcountError(f"this is not valid YAML: {error}", Place(source)) from None


class _Builder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.next = _Loader(source.text).get_event
        self.anchors: dict[str, tuple[Item, int, int]] = {}  # the item, its size and its height
        self.size = 0  # of the tree so far, with aliases expanded
        self.deepest = 0
        self.repeated = 0

    def document(self) -> Item:
        self.next()
        if isinstance(self.next(), yaml.StreamEndEvent):
            return Scalar("", Place(self.source))
        root = self.item(self.next(), 0)
        self.next()
        while not isinstance(self.next(), yaml.StreamEndEvent):
            if not document.is_blank(extra := self.item(self.next(), 0)):
                raise PgmcountError("a second document begins here", extra.place, "Keep one network in a file.")
            self.next()
        return root

    def item(self, event: Any, depth: int) -> Item:
        place = Place(self.source, event.start_mark.line + 1, event.start_mark.column + 1)
        if type(event) is yaml.AliasEvent:
            return self.alias(str(event.anchor), place, depth)
        if event.tag not in _TAGS:
            raise PgmcountError(f"the tag {quote(event.tag)} means nothing here", place, "Remove it, or use quotes.")
        before, outer, self.deepest = self.size, self.deepest, depth
        self.size += 1
        if type(event) is yaml.ScalarEvent:
            item: Item = Scalar(event.value, place, bool(event.style or event.tag), event.tag == _STANDARD + "str")
        else:
            item = self.collection(event, place, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = item, self.size - before, self.deepest - depth
        self.deepest = max(outer, self.deepest)
        return item

    def collection(self, start: Any, place: Place, depth: int) -> Item:
        _check_depth(depth, place)
        inner = []
        while type(event := self.next()) not in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
            inner.append(self.item(event, depth))
        if type(start) is yaml.SequenceStartEvent:
            return Items(inner, place)
        return Pairs(_merged(list(zip(inner[::2], inner[1::2], strict=True))), place)

    def alias(self, name: str, place: Place, depth: int) -> Item:
        if name not in self.anchors:
            hint = f"Put &{name} on a value that ends before this line. A name that starts with * goes in quotes."
            raise PgmcountError(f"there is no anchor {quote(name)}", place, hint)
        item, size, height = self.anchors[name]
        self.size += size
        self.repeated += size
        self.deepest = max(self.deepest, depth + height)
        _check_depth(self.deepest, place)
        if self.repeated > limits.ALIAS_ITEMS:
            message = f"aliases repeat more than {limits.ALIAS_ITEMS:,} items"
            raise PgmcountError(message, place, "Use `share` or a plate for values that repeat.")
        return item


def _check_depth(depth: int, place: Place) -> None:
    if depth > limits.NESTING:
        raise PgmcountError(f"this is nested more than {limits.NESTING} deep", place, "A network needs far less.")


def _is_merge(key: Item) -> bool:
    return isinstance(key, Scalar) and key.text == "<<" and not key.quoted


def _merged(pairs: list[tuple[Item, Item]]) -> list[tuple[Item, Item]]:
    if not any(_is_merge(key) for key, _ in pairs):
        return pairs
    taken = {key.text for key, _ in pairs if isinstance(key, Scalar)}
    result = []
    for key, value in pairs:
        if not _is_merge(key):
            result.append((key, value))
            continue
        for other in document.items(value):
            for pair in document.pairs(other, "a mapping after <<"):
                if document.text(pair[0]) not in taken:
                    taken.add(document.text(pair[0]))
                    result.append(pair)
    return result


def _syntax_error(error: yaml.MarkedYAMLError, source: Source) -> PgmcountError:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    places = [Place(source, mark.line + 1, mark.column + 1) for mark in marks] or [Place(source)]
    line = source.line(places[0].line)
    if "\t" in line[: len(line) - len(line.lstrip())]:
        hint = f"Write:\n{line.replace(chr(9), '    ')}" if line.strip() else "Empty this line."
        return PgmcountError("YAML does not allow a tab here; indent with spaces", places[0], hint)
    if fence := re.search(r"^ *```", source.text, re.MULTILINE):
        return PgmcountError("``` is Markdown, not YAML", source.place(fence.start()), "Remove the lines that have it.")
    if blank := re.search(r"(?:^ *|:)([\xa0\u2007\u202f\u3000])", source.text, re.MULTILINE):
        hint = "It comes with text from web pages. Replace each by a plain space."
        return PgmcountError("this is a no-break space, not a space", source.place(blank.start(1)), hint)
    if len(line) < 2000 and not _parses(line):
        for cause, mended in _repairs(line):
            if mended != line and _parses(mended):
                return PgmcountError(cause, places[0], f"Write: {mended.strip()}")
    unclosed = (
        "flow" in (error.context or "") or "quoted" in (error.context or "") or "simple key" in (error.context or "")
    )
    hint = "Check the indentation, and that each key has a colon and a space after it."
    if unclosed and "simple key" not in (error.context or ""):
        hint = "Close each bracket and quote that opens here, and put commas between the items."
    return PgmcountError(f"this is not valid YAML: {error.problem}", places[-1] if unclosed else places[0], hint)


def _parses(line: str) -> bool:
    try:
        list(yaml.parse(line, _Loader))
    except yaml.YAMLError:
        return False
    return True


def _repairs(line: str) -> Iterator[tuple[str, str]]:
    """Things that people type and YAML does not allow, each with the line as it should be."""
    yield "inside { }, a colon needs a space after it", re.sub(r":(?=[,}\]])", ": ", line)
    brackets = "inside [ ] or { }, YAML takes the brackets of an index for a list"
    yield brackets, re.sub(r"(?i)^(\s*parents\s*:\s*)\[(.*)\](\s*(#.*)?)$", r"\1\2\3", line)
    mended = line
    for match in reversed(list(re.finditer(r"(?i)[{,]\s*(?:parents|for|share|states):\s+(?=[^\"'\s])", line))):
        whole = document.quote_value(mended, match.end())
        if whole[match.end()] == '"' and re.search(r"\w\[", whole[match.end() :].split('"')[1]):
            mended = re.sub(r'^"\[([^"]*)\]"', r'"\1"', whole[match.end() :]).join([whole[: match.end()], ""])
    yield brackets, mended
    indexed = r"(?<=[\[{,:])(\s*)([^\s\[\]{},:\"'][^\[\]{},:\"]*\[[^\]\"]*\])(?=\s*[,:\]}])"
    opening = re.search(r":\s+[\[{]|^\s*- [\[{]", mended)
    if opening:
        head, tail = mended[: opening.end() - 1], mended[opening.end() - 1 :]
        parts = re.split(r'("[^"]*")', tail)
        yield brackets, head + "".join(p if p.startswith('"') else re.sub(indexed, r'\1"\2"', p) for p in parts)
    special = r"(?<=[\[{,])(\s*)([>|%@`?][^,:\]}\"]*)"
    yield "a name that starts with this character needs quotes", re.sub(special, r'\1"\2"', line)
    yield "text with a colon or a special character needs quotes", re.sub(r"^([^:]*:\s+)([^\"\[{]*)$", r'\1"\2"', line)
