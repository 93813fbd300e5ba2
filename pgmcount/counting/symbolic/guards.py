"""Guards: linear inequalities over the integers, and whether some of them can hold together."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple

import sympy

from pgmcount import limits
from pgmcount.counting.symbolic import numeric
from pgmcount.counting.symbolic.algebra import Formula, Index, NoClosedForm, Quotient, has_index, merge_powers
from pgmcount.language.expressions import Env

_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit(entries: int = 0) -> Iterator[None]:
    """Give up a closed form after a while. A long file gets a millisecond more for each entry."""
    token = _deadline.set(min(_deadline.get(), time.monotonic() + limits.CLOSED_FORM_SECONDS + entries / 1000))
    try:
        yield
    finally:
        _deadline.reset(token)


def check_time() -> None:
    if time.monotonic() > _deadline.get():
        raise NoClosedForm


class Atom(str):
    """What a guard treats as one variable: a symbol, or a term such as 2**l. As text it hashes and sorts quickly."""

    expr: Formula
    symbols: frozenset[Formula]


@lru_cache(maxsize=4096)
def _atom(expr: Formula) -> Atom:
    atom = Atom(("@" if has_index(expr) else "") + str(expr))
    atom.expr, atom.symbols = expr, frozenset(expr.free_symbols)
    return atom


class Guard(NamedTuple):
    """The sum of coefficient × atom, plus the constant, is 0 or more."""

    terms: tuple[tuple[Atom, int], ...]
    constant: int

    @property
    def expr(self) -> Formula:
        return sympy.Add(self.constant, *(coefficient * atom.expr for atom, coefficient in self.terms))

    @property
    def negated(self) -> Guard:
        return self.opposite.shifted(-1)

    @property
    def opposite(self) -> Guard:
        """Together with the guard itself, this makes an equality."""
        return Guard(tuple((atom, -coefficient) for atom, coefficient in self.terms), -self.constant)

    def shifted(self, amount: int) -> Guard:
        return Guard(self.terms, self.constant + amount)

    def has(self, symbol: Formula) -> bool:
        return any(symbol in atom.symbols for atom, _ in self.terms)

    def holds(self, env: Env) -> bool:
        if all(type(env.get(atom)) is int for atom, _ in self.terms):
            return bool(sum(c * env[atom] for atom, c in self.terms) + self.constant >= 0)  # type: ignore[misc,operator]
        return bool(numeric.evaluate(self.expr, env) >= 0)

    def relation(self, kind: type = sympy.Ge) -> Formula:
        """As one would write it: M >= r + 1."""
        left = sympy.Add(*(coefficient * atom.expr for atom, coefficient in self.terms if coefficient > 0))
        if left == 0:
            return (sympy.Le if kind is sympy.Ge else kind)(self.constant - self.expr, self.constant, evaluate=False)
        return kind(left, left - self.expr, evaluate=False)


Guards = tuple[Guard, ...]


def _normalised(terms: dict[Atom, int], constant: int) -> Guard:
    kept = sorted((atom, coefficient) for atom, coefficient in terms.items() if coefficient)
    divisor = math.gcd(*(coefficient for _, coefficient in kept)) or 1
    return Guard(tuple((atom, coefficient // divisor) for atom, coefficient in kept), constant // divisor)


@lru_cache(maxsize=16384)
def _linear(expr: Formula) -> Guard:
    parts: dict[Formula, Formula] = {}
    for term in sympy.Add.make_args(sympy.expand(expr)):
        coefficient, rest = term.as_coeff_Mul()
        rest = merge_powers(rest)
        parts[rest] = parts.get(rest, 0) + coefficient
    if not all(coefficient.is_Rational for coefficient in parts.values()):
        raise NoClosedForm
    scale = math.lcm(*(coefficient.q for coefficient in parts.values()))
    constant = parts.pop(sympy.S.One, 0)
    return _normalised({_atom(rest): int(c * scale) for rest, c in parts.items()}, int(constant * scale))


def at_least(a: Formula, b: Formula = 0) -> Guard:
    """The guard a >= b, with a quotient multiplied out where that is exact: i // 2 >= 1 is i >= 2."""
    return _guard(sympy.S(a) - b)


@lru_cache(maxsize=16384)
def _guard(expr: Formula) -> Guard:
    guard = _linear(expr)
    quotients = [
        (atom, c) for atom, c in guard.terms if isinstance(atom.expr, Quotient) and is_positive(atom.expr.args[1])
    ]
    for atom, coefficient in [one for one in quotients if has_index(one[0].expr)] or quotients[: len(quotients) == 1]:
        (a, c), rest = atom.expr.args, guard.expr - coefficient * atom.expr
        if abs(coefficient) == 1:
            return _guard(a + c * rest if coefficient == 1 else c * rest + c - 1 - a)
    return guard


