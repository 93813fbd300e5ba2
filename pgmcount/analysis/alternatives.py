"""The counts that a network's own is set against: of full tables on its nodes, and after each reduction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.counting.tally import Tally
from pgmcount.declaration import reductions
from pgmcount.errors import PgmcountError, note
from pgmcount.families import Table
from pgmcount.families.base import Amount, Sizes
from pgmcount.families.values import Values
from pgmcount.network import Network


@dataclass(frozen=True)
class Baselines:
    """What a network's nodes would cost as full tables. These counts ignore ``fixed``, ``zeros`` and ``hidden``.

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

    Where a reduction would give a faulty network, its count has neither a formula nor a value.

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
    """Counts variants of ``net``, whose own count is ``parameters``. No network is counted twice."""

    def __init__(self, net: Network, parameters: Count) -> None:
        self.net = net
        self._counts = {net: parameters}  # a reduction that changes nothing gives back the network itself

    def baselines(self, own_counts: Tally) -> Baselines:
        """The baselines. ``own_counts`` is the tally of the network itself, which knows its joint table."""
        entries = self.net.entries
        tables = self._count(lambda: self._with_full_tables(shared=False))

        has_gaussians = any(entry.family.continuous for entry in entries)
        joint = None if has_gaussians else own_counts.joint()

        has_sharing = any(entry.share for entry in entries)
        shared = self._count(lambda: self._with_full_tables(shared=True)) if has_sharing else tables
        return Baselines(joint, tables, shared)

    def what_if(self) -> WhatIf:
        return WhatIf(
            independent=self._count(lambda: self.net.localise(0)),
            localised=self._count(lambda: self.net.localise(1)),
            shared=self._count(self.net.share),
            sigmoid=self._count(lambda: self.net.parameterise("sigmoid")),
        )

    def _with_full_tables(self, shared: bool) -> Network:
        return self.net.with_entries(reductions.as_tables(self.net.entries, shared=shared))

    def _count(self, make_variant: Callable[[], Network]) -> Count:
        """The variant's free parameters, or an unknown count where making or counting it shows a fault."""
        try:
            variant = make_variant()
            if variant not in self._counts:
                self._counts[variant] = tally(variant).parameters()
        except PgmcountError as error:
            note(f"one of the comparisons is left out, since it would give a faulty network: {error.message}")
            return Count(None)
        return self._counts[variant]


class _Cells(Table):
    """A table that counts all its cells as parameters, the last of each row too."""

    def count(self, sizes: Sizes, values: Values) -> Amount:
        return sizes.states * sizes.rows


def count_table_cells(net: Network) -> Count:
    """The number of cells that it takes to store a full table for every node."""
    entries = reductions.as_tables(net.entries, shared=False, table=_Cells())
    return tally(net.with_entries(entries)).parameters()
