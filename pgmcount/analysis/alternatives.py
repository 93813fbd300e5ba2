"""The counts that a network's own is set against: of full tables on its nodes, and after each reduction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pgmcount.analysis.condensed import condense
from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.counting.tally import Tally
from pgmcount.counting.walk import walk_plain
from pgmcount.declaration import reductions, sharing
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.errors import PgmcountError, note
from pgmcount.families import Table
from pgmcount.families.base import Amount, Sizes


@dataclass(frozen=True)
class Baselines:
    """What a network's nodes would cost as full tables. These counts ignore ``fixed``, ``zeros`` and ``hidden``.

    A node with a formula gets a table of its own, unless it has a gaussian parent.

    Attributes
    ----------
    joint : Count or None
        The free parameters of one table over all the nodes. None where there are gaussian nodes.
    tables : Count
        The free parameters of the same graph with an unshared full table on every node, as other tools report.
    shared : Count
        The free parameters of the same graph with full tables that are shared as the network declares.
    """

    joint: Count | None
    tables: Count
    shared: Count


@dataclass(frozen=True)
class WhatIf:
    """A network's free parameters after each reduction, applied alone.

    Where a reduction would give a faulty network or is refused, its count has neither a formula nor a value.

    Attributes
    ----------
    independent : Count
        With no arcs: ``net.localise(0)``.
    localised : Count
        With only the last listed parent of each node: ``net.localise(1)``.
    shared : Count
        With one parameter set for each plate, and for single nodes of one shape: ``net.share()``.
    sigmoid : Count
        With a sigmoid in the place of every table: ``net.parameterise("sigmoid")``.
    """

    independent: Count
    localised: Count
    shared: Count
    sigmoid: Count


class Alternatives:
    """Counts variants of ``declaration``, whose own count is ``parameters``. A variant is kept only until counted."""

    def __init__(self, declaration: Declaration, parameters: Count) -> None:
        condensed = condense(declaration)
        self._declaration = condensed.declaration if condensed else declaration
        self._weights = condensed.weights if condensed else None
        self._parameters = parameters

    def baselines(self, own_counts: Tally) -> Baselines:
        """The baselines. ``own_counts`` is the tally of the network itself, which knows its joint table."""
        entries = self._declaration.entries
        tables = self._count(lambda: reductions.as_tables(entries, shared=False))

        has_gaussians = any(entry.family.continuous for entry in entries)
        joint = None if has_gaussians else own_counts.joint()

        has_sharing = any(entry.share for entry in entries)
        shared = self._count(lambda: reductions.as_tables(entries, shared=True)) if has_sharing else tables
        return Baselines(joint, tables, shared)

    def what_if(self) -> WhatIf:
        entries = self._declaration.entries
        return WhatIf(
            independent=self._count(lambda: reductions.localise(entries, 0)),
            localised=self._count(lambda: reductions.localise(entries, 1)),
            shared=self._count(lambda: sharing.share(entries)),
            sigmoid=self._count(lambda: reductions.parameterise(entries, "sigmoid")),
        )

    def table_cells(self) -> Count:
        """The number of cells that it takes to store a full table for every node."""
        return self._count(lambda: reductions.as_tables(self._declaration.entries, shared=False, table=_Cells()))

    def _count(self, make_entries: Callable[[], Sequence[Entry]]) -> Count:
        """The variant's free parameters, or an unknown count where making or counting it shows a fault."""
        try:
            variant = self._declaration.with_entries(make_entries())
            if variant is self._declaration:
                return self._parameters
            counts = walk_plain(variant, self._weights) if self._weights else tally(variant)
            assert counts is not None  # no reduction makes a plate or a range out of plain nodes
            return counts.parameters()
        except reductions.NoFamilyFits:
            return Count(None)
        except PgmcountError as error:
            note(f"one of the comparisons is left out, since it would give a faulty network: {error.message}")
            return Count(None)


class _Cells(Table):
    """A table that counts all its cells as parameters, the last of each row too."""

    def count(self, sizes: Sizes) -> Amount:
        return sizes.states * sizes.rows
