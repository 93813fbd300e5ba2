"""Values that have an item for each parent: listed in order, or keyed by the parents as they are written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pgmcount.errors import PgmcountError, plural, quote, suggest
from pgmcount.families.scope import Listing, Scope, squeezed
from pgmcount.language import document
from pgmcount.language.document import Item, Items, Pairs, Scalar
from pgmcount.support.arrays import Floats


class ParentItem(NamedTuple):
    """What is written for one parent."""

    item: Item
    fills: bool = False  # it is one scalar for a whole range, and stands for all of this parent's numbers


def by_parent(item: Item, scope: Scope, key: str) -> list[ParentItem | None]:
    """The items under ``key``, one for each parent. A parent of one state needs none, and then has None."""
    parts = document.items(item)
    if isinstance(item, Pairs):
        by_listing = list(named_listings(item, scope, key))
    elif len(parts) == len(scope.parents):
        return [ParentItem(part) for part in parts]
    elif len(parts) == len(scope.listings):
        by_listing = list(zip(scope.listings, parts, strict=True))
    elif len(scope.listings) == 1:
        by_listing = [(scope.listings[0], item)]
    else:
        message = f"`{key}` has {plural(len(parts), 'item')}, but {scope.title} has {len(scope.parents)} parents"
        raise PgmcountError(message, item.place, "Give one for each parent, or a mapping from the parents' names.")
    by_position: dict[int, ParentItem] = {}
    for listing, value in by_listing:
        by_position |= spread(listing, value)
    for position, parent in enumerate(scope.parents):
        if position not in by_position and (parent.size > 1 or parent.dimensions):
            hint = "Add it; a parent that has no influence gets 0."
            raise PgmcountError(f"`{key}` has nothing for the parent {parent.name}", item.place, hint)
    return [by_position.get(position) for position in range(len(scope.parents))]


def named_listings(item: Item, scope: Scope, key: str) -> Iterator[tuple[Listing, Item]]:
    """The items of the mapping under ``key``, whose own keys are parents as they are written."""
    listings = {squeezed(listing.text): listing for listing in scope.listings}
    listings |= {listing.text: listing for listing in scope.listings}
    for name, value in document.pairs(item, f"a mapping from parents in `{key}`"):
        text = document.text(name)
        listing = listings.get(text) or listings.get(squeezed(text))
        if listing is None:
            hint = suggest(text, [listing.text for listing in scope.listings], "parents")
            raise PgmcountError(f"{quote(text)} in `{key}` is not a parent of {scope.title}", name.place, hint)
        yield listing, value


def spread(listing: Listing, item: Item) -> dict[int, ParentItem]:
    """The item of one listing, shared out among its parents, by their positions."""
    if not listing.is_range or isinstance(item, Scalar):
        return dict.fromkeys(listing.positions, ParentItem(item, fills=listing.is_range))
    parts = document.items(item)
    if len(parts) != len(listing.positions):
        message = f"{listing.text} is {plural(len(listing.positions), 'parent')}, but has {len(parts)} items here"
        raise PgmcountError(message, item.place, "Give an item for each parent, or one number for them all.")
    return dict(zip(listing.positions, map(ParentItem, parts), strict=True))


def keyed_by_parent(arrays: Sequence[Floats], scope: Scope) -> dict[str, object]:
    """An array for each parent, keyed as `by_parent` reads them."""
    keyed: dict[str, object] = {}
    for listing in scope.listings:
        if own := [arrays[position] for position in listing.positions]:
            keyed[listing.text] = own if listing.is_range else own[0]
    return keyed


def with_names(item: Item, names: Mapping[str, str]) -> Item:
    """An item whose keys name parents, with the new names that ``names`` gives them."""
    if isinstance(item, Items):
        return Items([with_names(part, names) for part in item.items], item.place)
    if not isinstance(item, Pairs):
        return item
    new_names = {squeezed(old): new for old, new in names.items()}
    pairs = []
    for key, value in item.pairs:
        if isinstance(key, Scalar):
            key = Scalar(new_names.get(squeezed(key.text), key.text), key.place)
        pairs.append((key, with_names(value, names)))
    return Pairs(pairs, item.place)
