"""Reading the named arrays under ``parameters``.

::

    parameters:
      bias: real
      A[a = 1..K, b = 1..K if b != a]: {kind: simplex, outside: 0}
"""

from __future__ import annotations

import re
from collections.abc import Collection

from pgmcount import priors
from pgmcount.declaration.parameters import KINDS, PRIORS_BY_KIND, ArrayEntry
from pgmcount.errors import PgmcountError, Problems, listing, placed, quote
from pgmcount.formats.yaml import indices
from pgmcount.formats.yaml.entries import free_text
from pgmcount.formats.yaml.keys import ARRAY_KEYS
from pgmcount.language import document, expressions, formulas
from pgmcount.language.document import Item, Pairs, Scalar
from pgmcount.notation.values import expressions_in
from pgmcount.priors import Prior

_KEY = re.compile(rf"\s*(?P<name>{expressions.NAME})\s*(?:\[(?P<ranges>.*)\])?\s*", re.DOTALL)
_KINDS_WITH_ROWS = ("simplex", "ordered")


def read(item: Item, symbols: Collection[str], structure_only: bool, problems: Problems) -> tuple[ArrayEntry, ...]:
    """Read ``parameters``.

    Parameters
    ----------
    item
        The mapping from each array's key to its kind, or to its own keys.
    symbols
        The network's symbols.
    structure_only
        Whether to forgive faults in the values.
    problems
        Collects the faults. The arrays are good only if it stays empty.
    """
    arrays: dict[str, ArrayEntry] = {}
    for key, value in document.pairs(item, "a mapping from names to kinds, such as {bias: real}"):
        with problems, placed(key.place):
            array = _array(key, value, symbols, structure_only)
            if array.name in arrays:
                raise PgmcountError(f"the parameter {array.name} is declared twice", hint="Rename one of the two.")
            arrays[array.name] = array
    return tuple(arrays.values())


def _array(key: Item, value: Item, symbols: Collection[str], structure_only: bool) -> ArrayEntry:
    title = document.text(key, "the name of a parameter")
    match = _KEY.fullmatch(title)
    if not match or match["name"] in formulas.KEYWORDS:
        hint = "Write a name of letters, digits and _, with a range for each index: w[1..K, 1..M]."
        raise PgmcountError(f"{quote(title)} cannot name a parameter", hint=hint)
    name = match["name"]
    if name in symbols:
        raise PgmcountError(f"the parameter {name} has the name of a symbol", hint="Rename one of the two.")
    axes, condition = ((), None) if match["ranges"] is None else indices.axes(match["ranges"], symbols)

    keys = document.fields(value, ARRAY_KEYS, "a kind") if isinstance(value, Pairs) else {"kind": value}
    if isinstance(value, Scalar) and re.fullmatch(f"[-+]?{expressions.DECIMAL}", value.text):
        hint = f"Write {name}: {{kind: real, values: {value.text}}}. A constant belongs under `symbols`."
        raise PgmcountError(f"the parameter {name} needs a kind, not a number", value.place, hint)
    if "kind" not in keys:
        raise PgmcountError(f"the parameter {name} has no `kind`", hint=f"Add one of: {listing(KINDS)}.")
    kind = document.keyword(keys["kind"], KINDS, "kind")
    if kind in _KINDS_WITH_ROWS and not axes:
        raise PgmcountError(f"{name} is of the kind {kind}, but has no index", hint=f"Write {name}[1..K].")
    if "outside" in keys and not axes:
        raise PgmcountError(f"{name} has no index, so nothing is outside it", keys["outside"].place, "Remove it.")
    fixed = "fixed" in keys and document.flag(keys["fixed"])
    if fixed and "values" not in keys and not structure_only:
        raise PgmcountError(f"{name} is fixed, but has no `values`", keys["fixed"].place, "Give its values.")

    return ArrayEntry(
        name,
        kind,
        axes,
        condition,
        values=_values(keys["values"], symbols, structure_only) if "values" in keys else None,
        prior=_prior(keys["prior"], kind, symbols) if "prior" in keys else None,
        fixed=fixed,
        outside=document.expression(keys["outside"], symbols) if "outside" in keys else None,
        description=free_text(keys.get("description")),
        place=key.place,
        places={field: item.place for field, item in keys.items()},
    )


def _values(item: Item, symbols: Collection[str], structure_only: bool) -> Item | None:
    """The values as they are typed, once their expressions are known to be sound. Their shape needs the sizes."""
    try:
        for scalar, _ in expressions_in(item):
            document.expression(scalar, symbols)
    except PgmcountError:
        if structure_only:
            return None
        raise
    return item


def _prior(item: Item, kind: str, symbols: Collection[str]) -> Prior:
    name = priors.kind_of(item).name
    if name not in PRIORS_BY_KIND[kind]:
        hint = f"Its priors are: {listing(PRIORS_BY_KIND[kind])}."
        raise PgmcountError(f"a parameter of the kind {kind} has no use for a {name} prior", item.place, hint)
    return priors.read(item, symbols)
