"""Rows under evidence. Only the evidence's ancestors need care: the other nodes follow from their parents as usual."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, listing, note
from pgmcount.families.scope import row_index
from pgmcount.inference import factors
from pgmcount.inference.elimination import LOGARITHMS, Elimination, Factor
from pgmcount.model.unroll import Node
from pgmcount.sampling.breaks import Sticks
from pgmcount.sampling.request import Request
from pgmcount.sampling.steps import Columns, Link, constant_step, from_rows, run
from pgmcount.sampling.stream import Stream
from pgmcount.support.arrays import Column, Floats

Tables = Callable[[Node], Floats]  # of shape (rows, states, draws)
_CHUNK = 4096  # accepted rows that come from one sequence of tries
_PILOT = 100
_CELLS_AT_ONCE = 1 << 24


class Evidence:
    def __init__(self, request: Request) -> None:
        self.request = request
        unrolled = request.net.unrolled
        involved = factors.ancestors((unrolled.nodes[name] for name in request.given), request.do)
        self.nodes = [node for node in unrolled.order if node in involved]
        self.known = {**request.do, **request.given}
        self.plan = factors.plan_for(self.nodes, self.known, limits.CELLS)

    @property
    def cells(self) -> int:
        """What each draw of the parameters holds in memory."""
        return self.plan.cells + sum(node.table_cells for node in self.nodes) if self.plan else 0

    def __str__(self) -> str:
        return listing(
            f"{name} = {self.request.net.node(name).variable.states[k]}" for name, k in self.request.given.items()
        )

    def _impossible(self) -> PgmcountError:
        drawn = " under parameters that were drawn" if self.request.draws else ""
        return PgmcountError(f"the evidence is impossible{drawn}: {self} has probability 0", hint="Check the states.")

    def posterior(self, tables: Tables, n: int) -> Iterator[Link]:
        """Each bucket's product is the distribution of its variable given those that were summed out after it."""
        assert self.plan is not None
        with np.errstate(divide="ignore"):
            logs = [factors.factor_of(node, np.log(tables(node)), self.known) for node in self.nodes]
        elimination = Elimination(self.plan, logs, LOGARITHMS)
        if not np.isfinite(elimination.total).all():
            raise self._impossible()
        stream = partial(Stream.of, self.request.seed)
        for node in self.nodes:
            if node.name in self.known or node.variable.size == 1:
                yield Link(node.name, (), stream(node.name), constant_step(self.known.get(node.name, 0)))
        for bucket in self.plan.buckets[-2::-1]:
            name, *others = bucket.clique
            product = elimination.product(bucket)
            rows = np.nan_to_num(product.reshape(len(product), -1, product.shape[-1]).T)  # a row never reached is even
            sticks = Sticks(np.exp(rows - rows.max(-1, keepdims=True)), n)
            row_of = partial(row_index, [self.plan.sizes[other] for other in others])
            yield Link(name, tuple(others), stream(name), from_rows(sticks, row_of, rows.shape[1] * (len(rows) > 1)))

    def refuse_contradictions(self, tables: Tables) -> None:
        """Without elimination, what can be seen factor by factor."""
        tabled: list[Factor] = []
        room = limits.CELLS
        for node in self.nodes:
            if node.is_discrete and node.table_cells <= min(room, 1 << 20):
                room -= node.table_cells
                tabled.append(factors.factor_of(node, tables(node), self.known))
        if factors.contradict(tabled, factors.sizes_of(self.nodes)):
            raise self._impossible()


class Rejection:
    """Keeps the tries that meet the evidence. Each chunk of rows has its own tries, so any stretch can be asked for."""

    def __init__(
        self, evidence: Evidence, links: Sequence[Link], allocate: Callable[[int, Sequence[str]], Columns]
    ) -> None:
        self.evidence, self.links = evidence, links
        self.names = [link.name for link in links]
        self.allocate = allocate

    def announce(self) -> None:
        tries = self._chunk((0, 0), _PILOT, (np.zeros(1, int),), _PILOT * limits.TRIES)[1]
        kept = f"about 1 try in {tries / _PILOT:,.0f} is kept"
        note(f"exact elimination is out of reach here, so rows are drawn by rejection; {kept}")

    def fill(self, rows: range, first_draw: int, columns: Columns) -> None:
        at, n = rows.start, self.evidence.request.n
        while at < rows.stop:
            draw, (chunk, skip) = at // n, divmod(at % n, _CHUNK)
            size = min(rows.stop - at, _CHUNK - skip, (draw + 1) * n - at)
            most = 10 * limits.TRIES * max(skip + size, _PILOT)
            found, _ = self._chunk((draw, chunk), skip + size, (np.array([draw - first_draw]),), most)
            for name, column in found.items():
                columns[name][at - rows.start :][:size] = column[skip:]
            at += size

    def _chunk(self, key: tuple[int, int], wanted: int, lead: tuple[Column], most: int) -> tuple[Columns, int]:
        """The first rows of a chunk, and the tries that they took."""
        request = self.evidence.request
        links = [link._replace(stream=Stream.of(request.seed, link.name, *key)) for link in self.links]
        found, kept, tries = self.allocate(wanted, self.names), 0, 0
        while tries < most:
            size = min(max(4 * wanted, 2 * tries), max(1024, _CELLS_AT_ONCE // len(links)))
            columns = self.allocate(size, self.names)
            run(links, range(tries, tries + size), columns, (np.broadcast_to(lead[0], size),))
            meets = np.logical_and.reduce([columns[name] == state for name, state in request.given.items()])
            good = np.flatnonzero(meets)[: wanted - kept]
            for name, column in columns.items():
                found[name][kept : kept + len(good)] = column[good]
            kept += len(good)
            if kept == wanted:
                return found, tries + int(good[-1]) + 1
            tries += size
        message = f"the evidence is too rare, or impossible: {kept} of {tries:,} tries met {self.evidence}"
        raise PgmcountError(message, hint="Exact elimination is out of reach here. Give less evidence, or use --do.")
