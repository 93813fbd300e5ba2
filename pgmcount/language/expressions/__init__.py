"""The arithmetic of a network file. It is parsed by our own grammar, and never run as Python.

`parser` turns text into the trees of `tree`, which are evaluated with the exact numbers of `arithmetic`.
`arguments` checks the whole numbers that are given from Python instead.
"""

from pgmcount.language.expressions.arguments import whole
from pgmcount.language.expressions.arithmetic import Number, show
from pgmcount.language.expressions.parser import DECIMAL, NAME, parse, parse_freely, split
from pgmcount.language.expressions.tree import Env, Expr, MissingValue, Setting, check_indices, constant, matrix

__all__ = [
    "DECIMAL",
    "NAME",
    "Env",
    "Expr",
    "MissingValue",
    "Number",
    "Setting",
    "check_indices",
    "constant",
    "matrix",
    "parse",
    "parse_freely",
    "show",
    "split",
    "whole",
]
