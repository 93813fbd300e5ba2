"""The value of a formula: exact up to 20,000 digits, and rounded to 60 beyond that."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import mpmath
import sympy

from pgmcount import limits
from pgmcount.counting.symbolic.algebra import Formula, Huge, Larger, Quotient, Several
from pgmcount.language.expressions import Env, Expr, MissingValue, constant

Value = Any  # an int, a Fraction, or one of mpmath's floats, whose exponent has no bound
Compiled = Callable[[dict[str, Any]], Value]

_MP = mpmath.mp.clone()
_MP.dps = 60
_EXACT_BITS = 70_000
_STEPS = "#steps"


class TooLong(Exception):
    """A sum has too many terms to walk, or a number is beyond even its logarithm."""


def evaluate(expr: Formula, env: Env) -> Value:
    value = _compile(expr)({**env, _STEPS: [limits.SUM_TERMS]})
    return value.numerator if isinstance(value, Fraction) and value.denominator == 1 else value


def is_exact(value: Value) -> bool:
    return isinstance(value, int | Fraction)


def same(a: Value, b: Value) -> bool:
    return bool(a == b if is_exact(a) and is_exact(b) else _MP.almosteq(_rounded(a), _rounded(b), 1e-40))


def log10(value: Value) -> float:
    return float(_MP.log10(_rounded(value)))


def _rounded(value: Value) -> Value:
    return _MP.mpf(value.numerator) / value.denominator if is_exact(value) else value


def _mixed(operation: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def apply(a: Value, b: Value) -> Value:
        if not (is_exact(a) and is_exact(b)):
            return 0 if operation is operator.mul and not (a and b) else operation(_rounded(a), _rounded(b))
        result = operation(a, b)
        return _rounded(result) if result.numerator.bit_length() > _EXACT_BITS else result

    return apply


add, multiply = _mixed(operator.add), _mixed(operator.mul)


def _power(base: Value, exponent: Value) -> Value:
    if is_exact(base) and base in (0, 1) and exponent > 0:
        return base
    if abs(exponent) > 1e300:
        raise TooLong
    if is_exact(base) and is_exact(exponent) and exponent.denominator == 1:
        if abs(exponent) * math.log2(max(abs(base.numerator), base.denominator)) <= _EXACT_BITS:
            return base ** int(exponent) if exponent >= 0 else Fraction(base) ** int(exponent)
        return _rounded(base) ** int(exponent)
    return _rounded(base) ** _rounded(exponent)


def _floor(value: Value) -> Value:
    return math.floor(value) if is_exact(value) else value


_FUNCTIONS: dict[type, Callable[..., Value]] = {
    sympy.Add: lambda *args: reduce(add, args),
    sympy.Mul: lambda *args: reduce(multiply, args),
    sympy.Pow: _power,
    Huge: _power,
    Quotient: lambda a, c: _floor(multiply(a, _power(c, -1))),
    sympy.floor: _floor,
    Larger: max,
    sympy.Max: max,
    sympy.Min: min,
    Several: lambda size: int(size > 1),
    sympy.And: lambda *args: all(args),
    sympy.Or: lambda *args: any(args),
    sympy.GreaterThan: operator.ge,
    sympy.StrictGreaterThan: operator.gt,
    sympy.LessThan: operator.le,
    sympy.StrictLessThan: operator.lt,
    sympy.Equality: operator.eq,
    sympy.Unequality: operator.ne,
}


@lru_cache(maxsize=8192)
def _compile(expr: Formula) -> Compiled:
    """Closures run far faster than sympy's subs, which matters inside a sum."""
    if expr.is_Rational or expr in (sympy.true, sympy.false):
        number = bool(expr) if not expr.is_Rational else int(expr) if expr.is_Integer else Fraction(expr.p, expr.q)
        return lambda env: number
    if expr.is_Indexed:
        position = _compile(expr.indices[0])
        return lambda env: Expr("item", (constant(position(env)),), expr.base.name).value(env)
    if expr.is_Symbol:
        return lambda env: _look_up(expr.name, env)
    if isinstance(expr, sympy.Sum | sympy.Product):
        return _walk(expr)
    if isinstance(expr, sympy.Piecewise):
        cases = [(_compile(value), _compile(condition)) for value, condition in expr.args]
        return lambda env: next(value for value, condition in cases if condition(env))(env)
    function, args = _FUNCTIONS[type(expr)], [_compile(arg) for arg in expr.args]
    return lambda env: function(*[arg(env) for arg in args])


def _look_up(name: str, env: Env) -> Value:
    if name not in env:
        raise MissingValue(name)
    return env[name]


def _walk(expr: Formula) -> Compiled:
    *inner, (index, low, high) = expr.limits
    body = _compile(expr.func(expr.function, *inner) if inner else expr.function)
    first, last = _compile(low), _compile(high)
    combine, empty = (add, 0) if isinstance(expr, sympy.Sum) else (multiply, 1)

    def walk(env: dict[str, Any]) -> Value:
        start, stop = first(env), last(env) + 1
        env[_STEPS][0] -= max(0, stop - start)
        if env[_STEPS][0] < 0:
            raise TooLong
        total, env = empty, dict(env)
        for env[index.name] in range(int(start), int(stop)):
            total = combine(total, body(env))
        return total

    return walk
