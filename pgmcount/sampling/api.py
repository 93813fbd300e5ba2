"""`sample` and `sample_blocks`: the sampler's stretches, spread over threads."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pgmcount.errors import PgmcountError
from pgmcount.language.expressions import whole
from pgmcount.network import Network
from pgmcount.sampling.request import Request, States
from pgmcount.sampling.rows import Rows
from pgmcount.sampling.sampler import Sampler

T = TypeVar("T")
_BLOCK_ROWS = 1 << 19
_BLOCK_BYTES = 16 << 20
_FEWEST_ROWS = 2048  # in a block of a very wide network; with fewer, the time goes into calls and not into draws
_WORTH_A_THREAD = 1 << 16
_USUAL_THREADS = 4


def sample(
    net: Network,
    n: int,
    seed: int | None = None,
    *,
    do: States | None = None,
    given: States | None = None,
    draws: int | None = None,
    threads: int | None = None,
) -> Rows:
    """Draw ``n`` rows from a network's joint distribution.

    Parameters that the network does not give are drawn from their priors first, once for each shared set;
    ``rows.network`` has them. The same seed gives the same rows, and a larger ``n`` only adds to them.

    Parameters
    ----------
    do
        Nodes to cut from their parents and set, with their states' names.
    given
        Evidence, likewise. The rows are exact and independent draws from the posterior.
    draws
        Draw the parameters so many times, and ``n`` rows from each. The column ``.draw`` numbers them.
    threads
        By default one for each core, up to 4. The rows do not depend on it.

    Examples
    --------
    >>> import pgmcount
    >>> net = pgmcount.loads("nodes: {Rain: {states: [no, yes], table: [0.8, 0.2]}}")
    >>> round(float(sample(net, 100_000, seed=0)["Rain"].mean()), 2)
    0.2
    """
    sampler = Sampler(Request.checked(net, n, seed, draws, do, given))
    total = sampler.request.total
    try:
        columns = sampler.allocate(total)
    except (MemoryError, ValueError):
        message = f"{total:,} rows need {total * sampler.row_bytes / 1e9:,.0f} GB of memory"
        raise PgmcountError(message, hint="Take them a block at a time, with sample_blocks.") from None

    def fill(rows: range) -> None:
        sampler.fill(rows, {name: column[rows.start : rows.stop] for name, column in columns.items()})

    threads = _threads(threads, total)
    size = -(-total // (threads * max(1, round(total / threads / _BLOCK_ROWS))))  # equal shares for the threads
    deque(_in_order(fill, sampler.stretches(size, range(total)), threads), 0)
    return Rows(columns, sampler)


def sample_blocks(
    net: Network,
    n: int,
    seed: int | None = None,
    *,
    do: States | None = None,
    given: States | None = None,
    draws: int | None = None,
    threads: int | None = None,
) -> Iterator[Rows]:
    """The rows of `sample`, a block at a time, in bounded memory."""
    return blocks(Sampler(Request.checked(net, n, seed, draws, do, given)), threads)


def blocks(sampler: Sampler, threads: int | None, rows: range | None = None) -> Iterator[Rows]:
    rows = range(sampler.request.total) if rows is None else rows
    row_bytes = max(1, sampler.row_bytes)
    fewest = max(1, min(_FEWEST_ROWS, 8 * _BLOCK_BYTES // row_bytes))
    size = max(fewest, min(_BLOCK_ROWS, _BLOCK_BYTES // row_bytes))

    def block(stretch: range) -> Rows:
        return Rows(sampler.fill(stretch, sampler.allocate(len(stretch))), sampler)

    return _in_order(block, sampler.stretches(size, rows), _threads(threads, min(len(rows), _USUAL_THREADS * size)))


def _threads(asked: int | None, rows: int) -> int:
    if asked is not None:
        return min(whole("the number of threads", asked, 1, 1000), max(1, rows // _FEWEST_ROWS))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _USUAL_THREADS, rows // _WORTH_A_THREAD))


def _in_order(work: Callable[[range], T], stretches: Iterable[range], threads: int) -> Iterator[T]:
    """Like map, but it keeps the threads busy with the next few stretches, and no more."""
    if threads == 1:
        yield from map(work, stretches)
        return
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[T]] = deque()
    try:
        for stretch in stretches:
            running.append(pool.submit(work, stretch))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
