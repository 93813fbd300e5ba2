"""A network as the YAML that a person would have typed."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from pgmcount.declaration import affine
from pgmcount.declaration.entries import ZERO, Entry, Reference, States, loose_subscripts, subscripted
from pgmcount.declaration.lookup import Lookup
from pgmcount.errors import PgmcountError, warn
from pgmcount.formats.yaml import names as yaml_names
from pgmcount.language import document
from pgmcount.language.document import Array, Item, Items, Pairs, Scalar
from pgmcount.language.expressions import Expr, show
from pgmcount.model.filled import with_parameters
from pgmcount.network import Network
from pgmcount.version import FILE_VERSION

_WIDTH = 100
_PLAIN = r"(?:[\w(/+.<=]|-(?=[\w.(]))(?:[{0}]|\ (?=[{0}]))*"
_PLAIN_IN_FLOW = re.compile(_PLAIN.format(r"\w()/+.<=>%^*'\-"))
_PLAIN_IN_BLOCK = re.compile(_PLAIN.format(r"\w()/+.<=>%^*'\-\[\],;?"))


def dump(net: Network) -> str:
    net = _writable(net)
    top: dict[str, Any] = {"version": FILE_VERSION, "name": net.name, "description": net.description}
    top["symbols"] = {name: _setting(value) for name, value in net.symbols.items()}
    lines = [line for key, value in top.items() if value for line in _lines(Scalar(key), _tree(value), "")]
    lookup, names = Lookup(net.entries), _Names(net)
    lines.append("nodes:")
    for entry, key in zip(net.entries, names.keys(), strict=True):
        lines += _block(key, _tree(_keys(entry, lookup, names)), "  ")
    return "\n".join(lines) + "\n"


def _writable(net: Network) -> Network:
    """The network with the entries that a file cannot express taken apart into nodes."""
    apart = {net.node(name).entry for name in net.hidden_elements}
    apart |= {entry for entry in net.entries if not all(_expressible(parent, entry) for parent in entry.parents)}
    titles = Counter(entry.title for entry in net.entries if not entry.plate)
    apart |= {entry for entry in net.entries if entry.subscripts and titles[entry.title] > 1}
    return with_parameters(net, {}, apart) if apart else net


def _expressible(parent: Reference, entry: Entry) -> bool:
    return not parent.needs and set(parent.loose) <= set(loose_subscripts(parent.subscripts, entry.indices))


class _Names:
    """Names in a form that reads back as the same names."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.plain = {entry.name for entry in net.entries if not entry.subscripts}
        self.has_commas = any("," in name for name in self.plain)

    def keys(self) -> Iterator[Scalar]:
        axes = {entry.name: len(entry.subscripts) for entry in self.net.entries if entry.subscripts}
        used: set[str] = set()
        for entry in self.net.entries:
            text = entry.title
            while text in used:  # two parts of one array may both be x[i]
                text = text[:-1] + " ]"
            used.add(text)
            yield Scalar(text, verbatim=not entry.subscripts and not self._reads_back(text, axes))

    def _reads_back(self, text: str, axes: dict[str, int]) -> bool:
        try:
            name, subscripts = yaml_names.element(text, self.net.symbols)
        except PgmcountError:
            return False
        if not subscripts:
            return True
        numbered = not any(subscript.names for subscript in subscripts) and subscripted(name, subscripts) == text
        return numbered and axes.setdefault(name, len(subscripts)) == len(subscripts)

    def parents(self, entry: Entry) -> str | list[str]:
        texts = [parent.text for parent in entry.parents]
        line = ", ".join(texts)
        simple = not self.has_commas and _PLAIN_IN_BLOCK.fullmatch(line) and all(t == t.strip() for t in texts)
        return line if simple and all(text.count("[") == text.count("]") for text in texts) else texts


def _keys(entry: Entry, lookup: Lookup, names: _Names) -> dict[str, Any]:
    family = entry.family
    keys: dict[str, Any] = {
        "description": entry.description,
        "for": ", ".join(f"{index} = {span}" for index, span in entry.plate),
        "states": None if family.continuous else _states(entry.states),
        "parents": names.parents(entry) if entry.parents else None,
        "family": family.name if family.name != "table" else None,
        **{key: _tree(value) for key, value in family.settings().items()},
        "share": _share(entry),
        "prior": entry.prior and entry.prior.written(),
        "hidden": entry.hidden and "true",
        "fixed": entry.fixed and "true",
    }
    if getattr(family, "only_zeros", False):
        warn(f"the table of {entry.title} is written for its structural zeros; its other numbers mean nothing")
    values = {key: _keyed(v, entry, lookup) if key in family.row_keys else v for key, v in entry.values.items()}
    return {key: value for key, value in keys.items() if value} | values


def _setting(value: object) -> object:
    if isinstance(value, tuple):
        return [_setting(one) for one in value]
    return show(value) if isinstance(value, int | float | Fraction) else None


