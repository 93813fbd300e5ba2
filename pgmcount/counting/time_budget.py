"""The time that one command may spend in search of formulas.

An analysis counts the network and up to seven variants of it, and writes each formula only when it is asked for. So the
budget is not a moment on the clock: it is an account, from which each of those searches draws while it runs. It is in
seconds of the processor, so that a busy machine gives the same report as an idle one.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pgmcount import limits
from pgmcount.errors import note

_SECONDS_PER_ENTRY = 0.005  # a long file takes longer, even where each entry is easy
# The comparisons stop at this share of the budget. The rest is kept for the network's own blocks, nodes and arcs.
_SHARE_FOR_COMPARISONS = 0.8


@dataclass
class _Account:
    seconds_spent: float = 0.0
    is_running: bool = False


@dataclass
class TimeBudget:
    """Leave to search until ``seconds`` have been drawn from an account, by this budget and any other on it."""

    seconds: float
    skipped: str = "some counts have no formula"  # what the user is told once the time is up
    may_leave_out: bool = False  # whether a count is then given up, where unrolling it would take long
    _account: _Account = field(default_factory=_Account)
    _has_told_user: bool = False

    @classmethod
    def for_entries(cls, entry_count: int) -> TimeBudget:
        """The whole budget of a command on networks that have ``entry_count`` entries in all."""
        return cls(limits.CLOSED_FORM_SECONDS + entry_count * _SECONDS_PER_ENTRY)

    def for_comparisons(self) -> TimeBudget:
        """A budget on the same account that ends sooner, for the baselines and the reductions."""
        skipped = "some baselines and what-if rows have no formula, or are left out"
        return TimeBudget(self.seconds * _SHARE_FOR_COMPARISONS, skipped, may_leave_out=True, _account=self._account)

    @property
    def seconds_left(self) -> float:
        return self.seconds - self._account.seconds_spent

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make this the budget of every network that is counted in the block, also for formulas asked for later."""
        token = _in_force.set(self)
        try:
            yield
        finally:
            _in_force.reset(token)

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Draw the block's time from the account. A block inside another is paid for by the outer one."""
        account = self._account
        if account.is_running:
            yield
            return
        account.is_running = True
        start = time.thread_time()
        try:
            yield
        finally:
            account.seconds_spent += time.thread_time() - start
            account.is_running = False

    def tell_user(self) -> None:
        """Say, once, what is skipped for lack of time."""
        if not self._has_told_user:
            self._has_told_user = True
            note(f"the time for finding formulas ran out, so {self.skipped}")


_in_force: ContextVar[TimeBudget | None] = ContextVar("time_budget", default=None)


def current_budget(entry_count: int = 0) -> TimeBudget:
    """The budget that is in force, or else a new one for a network of ``entry_count`` entries."""
    return _in_force.get() or TimeBudget.for_entries(entry_count)
