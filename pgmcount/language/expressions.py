"""The arithmetic of a network file. It is parsed by the grammar below and never run as Python."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

from pgmcount import limits
from pgmcount.errors import PgmcountError, quote, suggest

Number = int | Fraction | float
Setting = Number | Sequence[Number]
Env = Mapping[str, Setting]

NAME = r"[^\W\d]\w*"
# The dot of a number is never the first dot of a range: 1..M.
DECIMAL = r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"\s*({DECIMAL}|{NAME}|\*\*|//|[-+*/%^(),\[\]])")
_TYPESET = str.maketrans({"−": "-", "×": "*"})
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "negative": 3, "^": 4}
_LARGEST = 10**limits.DIGITS


class MissingValue(PgmcountError):
    """An expression needs a symbol that has no value."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the symbol {name} has no value", hint=f"Give it one under `symbols`, or --set {name}=...")


@dataclass(frozen=True)
class Expr:
    """A tree. ``op`` is an operator, ``min``, ``max``, or one of the leaves ``number``, ``name`` and ``item``."""

    op: str
    args: tuple[Expr, ...] = ()
    name: str = ""
    number: Number = 0

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([self.name] if self.name else []).union(*(arg.names for arg in self.args))

    @property
    def lists(self) -> frozenset[str]:
        """The names that are used with an index."""
        return frozenset([self.name] if self.op == "item" else []).union(*(arg.lists for arg in self.args))

    def value(self, env: Env) -> Number:
        if self.op == "number":
            return self.number
        if self.name:
            return self._look_up(env)
        try:
            return _tidy(_OPERATIONS[self.op](*[arg.value(env) for arg in self.args]))
        except ZeroDivisionError:
            raise PgmcountError(f"{self} divides by zero") from None
        except OverflowError:
            raise PgmcountError(
                f"{self} has more than {limits.DIGITS:,} digits", hint="Use a smaller number."
            ) from None

    def integer(self, env: Env) -> int:
        value = self.value(env)
        if not isinstance(value, int):
            shown = f"{self} = {show(value)}" if self.names else show(value)
            raise PgmcountError(f"{shown} is not a whole number", hint="Sizes and indices are whole; // rounds down.")
        return value

    def real(self, env: Env) -> float:
        try:
            return float(self.value(env))
        except OverflowError:
            raise PgmcountError(f"{quote(str(self))} is too large for a floating-point number") from None

    def _look_up(self, env: Env) -> Number:
        if self.name not in env:
            raise MissingValue(self.name)
        found = env[self.name]
        if isinstance(found, int | Fraction | float):
            if self.args:
                raise PgmcountError(f"{self.name} has an index here, so its value is a list", hint="Write [2, 3, 5].")
            return found
        if not self.args:
            raise PgmcountError(f"{self.name} is a list", hint=f"Give it an index: {self.name}[i].")
        position = self.args[0].integer(env)
        if not 1 <= position <= len(found):
            message = f"there is no {self.name}[{position}]: the list has {len(found)} values"
            raise PgmcountError(message, hint="Lists are indexed from 1. Give more values, or fewer nodes.")
        return found[position - 1]

    def put(self, env: Env) -> Expr:
        """The expression with the given values in place of their names."""
        if self.names.isdisjoint(env):
            return self
        if self.names <= env.keys():
            return constant(self.value(env))
        return Expr(self.op, tuple(arg.put(env) for arg in self.args), self.name)

    def __str__(self) -> str:
        if self.op == "number":
            return show(self.number)
        if self.name:
            return f"{self.name}[{self.args[0]}]" if self.args else self.name
        if self.op in ("min", "max"):
            return f"{self.op}({', '.join(map(str, self.args))})"
        level = _PRECEDENCE[self.op]
        if self.op == "negative":
            return "-" + self.args[0]._within(level)
        left, right = (level + 1, level) if self.op == "^" else (level, level + 1)
        return self.args[0]._within(left) + self.op + self.args[1]._within(right)

    def _within(self, level: int) -> str:
        text = str(self)
        own = 0 if self.op == "number" and (self.number < 0 or "/" in text) else _PRECEDENCE.get(self.op, 5)
        return f"({text})" if own < level else text


def constant(number: Number) -> Expr:
    return Expr("number", number=number)


def show(number: Number) -> str:
    """A number as text that reads back as the same number."""
    if isinstance(number, Fraction) and abs(number) < 1e300 and Fraction(repr(float(number))) == number:
        return repr(float(number))
    return str(number)


def _tidy(number: Number) -> Number:
    if isinstance(number, float):
        if not math.isfinite(number):
            raise OverflowError
        return int(number) if number.is_integer() else number
    if abs(number.numerator) >= _LARGEST or number.denominator >= _LARGEST:
        raise OverflowError
    return number.numerator if number.denominator == 1 else number


def _power(base: Number, exponent: Number) -> Any:
    if isinstance(exponent, int) and not isinstance(base, float):
        if abs(exponent) * math.log10(max(abs(base.numerator), base.denominator)) > limits.DIGITS:
            raise OverflowError
        return Fraction(base) ** exponent
    if base < 0:
        raise PgmcountError("a negative number has no fractional power")
    return float(base) ** float(exponent)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Fraction(a) / b,
    "//": operator.floordiv,
    "%": operator.mod,
    "^": _power,
    "negative": operator.neg,
    "min": lambda *args: min(args),
    "max": lambda *args: max(args),
}