def _states(states: States) -> object:
    if states.infinite:
        return "inf"
    if len(states.names) == 1:
        return Items([Scalar(states.names[0], quoted=True, verbatim=True)])
    if states.names or states.first == ZERO:
        return list(states.names) or states.size
    return f"{states.first}..{affine.combine((1, states.first), (1, states.size), (-1, 1))}"


def _share(entry: Entry) -> object:
    label = entry.share
    if label is None:
        return "false" if entry.plate and (entry.values or entry.prior) else None
    if label.own:
        return "true"
    misread = not label.subscripts and (label.name.lower() in document.FLAGS or label.name.endswith("]"))
    return Scalar(str(label), verbatim=misread)


def _keyed(item: Item, entry: Entry, lookup: Lookup) -> Item:
    """Rows under their parents' states, where those are plain to read."""
    if isinstance(item, Array) and item.numbers.ndim > 2 and not entry.family.continuous:
        item = Array(item.numbers.reshape(-1, item.numbers.shape[-1]))
    if not isinstance(item, Array | Items) or not entry.parents:
        return item
    states = []
    for parent in entry.parents:
        sources = lookup.sources(parent)
        shape = None if parent.is_range else lookup.shape(parent, entry)
        if shape is None or any(source.states != sources[0].states for source in sources):
            return item
        states.append(shape.names or _numbers_of(sources[0].states))
    if np.prod([len(names) for names in states], dtype=float) != len(inner := document.items(item)):
        return item
    awkward = any("," in name or name != name.strip() for names in states for name in names)
    rows = zip(product(*states), inner, strict=True)
    if awkward and len(states) > 1:
        return Pairs([(Items([Scalar(name) for name in key]), row) for key, row in rows])
    return Pairs([(Scalar(", ".join(key)), row) for key, row in rows])


def _numbers_of(states: States) -> tuple[str, ...]:
    if states.size.names or states.first.names:
        return ()
    first = states.first.integer({})
    return tuple(map(str, range(first, first + states.size.integer({}))))


def _tree(value: Any) -> Item:
    if isinstance(value, Mapping):
        return Pairs([(Scalar(key), _tree(inner)) for key, inner in value.items()])
    if isinstance(value, list | tuple):
        return Items([_tree(inner) for inner in value])
    if isinstance(value, Expr):
        return Scalar(str(value))
    return document.from_python(str(value).lower() if isinstance(value, bool) else value)


def _scalar(scalar: Scalar, plain: re.Pattern[str]) -> str:
    if not scalar.text and not scalar.quoted:
        return ""
    if plain.fullmatch(scalar.text) and scalar.text != "<<" and not scalar.verbatim:
        return scalar.text
    text = json.dumps(scalar.text, ensure_ascii=False)
    text = re.sub("[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text)
    return f"!!str {text}" if scalar.verbatim and not scalar.quoted else text


def _numbers(numbers: Any) -> str:
    if isinstance(numbers, float):
        return repr(numbers).removesuffix(".0")
    return _numbers(numbers[0]) if len(numbers) == 1 else f"[{', '.join(map(_numbers, numbers))}]"


def _flow(item: Item) -> str:
    if isinstance(item, Scalar):
        return _scalar(item, _PLAIN_IN_FLOW)
    if isinstance(item, Array):
        return _numbers(item.numbers.tolist())
    if isinstance(item, Items):
        return f"[{', '.join(map(_flow, item.items))}]"
    return "{" + ", ".join(f"{_key(_flow(key))}: {_flow(value)}" for key, value in item.pairs) + "}"


def _key(text: str, indent: str | None = None) -> str:
    """YAML limits a key to 1,024 characters, unless it is marked."""
    if len(text.encode()) < 1000:
        return text
    return f"? {text} " if indent is None else f"? {text}\n{indent}"


def _inline(item: Item) -> str:
    return _scalar(item, _PLAIN_IN_BLOCK) if isinstance(item, Scalar) else _flow(item)


def _is_flat(item: Item) -> bool:
    if isinstance(item, Array):
        return sum(size > 1 for size in item.numbers.shape) <= 1 or len(item.numbers) == 1
    return isinstance(item, Scalar) or (isinstance(item, Items) and all(isinstance(i, Scalar) for i in item.items))


def _lines(key: Item, value: Item, indent: str) -> list[str]:
    """On one line where that is short, and always for a row of numbers; rows by key get a line each."""
    rows = (
        isinstance(value, Pairs) and isinstance(key, Scalar) and key.text in ("table", "outcomes") and indent == "    "
    )
    if _is_flat(value) or not rows:
        line = f"{indent}{_key(_inline(key), indent)}: {_inline(value)}".rstrip()
        if _is_flat(value) or len(line) <= _WIDTH:
            return [line]
    return _block(key, value, indent)


def _block(key: Item, value: Item, indent: str) -> list[str]:
    lines = [f"{indent}{_key(_inline(key), indent)}:"]
    if isinstance(value, Pairs):
        return lines + [line for inner, item in value.pairs for line in _lines(inner, item, indent + "  ")]
    return lines + [f"{indent}  - {_inline(item)}" for item in document.items(value)]
