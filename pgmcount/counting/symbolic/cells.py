"""Cells: the parts of a plate in which every node keeps its parents in the same way."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy

from pgmcount.counting.symbolic import sums
from pgmcount.counting.symbolic.algebra import Formula, Several, plain
from pgmcount.counting.symbolic.arrays import Arrays, Piece, Target, domains, size_of, targets
from pgmcount.counting.symbolic.guards import Guards
from pgmcount.counting.symbolic.regions import Limit, partition, walks
from pgmcount.declaration.entries import Entry, Reference
from pgmcount.families.base import Sizes


class Run(NamedTuple):
    """Parents that lie in one piece of an array."""

    piece: Piece
    limits: tuple[Limit, ...]


class Kept(NamedTuple):
    reference: Reference
    target: Target
    runs: tuple[Run, ...]

    def __str__(self) -> str:
        """The parents that are left, in the words of the file where none is lost."""
        texts = []
        for run in self.runs:
            ends = dict(zip(self.target.ranges, (limit[1:3] for limit in run.limits), strict=True))
            if all(ends[n] == self.target.ends[n] for n in ends):
                return self.reference.text
            texts.append(element(self.reference.name, [ends.get(n, pair) for n, pair in enumerate(self.target.ends)]))
        return ", ".join(texts)


def element(name: str, ends: list[tuple[Formula, Formula]]) -> str:
    def short(expr: Formula) -> str:
        text = str(plain(expr)).replace(" ", "").replace("**", "^")
        positive, negative = sympy.Add.make_args(expr), text.startswith("-")
        if negative and len(positive) > 1:  # M - w, not -w + M
            text = "+".join(sorted(map(short, positive), key=lambda term: term.startswith("-"))).replace("+-", "-")
        return text

    subscripts = [short(low) if low == high else f"{short(low)}..{short(high)}" for low, high in ends]
    return f"{name}[{','.join(subscripts)}]" if subscripts else name


@dataclass(frozen=True, eq=False)
class Cell:
    entry: Entry
    guards: Guards
    parents: tuple[Kept, ...] = ()

    def _runs(self) -> Iterator[tuple[Formula, Formula, tuple[Limit, ...]]]:
        for kept in self.parents:
            for run in kept.runs:
                states, dimensions = run.piece.size_at(kept.target.point)
                yield states, dimensions, run.limits

    @cached_property
    def arcs(self) -> Formula:
        return sympy.Add(*(sums.total(1, limits) for _, _, limits in self._runs()))

    @cached_property
    def sizes(self) -> Sizes:
        runs = list(self._runs())
        states, dimensions = size_of(self.entry)
        return Sizes(
            states=states,
            several=Several(states),
            dimensions=dimensions,
            rows=sympy.Mul(*(sums.product(size, limits) for size, _, limits in runs)),
            dummies=sympy.Add(*(sums.total(size - 1, limits) for size, _, limits in runs)),
            scores=sympy.Add(*(sums.total(Several(size), limits) for size, _, limits in runs)),
            covariates=sympy.Add(*(sums.total(width, limits) for _, width, limits in runs)),
        )


def cells(entry: Entry, arrays: Arrays) -> list[Cell]:
    found = [Cell(entry, domain) for domain in domains(entry)]
    for reference in entry.parents:
        found = [part for cell in found for part in _split(cell, reference, arrays)]
    return found


def _split(cell: Cell, reference: Reference, arrays: Arrays) -> Iterator[Cell]:
    # Sharing tells patterns apart by their runs, so there a run may not be empty.
    tight = cell.entry.share is not None
    for target in targets(reference, cell.entry, cell.guards):
        context = cell.guards + target.case
        found = [
            (Run(piece, walk.limits), walk.guards)
            for piece in arrays.reached_by(reference)
            for walk in walks(target.axes, target.listed + piece.contains(target.point), context, tight)
        ]
        for guards, live in partition(context, [guards for _, guards in found]):
            if live or reference.loose or reference.needs or target.ranges:  # else it is a fault
                kept = Kept(reference, target, tuple(found[n][0] for n in live))
                yield Cell(cell.entry, guards, (*cell.parents, kept))
