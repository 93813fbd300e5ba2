"""The changes that give a network fewer parameters, and the baselines that it is measured against."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry, Label, Reference, Span
from pgmcount.declaration.localise import Starts, array_starts, last_parents
from pgmcount.declaration.lookup import Lookup
from pgmcount.errors import PgmcountError, listing, quote, suggest
from pgmcount.families import BY_NAME, Table
from pgmcount.families.base import Family
from pgmcount.families.scope import squeezed
from pgmcount.language import document
from pgmcount.model.sets import plain_options
from pgmcount.priors import Prior

Entries = tuple[Entry, ...]


def refamilied(entry: Entry, family: Family) -> Entry:
    keeps_prior = entry.prior and entry.prior.kind == family.prior_kind
    return replace(entry, family=family, values={}, prior=entry.prior if keeps_prior else None)


def localise(entries: Entries, r: int) -> list[Entry]:
    if isinstance(r, bool) or not hasattr(r, "__index__") or r < 0:
        raise PgmcountError(f"a node cannot keep {r} parents", hint="Give a whole number, 0 or more.")
    starts = array_starts(entries)
    changed = [_localised(entry, int(r), starts) for entry in entries]
    return _with_labels_mended(entries, changed)


def _localised(entry: Entry, r: int, starts: Starts) -> Entry:
    if any(parent.subscripts for parent in entry.parents):
        kept = last_parents(entry, r, starts)
    else:
        kept = [(parent, parent) for parent in entry.parents[max(0, len(entry.parents) - r) :]]
    if len(kept) == len(entry.parents) and all(old is new for old, new in kept):
        return entry
    renamed = {entry.title: entry.title, entry.name: entry.name} | {old.text: new.text for old, new in kept}
    family = entry.family.with_parents(renamed, entry.values)
    return replace(refamilied(entry, family), parents=tuple(new for _, new in kept))


def _with_labels_mended(before: Entries, after: list[Entry]) -> list[Entry]:
    """A label's values may stand on one entry alone; where that one changed family, the others follow."""
    families = {
        old.share.key: new.family
        for old, new in zip(before, after, strict=True)
        if old.share and old.values and type(old.family) is not type(new.family)
    }
    return [refamilied(e, families[e.share.key]) if e.share and e.share.key in families else e for e in after]


def parameterise(entries: Entries, name: str) -> list[Entry]:
    usable = [key for key, family in BY_NAME.items() if family.parameterises]
    if document.fold(str(name)) not in usable:
        hint = f"{suggest(str(name), usable, 'choices')}" if name not in BY_NAME else f"Choose from {listing(usable)}."
        raise PgmcountError(f"tables cannot be parameterised as {quote(str(name))}", hint=hint)
    family = BY_NAME[document.fold(name)]()
    changes = type(family) is not Table
    return [refamilied(e, family) if changes and type(e.family) is Table else e for e in entries]


def share(entries: Entries) -> list[Entry]:
    lookup = Lookup(entries)
    free = [entry for entry in entries if not entry.share and entry.family.prior_kind]  # the others have no parameters
    groups = _alike([entry for entry in free if not entry.plate], lookup)
    labels = fresh_labels(entries)
    changed: dict[Entry, Entry] = {}
    for group in groups:
        if len(group) > 1:
            label = next(labels)
            agree = len({entry.prior for entry in group} - {None}) <= 1
            changed |= {e: replace(_shared(e, label), prior=e.prior if agree else None) for e in group}
    for entry in free:
        if entry.plate and not _shape_varies(entry, lookup):
            shared = _shared(entry, own_label(entry))
            changed[entry] = (
                replace(shared, prior=None) if entry.prior and entry.prior.names & entry.indices else shared
            )
    return [changed.get(entry, entry) for entry in entries]


def fresh_labels(entries: Entries) -> Iterator[Label]:
    taken = {entry.share.name for entry in entries if entry.share}
    return (Label(name) for n in count(1) if (name := f"set{n}") not in taken)


def own_label(entry: Entry) -> Label:
    """A label that no other entry has, even where two have one title."""
    return Label(f"{entry.title} {[(index, str(span)) for index, span in entry.plate]}", own=True)


def _shared(entry: Entry, label: Label) -> Entry:
    family, values = entry.family.structure_only(entry.values)
    return replace(entry, share=label, family=family, values=values)


