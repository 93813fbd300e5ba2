"""What the effective dimension asks of a family: its table as a rational function, in exact arithmetic."""

from __future__ import annotations

from abc import abstractmethod

from pgmcount.families.base import Discrete, Numbers
from pgmcount.families.rational import Rational
from pgmcount.families.scope import Scope
from pgmcount.support import modular
from pgmcount.support.modular import Residues


class Algebraic(Discrete):
    """A family whose table is a rational function of some coordinates of its parameters.

    A set that is ``fixed`` enters with its values. Any other enters at a generic point, and its values play no part.
    """

    def inexact(self, numbers: Numbers | None, fixed: bool) -> str:
        """Why this set's table cannot be had exactly, as words that follow the node's name. Empty if it can."""
        return ""

    def has_zeros(self, numbers: Numbers | None, fixed: bool) -> bool:
        """Whether a cell of the table may be 0 at a generic point. It is always safe to say that it may."""
        return True

    @abstractmethod
    def rational(self, point: Residues, numbers: Numbers | None, scope: Scope) -> Rational:
        """The table and its derivatives at a point, which has a residue for each free parameter."""

    def exact_table(self, numbers: Numbers, scope: Scope) -> Residues:
        """The table at these values, of shape (rows, states)."""
        return modular.distributions(self.table(numbers, scope))

    def rational_cells(self, scope: Scope) -> int:
        """About how many numbers `rational` holds in memory."""
        return scope.rows * scope.node.size
