"""Sympy's LaTeX printer, adapted to our order of terms and to users' symbols."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from sympy.printing.latex import LatexPrinter

from pgmcount.report.maths import ordered_terms
from pgmcount.report.tex_characters import GREEK_NAMES, MATH_SIGNS, escape

_LETTER_WITH_SUBSCRIPT = re.compile(r"(?P<letter>[A-Za-z])(_?(?P<subscript>[0-9]+))?")  # K, K1 or K_1


class _FormulaPrinter(LatexPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: Any, order: Any = None) -> list[Any]:
        return ordered_terms([expr])

    def _print_Symbol(self, expr: Any, style: str = "plain") -> str:
        name: str = expr.name
        if name in MATH_SIGNS:
            return MATH_SIGNS[name]
        if name in GREEK_NAMES:
            return "\\" + name
        match = _LETTER_WITH_SUBSCRIPT.fullmatch(name)
        if match is None:  # a word, set apart from its neighbours by thin spaces
            return r"\,\textit{" + escape(name) + r"}\,"
        if match["subscript"]:
            return "{" + match["letter"] + "_{" + match["subscript"] + "}}"
        return name

    def _print_And(self, expr: Any) -> str:
        return r",\ ".join(sorted(map(self._print, expr.args)))


def printed_terms(parts: Sequence[Any]) -> list[str]:
    """Return the LaTeX of each term in the sum of `parts`, in reading order."""
    printer = _FormulaPrinter()
    return [printer.doprint(term) for term in ordered_terms(parts)]
