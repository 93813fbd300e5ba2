"""Which formula to show, and where it holds.

A count is a sum of terms, each under its guards. The formula is the sum of those that hold at large sizes. Its
condition starts as the region in which just those terms hold, and is widened as far as the formula stays right.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, permutations

import sympy

from pgmcount.counting.symbolic.algebra import Formula, NoClosedForm, is_zero, substitute
from pgmcount.counting.symbolic.guards import Guard, Guards, at_least, feasible, implies, pruned
from pgmcount.counting.symbolic.regions import partition
from pgmcount.language.expressions import Env, Setting
from pgmcount.model.validate import ranked_symbols, trials
from pgmcount.network import Network

Terms = tuple[tuple[Guards, Formula], ...]
_MOST_STEPS = 12


def holds(guards: Guards, env: Env) -> bool:
    return all(guard.holds(env) for guard in guards)


def large_sizes(net: Network, guards: Sequence[Guard], faults: Sequence[Guards]) -> Env:
    """Values far apart and above every constant, with lengths above widths, at which the network has no fault."""
    for env in _candidates(net, guards):
        if not any(holds(fault, env) for fault in faults):
            return env
    raise NoClosedForm


def _candidates(net: Network, guards: Sequence[Guard]) -> Iterator[Env]:
    lengths, widths = ranked_symbols(net)
    usual = next(trials(net, {}))
    step = 4 * max([8, *(abs(c) for guard in guards for _, c in guard.terms)])
    base = step * (1 + max((abs(guard.constant) for guard in guards), default=0))
    others: dict[str, Setting] = {name: value for name, value in usual.items() if name in net.list_symbols}
    others |= {name: base for name in net.whole_symbols if name not in others}
    names = [name for name in (*widths, *lengths[::-1]) if name not in net.list_symbols]
    for order in islice(permutations(names), 720):
        yield others | {name: base * step**n + 1 for n, name in enumerate(order)}
    for narrow in (base, 1):
        yield others | {name: base * step if name in lengths else narrow for name in names}
    yield from trials(net, {})
    yield {**others, **net.env}


@lru_cache(maxsize=1024)
def _widened(terms: Terms, faults: tuple[Guards, ...], start: Guards, shown: Formula) -> Guards:
    region = start
    for guard in start:
        rest = tuple(other for other in region if other != guard)
        if _agrees((*rest, guard.negated), terms, faults, shown):
            region = rest
            continue
        for _ in range(_MOST_STEPS):
            wider = guard.shifted(1)
            if not _agrees((*rest, wider, wider.opposite), terms, faults, shown):
                break
            guard = wider
        region = (*rest, guard)
    return pruned(region)


def region_of(terms: Terms, faults: Sequence[Guards], env: Env) -> Guards:
    """A region round ``env`` in which the terms that hold at ``env`` give the count."""
    live = [(guards, expr) for guards, expr in terms if holds(guards, env)]
    region = [guard for guards, _ in live for guard in guards]
    for guards in (*faults, *(guards for guards, _ in terms)):
        if not holds(guards, env) and feasible((*region, *guards)):
            region.append(next(guard for guard in guards if not guard.holds(env)).negated)
    start = tuple(sorted(pruned(region), key=lambda guard: len(guard.terms)))
    try:
        return _widened(terms, tuple(faults), start, sympy.Add(*(expr for _, expr in live))) if start else ()
    except NoClosedForm:
        return start


def _agrees(region: Guards, terms: Terms, faults: Sequence[Guards], shown: Formula) -> bool:
    if any(feasible(region + fault) for fault in faults):
        return False
    for part, live in partition(region, [guards for guards, _ in terms]):
        if not _vanishes(sympy.Add(*(terms[n][1] for n in live)) - shown, part):
            return False
    return True


def _vanishes(expr: Formula, region: Guards) -> bool:
    """Whether an expression is 0 throughout a region, given the equalities that hold there."""
    if is_zero(expr):
        return True
    atoms = {atom.expr for guard in region for atom, _ in guard.terms if atom.expr.is_Symbol}
    sides = [*region, *(at_least(symbol, 1) for symbol in sorted(atoms, key=str))]
    equations = [guard.expr for guard in sides if implies(region, guard.opposite)]
    while equations:
        if solved := _solved(sympy.expand(equations.pop())):
            expr, equations = substitute(expr, solved), [substitute(other, solved) for other in equations]
    return not expr.has(sympy.nan, sympy.zoo) and is_zero(_short_sums(expr))


def _solved(equation: Formula) -> Mapping[Formula, Formula]:
    for term in sympy.Add.make_args(equation):
        sign, atom = term.as_coeff_Mul()
        if abs(sign) == 1 and atom != 1 and not (equation - term).has(atom):
            return {atom: (term - equation) / sign}
    return {}


def _short_sums(expr: Formula) -> Formula:
    """Sums and products of at most one term, worked out."""

    def worked_out(one: Formula) -> Formula:
        (index, low, high), *outer = one.limits
        if outer or high - low not in (-1, 0):
            return one
        return substitute(one.function, {index: low}) if high == low else sympy.S(int(isinstance(one, sympy.Product)))

    return expr.replace(lambda one: isinstance(one, sympy.Sum | sympy.Product), worked_out)


def condition(region: Guards, more: Sequence[Formula] = ()) -> Formula:
    relations = list(more)
    for n, guard in enumerate(region):
        if guard.opposite not in region[:n]:
            relations.append(guard.relation(sympy.Eq if implies(region, guard.opposite) else sympy.Ge))
    return sympy.And(*relations)
