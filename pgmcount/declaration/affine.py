"""Sums of multiples of names: enough algebra to rewrite a plate's ranges without sympy."""

from __future__ import annotations

from collections.abc import Sequence

from pgmcount.declaration.entries import ONE, Span
from pgmcount.language.expressions import Expr, constant

Terms = dict[Expr, int]  # ONE holds the constant; whatever is not linear is a term of its own


def terms(expr: Expr) -> Terms:
    if not expr.names and isinstance(value := expr.value({}), int):
        return {ONE: value} if value else {}
    if expr.op in ("+", "-"):
        return _added(terms(expr.args[0]), terms(expr.args[1]), 1 if expr.op == "+" else -1)
    if expr.op == "negative":
        return _added({}, terms(expr.args[0]), -1)
    if expr.op == "*":
        for factor, other in (expr.args, expr.args[::-1]):
            if terms(factor).keys() <= {ONE}:
                return _added({}, terms(other), terms(factor).get(ONE, 0))
    return {expr: 1}


def _added(a: Terms, b: Terms, factor: int) -> Terms:
    total = {term: a.get(term, 0) + factor * b.get(term, 0) for term in a | b}
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def combine(*parts: tuple[int, Expr | int]) -> Expr:
    """The sum of factor × expression over the parts, in its simplest form."""
    total: Terms = {}
    for factor, part in parts:
        total = _added(total, terms(constant(part) if isinstance(part, int) else part), factor)
    result = None
    for term, coefficient in sorted(total.items(), key=lambda item: (item[1] < 0, item[0] == ONE)):
        size = constant(abs(coefficient))
        piece = size if term == ONE else term if size == ONE else Expr("*", (size, term))
        if result is None:
            result = piece if coefficient > 0 else Expr("negative", (piece,))
        else:
            result = Expr("+" if coefficient > 0 else "-", (result, piece))
    return result or constant(0)


def width(span: Span) -> Expr:
    return combine((1, span.high), (-1, span.low), (1, 1))


def gap(a: Expr, b: Expr) -> int | None:
    """a - b, where that is a constant."""
    difference = _added(terms(a), terms(b), -1)
    return difference.get(ONE, 0) if difference.keys() <= {ONE} else None


def at_least(a: Expr, b: Expr | int, plate: Sequence[tuple[str, Span]]) -> bool:
    """Whether a ≥ b is plain from the plate's ranges and from every symbol being 1 or more."""
    rest = terms(combine((1, a), (-1, b)))
    for index, span in reversed(plate):
        if coefficient := rest.pop(Expr("name", name=index), 0):
            rest = _added(rest, terms(span.low if coefficient > 0 else span.high), coefficient)
    return all(term == ONE or (term.name and c > 0) for term, c in rest.items()) and sum(rest.values()) >= 0


def larger(a: Expr, b: Expr, plate: Sequence[tuple[str, Span]]) -> Expr:
    return a if at_least(a, b, plate) else b if at_least(b, a, plate) else Expr("max", (a, b))
