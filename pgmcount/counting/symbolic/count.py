"""A count that is a sum of terms, each under its guards."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import sympy

from pgmcount import limits
from pgmcount.counting.count import Count
from pgmcount.counting.symbolic import forms, numeric, sums, validity
from pgmcount.counting.symbolic.algebra import Formula, NoClosedForm, Several, has_index, plain, substitute
from pgmcount.counting.symbolic.guards import Guards, time_limit
from pgmcount.counting.symbolic.regions import Limit, Walk
from pgmcount.errors import PgmcountError, note
from pgmcount.language.expressions import Env, MissingValue

ALWAYS = Walk((), ())


class Term(NamedTuple):
    """The sum of ``summand`` over a walk."""

    summand: Formula
    walk: Walk = ALWAYS

    @property
    def expr(self) -> Formula:
        return sums.total(self.summand, self.walk.limits)

    def value(self, env: Env) -> numeric.Value:
        if not validity.holds(self.walk.guards + self.walk.occupied, env):
            return 0
        try:
            return numeric.evaluate(self.expr, env)
        except ZeroDivisionError:  # a ratio of 1, as at K = 1, has another antidifference
            known = _known(env)
            bounds = [
                Limit(i, substitute(low, known), substitute(high, known), only)
                for i, low, high, only in self.walk.limits
            ]
            return numeric.evaluate(sums.total(substitute(self.summand, known), bounds), env)


def _known(env: Env) -> dict[Formula, Formula]:
    return {sympy.Symbol(name): sympy.Integer(value) for name, value in env.items() if isinstance(value, int)}


def value_of(terms: Sequence[Term], env: Env) -> numeric.Value:
    return reduce(numeric.add, (numeric.multiply(n, term.value(env)) for term, n in Counter(terms).items()), 0)


@dataclass(frozen=True)
class Regime:
    """What all the counts of one network have in common."""

    env: Env
    names: Sequence[str]
    large: Env = field(default_factory=dict)  # the sizes at which the formula is chosen
    faults: Sequence[Guards] = ()
    equations: Sequence[Formula] = ()
    points: Sequence[Env] = ()  # small sizes at which the terms agree with unrolling


class SymbolicCount(Count):
    def __init__(self, parts: Sequence[tuple[Hashable, Term]], regime: Regime) -> None:
        """``parts`` gives each term after its entry."""
        self._parts = parts
        self._all = [term for _, term in parts]
        self._regime = regime

    @property
    def _varies(self) -> bool:
        """Whether this is the count of one set, and differs along its plate."""
        return len(self._all) == 1 and not self._all[0].walk.limits and has_index(self._all[0].summand)

    # The value.

    @cached_property
    def _amount(self) -> numeric.Value:
        env = self._regime.env
        if self._varies:
            return None
        try:
            return value_of(self._all, env)
        except MissingValue:
            return self._without_the_missing()
        except numeric.TooLong:
            note(f"a count was left without a value: it needs more than {limits.SUM_TERMS:,} steps, or is too large")
            return None

    def _without_the_missing(self) -> numeric.Value | None:
        """The value, where the symbols that have none turn out not to matter."""
        try:
            known = self.formula is not None and numeric.evaluate(self.valid, self._regime.env)
            return numeric.evaluate(self.formula, self._regime.env) if known else None
        except (MissingValue, numeric.TooLong):
            return None

    @property
    def value(self) -> int | None:
        amount = self._amount
        return int(amount) if numeric.is_exact(amount) and amount < 10**limits.DIGITS else None

    @property
    def log10(self) -> float | None:
        found = numeric.log10(self._amount) if self._amount is not None and self._amount > 0 else math.inf
        return found if math.isfinite(found) else None

    # The formula.

    def _arranged(self, env: Env, known: dict[Formula, Formula]) -> list[Formula]:
        live = [(key, term) for key, term in self._parts if validity.holds(term.walk.guards, env)]
        exprs = {term: plain(substitute(term.expr, known), self._regime.names) for term in {term for _, term in live}}
        return forms.arranged([(key, exprs[term]) for key, term in live])

    @cached_property
    def _shown(self) -> tuple[list[Formula], Formula]:
        regime = self._regime
        try:
            with time_limit():
                parts = self._arranged(regime.large, {})
                region = validity.region_of(self._by_guards(), regime.faults, regime.large)
                valid = validity.condition(region, [*regime.equations, *self._assumptions(parts)])
        except NoClosedForm:
            return [], sympy.true
        valid = plain(valid, regime.names)
        parts = parts or [sympy.S.Zero]
        return (parts, valid) if self._is_right(sympy.Add(*parts), valid) else ([], sympy.true)

    def _by_guards(self) -> validity.Terms:
        grouped: dict[Guards, list[Formula]] = {}
        for term, n in Counter(self._all).items():
            grouped.setdefault(term.walk.guards, []).append(n * term.expr.replace(Several, lambda _: sympy.S.One))
        return tuple((guards, sympy.Add(*exprs)) for guards, exprs in grouped.items())

    def _assumptions(self, parts: list[Formula]) -> list[Formula]:
        """That a node has several states, where the formula needs it to, and that no denominator is 0."""
        sizes = {one.args[0] for term in set(self._all) for one in term.expr.atoms(Several)}
        found = [size >= 2 for size in sizes if not has_index(size) and not size.has(sympy.Indexed)]
        for below in set().union(*map(forms.denominators, parts)):
            found.append(below + 1 >= 2 if (below + 1).is_Symbol else sympy.Ne(below, 0))
        return found

    def _is_right(self, formula: Formula, valid: Formula) -> bool:
        """A last check of the simplified formula, and of its condition, against the terms."""
        for env in () if self._varies else self._regime.points:
            try:
                if numeric.evaluate(valid, env) and not numeric.same(
                    numeric.evaluate(formula, env), value_of(self._all, env)
                ):
                    return False
            except (PgmcountError, numeric.TooLong):
                continue
        return True

    @property
    def _terms(self) -> list[Any]:
        return self._shown[0] if self.formula is not None and self.formula.free_symbols else []

    @property
    def _conditional(self) -> bool:
        return bool(self.valid != sympy.true)

    @property
    def _holds(self) -> bool:
        if self.formula is None or self._amount is None:
            return False
        try:
            return numeric.same(numeric.evaluate(self.formula, self._regime.env), self._amount)
        except (PgmcountError, numeric.TooLong, ZeroDivisionError):
            return False

    @cached_property
    def formula(self) -> Any:
        return sympy.Add(*self._shown[0]) if self._shown[0] else None

    @property
    def valid(self) -> Any:
        return self._shown[1]

    @cached_property
    def bound(self) -> Any:
        env = self._regime.env
        if self.formula is None or self._amount is not None or all(name in env for name in self._regime.names):
            return None
        known = _known(env)
        if not known:
            return self.formula
        decided = all(atom in env for term in self._all for guard in term.walk.guards for atom, _ in guard.terms)
        found = sympy.Add(*self._arranged(env if decided else self._regime.large, known))
        return None if found.has(sympy.nan, sympy.zoo) else found

    @property
    def growth(self) -> Any:
        return None if self.formula is None else forms.growth(self.formula)

    @property
    def latex(self) -> str | None:
        return None if self.formula is None else str(sympy.latex(self.formula))

    def _texts(self) -> dict[str, str | None]:
        found = {"formula": self.formula, "valid": self.valid, "bound": self.bound, "growth": self.growth}
        return {key: None if value is None else str(value) for key, value in found.items()}
