"""The reduction by sharing: one parameter set for each plate, and one for single nodes that are alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from pgmcount.declaration import affine
from pgmcount.declaration.entries import Entry, Label, Reference, Span
from pgmcount.declaration.lookup import Lookup
from pgmcount.declaration.reductions import without_numbers
from pgmcount.families.base import Family
from pgmcount.families.references import OWN, References
from pgmcount.families.scope import squeezed

StateNames = tuple[tuple[str, ...], ...]  # of a node, and then of each of its parents


def share(entries: Sequence[Entry]) -> list[Entry]:
    """The entries in the same order, each that can share with one label for all its nodes."""
    lookup = Lookup(entries)
    unshared = [entry for entry in entries if not entry.share and entry.family.prior_kind]
    labels = fresh_labels(entries)
    changed: dict[Entry, Entry] = {}
    for singles in _alike([entry for entry in unshared if not entry.plate], lookup):
        if len(singles) > 1:
            label = next(labels)
            priors_agree = len({entry.prior for entry in singles} - {None}) <= 1
            changed |= {entry: _shared(entry, label, priors_agree) for entry in singles}
    for entry in unshared:
        if entry.plate and not _shape_varies(entry, lookup):
            changed[entry] = _shared(entry, entry.own_label, not _prior_varies(entry))
    changed |= _without_label_indices(entries, lookup)
    return [changed.get(entry, entry) for entry in entries]


def _without_label_indices(entries: Sequence[Entry], lookup: Lookup) -> dict[Entry, Entry]:
    """The new entries where a label such as ``month[t % 12]`` can be the one label ``month``."""
    sharers_by_label: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.share and entry.family.prior_kind:
            sharers_by_label[entry.share.key].append(entry)

    changed = {}
    for sharers in sharers_by_label.values():
        if not any(map(has_indexed_label, sharers)) or any(_shape_varies(entry, lookup) for entry in sharers):
            continue
        if len(sharers) > 1 and not _are_one_shape(sharers, lookup):
            continue
        priors_agree = len({entry.prior for entry in sharers} - {None}) <= 1
        for entry in sharers:
            assert entry.share is not None
            changed[entry] = _shared(
                entry, entry.share._replace(subscripts=()), priors_agree and not _prior_varies(entry)
            )
    return changed


def has_indexed_label(entry: Entry) -> bool:
    """Whether the label of ``entry`` differs from node to node."""
    return entry.share is not None and any(subscript.names & entry.indices for subscript in entry.share.subscripts)


def _are_one_shape(entries: Sequence[Entry], lookup: Lookup) -> bool:
    return [len(alike) for alike in _alike(entries, lookup)] == [len(entries)]


def _prior_varies(entry: Entry) -> bool:
    return entry.prior is not None and not entry.prior.names.isdisjoint(entry.indices)


def fresh_labels(entries: Sequence[Entry]) -> Iterator[Label]:
    """Labels that none of the entries has."""
    taken = {entry.share.name for entry in entries if entry.share}
    return (Label(name) for number in count(1) if (name := f"set{number}") not in taken)


def without_references(family: Family) -> Family:
    """A family's options less ``reference``, which names nodes and so differs between entries that agree."""
    return replace(family, reference=References()) if family.reference.chosen else family


def _shared(entry: Entry, label: Label, keeps_prior: bool) -> Entry:
    blank = without_numbers(entry) if entry.has_values else entry
    return replace(blank, share=label, prior=entry.prior if keeps_prior else None)


def _shape_varies(entry: Entry, lookup: Lookup) -> bool:
    """Whether the nodes of a plate may need parameter sets of different shapes."""
    if entry.size_names & entry.indices:
        return True
    if entry.family.counts_values and entry.value_names & entry.indices:
        return True
    for parent in entry.parents:
        if any(affine.width(span).names & entry.indices for span in parent.subscripts if isinstance(span, Span)):
            return True
        moves = any(subscript.names & entry.indices for subscript in parent.subscripts)
        if moves and lookup.shape(parent, entry) is None:
            return True
    return False


def _alike(singles: Sequence[Entry], lookup: Lookup) -> Iterator[list[Entry]]:
    """Lists of single nodes that can share a set."""
    by_shape: defaultdict[Hashable, list[tuple[Entry, StateNames]]] = defaultdict(list)
    for entry in singles:
        if entry.values and entry.family.counts_values:
            continue  # its zeros or its rules are its own
        shape: list[Hashable] = [without_references(entry.family), _references(entry), entry.fixed, entry.states.size]
        state_names = [entry.states.names]
        for parent in entry.parents:
            parent_shape = lookup.shape(parent, entry)
            if parent_shape is None:
                break
            shape += parent_shape.size, parent_shape.width, _widths(parent)
            state_names.append(parent_shape.names)
        else:
            by_shape[tuple(shape)].append((entry, tuple(state_names)))
    for members in by_shape.values():
        yield from _by_state_order(members)


def _references(entry: Entry) -> frozenset[Hashable]:
    """The ``reference`` option, by position and not by name."""
    if not entry.family.reference.chosen:
        return frozenset()
    positions = {squeezed(parent.text): position for position, parent in enumerate(entry.parents)}
    return frozenset((positions.get(squeezed(name), OWN), states) for name, states in entry.family.reference.chosen)


def _widths(parent: Reference) -> tuple[object, ...]:
    """What decides how many parents a reference gives."""
    if not parent.subscripts:
        return parent.needs
    return (*(affine.width(span) for span in parent.subscripts if isinstance(span, Span)), *parent.needs)


@dataclass
class _Club:
    """Nodes that list the same states in the same order, wherever they have the same states."""

    entries: list[Entry] = field(default_factory=list)
    orders: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)  # by position and set of names


def _by_state_order(members: list[tuple[Entry, StateNames]]) -> Iterator[list[Entry]]:
    """The same states in another order cannot share, so such nodes form a list of their own."""
    clubs: list[_Club] = []
    club_of: dict[StateNames, _Club] = {}
    for entry, state_names in members:
        if state_names not in club_of:
            club_of[state_names] = _join(clubs, state_names)
        club_of[state_names].entries.append(entry)
    return (club.entries for club in clubs)


def _join(clubs: list[_Club], state_names: StateNames) -> _Club:
    """The first club that these orders of states agree with, or a new one."""
    orders: dict[Hashable, tuple[str, ...]] = {
        (position, frozenset(names)): names for position, names in enumerate(state_names)
    }
    for club in clubs:
        if all(club.orders.get(key, names) == names for key, names in orders.items()):
            club.orders |= orders
            return club
    clubs.append(_Club(orders=orders))
    return clubs[-1]
