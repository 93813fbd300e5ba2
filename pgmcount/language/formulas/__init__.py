"""The formulas of nodes. They are parsed by our own grammar, and never run as Python."""

from pgmcount.language.formulas.tree import Formula, Part, Term

__all__ = ["Formula", "Part", "Term"]
