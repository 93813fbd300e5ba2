"""From text to a formula's tree.

The grammar, in which operators bind as they do in Python:

    formula  = operation ["if" operation "else" formula]
    operation = operand {operator operand}
    operand  = ("+" | "-" | "not") operation | "(" formula ")" | number | text
             | name ["[" formulas "]" ["[" formula "]"]]
             | function "(" formulas ")"
             | ("sum" | "prod") "(" formula "," name "=" operation ".." operation ")"
    formulas = formula {"," formula}
"""

from __future__ import annotations

import sys
from collections import deque

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, placed, plural, quote, suggest
from pgmcount.language import expressions
from pgmcount.language.formulas.tokens import Token, locate, tokenise
from pgmcount.language.formulas.tree import COMPARISONS, REDUCTIONS, UNARY_FUNCTIONS, Formula, Term

# The higher an operator's precedence, the tighter it binds.
_NOT, _COMPARISON, _NEGATIVE = 3, 4, 7
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(COMPARISONS, _COMPARISON),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/", "//", "%"), 6),
    "^": 8,
}
# Each function's number of arguments, or None if it takes any number.
_ARGUMENTS = {**dict.fromkeys(UNARY_FUNCTIONS, 1), "choose": 2, "min": None, "max": None}
_OTHER_NAMES = {
    "ln": "log",
    "logistic": "sigmoid",
    "expit": "sigmoid",
    "inv_logit": "sigmoid",
    "plogis": "sigmoid",
    "phi": "normal_cdf",
    "pnorm": "normal_cdf",
    "binomial": "choose",
    "comb": "choose",
}
# Functions of other languages that are written in another way here.
_REWRITINGS = {
    "ifelse": "a if condition else b",
    "pow": "a^b",
    "logit": "log(p/(1 - p)). Its inverse, which gives a probability, is sigmoid(x).",
    "gamma": "factorial(x - 1)",
    "lgamma": "log(factorial(x - 1))",
}


def parse(text: str, place: Place | None = None) -> Formula:
    """Read ``text`` as a formula, whatever names it uses. ``place`` is where the text stands in its file.

    >>> sorted(parse("sigmoid(b + sum(w[k]*x[k], k = 1..M))").term.names)
    ['M', 'b', 'w', 'x']
    """
    parser = _Parser(text, place)
    term = parser.formula()
    if parser.next.kind != "end":
        raise parser.unexpected("an operator")
    return Formula(text.rstrip(), term, place)


def _too_deep(place: Place | None) -> PgmcountError:
    """The error for a formula whose tree is deeper than the limit."""
    message = f"this formula has more than {limits.FORMULA_DEPTH} operations within one another"
    return PgmcountError(message, place, "Use sum(term, k = 1..K), or put brackets round groups of a long sum's terms.")


