"""Where a condition holds: comparisons of numbers or of the names of states, with ``and``, ``or`` and ``not``."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pgmcount.errors import quote, suggest
from pgmcount.formulas.context import DECIMALS, Context, Expansion
from pgmcount.formulas.meanings import Meaning, numbers_of
from pgmcount.formulas.node_terms import NodeTerms
from pgmcount.language.formulas import Term
from pgmcount.language.formulas.tree import COMPARISONS
from pgmcount.support.arrays import Floats, Mask

_COMPARE: dict[str, Callable[[Floats, int], Mask]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Conditions:
    """The second operand of ``and`` and ``or`` is needed only where the first leaves the answer open."""

    def __init__(self, expansion: Expansion, nodes: NodeTerms) -> None:
        self._expansion = expansion
        self._site = expansion.site
        self._nodes = nodes

    def truth(self, term: Term, context: Context) -> Mask:
        if term.op == "not":
            return ~self.truth(term.args[0], context)
        if term.op == "and":
            first = self.truth(term.args[0], context)
            return first & self.truth(term.args[1], context.only_where(first))
        if term.op == "or":
            first = self.truth(term.args[0], context)
            return first | self.truth(term.args[1], context.only_where(~first))
        if term.op in COMPARISONS:
            left, right = self._compared(term, replace(context, pads=False))
            with np.errstate(all="ignore"):
                return np.asarray(_COMPARE[term.op](np.round(left - right, DECIMALS), 0))
        return np.asarray(self._expansion.known(term, context) != 0)

    def _compared(self, term: Term, context: Context) -> list[Floats]:
        """The two sides of a comparison: as numbers, or as the numbers that stand for names."""
        if term.op not in ("==", "!=") or not self._goes_by_name(term, context):
            return [self._expansion.known(side, context) for side in term.args]
        sides = []
        for side in term.args:
            if side.op == "text":
                sides.append(np.array(float(self._site.meanings.name_number(side.name))))
            else:
                sides.append(self._expansion.known(side, replace(context, meaning=Meaning.NAME)))
        return sides

    def _goes_by_name(self, equality: Term, context: Context) -> bool:
        """Whether an equality compares names of states. One that could never hold is refused."""
        sides = [(side, self._nodes.discrete_nodes(side, context)) for side in equality.args]
        for (_, variables), (other, other_variables) in (sides, sides[::-1]):
            if other.op == "text" and variables is not None:
                if variables and not any(other.name in variable.states for variable in variables):
                    hint = suggest(other.name, variables[0].states[:1000], "states")
                    raise context.error(f"{variables[0].name} has no state {quote(other.name)}", other, hint)
                return True
            named = [variable for variable in variables or () if numbers_of(variable.states) is None]
            if named and other_variables is not None:
                if other_variables and all(set(named[0].states).isdisjoint(v.states) for v in other_variables):
                    message = f"{named[0].name} and {other_variables[0].name} have no state of the same name"
                    raise context.error(message, equality, "Name their states alike.")
                return True
            if named and other.op == "number":
                hint = f"Compare it with a name, such as {quote(named[0].states[-1])}."
                raise context.error(f"the states of {named[0].name} are names, not numbers", other, hint)
        return False
