"""Sums and products over nested loops.

A summand is written as a linear combination of terms ratio**i * i**degree. Each has an antidifference F, with
F(i + 1) - F(i) equal to the term, so its sum from low to high is F(high + 1) - F(low). For K**i that is
F(i) = K**i/(K - 1), and the sum over 0..M-1 is (K**M - 1)/(K - 1). Any other summand, such as V[i], stays a sympy Sum.

A product becomes a sum in the exponent where it can: that of K**i over 1..M is K**(M*(M + 1)/2).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import sympy

from pgmcount.counting.symbolic.algebra import Formula, power, substitute
from pgmcount.counting.symbolic.deadline import check_time
from pgmcount.counting.symbolic.loops import Loop

_MAX_EXPANDED_POWER = 20
_X = sympy.Symbol("#x")  # the variable of a polynomial, until a loop's end is put in


class _BasisTerm(NamedTuple):
    """ratio**i * i**degree. The ratio is a product of (base, slope) powers: for K**(2*i) it is {(K, 2)}."""

    ratio: frozenset[tuple[Formula, Formula]]
    degree: int


_Series = dict[_BasisTerm, Formula]  # the coefficient of each basis term
_CONSTANT = _BasisTerm(frozenset(), 0)
_LINEAR = _BasisTerm(frozenset(), 1)


class _NoAntidifference(Exception):
    """The summand is not a linear combination of basis terms."""


def total(summand: Formula, loops: Sequence[Loop]) -> Formula:
    """Return the sum of ``summand`` over ``loops``, which are listed outermost first."""
    return reduce(_sum_over, reversed(loops), sympy.S(summand))


def product(factor: Formula, loops: Sequence[Loop]) -> Formula:
    """Return the product of ``factor`` over ``loops``, which are listed outermost first."""
    return reduce(_product_over, reversed(loops), sympy.S(factor))


@lru_cache(maxsize=4096)
def _sum_over(summand: Formula, loop: Loop) -> Formula:
    check_time()
    index, low, high, filters = loop
    if summand.has(index):
        constant, varying = summand.as_independent(index, as_Add=False)
    else:
        constant, varying = summand, sympy.S.One

    if filters:
        if summand == 0:
            return summand
        return constant * sympy.Sum(_filtered(varying, loop, otherwise=0), (index, low, high))
    if varying == 1:
        return summand * sympy.expand(high - low + 1)
    if high == low:
        return substitute(summand, {index: low})

    try:
        series = _as_series(varying, index)
    except _NoAntidifference:
        return constant * sympy.Sum(varying, (index, low, high))
    sums = []
    for term, coefficient in series.items():
        sums.append(coefficient * (_antidifference(term, high + 1) - _antidifference(term, low)))
    return constant * sympy.Add(*sums)


@lru_cache(maxsize=4096)
def _product_over(factor: Formula, loop: Loop) -> Formula:
    index, low, high, filters = loop
    if not factor.has(index):
        return power(factor, _sum_over(sympy.S.One, loop))
    if high == low and not filters:
        return substitute(factor, {index: low})
    if factor.is_Mul:
        products = [_product_over(arg, loop) for arg in factor.args]
        return sympy.Mul(*products)
    if factor.is_Pow and not factor.base.has(index):
        return power(factor.base, _sum_over(factor.exp, loop))
    if filters:
        factor = _filtered(factor, loop, otherwise=1)
    return sympy.Product(factor, (index, low, high))


def _filtered(expr: Formula, loop: Loop, otherwise: int) -> Formula:
    """The expression where the loop's filters hold, and ``otherwise`` elsewhere."""
    relations = [guard.relation() for guard in loop.filters]
    return sympy.Piecewise((expr, sympy.And(*relations)), (otherwise, True))


def _as_series(expr: Formula, index: Formula) -> _Series:
    if not expr.has(index):
        return {_CONSTANT: expr}
    if expr == index:
        return {_LINEAR: sympy.S.One}
    if expr.is_Add:
        return reduce(_add_series, [_as_series(term, index) for term in expr.args])
    if expr.is_Mul:
        return reduce(_multiply_series, [_as_series(factor, index) for factor in expr.args])
    if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= _MAX_EXPANDED_POWER:
        return reduce(_multiply_series, [_as_series(expr.base, index)] * int(expr.exp))
    if expr.is_Pow and not expr.base.has(index):
        exponent = _as_series(expr.exp, index)
        if exponent.keys() <= {_CONSTANT, _LINEAR}:
            # base**(slope*i + intercept) is (base**slope)**i times the constant base**intercept.
            slope = sympy.expand(exponent[_LINEAR])
            intercept = exponent.get(_CONSTANT, 0)
            geometric = _BasisTerm(frozenset([(expr.base, slope)]), degree=0)
            return {geometric: power(expr.base, intercept)}
    raise _NoAntidifference


def _add_series(left: _Series, right: _Series) -> _Series:
    series = dict(left)
    for term, coefficient in right.items():
        series[term] = series.get(term, 0) + coefficient
    return series


def _multiply_series(left: _Series, right: _Series) -> _Series:
    series: _Series = {}
    for left_term, left_coefficient in left.items():
        for right_term, right_coefficient in right.items():
            term = _multiply_terms(left_term, right_term)
            series[term] = series.get(term, 0) + left_coefficient * right_coefficient
    return series


def _multiply_terms(left: _BasisTerm, right: _BasisTerm) -> _BasisTerm:
    slopes = dict(left.ratio)
    for base, slope in right.ratio:
        slopes[base] = slopes.get(base, 0) + slope
    ratio = frozenset((base, slope) for base, slope in slopes.items() if slope != 0)
    return _BasisTerm(ratio, left.degree + right.degree)


def _antidifference(term: _BasisTerm, point: Formula) -> Formula:
    """F(point), where F(i + 1) - F(i) = ratio**i * i**degree."""
    ratio = sympy.Mul(*(power(base, slope) for base, slope in term.ratio))
    if ratio == 1:  # Faulhaber's formula
        return sympy.bernoulli(term.degree + 1, _X).xreplace({_X: point}) / (term.degree + 1)

    # Summation by parts, repeated until the forward differences of i**degree run out.
    summands = []
    difference = _X**term.degree
    for order in range(term.degree + 1):
        summands.append((-ratio) ** order * difference.xreplace({_X: point}) / (ratio - 1) ** (order + 1))
        difference = sympy.expand(difference.xreplace({_X: _X + 1}) - difference)
    powers_at_point = [power(base, sympy.expand(slope * point)) for base, slope in term.ratio]
    return sympy.Mul(*powers_at_point) * sympy.Add(*summands)
