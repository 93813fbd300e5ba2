"""A network's count as a function of one of its symbols."""

from __future__ import annotations

from collections.abc import Sequence

from pgmcount.counting.count import Count
from pgmcount.counting.method import by_unrolling, tally
from pgmcount.counting.sizes import Bounder
from pgmcount.counting.tally import Unknown
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.steady import is_steady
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
        self._sound_values: set[int] = set()  # those that are known to pass the checks of a loaded network

    def along(self, values: Sequence[int]) -> list[Count]:
        """The count at each of ``values``. It is quicker than a call for each, since the checks can be shared."""
        if not self._is_constant and self._tally.finds_all_faults and is_steady(self.declaration, self.symbol):
            self._find_sound_values(sorted(values))
        return [self(value) for value in values]

    def _find_sound_values(self, rising_values: list[int]) -> None:
        """Along a steady symbol, all that lies between two sound values is sound."""
        sound_ends = []
        for direction in (rising_values, reversed(rising_values)):
            first_sound = next((value for value in direction if self._is_sound(value)), None)
            if first_sound is None:
                return
            sound_ends.append(first_sound)
        lowest, highest = sound_ends
        self._sound_values.update(value for value in rising_values if lowest <= value <= highest)

    def _is_sound(self, value: int) -> bool:
        self(value)
        return value not in self.faults

    def __call__(self, value: int) -> Count:
        """The count at ``value``. It is unknown where the network is faulty there.

        Raises `PgmcountError` if the count depends on another symbol that has no value.
        """
        if self._is_constant:
            value = 1  # one count serves for all
        if value not in self._counts:
            self._counts[value] = self._count_at(value)
        return self._counts[value]

    def term_bounds(self) -> Bounder | None:
        """Bounds on the count over many values at once. None if it has no closed form."""
        return self._tally.parameter_bounds(self.symbol)

    def _count_at(self, value: int) -> Count:
        try:
            declaration = self.declaration
            if not self._is_constant:
                declaration = declaration.with_settings({self.symbol: value})
                if value not in self._sound_values:
                    checked(declaration)
            count = self._tally.parameters_at(declaration.env) or self._count_anew(declaration)
            needs_other_symbols = count._amount is None and bool(declaration.missing)
        except PgmcountError as error:
            self.faults[value] = error
            return Count(None)

        if needs_other_symbols:
            settings = ",".join(f"{name}=3" for name in declaration.missing)
            hint = f"Only one symbol varies. Set the others: --set {settings}"
            raise PgmcountError(f"{' and '.join(declaration.missing)} must have a value", declaration.place, hint)
        return count

    def _count_anew(self, declaration: Declaration) -> Count:
        """Where the search for a formula has failed, it is not made again for each value."""
        count = by_unrolling if isinstance(self._tally, Unknown) else tally
        return count(declaration, quiet=False).parameters()
