"""Our expressions in sympy, and the few functions that it must leave alone."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from itertools import chain, count
from typing import Any

import sympy

from pgmcount import limits
from pgmcount.language.expressions import Expr

Formula = Any  # a sympy expression


class NoClosedForm(Exception):
    """The method does not reach this network. Its values come from unrolling instead."""


class Index(sympy.Symbol):  # type: ignore[misc]
    """A variable that is summed over. Every other symbol is a positive integer."""


class Quotient(sympy.Function):  # type: ignore[misc]
    """a // c, with a and c kept apart."""

    @classmethod
    def eval(cls, a: Formula, c: Formula) -> Formula:
        if a.is_Rational and c.is_Rational and c:
            return a // c
        return a if c == 1 else None


class Larger(sympy.Function):  # type: ignore[misc]
    """max(a, b), without sympy's slow attempts to compare the two."""

    @classmethod
    def eval(cls, a: Formula, b: Formula) -> Formula:
        return (a if a - b >= 0 else b) if (a - b).is_Rational else None


class Several(sympy.Function):  # type: ignore[misc]
    """1, but 0 for a node of one state. Formulas take it as 1; values do not."""

    @classmethod
    def eval(cls, size: Formula) -> Formula:
        return sympy.Integer(int(bool(size > 1))) if size.is_Rational else None


class Huge(sympy.Function):  # type: ignore[misc]
    """A power that must never be expanded, such as 10**1000000000."""

    precedence = 60

    def _unevaluated(self) -> Formula:
        return sympy.Pow(*self.args, evaluate=False)

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self._unevaluated()))

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self._unevaluated()))

    def _eval_evalf(self, prec: int) -> Formula:
        return None  # ordering the terms of a sum would otherwise work it out


def power(base: Formula, exponent: Formula) -> Formula:
    base, exponent = sympy.S(base), sympy.S(exponent)
    if base == 1:
        return base
    if base.is_Pow and base.base.is_Symbol:  # symbols are positive, which sympy is not told
        return power(base.base, base.exp * exponent)
    if exponent.is_Integer and base != 0:
        digits = math.log10(max(abs(base.p), base.q)) if base.is_Rational else 1
        if abs(exponent) > limits.DIGITS / max(digits, 0.1):
            return Huge(base, exponent)
    return base**exponent


def substitute(expr: Formula, values: Mapping[Formula, Formula]) -> Formula:
    """Like xreplace, but safe from huge powers."""
    if expr in values:
        return sympy.S(values[expr])
    if not expr.args:
        return expr
    args = [substitute(arg, values) for arg in expr.args]
    if all(new is old for new, old in zip(args, expr.args, strict=True)):
        return expr
    return power(*args) if expr.is_Pow or isinstance(expr, Huge) else expr.func(*args)


_OPERATIONS: dict[str, Callable[..., Formula]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, c: Quotient(sympy.expand(a), c),
    "%": lambda a, c: a - c * Quotient(sympy.expand(a), c),
    "^": power,
    "negative": operator.neg,
    "max": lambda first, *rest: Larger(first, _OPERATIONS["max"](*rest)) if rest else first,
    "min": lambda *args: -_OPERATIONS["max"](*(-arg for arg in args)),
}


@lru_cache(maxsize=4096)
def formula(expr: Expr, indices: frozenset[str] = frozenset()) -> Formula:
    if not expr.names:
        return sympy.Rational(expr.value({}))
    args = [formula(arg, indices) for arg in expr.args]
    if expr.op == "item":
        return sympy.IndexedBase(sympy.Symbol(expr.name))[args[0]]
    if expr.op == "name":
        return Index(expr.name) if expr.name in indices else sympy.Symbol(expr.name)
    return _OPERATIONS[expr.op](*args)


def has_index(expr: Formula) -> bool:
    return any(isinstance(symbol, Index) for symbol in expr.free_symbols)


