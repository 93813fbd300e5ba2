"""The network file: from its tree to a declared network."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from pgmcount import priors
from pgmcount.declaration.entries import Entry, Label, Reference, Span, States
from pgmcount.declaration.reductions import own_label
from pgmcount.errors import PgmcountError, Place, Problems, Source, listing, placed, quote, warn
from pgmcount.families import BY_NAME, FAMILIES, Table
from pgmcount.families.base import Family, Given
from pgmcount.families.values import formulas
from pgmcount.formats.yaml import names as yaml_names
from pgmcount.formats.yaml import tree as yaml_tree
from pgmcount.language import document, expressions
from pgmcount.language.document import Item, Scalar
from pgmcount.language.expressions import Expr, Setting
from pgmcount.network import Network, check_setting
from pgmcount.version import FILE_VERSION

TOP_KEYS = {
    "version": "The version of the file format; 1 when absent.",
    "name": "The network's name.",
    "description": "Free text.",
    "symbols": "The names that expressions may use: a list, or a mapping to default values.",
    "defaults": "Entry keys for every entry that does not set them.",
    "nodes": "The entries: single nodes and plates, in any order.",
}
ENTRY_KEYS = {
    "description": "Free text.",
    "for": "The index ranges of a plate, ends included: i = 1..M, j = 1..i.",
    "states": "A list of names, or a size: 3, K, 1..K.",
    "parents": "A list, or one line with commas: x[i-1], u[1..M].",
    "family": "How the node depends on its parents; table when absent.",
    "share": "A label: nodes with one label use one set of parameters. true is a label of the entry's own.",
    "prior": "The distribution of the parameters: {dirichlet: 0.5}.",
    "hidden": "true: the node is never observed.",
    "fixed": "true: the parameters are not estimated, so they count 0.",
}
_FAMILY_KEYS = {family: [*family.options, *family.value_keys] for family in FAMILIES}
ALL_KEYS = dict.fromkeys([*ENTRY_KEYS, *(key for keys in _FAMILY_KEYS.values() for key in keys)])


def parse(source: Source, structure_only: bool) -> Network:
    return from_tree(yaml_tree.parse(source), Place(source), structure_only)


@dataclass
class _Draft:
    """An entry whose name is read. Its parents can be read once all the names are known."""

    key: Item
    own: dict[str, Item]
    complete: bool  # False where a key was unknown, so that what seems missing may be misspelt
    name: str = ""
    subscripts: tuple[Expr, ...] = ()
    plate: tuple[tuple[str, Span], ...] = ()


def from_tree(root: Item, place: Place | None, structure_only: bool) -> Network:
    _check_version(root)
    problems = Problems()
    top = document.fields(root, TOP_KEYS, "a network, with the key `nodes`", problems)
    if "nodes" not in top or not document.pairs(top["nodes"], "a mapping from names to entries"):
        hint = "The smallest network is:\nnodes:\n  Rain: {states: [no, yes]}"
        problems.add(PgmcountError("the network has no `nodes`", top["nodes"].place if "nodes" in top else place, hint))
        problems.raise_all()
    with problems:
        symbols = _symbols(top.get("symbols", Scalar("")))
        defaults = document.fields(top.get("defaults", Scalar("")), ALL_KEYS, "a mapping of entry keys", problems)
        name, description = (_text(top.get(key)) for key in ("name", "description"))
        reader = _EntryReader(symbols, defaults, structure_only, problems)
        entries = reader.entries(document.pairs(top["nodes"], ""))
    problems.raise_all()
    net = Network(tuple(entries), {key: value for key, (value, _) in symbols.items()}, name, description, place)
    for key, value in net.env.items():
        with problems, placed(symbols[key][1]):
            check_setting(net, key, value)
    problems.raise_all()
    return net


def _check_version(root: Item) -> None:
    """This comes first: a later version may have keys that this one does not know."""
    for key, value in document.pairs(root, "a network, with the key `nodes`"):
        if isinstance(key, Scalar) and document.fold(key.text) == "version":
            if not re.fullmatch(r"[1-9][0-9]{0,8}(\.0)?", text := document.text(value, "a version")):
                raise document.unexpected(value, "the version of the file format", f"Write version: {FILE_VERSION}")
            if float(text) > FILE_VERSION:
                message = f"the file has format version {text}, and this pgmcount reads up to {FILE_VERSION}"
                raise PgmcountError(message, value.place, "Upgrade pgmcount.")


def _text(item: Item | None) -> str:
    return "" if item is None or document.is_blank(item) else document.text(item, "text")


def _symbols(item: Item) -> dict[str, tuple[Setting | None, Place | None]]:
    blank = Scalar("")
    if isinstance(item, Scalar) and not document.is_null(item):
        pairs: list[tuple[Item, Item]] = [(Scalar(name.strip(), item.place), blank) for name in item.text.split(",")]
    elif isinstance(item, document.Items):
        pairs = [p for one in item.items for p in (one.pairs if isinstance(one, document.Pairs) else [(one, blank)])]
    else:
        pairs = document.pairs(item, "symbols")
    symbols: dict[str, tuple[Setting | None, Place | None]] = {}
    for key, value in pairs:
        name = document.text(key, "the name of a symbol")
        if not re.fullmatch(expressions.NAME, name):
            hint = "A symbol is letters, digits and _. Give values as {K: 3, M: 10}, with a space after each colon."
            raise PgmcountError(f"{quote(name)} cannot be a symbol", key.place, hint)
        if name in symbols:
            raise PgmcountError(f"the symbol {name} is repeated", key.place, "Keep one of the two.")
        symbols[name] = None if document.is_null(value) else _setting(value), value.place
    return symbols


def _setting(item: Item) -> Setting:
    numbers = []
    for one in document.items(item):
        with placed(one.place):
            expr = expressions.parse_freely(document.text(one, "a number"))
        if expr.names:
            raise document.unexpected(one, "a number as the symbol's value", "Write the expression where it is used.")
        numbers.append(expr.value({}))
    return numbers[0] if isinstance(item, Scalar) else tuple(numbers)


class _EntryReader:
    def __init__(self, symbols: Collection[str], defaults: Given, structure_only: bool, problems: Problems) -> None:
        self.symbols, self.defaults, self.structure_only, self.problems = symbols, defaults, structure_only, problems
        self.plain: set[str] = set()
        self.arrays: dict[str, int] = {}

    def entries(self, pairs: list[tuple[Item, Item]]) -> list[Entry]:
        drafts: list[_Draft] = []
        entries = []
        for key, value in pairs:
            with self.problems, placed(key.place):
                drafts += filter(None, [self.draft(key, value)])
        self.all_named = len(drafts) == len(pairs)
        commas = max((name.count(",") for name in self.plain), default=0)
        self.declared = yaml_names.Declared(self.plain, self.arrays, commas)
        for draft in drafts:
            with self.problems, placed(draft.key.place):
                entries.append(self.entry(draft))
        return entries

    def draft(self, key: Item, value: Item) -> _Draft | None:
        text = document.text(key, "the name of a node")
        if not text:
            raise PgmcountError("a node has no name")
        own = document.fields(value, ALL_KEYS, f"the keys of {text}, such as {{states: 2}}", self.problems)
        draft = _Draft(key, own, complete=len(own) == len(document.pairs(value, "")))
        try:
            self.name(draft, text)
        except PgmcountError:
            if draft.complete:
                raise
            return None  # the unknown key, which is reported, may be the cause
        return draft

    def name(self, draft: _Draft, text: str) -> None:
        verbatim = isinstance(draft.key, Scalar) and draft.key.verbatim
        ranges = draft.own.get("for") or (
            self.defaults.get("for") if _takes_default_plate(text, self.symbols) else None
        )
        if ranges and not document.is_blank(ranges):
            draft.plate = yaml_names.plate(ranges, self.symbols)
            draft.name, draft.subscripts = yaml_names.plate_name(text, [i for i, _ in draft.plate], self.symbols)
        else:
            draft.name, draft.subscripts = (text, ()) if verbatim else yaml_names.element(text, self.symbols)
        if not draft.subscripts:
            self.plain.add(text)
        elif (axes := self.arrays.setdefault(draft.name, len(draft.subscripts))) != len(draft.subscripts):
            message = f"the array {draft.name} has {axes} subscripts elsewhere, and {len(draft.subscripts)} here"
            raise PgmcountError(message, hint="Give the two arrays different names.")

    def entry(self, draft: _Draft) -> Entry:
        keys = {**self.defaults, **draft.own}
        indices = frozenset(index for index, _ in draft.plate)
        names = [*self.symbols, *indices] if indices else self.symbols
        kind = BY_NAME[document.keyword(keys["family"], BY_NAME, "family")] if "family" in keys else Table
        self.drop_unused(keys, draft, kind)
        # Each part is read on its own, so that one mistake does not hide another.
        parts: dict[str, object] = {"states": States()}
        with self.problems:
            parts["states"] = self.states(keys, draft, kind, names)
        parts["parents"] = parents = self.parents(keys.get("parents"), names, indices)
        with self.problems:
            parts["family"], parts["values"] = self.family(kind, keys, names, draft, parents)
        with self.problems:
            parts["prior"] = priors.read(keys["prior"], names) if "prior" in keys else None
        for key in ("hidden", "fixed"):
            with self.problems:
                parts[key] = key in keys and document.flag(keys[key])
        entry = Entry(
            name=draft.name,
            subscripts=draft.subscripts,
            plate=draft.plate,
            description=_text(keys.get("description")),
            place=draft.key.place,
            places={key: item.place for key, item in keys.items() if key != "for" or draft.plate},
            **parts,  # type: ignore[arg-type]
        )
        return self.shared(entry, keys.get("share"), names)

    def drop_unused(self, keys: dict[str, Item], draft: _Draft, kind: type[Family]) -> None:
        """A key that the family has no use for is an error in an entry, and skipped in the defaults."""
        for key in list(keys):
            if key == "prior":
                prior = priors.kind_of(keys[key])
                takes = [name for name, other in priors.PRIORS.items() if other.kind == kind.prior_kind]
                usable, what = prior.name in takes, f"a {prior.name} prior"
                hint = f"Its priors are: {listing(takes)}." if takes else "Remove it."
            elif key not in _FAMILY_KEYS[kind] and (key not in ENTRY_KEYS or (key == "states" and kind.continuous)):
                owners = [family.names[0] for family in FAMILIES if key in _FAMILY_KEYS[family]]
                usable, what = False, f"`{key}`"
                hint = f"Remove it, or add family: {' or '.join(owners)}." if owners else "Remove it."
            else:
                continue
            if not usable:
                item = keys.pop(key)
                if key in draft.own:
                    self.problems.add(PgmcountError(f"a {kind.names[0]} node has no use for {what}", item.place, hint))

    def states(self, keys: Given, draft: _Draft, kind: type[Family], names: Collection[str]) -> States:
        if "states" in keys:
            return yaml_names.states(keys["states"], names)
        if draft.complete and not kind.continuous:
            hint = "Add states: [no, yes], or their number: states: 2"
            raise PgmcountError(f"{document.text(draft.key)} has no `states`", draft.key.place, hint)
        return States()

    def parents(self, item: Item | None, names: Collection[str], indices: frozenset[str]) -> tuple[Reference, ...]:
        references = []
        for text, place in yaml_names.parent_texts(item, self.declared) if item and self.all_named else ():
            with self.problems:
                references.append(yaml_names.reference(text, place, self.declared, names, indices))
        return tuple(references)

    def family(
        self, kind: type[Family], keys: Given, names: Collection[str], draft: _Draft, parents: tuple[Reference, ...]
    ) -> tuple[Family, Given]:
        family, values = kind.configure(keys, names)
        if family.reference.chosen and "reference" not in draft.own:
            here = [document.text(draft.key), draft.name, *(parent.text for parent in parents)]
            family = replace(family, reference=family.reference.renamed({name: name for name in here}, cut=False))
        checked = family.structure_only(values) if self.structure_only else (family, values)
        for item in checked[0].numeric(checked[1]):
            for scalar, _ in formulas(item):
                document.expression(scalar, names)
        return family, values

    def shared(self, entry: Entry, item: Item | None, names: Collection[str]) -> Entry:
        if item is None:
            if entry.plate and (entry.values or entry.prior):
                message = f"each node of {entry.title} has parameters of its own, though they look alike. "
                warn(message + "Add `share: true` for one set, or `share: false` to keep it so", entry.place)
            return entry
        label: Label | bool = yaml_names.label(item, names)
        return replace(entry, share=own_label(entry) if label is True else label or None)


def _takes_default_plate(text: str, symbols: Collection[str]) -> bool:
    """A default `for` is for names with an index that is no symbol."""
    inside = text.partition("[")[2]
    return any(name not in symbols for name in re.findall(expressions.NAME, inside))
