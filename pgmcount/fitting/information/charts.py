"""Charts: the directions in which some fitted numbers can move, with the log-likelihood's slopes along them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from pgmcount.fitting.information.errors import is_near_boundary
from pgmcount.fitting.likelihood import Expected, Values
from pgmcount.support.arrays import Floats, Ints, Mask


class Chart(ABC):
    """Linear coordinates round the fitted numbers of one parameter set, or of some named arrays.

    Attributes
    ----------
    centre
        The fitted numbers, flat and end to end, of shape (numbers,).
    basis
        Of shape (numbers, coordinates). Each column keeps the constraints, and is of a natural length: a small
        share of it stays within the bounds and changes the likelihood a little, whatever the data's units.
    on_boundary
        Marks the numbers that are held where they are, of shape (numbers,).
    """

    centre: Floats
    basis: sparse.csr_array
    on_boundary: Mask

    @abstractmethod
    def put(self, numbers: Floats, values: Values) -> Values:
        """The ``values`` with these flat ``numbers`` in the place of the chart's own."""

    @abstractmethod
    def score(self, values: Values, expected: Expected) -> Floats:
        """The gradient of the log-likelihood of the ``expected`` cases at ``values``, of shape (coordinates,)."""

    @abstractmethod
    def information(self, expected: Expected) -> Floats:
        """At the centre, if the ``expected`` cases had been observed. Of shape (coordinates, coordinates)."""


def simplex_basis(cells: Floats, rows: Iterable[Ints]) -> sparse.csr_array:
    """A column for each cell off the boundary, which takes its probability from the largest cell of its row.

    ``cells`` are flat probabilities, and each of the ``rows`` has the positions of some, of shape (rows, length).
    """
    gaining, losing = [np.empty(0, int)], [np.empty(0, int)]
    for positions in rows:
        largest = np.take_along_axis(positions, cells[positions].argmax(axis=1)[:, None], axis=1)
        is_free = ~is_near_boundary(cells[positions]) & (positions != largest)
        gaining.append(positions[is_free])
        losing.append(np.broadcast_to(largest, positions.shape)[is_free])
    gains, losses = np.concatenate(gaining), np.concatenate(losing)
    columns = np.tile(np.arange(len(gains)), 2)
    lengths = np.concatenate([cells[gains], -cells[gains]])
    return sparse.csr_array((lengths, (np.concatenate([gains, losses]), columns)), shape=(len(cells), len(gains)))


def is_held(basis: sparse.csr_array) -> Mask:
    """Marks the numbers that no coordinate moves."""
    return np.asarray(abs(basis).sum(axis=1) == 0)


def quotient(numerators: Floats, denominators: Floats) -> Floats:
    """It is 0 where the denominator is: an impossible state has no weight, and adds nothing."""
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.inf))
