"""A network's count as a function of one of its symbols."""

from __future__ import annotations

from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.declaration.declaration import Declaration
from pgmcount.errors import PgmcountError
from pgmcount.network import checked


class CountFunction:
    """Gives the free parameters of ``declaration`` at any value of ``symbol``, deriving the formula only once.

    Attributes
    ----------
    symbol
        The name of the symbol. If the network has no such size, the function is constant.
    declaration
        The network, with no value for the symbol.
    faults
        For each value that was tried and makes the network faulty, the error.
    """

    def __init__(self, declaration: Declaration, symbol: str) -> None:
        self.symbol = symbol
        self._is_constant = symbol not in declaration.whole_symbols
        self.declaration = declaration if self._is_constant else declaration.with_settings({symbol: None})
        self.faults: dict[int, PgmcountError] = {}
        self._tally = tally(self.declaration, quiet=True)
        self._counts: dict[int, Count] = {}

    def __call__(self, value: int) -> Count:
        """The count at ``value``. It is unknown where the network is faulty there.

        Raises `PgmcountError` if the count depends on another symbol that has no value.
        """
        if self._is_constant:
            value = 1  # one count serves for all
        if value not in self._counts:
            self._counts[value] = self._count_at(value)
        return self._counts[value]

    def _count_at(self, value: int) -> Count:
        try:
            declaration = self.declaration
            if not self._is_constant:
                declaration = declaration.with_settings({self.symbol: value})
                checked(declaration)
            count = self._tally.parameters_at(declaration.env) or tally(declaration).parameters()
            needs_other_symbols = count._amount is None and bool(declaration.missing)
        except PgmcountError as error:
            self.faults[value] = error
            return Count(None)

        if needs_other_symbols:
            settings = ",".join(f"{name}=3" for name in declaration.missing)
            hint = f"Only one symbol varies. Set the others: --set {settings}"
            raise PgmcountError(f"{' and '.join(declaration.missing)} must have a value", declaration.place, hint)
        return count
