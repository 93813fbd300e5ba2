"""Equations laid out in lines, for each format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pgmcount.report.page import Equation, Equations

_PAPER_WIDTH = 100  # about this many plain characters of an equation fit across a page


def _broken(equation: Equation, width: int) -> Iterator[slice]:
    """The pieces of the right side that stand on each line, beside or under the left side."""
    start, used = 0, len(equation.text[0])
    for position, piece in enumerate(equation.text[1:]):
        if position > start and used + 1 + len(piece) > width:
            yield slice(start + 1, position + 1)
            start, used = position, min(len(equation.text[0]), width // 3)
        used += 1 + len(piece)
    yield slice(start + 1, None)


def text(equations: Equations, width: int) -> Iterator[str]:
    """Plain lines, which break between factors where they would be wider than `width`."""
    for equation in equations.equations:
        left = equation.text[0]
        indent = " " * min(len(left), width // 3)
        for number, pieces in enumerate(_broken(equation, width)):
            yield " ".join([indent if number else left, *equation.text[pieces]])


def html(equations: Equations) -> str:
    """A paragraph, whose lines the browser breaks."""
    return "<p>" + "<br>".join(" ".join(equation.html) for equation in equations.equations) + "</p>"


def tex(equations: Equations) -> str:
    """An ``aligned`` environment, with each equation flush left."""
    rows = []
    for equation in equations.equations:
        for number, pieces in enumerate(_broken(equation, _PAPER_WIDTH)):
            start = r"\qquad" if number else equation.latex[0]
            rows.append(f"& {start} {tex_product(equation.latex[pieces])}")
    return "\n".join([r"\begin{aligned}", " \\\\\n".join(rows), r"\end{aligned}"])


def tex_product(factors: Sequence[str]) -> str:
    """Factors side by side, with thin spaces between them."""
    return r" \, ".join(factors)
