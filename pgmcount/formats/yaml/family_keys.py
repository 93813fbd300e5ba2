"""Which family an entry has, and which of its own keys and of the defaults then apply."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pgmcount import priors
from pgmcount.errors import PgmcountError, Place, Problems, listing, warn
from pgmcount.families.formula import DISCRETE_KEYS, GAUSSIAN_KEYS, FormulaFamily
from pgmcount.formats.yaml import foreign_words
from pgmcount.formats.yaml.keys import ENTRY_KEYS, FAMILY_KEYS, families_with
from pgmcount.language import document
from pgmcount.language.document import Item
from pgmcount.notation import BY_NAME
from pgmcount.notation.base import Notation
from pgmcount.notation.formula import FormulaNotation
from pgmcount.notation.values import Given

_FORMULA_KEYS = frozenset([*DISCRETE_KEYS, *GAUSSIAN_KEYS])
# The keys of an entry that are about parameters of its own, each with what a formula node does instead.
_INSTEAD = {
    "share": "Nodes share the `parameters` that their formulas name. Remove it.",
    "fixed": "Write it under `parameters`: p: {kind: probability, values: 0.5, fixed: true}",
    "prior": "Write it under `parameters`: w[1..M]: {kind: real, prior: {normal: 2}}",
    "sets": "Give `values` under `parameters`.",
}
_USABLE = frozenset([*ENTRY_KEYS, *FAMILY_KEYS[FormulaNotation]])


def chosen(own: Given, defaults: Given, name: Item, problems: Problems) -> tuple[type[Notation[Any]], dict[str, Item]]:
    """An entry's family, and the keys that it can use. Any other is an error in the entry, and skipped in the defaults.

    Parameters
    ----------
    own, defaults
        The entry's keys, and those under ``defaults``.
    name
        The entry's key under ``nodes``.
    problems
        Collects the faults after which the entry can still be read.
    """
    if _is_formula(own, defaults):
        return FormulaNotation, _formula_keys(own, defaults, document.text(name), name.place)
    keys = {**defaults, **own}
    notation = BY_NAME[_family(keys) or "table"]
    if notation is FormulaNotation:  # by default, but this entry has a table's keys
        notation = BY_NAME["table"]
    for key, item in list(keys.items()):
        error = _unusable(key, item, notation)
        if error:
            del keys[key]
            if key in own:
                problems.add(error)
    return notation, keys


def _unusable(key: str, item: Item, notation: type[Notation[Any]]) -> PgmcountError | None:
    """The error to report if the family has no use for this key."""
    family_type = notation.family_type
    if key == "prior":
        prior = priors.kind_of(item)
        suitable = [name for name, other in priors.PRIORS.items() if other.kind == family_type.prior_kind]
        if prior.name in suitable:
            return None
        subject = f"a {prior.name} prior"
        hint = f"Its priors are: {listing(suitable)}." if suitable else "Remove it."
    else:
        is_general = key in ENTRY_KEYS and not (key == "states" and family_type.continuous)
        if is_general or key in FAMILY_KEYS[notation]:
            return None
        subject = f"`{key}`"
        hint = _hint_for_unusable(key)
    return PgmcountError(f"a {family_type.names[0]} node has no use for {subject}", item.place, hint)


def _hint_for_unusable(key: str) -> str:
    owners = ["gaussian"] if key in GAUSSIAN_KEYS else families_with(key)
    if key == "where":
        return "It names the parts of a formula. Remove it, or add the formula."
    if owners == ["formula"]:
        return "A formula takes the place of a family. Remove one of the two."
    return f"Remove it, or add family: {' or '.join(owners)}." if owners else "Remove it."


def _is_formula(own: Given, defaults: Given) -> bool:
    """Whether an entry with these keys is a formula node. What it says itself counts before the defaults."""
    keys = {**defaults, **own}
    family = _family(keys)
    if family == "formula" and "family" in own:
        return True
    if _FORMULA_KEYS.isdisjoint(keys) and family != "formula":
        return False
    if not own.keys().isdisjoint(DISCRETE_KEYS):
        return "family" not in own
    if not own.keys().isdisjoint(GAUSSIAN_KEYS):
        return family == "gaussian"
    if not _USABLE.issuperset(own):  # it has another family's options or values
        return False
    if family == "gaussian":
        return "states" not in own and not keys.keys().isdisjoint(GAUSSIAN_KEYS)
    return "family" not in own and (family == "formula" or not keys.keys().isdisjoint(DISCRETE_KEYS))


def _family(keys: Given) -> str | None:
    return document.keyword(keys["family"], BY_NAME, "family", foreign_words.FAMILIES) if "family" in keys else None


def _formula_keys(own: Given, defaults: Given, title: str, place: Place | None) -> dict[str, Item]:
    """The keys of a formula node: its own, which must all be of use, and the defaults that are."""
    keys = {**defaults, **own}
    own_discrete = [key for key in own if key in DISCRETE_KEYS]
    is_gaussian = not own_discrete and _family(keys) == "gaussian"
    if is_gaussian:
        formulas = list(GAUSSIAN_KEYS)
        for key in formulas:
            if key not in keys:
                raise PgmcountError(f"{title} has no `{key}`", place, "Give both `mean` and `variance`, or neither.")
    else:
        formulas = own_discrete or [key for key in defaults if key in DISCRETE_KEYS]
        if not formulas:
            raise PgmcountError(f"{title} has no formula", place, f"Add one of: {', '.join(DISCRETE_KEYS)}.")
        if len(formulas) > 1:
            message = f"{title} has both `{formulas[0]}` and `{formulas[1]}`"
            raise PgmcountError(message, keys[formulas[1]].place, "Keep one of the two.")
    if is_gaussian and "dimensions" in keys:
        dimensions = keys.pop("dimensions")
        if document.text(dimensions, "a number") != "1":
            hint = "Write dimensions: 1, and a plate with a node for each dimension."
            raise PgmcountError("`mean` and `variance` are for a node of one dimension", dimensions.place, hint)

    usable = (_USABLE - _FORMULA_KEYS - _INSTEAD.keys()).union(formulas)
    if is_gaussian:
        usable -= {"states"}
    for key, item in keys.items():
        if key in own and key not in usable:
            hint = _INSTEAD.get(key, "Remove one of the two.")
            raise PgmcountError(f"a node with `{formulas[0]}` has no use for `{key}`", item.place, hint)
    return {key: item for key, item in keys.items() if key in usable}


def with_needed_parts(family: FormulaFamily, is_own: bool) -> FormulaFamily:
    """The family without the parts that it does not use, if they come from the defaults. Its own get a warning."""
    names = set[str]().union(*(formula.term.names for _, formula in family.formulas))
    for part in reversed(family.where):
        if part.name in names:
            names |= part.formula.term.names - set(part.indices)
    if not is_own:
        return replace(family, where=tuple(part for part in family.where if part.name in names))
    for part in family.where:
        if part.name not in names:
            warn(f"the formula does not use its part {part.name}", part.place)
    return family
