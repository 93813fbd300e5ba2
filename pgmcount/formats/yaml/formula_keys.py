"""Whether an entry is written as a formula, and which of its own keys and of the defaults then apply."""

from __future__ import annotations

from dataclasses import replace

from pgmcount.errors import PgmcountError, Place, warn
from pgmcount.families.formula import DISCRETE_KEYS, GAUSSIAN_KEYS, FormulaFamily
from pgmcount.formats.yaml.keys import ENTRY_KEYS, FAMILY_KEYS
from pgmcount.language import document
from pgmcount.language.document import Item
from pgmcount.notation import BY_NAME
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


def is_formula(own: Given, defaults: Given) -> bool:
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
    return document.keyword(keys["family"], BY_NAME, "family") if "family" in keys else None


def applicable(own: Given, defaults: Given, title: str, place: Place | None) -> dict[str, Item]:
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