def merge_powers(expr: Formula) -> Formula:
    """K*K**r as K**(r + 1), and 2*2**M as 2**(M + 1)."""
    if expr.is_Add:
        return sympy.Add(*map(merge_powers, expr.args))
    if not expr.is_Mul:
        return expr
    coefficient, factors = expr.as_coeff_mul()
    exponents: dict[Formula, Formula] = {}
    for base, exponent in (factor.as_base_exp() for factor in factors):
        base = merge_powers(base)
        exponents[base] = exponents.get(base, 0) + exponent
    for base in exponents:
        if base.is_Integer and base > 1:
            shift = sympy.multiplicity(base, abs(coefficient.p)) - sympy.multiplicity(base, coefficient.q)
            coefficient, exponents[base] = coefficient / base**shift, exponents[base] + shift
    return scaled(coefficient, sympy.Mul(*(power(base, _tidy(exponent)) for base, exponent in exponents.items())))


def _tidy(exponent: Formula) -> Formula:
    return min(exponent, sympy.factor(exponent), key=sympy.count_ops) if len(exponent.args) > 1 else exponent


def scaled(coefficient: Formula, expr: Formula) -> Formula:
    """3*(K - 1) as it stands; sympy would multiply it out."""
    if expr.is_Add and abs(coefficient) != 1:
        return sympy.Mul(coefficient, expr, evaluate=False)
    return coefficient * expr


class Masks:
    """Stand-ins for all that is not a polynomial, one for each power K**monomial, so that sympy can cancel."""

    def __init__(self) -> None:
        self.hidden: dict[Formula, Formula] = {}

    def _dummy(self, expr: Formula) -> Formula:
        # Named symbols, unlike Dummies, let sympy's cache serve the next expression.
        return self.hidden.setdefault(expr, sympy.Symbol(f"#m{len(self.hidden)}"))

    def hide(self, expr: Formula) -> Formula:
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(self.hide, expr.args))
        if not expr.is_Pow:
            return expr if expr.is_Atom and not expr.is_Indexed else self._dummy(expr)
        base, exponent = expr.args
        if exponent.is_Integer:
            return self.hide(base) ** exponent if abs(exponent) <= (64 if base.is_Symbol else 8) else self._dummy(expr)
        result = sympy.S.One
        for term in sympy.Add.make_args(sympy.expand(exponent)):
            coefficient, monomial = term.as_coeff_Mul()
            if term.is_Integer:
                result *= self.hide(power(base, term))
            elif abs(coefficient.p) > 64:
                result *= self._dummy(sympy.Pow(base, term))
            else:
                result *= self._dummy(sympy.Pow(base, monomial / coefficient.q)) ** coefficient.p
        return result

    def show(self, expr: Formula) -> Formula:
        return merge_powers(_replaced(expr, {dummy: hidden for hidden, dummy in self.hidden.items()}))


def _replaced(expr: Formula, values: Mapping[Formula, Formula]) -> Formula:
    if expr.is_Mul:
        coefficient, rest = expr.as_coeff_Mul()
        return scaled(coefficient, sympy.Mul(*(_replaced(arg, values) for arg in sympy.Mul.make_args(rest))))
    return expr.func(*(_replaced(arg, values) for arg in expr.args)) if expr.args else values.get(expr, expr)


@lru_cache(maxsize=4096)
def is_zero(expr: Formula) -> bool:
    return bool(expr == 0 or sympy.expand(Masks().hide(expr).as_numer_denom()[0]) == 0)


def plain(expr: Formula, taken: Collection[str] = ()) -> Formula:
    """The expression in sympy's own terms, for those who read it."""
    if not expr.has(Index, Quotient, Larger, Several):
        return expr
    used = {*taken, *(symbol.name for symbol in expr.atoms(sympy.Symbol))}
    fresh = (name for name in chain("jklmn", (f"j{n}" for n in count())) if name not in used)
    indices = sorted(expr.atoms(Index), key=str)
    return _plain(expr, {index: sympy.Symbol(next(fresh) if "#" in index.name else index.name) for index in indices})


def _plain(expr: Formula, names: Mapping[Formula, Formula]) -> Formula:
    if not expr.has(Index, Quotient, Larger, Several) or not expr.args:
        return names.get(expr, expr)
    args = [_plain(arg, names) for arg in expr.args]
    if isinstance(expr, Several):
        return sympy.S.One
    if isinstance(expr, Quotient):
        return sympy.floor(args[0] / args[1])
    if isinstance(expr, Larger):
        negated = all(arg.could_extract_minus_sign() for arg in args)
        return -sympy.Min(*(-arg for arg in args)) if negated else sympy.Max(*args)
    return scaled(args[0], sympy.Mul(*args[1:])) if expr.is_Mul and args[0].is_Rational else expr.func(*args)
