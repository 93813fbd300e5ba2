"""Whether a network only gains parameters as a symbol grows, judged from where the symbol stands."""

from __future__ import annotations

from pgmcount.declaration import affine
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry, Span
from pgmcount.language.expressions import Expr


def never_falls(declaration: Declaration, symbol: str) -> bool:
    """Whether ``symbol`` only adds states, nodes, parents and elements, and takes no set away. False if not shown."""
    rising: list[Expr] = []
    steady: list[Expr] = []
    for entry in declaration.entries:
        if symbol in entry.value_names and entry.family.counts_values:
            return False
        rising += entry.size_expressions()
        steady += [*entry.subscripts, *(entry.share.subscripts if entry.share else ())]
        ranges = [span for _, span in entry.plate]
        for parent in entry.parents:
            steady += parent.needs
            for subscript in parent.subscripts:
                if isinstance(subscript, Span):
                    ranges.append(subscript)
                else:
                    steady.append(subscript)
        for span in ranges:
            rising += [span.high, affine.combine((-1, span.low))]
    for array in declaration.arrays:
        for _, span in array.axes:
            rising += [span.high, affine.combine((-1, span.low))]

    conditions = [entry.condition for entry in declaration.entries] + [array.condition for array in declaration.arrays]
    if any(symbol in condition.names for condition in conditions if condition):
        return False
    if any(symbol in expr.names for expr in steady) or not all(_rises(expr, symbol) for expr in rising):
        return False
    in_indices = any(symbol in expr.names for entry in declaration.entries for expr in entry.index_expressions())
    return not (in_indices and any(map(_shares_by_position, declaration.entries)))


def _shares_by_position(entry: Entry) -> bool:
    """Whether its sets depend on which parents are dropped. Such sets can merge when an array gets longer."""
    return entry.share is not None and any(parent.loose for parent in entry.parents)


def _rises(expr: Expr, symbol: str) -> bool:
    """Whether an expression never falls as the symbol grows."""
    for term, coefficient in affine.terms(expr).items():
        if symbol in term.names and not (coefficient > 0 and _term_rises(term, symbol)):
            return False
    return True


def _term_rises(term: Expr, symbol: str) -> bool:
    if term.op == "name":
        return True
    if term.op in ("min", "max"):
        return all(_rises(argument, symbol) for argument in term.args)
    if term.op == "//":
        dividend, divisor = term.args
        return _is_positive_number(divisor) and _rises(dividend, symbol)
    if term.op == "^":
        base, exponent = term.args
        return _is_positive_number(base) and _rises(exponent, symbol)
    return False


def _is_positive_number(expr: Expr) -> bool:
    return expr.op == "number" and expr.number >= 1
