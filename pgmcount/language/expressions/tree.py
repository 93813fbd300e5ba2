"""An expression as a tree: its names, its value and its text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, cast

from pgmcount import limits
from pgmcount.errors import PgmcountError, plural, quote
from pgmcount.language.expressions.arithmetic import OPERATIONS, Number, normalised, show

# The value of a symbol: a number, or a list or a matrix that is indexed from 1.
Setting = Number | Sequence[Number] | Sequence[Sequence[Number]]
Env = Mapping[str, Setting]  # the values of symbols and plate indices, by name

FUNCTIONS = ("min", "max")
# The higher an operator's precedence, the tighter it binds. The order is Python's.
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "negative": 3, "^": 4}
_ALWAYS_BRACKETED = 0
_NEVER_BRACKETED = 5


class MissingValue(PgmcountError):
    """An expression needs a symbol that has no value."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the symbol {name} has no value", hint=f"Give it one under `symbols`, or --set {name}=...")


@dataclass(frozen=True)
class Expr:
    """A node of an expression's tree.

    Attributes
    ----------
    op
        What the node is: ``"number"``, ``"name"``, ``"item"`` (an element of a list, such as ``V[i]``),
        ``"negative"``, one of the `FUNCTIONS`, or the sign of a binary operator.
    args
        The operands. Those of an item are its indices.
    name
        The symbol of a name or an item. It is empty in every other node.
    number
        The value of a number.
    """

    op: str
    args: tuple[Expr, ...] = ()
    name: str = ""
    number: Number = 0

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name that the expression uses."""
        names = {self.name} if self.name else set()
        for arg in self.args:
            names |= arg.names
        return frozenset(names)

    @property
    def lists(self) -> dict[str, int]:
        """The names that are used with indices, each with the number of those."""
        axes = {self.name: len(self.args)} if self.op == "item" else {}
        for arg in self.args:
            axes |= arg.lists
        return axes

    def value(self, env: Env) -> Number:
        """The value when the names are as in ``env``. Raises `MissingValue` for a name that is not there."""
        if self.op == "number":
            return self.number
        if self.name:
            return self._look_up(env)
        try:
            operands = [arg.value(env) for arg in self.args]
            return normalised(OPERATIONS[self.op](*operands))
        except ZeroDivisionError:
            raise PgmcountError(f"{self} divides by zero") from None
        except OverflowError:
            message = f"{self} has more than {limits.DIGITS:,} digits"
            raise PgmcountError(message, hint="Use a smaller number.") from None

    def integer(self, env: Env) -> int:
        """The `value` in ``env``, which is refused unless it is whole."""
        value = self.value(env)
        if not isinstance(value, int):
            shown = f"{self} = {show(value)}" if self.names else show(value)
            raise PgmcountError(f"{shown} is not a whole number", hint="Sizes and indices are whole; // rounds down.")
        return value

    def real(self, env: Env) -> float:
        """The `value` in ``env``, as a float."""
        try:
            return float(self.value(env))
        except OverflowError:
            raise PgmcountError(f"{quote(str(self))} is too large for a floating-point number") from None

    def _look_up(self, env: Env) -> Number:
        """The value of a name or an item."""
        if self.name not in env:
            raise MissingValue(self.name)
        setting: Any = env[self.name]
        if not self.args and isinstance(setting, int | Fraction | float):
            return setting
        check_indices(self.name, setting, len(self.args))
        indices = [arg.integer(env) for arg in self.args]
        for axis, index in enumerate(indices):
            if not 1 <= index <= len(setting):
                whole, pieces = ("list", "values") if len(indices) == 1 else ("matrix", ("rows", "columns")[axis])
                element = f"{self.name}[{','.join(map(str, indices))}]"
                hint = "Lists are indexed from 1. Give more values, or fewer nodes."
                raise PgmcountError(f"there is no {element}: the {whole} has {len(setting)} {pieces}", hint=hint)
            setting = setting[index - 1]
        return cast(Number, setting)

    def put(self, env: Env) -> Expr:
        """The expression with the values of ``env`` in place of their names. Other names stay."""
        if self.names.isdisjoint(env):
            return self
        if self.names <= env.keys():
            return constant(self.value(env))
        args = tuple(arg.put(env) for arg in self.args)
        return Expr(self.op, args, self.name)

    def __str__(self) -> str:
        if self.op == "number":
            return show(self.number)
        if self.name:
            return f"{self.name}[{','.join(map(str, self.args))}]" if self.args else self.name
        if self.op in FUNCTIONS:
            operands = ", ".join(map(str, self.args))
            return f"{self.op}({operands})"
        if self.op == "negative":
            return "-" + self.args[0]._as_operand(PRECEDENCE["negative"])
        left, right = self.args
        left_least, right_least = operand_precedences(self.op)
        return left._as_operand(left_least) + self.op + right._as_operand(right_least)

    def _as_operand(self, least: int) -> str:
        """The text, in brackets if the expression's precedence is below ``least``."""
        text = str(self)
        precedence = PRECEDENCE.get(self.op, _NEVER_BRACKETED)
        if self.op == "number" and (self.number < 0 or "/" in text):
            precedence = _ALWAYS_BRACKETED
        return f"({text})" if precedence < least else text


def operand_precedences(op: str) -> tuple[int, int]:
    """The lowest precedence that the left and the right operand of a binary operator may have without brackets."""
    precedence = PRECEDENCE[op]
    if op == "^":  # it groups from the right: 2^3^2 is 2^(3^2)
        return precedence + 1, precedence
    return precedence, precedence + 1


def constant(number: Number) -> Expr:
    """The expression that is just this ``number``."""
    return Expr("number", number=number)


def matrix(rows: Sequence[tuple[Number, ...]]) -> Setting:
    """These ``rows`` as the value of a symbol. They must be of one length."""
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            message = f"row {number} of the matrix has {plural(len(row), 'number')}, but row 1 has {len(rows[0])}"
            raise PgmcountError(message, hint="Make the rows equally long.")
    return tuple(rows)


def check_indices(name: str, setting: Setting, indices: int) -> None:
    """Refuse to use the symbol ``name``, which has the value ``setting``, with this number of ``indices``."""
    axes = 0
    if isinstance(setting, Sequence):
        axes = 2 if len(setting) and isinstance(setting[0], Sequence) else 1
    if indices == axes:
        return
    if indices > 2:
        raise PgmcountError(f"{name} has {indices} indices here", hint="A symbol is a number, a list or a matrix.")
    if indices == 2:
        raise PgmcountError(f"{name} has two indices here, so its value is a matrix", hint="Write [[1, 0], [0, 1]].")
    if axes == 2:
        raise PgmcountError(f"{name} is a matrix", hint=f"Give it two indices: {name}[i,j].")
    if axes == 1:
        raise PgmcountError(f"{name} is a list", hint=f"Give it an index: {name}[i].")
    raise PgmcountError(f"{name} has an index here, so its value is a list", hint="Write [2, 3, 5].")
