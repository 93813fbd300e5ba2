"""Finding a network's faults, also while its symbols have no values, and at any size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from pgmcount.declaration.entries import Entry
from pgmcount.errors import PgmcountError, Problems, placed
from pgmcount.language.expressions import Env, Expr, Setting
from pgmcount.model.sets import ParameterSet, Unrolled, check_values
from pgmcount.model.unroll import Node, unroll

if TYPE_CHECKING:
    from pgmcount.network import Network

# Checking unrolls no more of a plate than this, so that a network loads at once at any size.
# Counting finds the faults that lie further in.
CAP = 256
_LARGEST_CAP = 2_000


def checked_part(net: Network) -> Unrolled:
    """The first nodes of every plate, at trial sizes where symbols have no values, once they are found sound."""
    errors = []
    # A fault that arises only at some values is no error yet, so one good trial is enough.
    for env in trials(net, net.env) if net.missing else [net.env]:
        try:
            unrolled = _unrolled(net, env)
            check_sets(unrolled, set(net.symbols) - net.env.keys())
        except PgmcountError as error:
            errors.append(error)
        else:
            return unrolled
    raise errors[0]


def _unrolled(net: Network, env: Env) -> Unrolled:
    if not any(entry.plate or any(parent.is_range for parent in entry.parents) for entry in net.entries):
        return Unrolled.of(unroll(net.entries, env))
    cap = max(CAP, min(2 * _reach(net.entries, env) + 2, _LARGEST_CAP), len(net.entries))
    return Unrolled.of(unroll(net.entries, env, cap))


def _reach(entries: Iterable[Entry], env: Env) -> int:
    """The largest number in a subscript that does arithmetic on an index: how far a node looks."""
    loose = (p.expressions for entry in entries for p in entry.parents if p.loose)
    return max((number for expr in chain.from_iterable(loose) for number in numbers_in(expr, env)), default=0)


def numbers_in(expr: Expr, env: Env) -> Iterator[int]:
    value = expr.number if expr.op == "number" else env.get(expr.name)
    if isinstance(value, int):
        yield abs(value)
    for arg in expr.args:
        yield from numbers_in(arg, env)


def ranked_symbols(net: Network) -> tuple[list[str], list[str]]:
    """The symbols in indices: the lengths of plates and ranges, and the rest, such as the width of a window."""
    lengths: set[str] = set()
    used: set[str] = set()
    for entry in net.entries:
        used.update(*(expr.names for expr in entry.index_expressions()))
        for _, span in entry.plate:
            lengths |= _rising(span.high)
    small = [name for name in net.symbols if name in used - lengths]
    return [name for name in net.symbols if name in lengths], small


def _rising(expr: Expr) -> frozenset[str]:
    if expr.op in ("-", "/", "//", "%"):
        return _rising(expr.args[0])
    return frozenset().union(*map(_rising, expr.args)) if expr.args else expr.names


def trials(net: Network, known: Env) -> Iterator[Env]:
    """Small values for the symbols that have none: lengths above widths, in several orders, and sizes that differ."""
    lengths, widths = ([name for name in names if name not in known] for names in ranked_symbols(net))
    sizes = [name for name in net.whole_symbols if name not in {*lengths, *widths, *known}]
    starts = (number for entry in net.entries for _, span in entry.plate for number in numbers_in(span.low, known))
    reach = max([_reach(net.entries, known), *starts])
    given = [value for name in ranked_symbols(net)[0] if isinstance(value := known.get(name), int)]
    seen: list[Env] = []
    for step, base in [(1, 0), (-1, 0), (0, 0), (1, 6), *((0, -value) for value in given[:6]), (0, -1)]:
        # A negative base tries every length at a value that is set already, which they may have to match.
        narrow = _spaced(widths, max(base, 0) + 2, step) if base != -1 or step else dict.fromkeys(widths, 1)
        longest = max(narrow.values(), default=0) + reach + 3
        env: dict[str, Setting] = {**narrow, **_spaced(lengths, longest + base if base >= -1 else -base, -step)}
        env |= _spaced(sizes, max(base, 0) + 2, 1)
        env |= {name: _TrialList(env[name]) for name in net.list_symbols & env.keys()}
        if env not in seen:
            seen.append(env)
            yield {**env, **known}


def _spaced(names: Sequence[str], lowest: int, step: int) -> dict[str, int]:
    return {name: lowest + n * abs(step) for n, name in enumerate(names[:: step or 1])}


class _TrialList(Sequence[int]):
    """A list of any length, whose values differ."""

    def __init__(self, lowest: Setting) -> None:
        assert isinstance(lowest, int)
        self.lowest = lowest

    def __len__(self) -> int:
        return 2**62

    def __getitem__(self, position):  # type: ignore[no-untyped-def]
        return self.lowest + position % 3


def check_reachable(net: Network) -> None:
    """Refuse a parent that is dropped from every node, whatever the symbols' values."""
    unseen = {(entry, n) for entry in net.entries for n, parent in enumerate(entry.parents) if parent.loose}
    tried: set[Entry] = set()
    for env in [*([] if net.missing else [net.env]), *trials(net, {})] if unseen else []:
        try:
            unrolled = _unrolled(net, env)
        except PgmcountError:
            return  # the parent may be inside just where the other fault arises
        if not unrolled.whole:
            return
        for node in unrolled.nodes.values():
            unseen -= {(node.entry, n) for n, count in enumerate(node.kept) if count}
            if node.lost:
                tried.add(node.entry)
        if not unseen:
            return
    problems = Problems()
    for entry, n in unseen:
        if entry in tried:
            parent = entry.parents[n]
            message = f"the parent {parent.text} of {entry.title} is never inside the array {parent.name}"
            problems.add(PgmcountError(message, parent.place, "Mend its index, or remove it."))
    problems.raise_all()


