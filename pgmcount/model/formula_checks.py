"""The checks of formulas on loading: at the set sizes where those are small, and otherwise at trial sizes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.parameters import ArrayEntry
from pgmcount.declaration.trials import trials
from pgmcount.errors import PgmcountError, listing, warn
from pgmcount.families.formula import FormulaFamily
from pgmcount.families.scope import Cases, cases_at
from pgmcount.formulas import reach
from pgmcount.formulas.conditional import formula_at
from pgmcount.model.arrays import listed
from pgmcount.model.compile import capped_graph
from pgmcount.model.formula_rows import can_be_tried, check_rows, formula_groups
from pgmcount.model.graph import Group
from pgmcount.model.model import Model
from pgmcount.model.unroll import TooLarge, unroll
from pgmcount.support.arrays import Mask

_SMALL_SYMBOL = 12  # a symbol up to this keeps its value in a trial
_MODERATE_SYMBOL = 1_000  # likewise, in the trial that confirms a fault
_SMALL_PLATE = 5_000  # nodes
_SMALL_PLATE_WITH_RANGES = 300  # whose arcs may be the square of that
_REACH_CELLS = 4_000_000  # that are worked through to find the elements that no node reaches
_CELLS_FOR_A_GROUP = 50_000  # what setting one up costs, in those terms


def check_formulas(preview: Model) -> None:
    """Refuse the faults of formulas that show only when they are evaluated."""
    declaration = preview.declaration
    if not any(isinstance(entry.family, FormulaFamily) for entry in declaration.entries):
        return
    if not declaration.missing:
        model = _whole_if_small(preview)
        if check_rows(model) and model.graph.whole:
            return
    if _fault_at_trial_sizes(declaration, _SMALL_SYMBOL) is None:
        return
    # The formula may be meant for the set sizes alone. They have the last word, or as many of them as can be kept.
    whole = _whole_within_limits(preview)
    if whole is not None and check_rows(whole, any_arrays=True):
        return
    if fault := _fault_at_trial_sizes(declaration, _MODERATE_SYMBOL):
        raise fault


def _whole_within_limits(preview: Model) -> Model | None:
    """The whole model, if all its nodes and elements can be listed."""
    declaration = preview.declaration
    if declaration.missing:
        return None
    try:
        for name in preview.arrays:
            _ = preview.arrays[name]
        return Model(declaration, unroll(declaration.entries, declaration.env), preview.sources.parameters)
    except TooLarge:
        return None


def _whole_if_small(preview: Model) -> Model:
    """The model with all its nodes if they are few, and otherwise the preview."""
    declaration, env = preview.declaration, preview.sources.arrays.env
    if preview.graph.whole:
        return preview
    has_ranges = any(parent.is_range for entry in declaration.entries for parent in entry.parents)
    nodes_left = _SMALL_PLATE_WITH_RANGES if has_ranges else _SMALL_PLATE
    try:
        for entry in declaration.entries:
            if entry.plate:
                nodes_left -= len(listed(ArrayEntry(entry.name, "real", entry.plate), env, nodes_left))
        return Model(declaration, unroll(declaration.entries, env), preview.sources.parameters)
    except TooLarge:
        return preview


def _fault_at_trial_sizes(declaration: Declaration, largest_kept: int) -> PgmcountError | None:
    """The first fault, if every trial has one. On trial are the symbols that are unset or above ``largest_kept``."""
    large = {
        name: None
        for name in declaration.whole_symbols
        if isinstance(value := declaration.env.get(name), int) and value > largest_kept
    }
    on_trial = replace(declaration, symbols={**declaration.symbols, **large})
    first_fault = None
    for env in trials(on_trial, on_trial.env):
        try:
            model = _whole_if_small(Model(on_trial, capped_graph(on_trial, env)))
        except PgmcountError:
            continue  # the network does not exist at these sizes
        try:
            check_rows(model)
            return None
        except PgmcountError as fault:
            if large and not model.graph.whole:
                return None  # a plate did not shrink with the symbols, so they are not its sizes
            sizes = [f"{name} = {env[name]}" for name in on_trial.missing if isinstance(env[name], int)]
            first_fault = first_fault or _seen_at(fault, sizes)
    return first_fault


def _seen_at(fault: PgmcountError, sizes: list[str]) -> PgmcountError:
    """The fault, with the trial sizes in its messages."""
    if sizes:
        for error in fault.errors:
            error.message += f" (tried at {listing(sizes)})"
    return fault


def warn_of_unreached(preview: Model) -> None:
    """Warn of elements that no node needs, where the sizes are set and small enough to be sure of it."""
    if not preview.arrays or preview.declaration.missing:
        return
    model = _whole_if_small(preview)
    if not model.graph.whole:
        return
    small = filter(model.sources.arrays.is_small, model.arrays)
    reached = {name: np.zeros(len(model.arrays[name]), bool) for name in small}
    cells_left = _REACH_CELLS
    for groups in formula_groups(model).values():
        for group in reversed(groups):  # the last nodes tend to need the most
            names = [name for name in model.site(group).arrays if name in reached]
            if not all(reached[name].all() for name in names):
                cells_left -= _mark_group(model, group, reached, cells_left)
    for name, is_reached in reached.items():
        if not is_reached.all():
            array = model.arrays[name]
            elements = listing(map(array.element_name, np.flatnonzero(~is_reached).tolist()))
            advice = "Narrow its ranges, or mend the formula" + ("" if array.entry.fixed else ": all are counted")
            warn(f"no node uses {elements}, of {array.entry.title}. {advice}", array.entry.place)


def _mark_group(model: Model, group: Group, reached: dict[str, Mask], cells_left: int) -> int:
    """Mark what a group needs, and give the cells that it took. If it is too large, it may need all of its arrays."""
    site = model.site(group)
    scope = site.scope
    by_row = reach.depends_on_parents(group.entry)
    table_rows = scope.rows if by_row else 1
    n = len(group.nodes) * table_rows
    has_endless_rows = by_row and any(parent.dimensions for parent in scope.parents)
    if n * (1 + len(scope.parents)) <= cells_left and not has_endless_rows and can_be_tried(model, group):
        rows, table_row = np.divmod(np.arange(n), table_rows)
        states = cases_at(scope.shape, table_row).parents if by_row else [table_row] * len(scope.parents)
        columns = [
            np.ones((n, parent.dimensions)) if parent.dimensions else column
            for parent, column in zip(scope.parents, states, strict=True)
        ]
        cases = Cases(columns, n)
        cells = _CELLS_FOR_A_GROUP + n * formula_at(site, rows).cells_for_a_case(cases)
        if cells <= cells_left:
            reach.mark_reached(site, cases, rows, reached)
            return cells
    for name in reached.keys() & site.arrays.keys():
        reached[name][:] = True
    return 0
