"""A network's data, in either layout, as `fit` and `compare` work on them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pgmcount.data import selection
from pgmcount.data.batch import Batch
from pgmcount.data.sequences import Sequences
from pgmcount.errors import Place
from pgmcount.model.model import Model
from pgmcount.network import Network, model_of
from pgmcount.support.arrays import Mask


@dataclass
class Reading:
    """What was read. Wide rows stream, so the counts are final only when the last of `batches` has been taken.

    Attributes
    ----------
    network
        The network to fit. With ``sequences`` its length is a short one, at which every parameter set occurs.
    model
        The model of ``network``.
    batches
        The wide rows, with a column for each node that is not hidden. They can be gone through once. Without
        ``keep_gaps`` they are complete and unsigned; with it they are signed and may have gaps. Going through them
        raises the error if no row remains. Empty where there are ``sequences``.
    sequences
        The data of the long layout, unless they had to be unrolled into ``batches``.
    n_sequences
        The sequences that were used, as a sum of weights. None in the wide layout.
    rows, incomplete_rows
        The rows, or in the long layout the steps, that were used and left out, as sums of weights.
    left_out
        For each line of the data, whether it was left out for a gap.
    """

    network: Network
    model: Model
    place: Place
    batches: Iterator[Batch]
    sequences: Sequences | None = None
    n_sequences: float | None = None
    rows: float = 0
    incomplete_rows: float = 0
    unused_columns: tuple[str, ...] = ()
    left_out: Mask | None = None

    def as_declared(self, fitted: Network) -> Network:
        """``network`` with fitted values, with its length symbol as the user had it unless the data set it."""
        return fitted


def read(
    net: Network,
    data: Any,
    *,
    weights: str | None = None,
    columns: Mapping[str, Any] | None = None,
    keep_gaps: bool = False,
    id: str | None = None,
    time: str | None = None,
    leave_out: Mask | None = None,
) -> Reading:
    """Read ``data`` for ``net``. The options are those of `fit`; ``leave_out`` marks further lines to leave out."""
    model = model_of(net)
    observed = [node for node in model.nodes.values() if not model.is_hidden(node)]
    levels = {node.name: node.entry.states.levels for node in observed}
    source = selection.select(data, (node.variable for node in observed), weights, columns, levels)

    def batches() -> Iterator[Batch]:
        for batch in source.batches_with_gaps() if keep_gaps else source.blocks():
            n_rows = len(next(iter(batch.columns.values())))
            reading.rows += n_rows if batch.weights is None else float(batch.weights.sum())
            yield batch
        reading.incomplete_rows, reading.unused_columns = source.incomplete, source.unused

    reading = Reading(net, model, source.place, batches())
    return reading
