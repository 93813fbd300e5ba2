"""The ancestral sampler: node by node, parents first, on blocks of rows."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pgmcount.data.columns import DRAW
from pgmcount.declaration import infinite
from pgmcount.errors import listing, note, placed, warn
from pgmcount.families.base import Parameters
from pgmcount.families.scope import Cases, every_row
from pgmcount.model.filled import with_parameters
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import Node
from pgmcount.network import Network, state_names
from pgmcount.sampling.drawing import Drawing, first_draw
from pgmcount.sampling.evidence import Evidence, Rejection
from pgmcount.sampling.request import Request
from pgmcount.sampling.steps import Columns, Link, Step, constant_step, input_step, run, step_for
from pgmcount.sampling.stream import Stream
from pgmcount.support.arrays import Column, Floats, narrowest

Drawn = Mapping[ParameterSet, Parameters]


@dataclass(frozen=True)
class Batch:
    """How to make the rows of some draws of the parameters."""

    first_draw: int
    links: list[Link]
    rejection: Rejection | None = None  # makes its nodes' columns first


class Sampler:
    """Any stretch of rows can be asked for, in any order and from any thread, and is always the same."""

    def __init__(self, request: Request) -> None:
        self.request, self.unrolled = request, request.net.unrolled
        self.draws = request.draws or 1
        for node in self.unrolled.order:
            state_names(node)
        blank = [one for one in self.unrolled.sets if one.parameters.numbers is None]
        _say_what_is_assumed(request, blank)
        self.drawing = Drawing([one for one in blank if not one.fixed], request.seed)
        self.evidence = Evidence(request) if request.given else None
        self.drawn_often = self.draws > 1 and bool(self.drawing.groups)
        if self.evidence and self.drawing.groups:
            note("the parameters are drawn from their priors; the evidence does not update them")
        self.per_batch = (
            self.drawing.batch(self.evidence.cells if self.evidence else 0) if self.drawn_often else self.draws
        )
        self._lock = threading.Lock()
        self._batches: dict[int, Batch] = {}
        if rejection := self.batch(0).rejection:  # so that every fault is met before any row is written
            rejection.evidence.refuse_contradictions(partial(self._table, self._first, 1))
            rejection.announce()

    @cached_property
    def _first(self) -> Drawn:
        return self.drawing.draw(0, min(self.per_batch, self.draws))

    @cached_property
    def network(self) -> Network:
        """The network with the first draw's values in it."""
        drawn = {one: first_draw(parameters) for one, parameters in self._first.items()}
        return with_parameters(self.request.net, drawn) if drawn else self.request.net

    def batch(self, number: int) -> Batch:
        with self._lock:
            if number not in self._batches:
                self._batches = {n: batch for n, batch in self._batches.items() if abs(n - number) == 1}
                self._batches[number] = self._make_batch(number)
            return self._batches[number]

    def _make_batch(self, number: int) -> Batch:
        first, evidence = number * self.per_batch, self.evidence
        draws = min(self.per_batch, self.draws - first)
        drawn = self.drawing.draw(number, draws) if number else self._first
        n = draws * self.request.n
        forced = [Link(name, (), Stream(0, 0), constant_step(state)) for name, state in self.request.do.items()]
        apart = {*self.request.do, *(node.name for node in (evidence.nodes if evidence else ()))}
        usual = list(self._links((node for node in self.unrolled.order if node.name not in apart), drawn, n))
        if not evidence:
            return Batch(first, [*forced, *usual])
        if evidence.plan:
            return Batch(first, [*forced, *evidence.posterior(partial(self._table, drawn, draws), n), *usual])
        tried = [*forced, *self._links(evidence.nodes, drawn, max(n, 1 << 16))]
        return Batch(first, usual, Rejection(evidence, tried, self.allocate))

    def _links(self, nodes: Iterable[Node], drawn: Drawn, n: int) -> Iterator[Link]:
        shared: dict[Hashable, Step] = {}
        for node in nodes:
            one = self.unrolled.set_of[node]
            key = id(drawn.get(one) or one.parameters), node.entry, *(n.variable[1:] for n in (node, *node.parents))
            if key not in shared:
                with placed(node.entry.place):
                    shared[key] = self._step(node, drawn.get(one), n * len(one.nodes))
            yield Link(
                node.name, tuple([p.name for p in node.parents]), Stream.of(self.request.seed, node.name), shared[key]
            )

    def _step(self, node: Node, drawn: Parameters | None, n: int) -> Step:
        family, given, scope = node.entry.family, self.unrolled.set_of[node].parameters, node.scope
        if drawn is not None:
            family.reference_states(scope)
            return step_for(family, drawn if self.drawn_often else first_draw(drawn), scope, n, self.drawn_often)
        return input_step(scope, n) if given.numbers is None else step_for(family, given, scope, n, False)

    def _table(self, drawn: Drawn, draws: int, node: Node) -> Floats:
        """Of shape (rows, states, draws); with one draw for them all where nothing is drawn."""
        one, family, scope = self.unrolled.set_of[node], node.entry.family, node.scope
        if one not in drawn:
            return self.unrolled.table(node)[..., None]
        parents = [np.tile(column, draws) for column in every_row(scope.shape).parents]
        cases = Cases(parents, draws * scope.rows, (np.repeat(np.arange(draws), scope.rows),))
        with placed(node.entry.place):
            return np.moveaxis(family.probabilities(drawn[one], scope, cases).reshape(draws, scope.rows, -1), 0, -1)

    @cached_property
    def layout(self) -> dict[str, tuple[np.dtype[Any], tuple[int, ...]]]:
        """Each column's type, and its shape after the rows, in the file's order."""
        found: dict[str, Any] = {DRAW: (narrowest(self.draws), ())} if self.request.draws else {}
        for name, node in self.unrolled.nodes.items():
            width = node.variable.dimensions
            found[name] = (np.dtype(float), (width,)) if width else (narrowest(node.variable.size), ())
        return found

    @cached_property
    def row_bytes(self) -> int:
        return sum(kind.itemsize * (shape[0] if shape else 1) for kind, shape in self.layout.values())

    def allocate(self, n: int, names: Iterable[str] | None = None) -> Columns:
        """Columns of one type share an array, since a large one gets huge pages and so far fewer page faults."""
        kinds = {name: self.layout[name] for name in names or self.layout}
        arrays = {
            kind: iter(np.empty((count, n, *kind[1]), kind[0])) for kind, count in Counter(kinds.values()).items()
        }
        return {name: next(arrays[kind]) for name, kind in kinds.items()}

    def stretches(self, most: int, rows: range) -> Iterator[range]:
        """These rows in stretches, each within one batch."""
        start, per_batch = rows.start, self.per_batch * self.request.n
        while start < rows.stop:
            end = min(start + most, rows.stop, (start // per_batch + 1) * per_batch)
            yield range(start, end)
            start = end

    def fill(self, rows: range, columns: Columns) -> Columns:
        """Write one stretch into columns of its length."""
        batch = self.batch(rows.start // (self.per_batch * self.request.n))
        lead: tuple[Column, ...] = ()
        if self.request.draws:
            columns[DRAW][:] = draw = np.arange(rows.start, rows.stop) // self.request.n
            lead = (draw - batch.first_draw,)
        if batch.rejection:
            batch.rejection.fill(rows, batch.first_draw, columns)
        run(batch.links, rows, columns, lead)
        return columns


def _say_what_is_assumed(request: Request, blank: list[ParameterSet]) -> None:
    net = request.net
    if inputs := {n.entry.title: None for one in blank if one.fixed for n in one.nodes if n.name not in request.do}:
        note(f"fixed nodes without values are drawn as uniform, or standard normal: {listing(inputs)}")
    for entry, node in {n.entry: n for n in net.unrolled.nodes.values() if n.entry.states.infinite}.items():
        stick, states = infinite.stick_of(entry, net.entries), node.variable.size
        leftover, tolerance = stick.leftover(node.env, states - 1), stick.number("tolerance", node.env)
        message = f"the stick of {entry.title} is cut at {states:,} states, which leaves {leftover:.2g} of the mass"
        if leftover < tolerance:
            note(message)
        else:
            warn(f"{message}, more than the tolerance {tolerance:g}", entry.at("prior"))