def _shape_varies(entry: Entry, lookup: Lookup) -> bool:
    if entry.size_names & entry.indices or (entry.family.counts_values and entry.value_names & entry.indices):
        return True
    for parent in entry.parents:
        if any(affine.width(span).names & entry.indices for span in parent.subscripts if isinstance(span, Span)):
            return True
        moves = any(subscript.names & entry.indices for subscript in parent.subscripts)
        if moves and lookup.shape(parent, entry) is None:
            return True
    return False


def _alike(singles: Sequence[Entry], lookup: Lookup) -> Iterator[list[Entry]]:
    """Groups of nodes that can share a set."""
    shapes: defaultdict[Hashable, list[tuple[Entry, list[tuple[str, ...]]]]] = defaultdict(list)
    for entry in singles:
        parents = [lookup.shape(parent, entry) for parent in entry.parents]
        if None in parents or (entry.values and entry.family.counts_values):
            continue  # its zeros or its rules are its own
        sizes = [
            (shape.size, shape.width, _widths(p)) for shape, p in zip(parents, entry.parents, strict=True) if shape
        ]
        key = plain_options(entry.family), _references(entry), entry.fixed, entry.states.size, *sizes
        shapes[key].append((entry, [entry.states.names, *(shape.names for shape in parents if shape)]))
    for members in shapes.values():
        yield from _by_state_order(members)


def _references(entry: Entry) -> frozenset[Hashable]:
    """The ``reference`` option, by position and not by name."""
    positions = {squeezed(parent.text): n for n, parent in enumerate(entry.parents)}
    return frozenset((positions.get(squeezed(key), -1), states) for key, states in entry.family.reference.chosen)


def _widths(parent: Reference) -> tuple[object, ...]:
    return (*(affine.width(span) for span in parent.subscripts if isinstance(span, Span)), *parent.needs)


def _by_state_order(members: list[tuple[Entry, list[tuple[str, ...]]]]) -> Iterator[list[Entry]]:
    """The same states in another order cannot share, so such nodes form a group of their own."""
    groups: list[tuple[list[Entry], dict[Hashable, tuple[str, ...]]]] = []
    for entry, states in members:
        orders: dict[Hashable, tuple[str, ...]] = {
            (position, frozenset(names)): names for position, names in enumerate(states)
        }
        group = next((g for g in groups if all(g[1].get(key, names) == names for key, names in orders.items())), None)
        if group is None:
            groups.append(group := ([], {}))
        group[0].append(entry)
        group[1].update(orders)
    return (entries for entries, _ in groups)


def as_tables(entries: Entries, shared: bool, table: Table = Table()) -> list[Entry]:
    """A full table on every node, as other tools count. Continuous nodes and their children keep their family."""
    continuous = {entry.name for entry in entries if entry.family.continuous}
    lookup, changed = Lookup(entries), []
    for entry in entries:
        sources = (source for p in entry.parents if p.name in continuous for source in lookup.sources(p))
        keeps = entry.family.continuous or any(source.family.continuous for source in sources)
        if (keeps or entry.family == table) and not entry.fixed and (shared or not entry.share):
            changed.append(entry)
        else:
            plain = refamilied(entry, entry.family if keeps else table)
            changed.append(replace(plain, fixed=False, share=entry.share if shared else None))
    return changed


def structure_only(entries: Entries) -> list[Entry]:
    stripped = [(entry, *entry.family.structure_only(entry.values)) for entry in entries]
    return [replace(entry, family=family, values=values) for entry, family, values in stripped]


def with_structural_zeros(entries: Entries) -> list[Entry]:
    labels = {entry.share.key for entry in entries if entry.share and entry.values}
    chosen = [e for e in entries if type(e.family) is Table and (e.values or (e.share and e.share.key in labels))]
    changed = {
        entry: replace(entry, family=Table(zeros="structural")) for entry in chosen if not entry.family.counts_values
    }
    return [changed.get(entry, entry) for entry in entries]


def with_prior(entries: Entries, prior: Prior) -> list[Entry]:
    """The prior on every entry that can take it, and has none of its own or through its label."""
    labels = {entry.share.key for entry in entries if entry.share and entry.prior}
    return [
        replace(e, prior=prior)
        if e.family.prior_kind == prior.kind and not e.prior and not (e.share and e.share.key in labels)
        else e
        for e in entries
    ]
