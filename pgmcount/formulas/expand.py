"""From a formula to a graph of operations, for some cases: every index, condition, symbol and state is settled."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, quote, suggest
from pgmcount.families.references import OWN
from pgmcount.families.scope import Cases, Variable
from pgmcount.formulas import build, nodes
from pgmcount.formulas.arrays import ABSENT
from pgmcount.formulas.faults import Fault
from pgmcount.formulas.graph import Constant, Gather, Operation
from pgmcount.formulas.meanings import Meaning, numbers_of
from pgmcount.formulas.site import Site
from pgmcount.language.expressions import MissingValue
from pgmcount.language.formulas import Formula, Term
from pgmcount.language.formulas.tree import COMPARISONS, REDUCTIONS
from pgmcount.support.arrays import Column, Floats, Ints, Mask

_COMPARE: dict[str, Callable[[Floats, int], Mask]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DECIMALS = 12  # to which two numbers are compared, so that 0.1 + 0.2 equals 0.3
_LARGEST_INDEX = 2**53


@dataclass(frozen=True)
class _Context:
    """Where a term stands."""

    formula: Formula
    exact: bool
    bound: Mapping[str, Ints] = field(default_factory=dict)  # the indices of the enclosing sums, or of the part
    axes: int = 2  # states, cases, and one for each enclosing sum
    needed: Mask = field(default_factory=lambda: np.array(True))  # a fault elsewhere is in a side that is not taken
    meaning: Meaning = Meaning.LEVEL
    pads: bool = True  # whether a dropped parent is 0

    def only_where(self, needed: Mask) -> _Context:
        return self if needed.all() else replace(self, needed=self.needed & needed)


def expand(site: Site, key: str, cases: Cases, rows: Ints, exact: bool = False) -> Operation:
    """The graph of one of a site's formulas. Its value broadcasts to (`evaluated_states`, cases).

    Parameters
    ----------
    site
        The nodes.
    key
        The formula's key in the file, such as ``probability``.
    cases
        The states of the parents.
    rows
        Each case's node in the site, of shape (cases,); or of shape (1,) if all are of one node.
    exact
        Whether the constants are fractions, on which nothing is worked out.
    """
    return Expander(site, key, cases, rows).expanded(exact)


def evaluated_states(site: Site, key: str) -> int:
    """For how many states a formula is evaluated. The last takes the rest of a stick, or of a distribution."""
    return site.scope.node.size - (key in ("break", "cumulative"))


class Expander:
    """Does the work of `expand`. Afterwards ``widest`` is the size of the largest array that the formula needs.

    ``on_elements`` is told of each use of a named array: its name, the positions, and where they are needed.
    With ``termwise``, no sum becomes a matrix product, in which a case's last digits depend on the other cases.
    """

    def __init__(
        self,
        site: Site,
        key: str,
        cases: Cases,
        rows: Ints,
        on_elements: Callable[[str, Ints, Mask], None] | None = None,
        termwise: bool = False,
    ) -> None:
        self._on_elements = on_elements
        self._termwise = termwise
        self.site = site
        self.key = key
        self.cases = cases
        self.rows = rows
        self.widest = 1
        self._parts = {part.name: part for part in site.family.where}
        self._expanded_parts: dict[Hashable, tuple[Operation, Mask]] = {}
        self._terms = 0

    def expanded(self, exact: bool) -> Operation:
        formula = self.site.family.formula(self.key)
        try:
            return self._operation(formula.term, _Context(formula, exact))
        except RecursionError:
            raise PgmcountError("the parts of this formula are nested too deeply", formula.place) from None
        except OverflowError:  # a symbol or an `outside` is exact, and may have far more digits than a float
            message = "this formula uses a value that is too large for a floating-point number"
            raise PgmcountError(message, formula.place, "Use a smaller number.") from None

    def _operation(self, term: Term, context: _Context) -> Operation:
        self._terms += 1
        if self._terms > limits.FORMULA_OPERATIONS:
            message = f"with its parts written out, this formula has more than {limits.FORMULA_OPERATIONS:,} terms"
            raise PgmcountError(message, context.formula.place, "Use each part fewer times.")
        operation = self._by_kind(term, context)
        self.widest = max(self.widest, math.prod(operation.shape))
        return operation

    def _by_kind(self, term: Term, context: _Context) -> Operation:
        if term.op == "number":
            return build.constant(term.number, context.exact)
        if term.op == "text":
            raise self._error(f"{quote(term.name)} is a name, which can only be compared with a node", term, context)
        if term.op in ("name", "dimension"):
            return self._named(term, context)
        if term.op in (*COMPARISONS, "and", "or", "not"):
            return build.constant(self._truth(term, context).astype(np.int8), context.exact)
        if term.op == "if":
            return self._choice(term, context)
        if term.op in REDUCTIONS:
            return self._reduction(term, context)
        if term.op == "log" and term.args[0].op == "factorial" and not context.exact:
            count = self._operation(term.args[0].args[0], context)
            if isinstance(count, Constant):
                return build.applied("log_factorial", count)
        return build.applied(term.op, *(self._operation(arg, context) for arg in term.args))

    # Conditions and indices, which hold no parameter.

    def _known(self, term: Term, context: _Context) -> Floats:
        operation = self._operation(term, replace(context, exact=False))
        if not isinstance(operation, Constant):
            raise self._error("no condition or index may hold a parameter", term, context)
        return operation.values

    def _whole(self, term: Term, context: _Context) -> Ints:
        values = self._known(term, context)
        rounded = np.rint(values)
        with np.errstate(invalid="ignore"):
            is_whole = (np.abs(values - rounded) < 10**-_DECIMALS) & (np.abs(rounded) < _LARGEST_INDEX)
        if fault := self._fault(~is_whole, context):
            message = f"this index is {fault.pick(values):g} {fault.where}, which is not a whole number"
            raise self._error(message, term, context, "Indices are whole; // rounds down.")
        return np.where(is_whole, rounded, 0).astype(np.int64)

    def _subscripts(self, terms: tuple[Term, ...], context: _Context) -> list[Ints]:
        inside = replace(context, meaning=Meaning.POSITION, pads=False)
        return [self._whole(term, inside) for term in terms]

    def _truth(self, term: Term, context: _Context) -> Mask:
        if term.op == "not":
            return ~self._truth(term.args[0], context)
        if term.op == "and":
            first = self._truth(term.args[0], context)
            return first & self._truth(term.args[1], context.only_where(first))
        if term.op == "or":
            first = self._truth(term.args[0], context)
            return first | self._truth(term.args[1], context.only_where(~first))
        if term.op in COMPARISONS:
            left, right = self._compared(term, replace(context, pads=False))
            with np.errstate(all="ignore"):
                return np.asarray(_COMPARE[term.op](np.round(left - right, _DECIMALS), 0))
        return np.asarray(self._known(term, context) != 0)

    def _compared(self, term: Term, context: _Context) -> list[Floats]:
        """The two sides of a comparison: as numbers, or as the numbers that stand for names."""
        if term.op not in ("==", "!=") or not self._goes_by_name(term, context):
            return [self._known(side, context) for side in term.args]
        sides = []
        for side in term.args:
            if side.op == "text":
                sides.append(np.array(float(self.site.meanings.name_number(side.name))))
            else:
                sides.append(self._known(side, replace(context, meaning=Meaning.NAME)))
        return sides

    def _goes_by_name(self, equality: Term, context: _Context) -> bool:
        """Whether an equality compares names of states. One that could never hold is refused."""
        sides = [(side, self._discrete_nodes(side, context)) for side in equality.args]
        for (_, variables), (other, other_variables) in (sides, sides[::-1]):
            if other.op == "text" and variables is not None:
                if variables and not any(other.name in variable.states for variable in variables):
                    hint = suggest(other.name, variables[0].states[:1000], "states")
                    raise self._error(f"{variables[0].name} has no state {quote(other.name)}", other, context, hint)
                return True
            named = [variable for variable in variables or () if numbers_of(variable.states) is None]
            if named and other_variables is not None:
                if other_variables and all(set(named[0].states).isdisjoint(v.states) for v in other_variables):
                    message = f"{named[0].name} and {other_variables[0].name} have no state of the same name"
                    raise self._error(message, equality, context, "Name their states alike.")
                return True
            if named and other.op == "number":
                hint = f"Compare it with a name, such as {quote(named[0].states[-1])}."
                raise self._error(f"the states of {named[0].name} are names, not numbers", other, context, hint)
        return False

    def _choice(self, term: Term, context: _Context) -> Operation:
        then, condition, otherwise = term.args
        holds = self._truth(condition, context)
        if holds.all() or not holds.any():
            return self._operation(then if holds.all() else otherwise, context)
        sides = self._operation(then, context.only_where(holds)), self._operation(otherwise, context.only_where(~holds))
        return build.choice(holds, *sides)

    def _reduction(self, term: Term, context: _Context) -> Operation:
        """The index runs over all that any case needs, and a mask marks each case's own range."""
        if context.axes - _Context.axes == limits.FORMULA_SUMS:
            message = f"more than {limits.FORMULA_SUMS} sums and products lie within one another here"
            raise self._error(message, term, context, "Write one that has a single term as that term.")
        inner_term, *ends = term.args
        low, high = (self._whole(end, context) for end in ends)
        is_used = (low <= high) & (context.needed if np.ndim(low + high) else context.needed.any())
        if not is_used.any():
            return build.constant(int(term.op == "prod"), context.exact)
        lows, highs = (np.broadcast_to(end, is_used.shape)[is_used] for end in (low, high))
        first, last = int(lows.min()), int(highs.max())
        terms = (last - first + 1) * math.prod(len(index) for index in context.bound.values() if index.ndim > 2)
        if terms > limits.CELLS:
            message = f"this {term.op} has more than {limits.CELLS:,} terms, with those round it"
            raise self._error(message, term, context, "Use smaller sizes.")
        index = np.arange(first, last + 1).reshape(-1, *[1] * context.axes)
        in_range = (low <= index) & (index <= high)
        inner = replace(context.only_where(in_range), bound={**context.bound, term.name: index}, axes=context.axes + 1)
        total = build.termwise_total if self._termwise else build.total
        reduce = total if term.op == "sum" else build.product
        return reduce(self._operation(inner_term, inner), in_range, context.exact)

    # Names.

    def _named(self, term: Term, context: _Context) -> Operation:
        name = term.name
        if self._is_node(term, context):
            return build.constant(self._node(term, context), context.exact)
        if name in context.bound:
            return build.constant(context.bound[name], context.exact)
        if name in self._parts:
            return self._part(term, context)
        if name in self.site.indices:
            return build.constant(self.site.indices[name][self.rows], context.exact)
        if name in self.site.arrays:
            return self._element(term, context)
        if name in self.site.symbols:
            return self._symbol(term, context)
        raise PgmcountError(MissingValue(name).message, context.formula.place_of(term), MissingValue(name).hint)

    def _part(self, term: Term, context: _Context) -> Operation:
        """A part has the same value wherever it stands, and is expanded once for the same indices."""
        part = self._parts[term.name]
        subscripts = self._subscripts(term.args, context)
        key = part.name, context.exact, id(context.needed), *((along.shape, along.tobytes()) for along in subscripts)
        if key not in self._expanded_parts:
            bound = dict(zip(part.indices, subscripts, strict=True))
            inner = _Context(part.formula, context.exact, bound, context.axes, context.needed)
            # The mask is kept too, so that no other takes its id.
            self._expanded_parts[key] = self._operation(part.formula.term, inner), context.needed
        return self._expanded_parts[key][0]

    def _element(self, term: Term, context: _Context) -> Operation:
        array = self.site.arrays[term.name]
        subscripts = self._subscripts(term.args, context)
        positions = array.positions(subscripts)
        if self._on_elements:
            self._on_elements(term.name, positions, context.needed)
        is_absent = positions == ABSENT
        outside = array.entry.outside
        if outside is None and (fault := self._fault(is_absent, context)):
            message = f"there is no {fault.element(term.name, subscripts)}, which is needed {fault.where}"
            hint = f"The array is {array.entry.title}. Mend the index or the range, or give it `outside: 0`."
            raise self._error(message, term, context, hint)
        beyond = build.constant(outside.value(self.site.symbols) if outside else 0, context.exact)
        if is_absent.all():
            return beyond
        # In place of an absent element stands one that is there, whose value is never used.
        elements = Gather((), term.name, np.where(is_absent, positions.max(), positions))
        return build.choice(~is_absent, elements, beyond) if outside and is_absent.any() else elements

    def _symbol(self, term: Term, context: _Context) -> Operation:
        setting = np.array(self.site.symbols[term.name], object if context.exact else float)
        if setting.ndim != len(term.args):
            message = f"the value of {term.name} takes {setting.ndim} indices, but it has {len(term.args)} here"
            raise self._error(message, term, context)
        subscripts = self._subscripts(term.args, context)
        offsets = []
        for along, length in zip(subscripts, setting.shape, strict=True):
            if fault := self._fault((along < 1) | (along > length), context):
                message = f"there is no {fault.element(term.name, subscripts)}, which is needed {fault.where}"
                hint = f"Its value is {' by '.join(map(str, setting.shape))}, and is indexed from 1."
                raise self._error(message, term, context, hint)
            offsets.append(np.clip(along, 1, length) - 1)
        return build.constant(setting[tuple(offsets)], context.exact)

    # Nodes.

    def _is_node(self, term: Term, context: _Context) -> bool:
        if term.op != "name":
            return term.op == "dimension"
        if any(term.name in names for names in (context.bound, self._parts, self.site.indices)):
            return False
        entry = self.site.entry
        return term.name == entry.name or any(term.name == parent.name for parent in entry.parents)

    def _discrete_nodes(self, term: Term, context: _Context) -> list[Variable] | None:
        """One of each kind among the discrete nodes that a term stands for. None if it is not their name."""
        if not self._is_node(term, context):
            return None
        meanings = self.site.meanings
        if nodes.is_own(term, self.site.entry):
            slots = [OWN]
        else:
            slots = [slot for slot in np.unique(self._parent(term, context)[0]).tolist() if slot >= 0]
        variables = [meanings.variable(slots[group[0]]) for group in meanings.alike(slots)]
        return None if any(variable.dimensions for variable in variables) else variables

    def _node(self, term: Term, context: _Context) -> Column:
        meanings = self.site.meanings
        if not nodes.is_own(term, self.site.entry):
            slots, dimensions = self._parent(term, context)
            return nodes.values_of(slots, dimensions, self.cases, meanings, context.meaning, context.exact)
        if self.site.scope.node.dimensions:
            raise self._error(f"the {self.key} of {self.site.entry.title} cannot depend on its value", term, context)
        return meanings.table(OWN, context.meaning, context.exact)[: evaluated_states(self.site, self.key), None]

    def _parent(self, term: Term, context: _Context) -> tuple[Ints, Ints]:
        """The slots of the parents that a term names, and which of their dimensions, from 0."""
        element, dimension = term.args if term.op == "dimension" else (term, None)
        is_plain = any(parent.name == element.name and not parent.subscripts for parent in self.site.entry.parents)
        if is_plain and len(element.args) == 1:  # x[d] of a single gaussian node
            element, dimension = replace(element, args=()), element.args[0]
        subscripts = self._subscripts(element.args, context)
        plate = _Context(context.formula, exact=False)
        slots = nodes.slots_of(self.site, element.name, subscripts, lambda end: self._whole(end, plate))

        if fault := self._fault(slots == nodes.NO_PARENT, context):
            message = f"{fault.element(element.name, subscripts)} is no parent, but is needed {fault.where}"
            raise self._error(message, term, context, "List it in `parents`, or mend its index.")
        if not context.pads and (fault := self._fault(slots == nodes.DROPPED, context)):
            message = f"{fault.element(element.name, subscripts)} is beyond the edge, but is needed {fault.where}"
            hint = "A dropped parent is 0 only in arithmetic. Declare the node at the edge apart."
            raise self._error(message, term, context, hint)
        return slots, self._dimensions(term, dimension, slots, context)

    def _dimensions(self, term: Term, dimension: Term | None, slots: Ints, context: _Context) -> Ints:
        widths = self.site.parent_dimensions[np.maximum(slots, -1)]
        if dimension is None:
            if self._fault(widths > 1, context):
                hint = "Name one of them, as in x[1] or x[t][1]."
                raise self._error("this parent has several dimensions", term, context, hint)
            return np.array(0)
        (wanted,) = self._subscripts((dimension,), context)
        is_outside = (wanted < 1) | (wanted > widths)
        if fault := self._fault(is_outside & (slots >= 0), context):
            message = f"this parent has no dimension {fault.pick(wanted)}, which is needed {fault.where}"
            raise self._error(message, term, context, "Only gaussian nodes have dimensions, and they count from 1.")
        return np.where(is_outside, 0, wanted - 1)

    # Faults.

    def _fault(self, is_faulty: Mask, context: _Context) -> Fault | None:
        """The first marked place at which the term is needed, if there is one."""
        if not is_faulty.any():
            return None
        matters = np.atleast_2d(is_faulty & context.needed)
        if not matters.any():
            return None
        return Fault(self.site, self.cases, self.rows, matters)

    def _error(self, message: str, term: Term, context: _Context, hint: str | None = None) -> PgmcountError:
        return PgmcountError(message, context.formula.place_of(term), hint)
