"""Netica's DNET format, .dne."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Source, note, quote
from pgmcount.families import Deterministic
from pgmcount.families.scope import Numbered
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.tokens import C_COMMENTS, STRING, Scanner, numbers, words
from pgmcount.network import Network
from pgmcount.support.arrays import Floats

_IMPOSSIBLE = "@imposs"
_HEAD = r"(?:define\s+)?(\w+)(?:\s+(\w+))?\s*(?:\(([\w\s,]*)\))?\s*\{"


@dataclass
class _Object:
    kind: str
    name: str
    place: Place
    fields: dict[str, tuple[str, Place]] = field(default_factory=dict)
    parts: list[_Object] = field(default_factory=list)

    def words(self, key: str) -> list[str]:
        """A list's items. One that is left out between commas is empty."""
        text = self.fields[key][0] if key in self.fields else ""
        text = re.sub(r"\\\n\s*(\\\|)?", "", text)  # a string that goes on in the next line
        return words(
            re.sub(rf"({STRING})|,(?=\s*[,)])|\((?=\s*,)", lambda m: m[1] or f'{m[0]}""', text, flags=re.DOTALL)
        )

    def word(self, key: str) -> str:
        return "".join(self.words(key)).upper()


def recognises(start: str) -> bool:
    return bool(re.match(r"bnet\s+\w*\s*[{(]|define\s+\w+\s+\w+\s*[{(]", start))


def parse(source: Source, structure_only: bool) -> Network:
    scanner, builder = Scanner(source, C_COMMENTS, "// /*", STRING), Builder(source, structure_only)
    top = _Object("", "", Place(source))
    _read_into(top, scanner, {}, 0)
    nets = [part for part in top.parts if part.kind == "bnet"]
    if len(nets) != 1:
        raise PgmcountError(f"the file holds {len(nets)} networks (`bnet`)", Place(source), "Give each a file.")
    builder.name = nets[0].name
    nodes = [part for part in nets[0].parts if part.kind in ("node", "param")]
    for node in nodes:
        _declare(node, builder)
    for node in nodes:
        with builder.problems:
            if node.name not in builder.left_out:
                draft = builder.connect(node.name, node.words("parents"), node.place)
                with builder.values():
                    _fill(draft, node)
    return builder.network()


def _read_into(whole: _Object, scanner: Scanner, classes: dict[str, _Object], depth: int) -> None:
    if depth > limits.NESTING:
        raise PgmcountError(f"this is nested more than {limits.NESTING} deep", scanner.place)
    while not (scanner.take(r"\}") if depth else scanner.done):
        place = scanner.place
        if key := scanner.take(r"(\w+)\s*="):
            whole.fields[key[1].lower()] = _value(scanner), place
        elif not scanner.take(";"):
            head = scanner.need(_HEAD, "a field, an object or }")
            part = _Object(head[1].lower(), head[2] or "", place, _inherited(words(head[3] or ""), classes, place))
            _read_into(part, scanner, classes, depth + 1)
            if re.match(r"define\s", head[0]):
                classes[part.name] = part
            else:
                whole.parts.append(part)


def _inherited(names: list[str], classes: dict[str, _Object], place: Place) -> dict[str, tuple[str, Place]]:
    found: dict[str, tuple[str, Place]] = {}
    for name in names:
        if name not in classes or any(part.kind == "node" for part in classes[name].parts):
            raise unsupported(f"this inherits from {name}, which is not defined, or holds nodes", place)
        for key, value in classes[name].fields.items():
            if words(found.setdefault(key, value)[0]) != words(value[0]):
                raise unsupported(f"this inherits two values of `{key}`", place)
    return found


def _value(scanner: Scanner) -> str:
    """Up to the semicolon that is outside all braces."""
    start, depth = scanner.at, 0
    while True:
        end = scanner.need(rf'(?:{STRING}|[^;"{{}}]++)*+([;{{}}])', "a value and then ;")
        depth += {"{": 1, "}": -1, ";": 0}[end[1]]
        if depth < 0:
            scanner.at = end.start(1)
            raise scanner.unexpected(";")
        if end[1] == ";" and not depth:
            return scanner.text[start : end.start(1)]


