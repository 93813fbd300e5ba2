"""Predicting for wide rows, a batch at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from pgmcount.data import selection
from pgmcount.data.opened import Opened
from pgmcount.errors import PgmcountError
from pgmcount.fitting import gaps
from pgmcount.fitting.factors.patterns import gaps_of
from pgmcount.fitting.likelihood import Values
from pgmcount.fitting.long_layout import Options
from pgmcount.fitting.prediction.lines import Lines, Predicting, Score
from pgmcount.fitting.prediction.rows import infer_rows, values_of
from pgmcount.fitting.prediction.targets import states_of, targets_of
from pgmcount.model.model import Model
from pgmcount.network import Network, model_of
from pgmcount.support.arrays import Column, Floats, Mask


def predict_wide(net: Network, data: Opened, options: Options, asked: Sequence[str] | None) -> Predicting:
    """Begin to predict the ``asked`` targets, or for None the hidden nodes. Rows are read as the blocks are taken."""
    model = model_of(net)
    values = values_of(model)
    states = states_of(targets_of(model, asked, lambda node: node.name))
    observed = [node for node in model.nodes.values() if not model.is_hidden(node)]
    if not observed:
        message = "every node is hidden, so there is nothing to predict from"
        raise PgmcountError(message, model.declaration.place, "Remove `hidden` from the nodes that have columns.")
    levels = {node.name: node.entry.states.levels for node in observed}
    needed = gaps.needed_nodes(net, model.graph)
    source = selection.select(data, (node.variable for node in observed), options.weights, options.columns, levels)
    source.take_every_line(may_lack=levels.keys() - needed)
    score = Score("row", data.place)

    def blocks() -> Iterator[Lines]:
        n_lines = 0
        for batch in source.batches_with_gaps():
            n_rows = len(next(iter(batch.columns.values())))
            if not n_rows:
                continue
            lines = _predict_batch(model, values, batch.columns, n_rows, needed, list(states))
            weights = np.ones(n_rows) if batch.weights is None else batch.weights
            score.add(lines.log_likelihoods, weights, np.ones(n_rows, np.int64), n_lines + np.arange(n_rows))
            n_lines += n_rows
            yield lines
        if not n_lines:
            raise PgmcountError("the data have no row", data.place, "There is nothing below the header.")
        score.warn_of_faults()

    return Predicting(states, blocks(), score)


def _predict_batch(
    model: Model,
    values: Values,
    all_columns: Mapping[str, Column],
    n_rows: int,
    needed: Collection[str],
    targets: Sequence[str],
) -> Lines:
    is_usable = np.ones(n_rows, bool)
    for name in all_columns.keys() & needed:
        is_usable &= ~gaps_of(all_columns[name])
    n_usable = int(np.count_nonzero(is_usable))
    columns = {name: column[is_usable] for name, column in all_columns.items()}

    # A target that has cells takes a pass of its own, without them. One pass serves all the others.
    with_cells = [name for name in targets if name in columns and not gaps_of(columns[name]).all()]
    others = dict.fromkeys(name for name in targets if name not in with_cells)
    columns = {name: column for name, column in columns.items() if name not in others}
    posteriors, logs = infer_rows(model, values, columns, n_usable, list(others))
    for target in with_cells:
        evidence = {name: column for name, column in columns.items() if name != target}
        posteriors |= infer_rows(model, values, evidence, n_usable, [target]).probabilities
    return Lines({name: _spread(posteriors[name], is_usable) for name in targets}, _spread(logs, is_usable))


def _spread(numbers: Floats, is_usable: Mask) -> Floats:
    """From the usable rows to all, with NaN in the others."""
    in_all_rows = np.full((len(is_usable), *numbers.shape[1:]), np.nan)
    in_all_rows[is_usable] = numbers
    return in_all_rows
