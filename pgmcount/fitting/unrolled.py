"""Sequences as wide rows, for a network whose steps are not alike."""

from __future__ import annotations

import numpy as np

from pgmcount.data.batch import Batch
from pgmcount.data.sequences import Sequences
from pgmcount.declaration.axis import Axis
from pgmcount.errors import PgmcountError, Place
from pgmcount.families.scope import Variable
from pgmcount.model.model import Model
from pgmcount.sampling.tracks import by_track
from pgmcount.support.arrays import Column, Ints, narrowest


def one_length(lengths: Ints, reason: str, place: Place) -> int:
    """The length of all the sequences. ``reason`` says why they may not differ."""
    shortest, longest = int(lengths.min()), int(lengths.max())
    if shortest != longest:
        message = f"the sequences have {shortest:,} to {longest:,} steps, but must be equally long, since {reason}"
        raise PgmcountError(message, place, "Fill the short ones up with lines of gaps, and give --keep-gaps.")
    return longest


def as_wide_rows(sequences: Sequences, axis: Axis, model: Model, has_gaps: bool) -> Batch:
    """Sequences of one length as a row each, for the ``model`` of that length."""
    graph = model.graph

    def typed(cells: Column, variable: Variable) -> Column:
        return cells if has_gaps or variable.dimensions else cells.astype(narrowest(variable.size))

    columns = {name: typed(cells, graph.variables[graph.numbers[name]]) for name, cells in sequences.outside.items()}
    for group in graph.groups:
        if group.entry.hidden or group.entry.name not in axis.arrays:
            continue
        for track, (positions, times) in by_track(group.entry, group.indices).items():
            names = [graph.names[node] for node in np.asarray(group.nodes)[positions].tolist()]
            steps = times - axis.first
            if steps.max() >= sequences.lengths[0]:
                message = f"the sequences are too short to have a line for {names[steps.argmax()]}"
                raise PgmcountError(message, group.entry.place, "Add lines of gaps, and give --keep-gaps.")
            cells = sequences.columns[track][steps[:, np.newaxis] + sequences.starts]  # by node, then by sequence
            columns.update(zip(names, typed(cells, graph.variables[group.nodes[0]]), strict=True))
    for name in model.declaration.hidden_elements:
        columns.pop(name, None)
    return Batch(columns, sequences.weights)
