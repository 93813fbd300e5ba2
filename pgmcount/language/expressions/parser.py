"""From text to an expression's tree.

The grammar, in which operators bind as they do in Python:

    expression = operand {operator operand}
    operand    = ("+" | "-") expression | "(" expression ")" | number | name | name "[" arguments "]"
               | ("min" | "max") "(" arguments ")"
    arguments  = expression {"," expression}
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection
from fractions import Fraction
from functools import lru_cache

from pgmcount import limits
from pgmcount.errors import PgmcountError, quote, suggest
from pgmcount.language.expressions.arithmetic import normalised
from pgmcount.language.expressions.tree import FUNCTIONS, PRECEDENCE, Expr, constant, operand_precedences

NAME = r"[^\W\d]\w*"
# The dot of a number is never the first dot of a range: 1..M.
DECIMAL = r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

_TOKEN = re.compile(rf"\s*({DECIMAL}|{NAME}|\*\*|//|[-+*/%^(),\[\]])")
_PERCENTAGE = re.compile(rf"\s*([-+]?{DECIMAL})\s*%\s*")
_TYPESET_SIGNS = str.maketrans({"−": "-", "×": "*"})
_BINARY_OPERATORS = PRECEDENCE.keys() - {"negative"}
_DIVISIONS = ("/", "//", "%")
_END = ""  # the token after the last


def parse(text: str, names: Collection[str]) -> Expr:
    """Read ``text`` as an expression that may use the given ``names``, and no others.

    >>> parse("2*K^2", ["K"]).value({"K": 3})
    18
    """
    expr = parse_freely(text)
    for name in sorted(expr.names):
        if name not in names:
            raise _undeclared(name, names)
    return expr


def _undeclared(name: str, declared: Collection[str]) -> PgmcountError:
    hint = f"Declare it in the network: symbols: [{name}]"
    if name.casefold() in ("inf", "infinity"):
        hint = "A range needs a finite end. Cut a count off at a large number, as in 0..50."
        return PgmcountError(f"{quote(name)} is not a declared symbol", hint=hint)
    # A name of one or two letters is more likely another symbol than a misspelling, unless only its case differs.
    differs_in_case = any(known.casefold() == name.casefold() for known in declared)
    if differs_in_case or (declared and len(name) > 2):
        hint = f"{suggest(name, declared, 'names here')} {hint}"
    return PgmcountError(f"{quote(name)} is not a declared symbol", hint=hint)


@lru_cache(maxsize=4096)
def parse_freely(text: str) -> Expr:
    """Read ``text`` as an expression, whatever names it uses. A percentage such as ``12.5%`` may stand alone."""
    if percentage := _PERCENTAGE.fullmatch(text):
        hundredths = parse_freely(percentage[1]).value({})
        return constant(normalised(Fraction(hundredths) / 100))
    parser = _Parser(text)
    expr = parser.expression()
    parser.expect(_END)
    _check_constants(expr)
    return expr


def _check_constants(expr: Expr) -> None:
    """Raise the errors that no values of the names could avoid, such as that of K/0."""
    if not expr.names:
        expr.value({})
        return
    for arg in expr.args:
        _check_constants(arg)
    if expr.op in _DIVISIONS:
        divisor = expr.args[1]
        if not divisor.names and divisor.value({}) == 0:
            raise PgmcountError(f"{expr} divides by zero")


def _tokenise(text: str) -> deque[str]:
    """The tokens of ``text``, and then `_END`. Each operator has one spelling among them."""
    plain = text.translate(_TYPESET_SIGNS).rstrip()
    tokens: deque[str] = deque()
    offset = 0
    while offset < len(plain):
        match = _TOKEN.match(plain, offset)
        if not match:
            raise _syntax_error(text, plain[offset:].lstrip()[0])
        tokens.append("^" if match[1] == "**" else match[1])
        offset = match.end()
        if len(tokens) > limits.EXPRESSION_TOKENS:
            message = f"this expression has more than {limits.EXPRESSION_TOKENS} parts"
            raise PgmcountError(message, hint="Write a shorter one.")
    tokens.append(_END)
    return tokens


def _syntax_error(text: str, token: str) -> PgmcountError:
    cause = "it ends too soon" if token == _END else f"unexpected {quote(token)}"
    hint = "Write numbers and declared symbols with + - * / // % ^, parentheses, min and max; 2*K, not 2K."
    return PgmcountError(f"{quote(text)} is not a number or an expression: {cause}", hint=hint)


def _number(token: str) -> Expr:
    digits, _, exponent = token.lower().partition("e")
    # The exponent's length is tested first, since int() refuses very long text.
    if len(exponent) > 6 or len(digits) + abs(int(exponent or 0)) > limits.DIGITS:
        raise PgmcountError(f"{quote(token)} has more than {limits.DIGITS:,} digits", hint="Use a smaller number.")
    return constant(normalised(Fraction(token)))


class _Parser:
    """Reads the tokens from left to right, by precedence climbing."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _tokenise(text)

    def accept(self, token: str) -> bool:
        """Pass the next token if it is this one, and say whether it was."""
        if self.tokens[0] != token:
            return False
        self.tokens.popleft()
        return True

    def expect(self, token: str) -> None:
        """Pass the next token, which must be this one."""
        if not self.accept(token):
            raise _syntax_error(self.text, self.tokens[0])

    def expression(self, least: int = 1) -> Expr:
        """Read on until an operator whose precedence is below ``least``."""
        left = self.operand()
        while self.tokens[0] in _BINARY_OPERATORS and PRECEDENCE[self.tokens[0]] >= least:
            op = self.tokens.popleft()
            _, right_least = operand_precedences(op)
            right = self.expression(right_least)
            left = Expr(op, (left, right))
        return left

    def operand(self) -> Expr:
        token = self.tokens.popleft()
        if token in ("+", "-"):
            unsigned = self.expression(PRECEDENCE["negative"])
            return unsigned if token == "+" else Expr("negative", (unsigned,))
        if token == "(":
            return self.closed_by(")")
        if re.fullmatch(DECIMAL, token):
            return _number(token)
        if not re.fullmatch(NAME, token):
            raise _syntax_error(self.text, token)
        if token.lower() in FUNCTIONS and self.accept("("):
            return Expr(token.lower(), self.arguments(")"))
        if self.accept("["):
            return Expr("item", self.arguments("]"), name=token)
        return Expr("name", name=token)

    def arguments(self, bracket: str) -> tuple[Expr, ...]:
        """Read a function's arguments or an item's indices, and the closing ``bracket``."""
        arguments = [self.expression()]
        while self.accept(","):
            arguments.append(self.expression())
        self.expect(bracket)
        return tuple(arguments)

    def closed_by(self, bracket: str) -> Expr:
        """Read an expression and the closing ``bracket`` after it."""
        inner = self.expression()
        self.expect(bracket)
        return inner


def split(text: str, separator: str = ",") -> list[str]:
    """Cut ``text`` at each ``separator`` that stands outside brackets. The pieces keep their spaces.

    >>> split("min(i, j), V[1]")
    ['min(i, j)', ' V[1]']
    """
    pieces = []
    start = 0
    depth = 0
    for match in re.finditer(rf"[(\[]|[)\]]|{re.escape(separator)}", text):
        if match[0] == separator:
            if depth == 0:
                pieces.append(text[start : match.start()])
                start = match.end()
        elif match[0] in "([":
            depth += 1
        elif depth > 0:
            depth -= 1
    pieces.append(text[start:])
    return pieces
