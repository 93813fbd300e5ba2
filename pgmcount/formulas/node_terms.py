"""The terms of a formula that name the node or its parents."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmcount.families.references import OWN
from pgmcount.families.scope import Variable
from pgmcount.formulas import nodes
from pgmcount.formulas.context import Context, Expansion, evaluated_states
from pgmcount.language.formulas import Term
from pgmcount.support.arrays import Column, Ints


class NodeTerms:
    """Tells such terms from other names, gives their values, and refuses those that name no parent."""

    def __init__(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self._site = expansion.site
        self._part_names = {part.name for part in self._site.family.where}

    def is_node(self, term: Term, context: Context) -> bool:
        if term.op != "name":
            return term.op == "dimension"
        if any(term.name in names for names in (context.bound, self._part_names, self._site.indices)):
            return False
        entry = self._site.entry
        return term.name == entry.name or any(term.name == parent.name for parent in entry.parents)

    def discrete_nodes(self, term: Term, context: Context) -> list[Variable] | None:
        """One of each kind among the discrete nodes that a term stands for. None if it is not their name."""
        if not self.is_node(term, context):
            return None
        meanings = self._site.meanings
        if nodes.is_own(term, self._site.entry):
            slots = [OWN]
        else:
            slots = [slot for slot in np.unique(self._parent(term, context)[0]).tolist() if slot >= 0]
        variables = [meanings.variable(slots[group[0]]) for group in meanings.alike(slots)]
        return None if any(variable.dimensions for variable in variables) else variables

    def values(self, term: Term, context: Context) -> Column:
        meanings = self._site.meanings
        if not nodes.is_own(term, self._site.entry):
            slots, dimensions = self._parent(term, context)
            return nodes.values_of(slots, dimensions, self._expansion.cases, meanings, context.meaning, context.exact)
        if self._site.scope.node.dimensions:
            raise context.error(
                f"the {self._expansion.key} of {self._site.entry.title} cannot depend on its value", term
            )
        return meanings.table(OWN, context.meaning, context.exact)[
            : evaluated_states(self._site, self._expansion.key), None
        ]

    def _parent(self, term: Term, context: Context) -> tuple[Ints, Ints]:
        """The slots of the parents that a term names, and which of their dimensions, from 0."""
        element, dimension = term.args if term.op == "dimension" else (term, None)
        is_plain = any(parent.name == element.name and not parent.subscripts for parent in self._site.entry.parents)
        if is_plain and len(element.args) == 1:  # x[d] of a single gaussian node
            element, dimension = replace(element, args=()), element.args[0]
        subscripts = self._expansion.subscripts(element.args, context)
        plate = Context(context.formula, exact=False)
        slots = nodes.slots_of(self._site, element.name, subscripts, lambda end: self._expansion.whole(end, plate))

        if fault := self._expansion.fault(slots == nodes.NO_PARENT, context):
            message = f"{fault.element(element.name, subscripts)} is no parent, but is needed {fault.where}"
            raise context.error(message, term, "List it in `parents`, or mend its index.")
        if not context.pads and (fault := self._expansion.fault(slots == nodes.DROPPED, context)):
            message = f"{fault.element(element.name, subscripts)} is beyond the edge, but is needed {fault.where}"
            hint = "A dropped parent is 0 only in arithmetic. Declare the node at the edge apart."
            raise context.error(message, term, hint)
        return slots, self._dimensions(term, dimension, slots, context)

    def _dimensions(self, term: Term, dimension: Term | None, slots: Ints, context: Context) -> Ints:
        widths = self._site.parent_dimensions[np.maximum(slots, -1)]
        if dimension is None:
            if self._expansion.fault(widths > 1, context):
                hint = "Name one of them, as in x[1] or x[t][1]."
                raise context.error("this parent has several dimensions", term, hint)
            return np.array(0)
        (wanted,) = self._expansion.subscripts((dimension,), context)
        is_outside = (wanted < 1) | (wanted > widths)
        if fault := self._expansion.fault(is_outside & (slots >= 0), context):
            message = f"this parent has no dimension {fault.pick(wanted)}, which is needed {fault.where}"
            raise context.error(message, term, "Only gaussian nodes have dimensions, and they count from 1.")
        return np.where(is_outside, 0, wanted - 1)