class _Parser:
    """Reads the tokens from left to right, by precedence climbing."""

    def __init__(self, text: str, place: Place | None) -> None:
        self.text = text
        self.place = place
        self.tokens = deque(tokenise(text, place))
        self.nesting = 0  # the operations that are being read

    # Tokens.

    @property
    def next(self) -> Token:
        return self.tokens[0]

    def accept(self, sign: str) -> bool:
        """Pass the next token if it is this sign, and say whether it was."""
        if self.next.text != sign:
            return False
        self.tokens.popleft()
        return True

    def expect(self, sign: str, hint: str | None = None) -> None:
        if not self.accept(sign):
            raise self.unexpected(quote(sign), hint)

    def error(self, message: str, token: Token, hint: str | None) -> PgmcountError:
        return PgmcountError(message, locate(self.text, self.place, token.start), hint)

    def unexpected(self, wanted: str, hint: str | None = None) -> PgmcountError:
        """The error which says that the next token is not what was ``wanted``."""
        token = self.next
        if token.kind == "end":
            hint = hint or "Complete it. Inside { }, a formula with a comma or an index goes in quotes."
            return self.error(f"the formula ends where {wanted} should follow", token, hint)
        if token.text == "=":
            hint = "To compare, write ==."
        elif token.kind in ("name", "number") or token.text == "(":
            hint = hint or "A product needs its sign: 2*x, not 2x. A name is letters, digits and _."
        hint = hint or "Check the brackets and the signs before it."
        return self.error(f"expected {wanted} in the formula, but found {quote(token.text)}", token, hint)

    def term(self, op: str, args: list[Term], token: Token, name: str = "") -> Term:
        """A term that messages find at ``token``."""
        term = Term(op, tuple(args), name, start=token.start)
        if term.depth > limits.FORMULA_DEPTH:
            raise _too_deep(self.place)
        return term

    # The grammar.

    def formula(self) -> Term:
        # The branches of a chain are gathered first, so that its length does not deepen the recursion.
        branches = []
        last = self.operation()
        while self.next.text == "if":
            token = self.tokens.popleft()
            branches.append((last, self.operation(), token))
            self.expect("else", "Write: a if condition else b")
            last = self.operation()
        for value, condition, token in reversed(branches):
            last = self.term("if", [value, condition, last], token)
        return last

    def operation(self, least: int = 1) -> Term:
        """Read on until an operator whose precedence is below ``least``."""
        self.nesting += 1
        if self.nesting > limits.FORMULA_DEPTH:
            raise _too_deep(self.place)
        left = self.operand(least)
        while _PRECEDENCE.get(self.next.text, 0) >= least:
            token = self.tokens.popleft()
            groups_from_right = token.text == "^"
            right = self.operation(_PRECEDENCE[token.text] + (0 if groups_from_right else 1))
            left = self.term(token.text, [left, right], token)
            if token.text in COMPARISONS and self.next.text in COMPARISONS:
                raise self.error("comparisons cannot be chained", self.next, "Write: a < b and b < c")
        self.nesting -= 1
        return left

    def operand(self, least: int) -> Term:
        token = self.next
        if self.accept("+"):
            return self.operation(_NEGATIVE)
        if self.accept("-"):
            return self.term("negative", [self.operation(_NEGATIVE)], token)
        if self.accept("not"):
            if least > _NOT:
                raise self.error("`not` needs brackets here", token, "Write, say, w*(not x).")
            return self.term("not", [self.operation(_NOT)], token)
        if self.accept("("):
            inner = self.formula()
            self.expect(")")
            return inner
        if token.kind not in ("number", "text", "name"):
            raise self.unexpected("a number or a name")
        self.tokens.popleft()
        if token.kind == "number":
            return self.number(token)
        if token.kind == "text":
            return self.term("text", [], token, token.text[1:-1])
        return self.call(token) if self.accept("(") else self.name(token)

    def number(self, token: Token) -> Term:
        is_lone_percentage = token.start == 0 and [later.text for later in self.tokens] == ["%", ""]
        text = token.text + self.tokens.popleft().text if is_lone_percentage else token.text
        with placed(self.place):
            number = expressions.parse_freely(text).number
        if number > sys.float_info.max:
            raise self.error(f"{quote(text)} is too large for a floating-point number", token, "Use a smaller number.")
        return Term("number", number=number, start=token.start)

    def name(self, token: Token) -> Term:
        if not self.accept("["):
            return self.term("name", [], token, token.text)
        element = self.term("name", self.formulas("]"), token, token.text)
        if not self.accept("["):
            return element
        dimension = self.formula()
        self.expect("]")
        return self.term("dimension", [element, dimension], token)

    def formulas(self, bracket: str) -> list[Term]:
        """Read formulas with commas between them, and the closing ``bracket``."""
        terms = [self.formula()]
        while self.accept(","):
            terms.append(self.formula())
        if self.next.text == "..":
            raise self.error("a range cannot stand here", self.next, "Add up over it: sum(x[k], k = 1..M)")
        self.expect(bracket)
        return terms

    def call(self, token: Token) -> Term:
        function = token.text.lower()
        if function in REDUCTIONS:
            return self.reduction(function, token)
        if function not in _ARGUMENTS:
            hint = suggest(_OTHER_NAMES.get(function, function), [*_ARGUMENTS, *REDUCTIONS], "functions")
            hint += " An index goes in [ ], and a product needs its *."
            if function in _REWRITINGS:
                hint = f"Write: {_REWRITINGS[function]}"
            raise self.error(f"there is no function {quote(token.text)}", token, hint)
        arguments = self.formulas(")")
        wanted = _ARGUMENTS[function]
        if wanted is not None and len(arguments) != wanted:
            message = f"{function} takes {plural(wanted, 'argument')}, but has {len(arguments)}"
            raise self.error(message, token, "Check the brackets. A decimal has a point: 0.5.")
        return self.term(function, arguments, token)

    def reduction(self, function: str, token: Token) -> Term:
        hint = f"Write {function}(term, k = 1..K). For two indices, put one {function} inside another."
        body = self.formula()
        self.expect(",", hint)
        if self.next.kind != "name":
            raise self.unexpected("the name of an index", hint)
        index = self.tokens.popleft().text
        self.expect("=", hint)
        low = self.operation()
        self.expect("..", hint)
        high = self.operation()
        if self.next.text == "if":
            hint = f"Put the condition in the term: {function}(term if k != i else {int(function == 'prod')}, k = 1..K)"
        self.expect(")", hint)
        return self.term(function, [body, low, high], token, index)
