"""The forward and backward passes over sequences that lie end to end.

What crosses from one step to the next is a *state*. A step's transfer matrix is sparse, and is kept as its *cells*,
each of which leads from one state to another. Steps with the same data have the same matrix, which is stored once.

Messages are scaled as by Rabiner (1989): the forward one sums to 1, and so does its product with the backward one.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

from pgmcount.support.arrays import Floats, Ints

# A forward message loses what falls below 1e-308. That changes the likelihood by the loss times the backward message,
# so while those stay below this bound, nothing that matters was lost.
LARGEST_MESSAGE = 1e250


class Underflow(ArithmeticError):
    """Scaled floats cannot be trusted with these data, or the data are impossible. Logarithms will tell."""


class Trellis(NamedTuple):
    """The states that each cell leads from and to, both of shape (cells,).

    Every state is the source of equally many cells, and the target of as many.
    """

    n_states: int
    sources: Ints
    targets: Ints


class Stretch(NamedTuple):
    """Consecutive steps. The first sequence may have begun before them, and the last may go on after them."""

    matrices: Ints  # (steps,): which transfer matrix each step has
    lengths: Ints  # (sequences,)
    weights: Floats  # (sequences,)


class Smoothed(NamedTuple):
    """The outcome of both passes over a stretch."""

    log_likelihood: float  # weighted, and given the steps before the stretch
    counts: Floats  # (cells, matrices): the expected weight of the steps that went through each cell
    log_backward: Floats  # (states,): the message to the steps before the stretch


class Passes(Protocol):
    """The passes over one stretch. Scaled ones raise `Underflow`.

    ``log_cells``, of shape (cells, matrices), are the logarithms of the transfer matrices, none much above 0.
    ``log_forward`` is the message that enters the first sequence, and ``log_backward`` the one that enters the last
    from its end; both have the shape (states,). The other sequences get ones at both ends.
    """

    def forward(self, log_cells: Floats, log_forward: Floats) -> Floats:
        """The logarithm of the forward message after the last step."""

    def smooth(self, log_cells: Floats, log_forward: Floats, log_backward: Floats) -> Smoothed:
        """Both passes."""


class UnlinkedPasses:
    """`Passes` where nothing unobserved links the steps, so that there is one state and one cell: they only count."""

    def __init__(self, matrix_weights: Floats) -> None:
        self._weights = matrix_weights

    def forward(self, log_cells: Floats, log_forward: Floats) -> Floats:
        return log_forward

    def smooth(self, log_cells: Floats, log_forward: Floats, log_backward: Floats) -> Smoothed:
        return Smoothed(float(log_cells[0] @ self._weights), self._weights[None], log_backward)
