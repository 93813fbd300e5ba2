"""From a declaration to a checked model: all of it, or as much as is needed to find faults at any size."""

from __future__ import annotations

from collections import Counter

from pgmcount.declaration import infinite
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.declaration.trials import reach, trials
from pgmcount.errors import PgmcountError, Problems
from pgmcount.families.formula import FormulaFamily
from pgmcount.language.expressions import Env
from pgmcount.model.checks import check_values
from pgmcount.model.graph import Graph
from pgmcount.model.model import Model
from pgmcount.model.parameters import Parameters
from pgmcount.model.unroll import unroll

# A preview unrolls no more of a plate than this, so that a network loads at once at any size.
# Counting finds the faults that lie further in.
_USUAL_CAP = 256
_LARGEST_CAP = 2_000


def require_sizes(declaration: Declaration) -> None:
    """Refuse a declaration whose nodes cannot be listed, since a symbol has no value."""
    for_cuts = sorted(infinite.needed_symbols(declaration.entries))
    declaration.require(dict.fromkeys([*declaration.whole_symbols, *for_cuts]))


def compile_model(declaration: Declaration, parameters: Parameters = Parameters()) -> Model:
    """The whole model, checked. ``parameters`` are values that were fitted or drawn for it."""
    require_sizes(declaration)
    model = Model(declaration, unroll(declaration.entries, declaration.env), parameters)
    check_values(model)
    return model


def preview(declaration: Declaration, parameters: Parameters = Parameters()) -> Model:
    """The first nodes of every plate, checked; at trial sizes where symbols have no values.

    A fault that arises only at some sizes is no error until they are set, so one good trial is enough.
    """
    errors = []
    for env in trials(declaration, declaration.env) if declaration.missing else [declaration.env]:
        try:
            model = Model(declaration, capped_graph(declaration, env), parameters)
            check_values(model)
        except PgmcountError as error:
            errors.append(error)
        else:
            return model
    raise errors[0]


def capped_graph(declaration: Declaration, env: Env) -> Graph:
    """The first nodes of every plate, at these sizes."""
    entries = declaration.entries
    has_ranges = any(parent.is_range for entry in entries for parent in entry.parents)
    if not has_ranges and not any(entry.plate for entry in entries):
        return unroll(entries, env)
    enough_for_windows = min(2 * reach(entries, env) + 2, _LARGEST_CAP)
    return unroll(entries, env, max(_USUAL_CAP, enough_for_windows, len(entries)))


def check_reachable(declaration: Declaration) -> None:
    """Refuse a parent that is dropped from every node, whatever the symbols' values."""
    # A formula's node at the edge may stand apart under the same title, with dropped parents that are 0 in it.
    titles = Counter(entry.title for entry in declaration.entries if isinstance(entry.family, FormulaFamily))
    never_kept = {
        (entry, position)
        for entry in declaration.entries
        for position, parent in enumerate(entry.parents)
        if parent.loose and titles[entry.title] < 2
    }
    if not never_kept:
        return
    seen_to_drop: set[Entry] = set()
    for env in [*([] if declaration.missing else [declaration.env]), *trials(declaration, {})]:
        try:
            graph = capped_graph(declaration, env)
        except PgmcountError:
            return  # the parent may be inside just where the other fault arises
        for group in graph.groups:
            never_kept -= {(group.entry, position) for position, count in enumerate(group.kept) if count}
            if group.dropped:
                seen_to_drop.add(group.entry)
        if not never_kept or not graph.whole:
            return
    problems = Problems()
    for entry, position in never_kept:
        if entry in seen_to_drop:
            parent = entry.parents[position]
            message = f"the parent {parent.text} of {entry.title} is never inside the array {parent.name}"
            problems.add(PgmcountError(message, parent.place, "Mend its index, or remove it."))
    problems.raise_all()