def parse(text: str, names: Collection[str]) -> Expr:
    """Read an expression that may use the given names.

    >>> parse("2*K^2", ["K"]).value({"K": 3})
    18
    """
    expr = parse_freely(text)
    for name in sorted(expr.names):
        if name not in names:
            hint = f"Declare it in the network: symbols: [{name}]"
            if any(known.casefold() == name.casefold() or len(name) > 2 for known in names):
                hint = f"{suggest(name, names, 'names here')} {hint}"
            raise PgmcountError(f"{quote(name)} is not a declared symbol", hint=hint)
    return expr


@lru_cache(maxsize=4096)
def parse_freely(text: str) -> Expr:
    """Read an expression, whatever names it uses."""
    if percent := re.fullmatch(rf"\s*([-+]?{DECIMAL})\s*%\s*", text):
        return constant(_tidy(Fraction(parse_freely(percent[1]).value({})) / 100))
    parser = _Parser(text)
    expr = parser.expression()
    parser.expect("")
    _check_constants(expr)
    return expr


def _check_constants(expr: Expr) -> None:
    if not expr.names:
        expr.value({})
        return
    for arg in expr.args:
        _check_constants(arg)
    if expr.op in ("/", "//", "%") and not expr.args[1].names and not expr.args[1].value({}):
        raise PgmcountError(f"{expr} divides by zero")


def _number(token: str) -> Expr:
    digits, _, exponent = token.lower().partition("e")
    if len(exponent) > 6 or len(digits) + abs(int(exponent or 0)) > limits.DIGITS:
        raise PgmcountError(f"{quote(token)} has more than {limits.DIGITS:,} digits", hint="Use a smaller number.")
    return constant(_tidy(Fraction(token)))


class _Parser:
    """Precedence climbing, with Python's precedences."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = []
        text, offset = text.translate(_TYPESET).rstrip(), 0
        while offset < len(text):
            match = _TOKEN.match(text, offset)
            if not match:
                raise self.fault(text[offset:].strip()[0])
            self.tokens.append("^" if match[1] == "**" else match[1])
            offset = match.end()
            if len(self.tokens) > limits.EXPRESSION_TOKENS:
                message = f"this expression has more than {limits.EXPRESSION_TOKENS} parts"
                raise PgmcountError(message, hint="Write a shorter one.")
        self.tokens = ["", *reversed(self.tokens)]

    def fault(self, found: str) -> PgmcountError:
        cause = f"unexpected {quote(found)}" if found else "it ends too soon"
        hint = "Write numbers and declared symbols with + - * / // % ^, parentheses, min and max; 2*K, not 2K."
        return PgmcountError(f"{quote(self.text)} is not a number or an expression: {cause}", hint=hint)

    def take(self, token: str) -> bool:
        return self.tokens[-1] == token and bool(self.tokens.pop())

    def expect(self, token: str) -> None:
        if self.tokens[-1] != token:
            raise self.fault(self.tokens[-1])
        self.tokens.pop()

    def expression(self, level: int = 1) -> Expr:
        left = self.operand()
        while self.tokens[-1] != "negative" and _PRECEDENCE.get(self.tokens[-1], 0) >= level:
            op = self.tokens.pop()
            left = Expr(op, (left, self.expression(_PRECEDENCE[op] + (op != "^"))))
        return left

    def operand(self) -> Expr:
        token = self.tokens.pop()
        if token in ("+", "-"):
            inner = self.expression(_PRECEDENCE["negative"])
            return inner if token == "+" else Expr("negative", (inner,))
        if token == "(":
            return self.enclosed(")")
        if re.fullmatch(DECIMAL, token):
            return _number(token)
        if not re.fullmatch(NAME, token):
            raise self.fault(token)
        if token.lower() in ("min", "max") and self.take("("):
            args = [self.expression()]
            while self.take(","):
                args.append(self.expression())
            self.expect(")")
            return Expr(token.lower(), tuple(args))
        return Expr("item", (self.enclosed("]"),), token) if self.take("[") else Expr("name", name=token)

    def enclosed(self, closing: str) -> Expr:
        inner = self.expression()
        self.expect(closing)
        return inner


def split(text: str, separator: str = ",") -> list[str]:
    """Cut text at the separators that stand outside brackets. The pieces keep their spaces."""
    pieces, start, depth = [], 0, 0
    for match in re.finditer(rf"[(\[]|[)\]]|{re.escape(separator)}", text):
        if match[0] != separator:
            depth = depth + 1 if match[0] in "([" else max(0, depth - 1)
        elif not depth:
            pieces.append(text[start : match.start()])
            start = match.end()
    return [*pieces, text[start:]]


def whole(what: str, value: object, least: int, most: int = 10**18) -> int:
    """Whole numbers may be floats too, as in 1e6."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= value <= most or value % 1:  # type: ignore[operator]
        raise PgmcountError(f"{what} cannot be {value!r}", hint=f"Give a whole number from {least} to {most:.0e}.")
    return int(value)  # type: ignore[call-overload,no-any-return]