def check_sets(unrolled: Unrolled, unknown: set[str]) -> None:
    """Check values and priors, but not those that depend on a symbol without a value."""
    problems = Problems()
    priors: set[object] = set()
    for parameters in unrolled.sets:
        with problems:
            _check_set(parameters, unknown, unrolled.whole, priors)
    problems.raise_all()


def _check_set(parameters: ParameterSet, unknown: set[str], whole: bool, priors: set[object]) -> None:
    owner = parameters.owner
    for node in parameters.nodes:
        if node.entry.family.reference.chosen and _settled(node, unknown) and whole:
            node.entry.family.reference.given(node.scope)
    givers = [node for node in parameters.nodes if node.entry.values]
    for node in givers:
        _check_finite(node)
    if (required := owner.entry.family.required) and not givers:
        message = f"{owner.name} is a {owner.entry.family.name} node, but has no `{required}`"
        raise PgmcountError(message, owner.entry.place, owner.entry.family.value_keys[required])
    if whole or not any(node.lost or node.listed > len(node.parents) for node in givers):
        settled = not unknown or all(_settled(node, unknown) for node in givers)
        check_values(parameters, givers if settled else [node for node in givers if node.lost])
    if not givers and (whole or owner.listed == len(owner.parents)) and (not unknown or _settled(owner, unknown)):
        parameters.read(owner)
    entry, env = parameters.prior_owner.entry, parameters.prior_owner.env
    size = owner.variable.dimensions or owner.variable.size
    if entry.prior and unknown.isdisjoint(entry.prior.names | entry.size_names):
        key = entry, size, *(env[index] for index in sorted(entry.indices & entry.prior.names))
        if key not in priors:
            priors.add(key)
            with placed(entry.at("prior")):
                entry.prior.check(env, size)


def _check_finite(node: Node) -> None:
    entry = node.entry
    endless = [one.name for one in (node, *node.parents) if one.entry.states.infinite]
    numbers = list(entry.family.numeric(entry.values)) if endless else []
    if endless and (numbers or entry.values.keys() & entry.family.row_keys):
        message = f"{entry.title} gives values, but {endless[0]} has infinitely many states"
        raise PgmcountError(message, entry.place, "Leave the values to the prior, or give a number of states.")


def _settled(node: Node, unknown: set[str]) -> bool:
    """Whether the shape of a node's values is known, and what they are."""
    ranges = (expr.names for parent in node.entry.parents if parent.is_range for expr in parent.expressions)
    sizes = (one.entry.size_names for one in (node, *node.parents))
    return all(map(unknown.isdisjoint, chain([node.entry.value_names], ranges, sizes)))
