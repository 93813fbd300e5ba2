"""Running the sampler's steps, parents first, on a stretch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmcount.families.scope import Cases
from pgmcount.sampling.steps import Step
from pgmcount.sampling.stream import Prefetched, Stream, Words, keys_of
from pgmcount.support.arrays import Column

Columns = dict[str, Column]
_FEW_ROWS = 2048  # with fewer, a node's time goes into calls and not into draws
_CELLS_AT_ONCE = 1 << 15


class Link(NamedTuple):
    """Nodes that are drawn one after another by the same step."""

    names: Sequence[str]
    parents: Sequence[Sequence[str]]  # for each position in the list of parents, every node's parent there
    keys: Words  # of each node's stream, of shape (nodes, 2)
    step: Step
    is_chain: bool = False  # whether some of the nodes are parents of others

    @classmethod
    def single(cls, name: str, parents: Sequence[str], seed: int, step: Step) -> Link:
        return cls([name], [[parent] for parent in parents], keys_of(seed, [name]), step)


def run(links: Sequence[Link], rows: range, columns: Columns, lead: tuple[Column, ...]) -> None:
    """Fill in the links' ``columns``, whose length is that of ``rows``. ``lead`` is as in `Cases`."""
    for link in links:
        has_vectors = columns[link.names[0]].ndim > 1
        if len(link.names) == 1 or len(rows) >= _FEW_ROWS or has_vectors:
            _node_by_node(link, rows, columns, lead)
            continue
        at_once = _CELLS_AT_ONCE // len(rows)
        for first in range(0, len(link.names), at_once):
            some = slice(first, first + at_once)
            names, parents = link.names[some], [at_position[some] for at_position in link.parents]
            draw = _in_turn if link.is_chain else _side_by_side
            draw(names, parents, link.step, Prefetched(link.keys[some], rows), columns, lead)


def _node_by_node(link: Link, rows: range, columns: Columns, lead: tuple[Column, ...]) -> None:
    for name, keys, *parents in zip(link.names, link.keys.tolist(), *link.parents, strict=True):
        cases = Cases([columns[parent] for parent in parents], len(rows), lead)
        link.step(cases, Stream(*keys), rows.start, columns[name])


def _in_turn(
    names: Sequence[str],
    parents: Sequence[Sequence[str]],
    step: Step,
    uniforms: Prefetched,
    columns: Columns,
    lead: tuple[Column, ...],
) -> None:
    """Draw the nodes of a chain, each from its own part of the numbers."""
    n = len(columns[names[0]])
    for position, (name, *own_parents) in enumerate(zip(names, *parents, strict=True)):
        step(Cases([columns[parent] for parent in own_parents], n, lead), uniforms, position * n, columns[name])


def _side_by_side(
    names: Sequence[str],
    parents: Sequence[Sequence[str]],
    step: Step,
    uniforms: Prefetched,
    columns: Columns,
    lead: tuple[Column, ...],
) -> None:
    """Draw nodes that do not depend on each other as one node, whose cases are theirs laid end to end."""
    first = columns[names[0]]
    states = np.empty((len(names), len(first)), first.dtype)
    joined = [np.concatenate([columns[parent] for parent in at_position]) for at_position in parents]
    cases = Cases(joined, states.size, tuple(np.tile(column, len(names)) for column in lead))
    step(cases, uniforms, 0, states.reshape(-1))
    for name, own in zip(names, states, strict=True):
        columns[name][:] = own
