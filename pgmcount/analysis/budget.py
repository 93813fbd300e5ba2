"""The largest value of one symbol at which a count stays within a budget."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pgmcount import limits
from pgmcount.analysis.count_function import CountFunction
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.trials import numbers_in

_SCANNED = 64  # every value up to this is tried
_NEARBY = 2  # so is every value this close to a number that occurs in the network


@dataclass(frozen=True)
class Largest:
    """How large a symbol can be while one network stays within a budget.

    Attributes
    ----------
    fits : str
        Which values fit the budget: ``"nothing"``, ``"everything"``, ``"large"`` for all values from some point on,
        or ``"some"`` where there is a largest one.
    largest : int or None
        The largest value that fits. None unless ``fits`` is ``"some"``.
    parameters : int or None
        The number of free parameters at that value.
    remark : str or None
        What else there is to know: where the large values start, that a smaller value does not fit, or that the
        network is faulty at the next value.
    """

    fits: str
    largest: int | None = None
    parameters: int | None = None
    remark: str | None = None


def largest_within(count_at: CountFunction, budget: int) -> Largest:
    """Find the largest value with at most ``budget`` parameters: probe some values, then bisect after the last fit."""

    def is_countable(value: int) -> bool:
        return count_at(value)._amount is not None

    def fits(value: int) -> bool:
        return is_countable(value) and bool(count_at(value)._amount <= budget)

    probes = _values_to_probe(count_at.declaration, budget, fits)
    fitting = [value for value in probes if fits(value)]
    if not fitting:
        if any(is_countable(value) for value in probes):
            return Largest("nothing")
        return Largest("nothing", remark=_why_uncountable(count_at, 1))

    # A count can fall before it rises, so values below the last fit may still be over the budget.
    last_fit = fitting[-1]
    misses = [value for value in probes if value < last_fit and is_countable(value) and not fits(value)]
    last_miss = None
    if misses:
        next_fit = min(value for value in fitting if value > misses[-1])
        last_miss = _bisect(lambda value: not fits(value), misses[-1], next_fit)

    if last_fit == probes[-1]:
        if last_miss is None:
            return Largest("everything")
        return Largest("large", remark=f"from {count_at.symbol} = {last_miss + 1:,} on")

    next_probe = min(value for value in probes if value > last_fit)
    largest = _bisect(fits, last_fit, next_probe)
    remark = None
    if not is_countable(largest + 1):
        remark = _why_uncountable(count_at, largest + 1)
    elif last_miss is not None:
        remark = f"the last {count_at.symbol} below that which does not fit is {last_miss:,}"
    return Largest("some", largest, count_at(largest).value, remark)


def _values_to_probe(declaration: Declaration, budget: int, fits: Callable[[int], bool]) -> list[int]:
    """The values to try, sorted: all small ones, those near a number in the network, and then powers of two.

    A count can fall while the symbol is below the network's other numbers, as a window's does when it outgrows its
    plate. Above them it never falls, so the doubling goes on at least that far.
    """
    numbers = _numbers_in_network(declaration)
    probes = set(range(1, _SCANNED + 1))
    for number in numbers:
        nearby = (number + step for step in range(-_NEARBY, _NEARBY + 1))
        probes.update(value for value in nearby if value > 0)

    never_falls_after = max(_SCANNED, 4 * max(numbers, default=0))
    # A count that has not passed the budget by this value never does.
    give_up_after = min((budget + 1) * never_falls_after**3, 10 ** (limits.DIGITS - 1))
    value = _SCANNED
    while True:
        value *= 2
        probes.add(value)
        if value > give_up_after or (value > never_falls_after and not fits(value)):
            return sorted(probes)


def _numbers_in_network(declaration: Declaration) -> set[int]:
    """The numbers in the network's ranges, subscripts and sizes, with the values of its other symbols."""
    numbers: set[int] = set()
    for entry in declaration.entries:
        for expression in (*entry.index_expressions(), *entry.size_expressions()):
            numbers.update(numbers_in(expression, declaration.env))
    return numbers


def _bisect(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The last value at which a condition holds, given that it holds at ``low`` and not at ``high``."""
    # The standard library's bisect takes no bounds beyond 64 bits.
    while high - low > 1:
        middle = (low + high) // 2
        if holds(middle):
            low = middle
        else:
            high = middle
    return low


def _why_uncountable(count_at: CountFunction, value: int) -> str:
    fault = count_at.faults.get(value)
    cause = "it cannot be counted" if fault is None else fault.message.removeprefix("at these sizes, ")
    return f"at {count_at.symbol} = {value:,}, {cause}"
