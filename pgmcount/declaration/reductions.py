"""Changes to the entries' parents, families and values. Each gives a list of the same length, in the same order.

An entry that does not change stays the same object. Sharing is in `sharing`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pgmcount.declaration.entries import Entry
from pgmcount.declaration.localise import Starts, array_starts, last_parents
from pgmcount.declaration.lookup import Lookup
from pgmcount.errors import PgmcountError, listing, quote, suggest
from pgmcount.families import Table
from pgmcount.families.base import Family
from pgmcount.language import document
from pgmcount.notation import BY_NAME, notation_of
from pgmcount.priors import Prior

Entries = tuple[Entry, ...]


def refamilied(entry: Entry, family: Family, **changes: object) -> Entry:
    """The entry with another family, and any other changes. It loses its values, and a prior that does not suit."""
    prior = entry.prior if entry.prior and entry.prior.kind == family.prior_kind else None
    return replace(entry, family=family, values={}, sets=None, prior=prior, **changes)  # type: ignore[arg-type]


def without_numbers(entry: Entry) -> Entry:
    """The entry without its values, but for what decides its count."""
    family, values = notation_of(entry.family).structure_only(entry.values)
    return replace(entry, family=family, values=values, sets=None)


def localise(entries: Entries, r: int) -> list[Entry]:
    """Let every node keep its last ``r`` listed parents."""
    if isinstance(r, bool) or not hasattr(r, "__index__") or r < 0:
        raise PgmcountError(f"a node cannot keep {r} parents", hint="Give a whole number, 0 or more.")
    starts = array_starts(entries)
    localised = [_localised(entry, int(r), starts) for entry in entries]
    return _with_labels_mended(entries, localised)


def _localised(entry: Entry, r: int, starts: Starts) -> Entry:
    if any(parent.subscripts for parent in entry.parents):
        kept = last_parents(entry, r, starts)
    else:
        kept = [(parent, parent) for parent in entry.parents[max(0, len(entry.parents) - r) :]]
    if len(kept) == len(entry.parents) and all(old is new for old, new in kept):
        return entry
    new_names = {entry.title: entry.title, entry.name: entry.name} | {old.text: new.text for old, new in kept}
    family = notation_of(entry.family).with_parents(new_names, entry.values)
    return refamilied(entry, family, parents=tuple(new for _, new in kept))


def _with_labels_mended(before: Sequence[Entry], after: list[Entry]) -> list[Entry]:
    """A label's values may stand on one entry alone. Where that one changed its family, the others follow."""
    new_families = {
        old.share.key: new.family
        for old, new in zip(before, after, strict=True)
        if old.share and old.has_values and type(old.family) is not type(new.family)
    }
    return [
        refamilied(entry, new_families[entry.share.key]) if entry.share and entry.share.key in new_families else entry
        for entry in after
    ]


def parameterise(entries: Entries, name: str) -> list[Entry]:
    """Give every ``table`` node the family of this name."""
    choices = [key for key, notation in BY_NAME.items() if notation.family_type.parameterises]
    if document.fold(str(name)) not in choices:
        hint = f"Choose from {listing(choices)}." if name in BY_NAME else suggest(str(name), choices, "choices")
        raise PgmcountError(f"tables cannot be parameterised as {quote(str(name))}", hint=hint)
    family = BY_NAME[document.fold(name)].family_type()
    if type(family) is Table:
        return list(entries)
    return [refamilied(entry, family) if type(entry.family) is Table else entry for entry in entries]


def as_tables(entries: Entries, shared: bool, table: Table = Table()) -> list[Entry]:
    """A full ``table`` on every node, as other tools count; with ``shared``, shared as declared.

    Continuous nodes and their children keep their family, since they can have no table.
    """
    continuous_names = {entry.name for entry in entries if entry.family.continuous}
    lookup = Lookup(entries if continuous_names else ())

    def has_continuous_parent(entry: Entry) -> bool:
        suspects = (parent for parent in entry.parents if parent.name in continuous_names)
        return any(source.family.continuous for parent in suspects for source in lookup.sources(parent))

    def as_table(entry: Entry) -> Entry:
        keeps_family = continuous_names and (entry.family.continuous or has_continuous_parent(entry))
        family = entry.family if keeps_family else table
        share = entry.share if shared else None
        if family == entry.family and share is entry.share and not entry.fixed:
            return entry
        return refamilied(entry, family, fixed=False, share=share)

    return [as_table(entry) for entry in entries]


def with_structural_zeros(entries: Entries) -> list[Entry]:
    """Let the cells that are 0 be no parameters, in every table that has values of its own or through its label."""
    labels_with_values = {entry.share.key for entry in entries if entry.share and entry.values}

    def gains_zeros(entry: Entry) -> bool:
        has_values = bool(entry.values) or (entry.share is not None and entry.share.key in labels_with_values)
        return type(entry.family) is Table and has_values and not entry.family.counts_values

    return [replace(entry, family=Table(zeros="structural")) if gains_zeros(entry) else entry for entry in entries]


def with_prior(entries: Entries, prior: Prior) -> list[Entry]:
    """Put the prior on every entry that can take it, and has none of its own or through its label."""
    labels_with_prior = {entry.share.key for entry in entries if entry.share and entry.prior}

    def takes_prior(entry: Entry) -> bool:
        has_prior = entry.prior is not None or (entry.share is not None and entry.share.key in labels_with_prior)
        return entry.family.prior_kind == prior.kind and not has_prior

    return [replace(entry, prior=prior) if takes_prior(entry) else entry for entry in entries]