def _declare(node: _Object, builder: Builder) -> None:
    kind = node.word("kind") or "NATURE"
    if kind in ("UTILITY", "CONSTANT", "ASSUME"):
        return builder.leave_out(node.name, "utility" if kind == "UTILITY" else "constant")
    if kind not in ("NATURE", "DECISION"):
        raise unsupported(f"{node.name} is a node of the kind {kind}", node.place)
    if any(word.strip("0.") for word in node.words("delays")):
        raise unsupported(f"{node.name} has links with a time delay", node.fields["delays"][1])
    builder.declare(node.name, _states(node), node.place).decision = kind == "DECISION"
    return None


def _states(node: _Object) -> Sequence[str]:
    levels, titles = node.words("levels"), node.words("statetitles")
    if node.word("discrete") == "FALSE":  # its levels are the ends of intervals
        levels = [f"{low} to {high}" for low, high in pairwise(levels)]
        if not levels and not node.words("states"):
            raise unsupported(f"{node.name} is continuous", node.place)
    lists = [names for names in (node.words("states"), titles, levels) if names]
    count = node.word("numstates")
    size = int(count) if re.fullmatch("[0-9]{1,9}", count) else len(node.words("states") or levels or titles)
    if any(len(names) != size for names in (node.words("states"), levels) if names):
        message = f"the states, levels and numstates of {node.name} are not equally many"
        raise PgmcountError(message, node.place, "Make them agree.")
    return next((names for names in lists if all(names) and len(set(names)) == len(names) == size), Numbered(size))


def _fill(draft: Draft, node: _Object) -> None:
    if draft.decision:
        return
    if "probs" in node.fields:
        draft.set_flat(_probabilities(draft, *node.fields["probs"]), node.fields["probs"][1])
        return
    if node.word("chance") == "DETERMIN":
        draft.family = Deterministic()
    if "functable" in node.fields:
        place = node.fields["functable"][1]
        draft.set_outcomes([_outcome(draft, node, word, place) for word in node.words("functable")], place)
    elif "equation" in node.fields:
        hint = "Choose Table > Equation to Table in Netica, and save again."
        raise PgmcountError(f"{node.name} is given only by an equation", node.fields["equation"][1], hint)


def _probabilities(draft: Draft, text: str, place: Place) -> Floats:
    name, size, count = draft.variable.name, draft.variable.size, draft.scope.rows
    if special := re.search(r"@undef|\*|#[0-9]+", text):
        raise PgmcountError(f"the table of {name} has {special[0]} in place of numbers", place, "Fill it in Netica.")
    found = numbers(text.replace(_IMPOSSIBLE, "1e999"), place, "(),")
    if not found.size or found.size not in (count * size, count * (size - 1)):
        return found
    rows = found.reshape(count, -1)
    impossible = np.isinf(rows).all(1) & (_IMPOSSIBLE in text)
    if rows.shape[1] < size:  # the last column is left out
        with np.errstate(all="ignore"):
            rows = np.column_stack([rows, np.maximum(1 - rows.sum(1), 0).round(15)])
    if impossible.any():
        note(f"the rows of {name} that are marked as impossible are taken as uniform", place)
        rows[impossible] = 1 / size
    return rows.ravel()


def _outcome(draft: Draft, node: _Object, word: str, place: Place) -> int:
    """A state's name, or # and its position, or a value among the node's levels."""
    if word == _IMPOSSIBLE:  # the parents never have these states, so any will do
        return 0
    if re.fullmatch("#[0-9]{1,9}", word) and int(word[1:]) < draft.variable.size:
        return int(word[1:])
    if not re.fullmatch(r"[-+.0-9]\S*", word) or "levels" not in node.fields:
        return draft.variable.position(word, place)
    value = numbers(word, place, "").sum()
    levels = numbers(re.sub("(?i)infinity", "1e999", node.fields["levels"][0]), place, "(),").tolist()
    if node.word("discrete") == "FALSE":
        matches = [
            n for n, ends in enumerate(pairwise(levels)) if min(ends) <= value < max(ends) or ends == (value,) * 2
        ]
        matches += [n for n, ends in enumerate(pairwise(levels)) if value == max(ends)]
    else:
        matches = [n for n, level in enumerate(levels) if level == value]
    if not matches or matches[0] >= draft.variable.size:
        raise PgmcountError(f"{quote(word)} is not among the levels of {node.name}", place, "Extend its levels.")
    return matches[0]