def is_positive(expr: Formula) -> bool:
    """Whether an expression is plainly a positive integer."""
    if expr.is_Add or expr.is_Mul:
        return all(map(is_positive, expr.args))
    if expr.is_Pow:
        return is_positive(expr.base) and (is_positive(expr.exp) or is_positive(expr.exp + 1))
    return bool(expr > 0) if expr.is_Integer else bool(expr.is_Symbol) and not isinstance(expr, Index)


def between(value: Formula, low: Formula, high: Formula) -> Guards:
    return at_least(value, low), at_least(high, value)


@lru_cache(maxsize=4096)
def _facts(atom: Atom) -> frozenset[Guard]:
    """What is known of an atom, and of those that this brings in."""
    expr, found = atom.expr, []
    if is_positive(expr):
        found.append(expr - 1)
    if expr.is_Mul and is_positive(expr):
        first, rest = expr.as_two_terms()
        found.append(expr - first - rest + 1)
    if expr.is_Pow and is_positive(expr.base) and not expr.exp.is_Number:
        found += [expr - 1, expr - expr.exp - 1] if expr.base.is_Integer else [expr - 1]
    if expr.is_Pow and expr.exp == 2:
        found += [expr, expr - expr.base, expr - 3 * expr.base + 2]
    for a, c in (quotient.args for quotient in expr.atoms(Quotient) if is_positive(quotient.args[1])):
        if expr in (Quotient(a, c), (c * Quotient(a, c)).as_coeff_Mul()[1]):
            found += [a - c * Quotient(a, c), c * Quotient(a, c) + c - 1 - a]
    return frozenset(map(_linear, found))


def _with_facts(guards: frozenset[Guard]) -> set[Guard]:
    known, seen, waiting = set(guards), set(), list(guards)
    while waiting:
        for atom, _ in waiting.pop().terms:
            if atom not in seen:
                seen.add(atom)
                known |= _facts(atom)
                waiting += _facts(atom)
    return known


def _with_multiples(guards: set[Guard]) -> set[Guard]:
    """Where l >= 2, 2**l is 4 times an integer. Rounding needs to know that, as between the levels of a tree."""
    atoms = {atom for guard in guards for atom, _ in guard.terms}
    powers = [atom for atom in atoms if atom.expr.is_Pow and atom.expr.base.is_Integer and atom.expr.base > 1]
    if not powers or not any(isinstance(atom.expr, Quotient) for atom in atoms):
        return guards
    linear = [guard for guard in guards if all(atom.expr.is_Symbol for atom, _ in guard.terms)]
    factors = {}
    for atom in powers:
        least = sum(atom.expr.exp.is_Symbol and implies(linear, at_least(atom.expr.exp, k)) for k in (1, 2, 3))
        factors[atom] = int(atom.expr.base) ** least
    return {_normalised({atom: c * factors.get(atom, 1) for atom, c in g.terms}, g.constant) for g in guards}


def feasible(guards: Iterable[Guard]) -> bool:
    """False only where the guards cannot hold together."""
    return _feasible(frozenset(guards))


def implies(guards: Iterable[Guard], guard: Guard) -> bool:
    return not feasible([*guards, guard.negated]) if guard.terms else guard.constant >= 0


@lru_cache(maxsize=1 << 16)
def _feasible(guards: frozenset[Guard]) -> bool:
    """Fourier-Motzkin elimination, rounding each new inequality to the integers."""
    check_time()
    current: Iterable[Guard] = _with_multiples(_with_facts(guards))
    while True:
        tightest: dict[tuple[tuple[Atom, int], ...], int] = {}
        for terms, constant in current:
            tightest[terms] = min(constant, tightest.get(terms, constant))
        if tightest.pop((), 0) < 0:
            return False
        if not tightest:
            return True
        if len(tightest) > 2000:
            raise NoClosedForm
        current = _eliminate_one([Guard(*item) for item in tightest.items()])


def _eliminate_one(guards: list[Guard]) -> list[Guard]:
    sides: dict[Atom, tuple[list[tuple[int, Guard]], list[tuple[int, Guard]]]] = {}
    for guard in guards:
        for atom, coefficient in guard.terms:
            sides.setdefault(atom, ([], []))[coefficient < 0].append((abs(coefficient), guard))
    chosen = min(sides, key=lambda atom: (len(sides[atom][0]) * len(sides[atom][1]), atom))
    lower, upper = sides[chosen]
    result = [guard for guard in guards if all(atom != chosen for atom, _ in guard.terms)]
    for a, low in lower:
        for b, high in upper:
            terms = {atom: b * coefficient for atom, coefficient in low.terms}
            for atom, coefficient in high.terms:
                terms[atom] = terms.get(atom, 0) + a * coefficient
            result.append(_normalised(terms, b * low.constant + a * high.constant))
    return result


def pruned(guards: Iterable[Guard], context: Guards = ()) -> Guards:
    """Without those that follow from the others. Of two that are alike, the first stays."""
    kept = list(dict.fromkeys(guards))
    for guard in kept[::-1]:
        if implies([*context, *(other for other in kept if other != guard)], guard):
            kept.remove(guard)
    return tuple(kept)
