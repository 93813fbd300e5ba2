"""Back from the unrolled network to a declared one: with new values in it, or node by node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import count

from pgmcount.declaration.entries import Entry, Label, Reference, Span, States, subscripted
from pgmcount.families.base import Parameters
from pgmcount.families.references import References
from pgmcount.families.scope import Group, Scope
from pgmcount.language import document
from pgmcount.language.expressions import Env, constant
from pgmcount.model.sets import ParameterSet
from pgmcount.model.unroll import Node
from pgmcount.network import Network

New = Mapping[ParameterSet, Parameters]


def with_parameters(net: Network, new: New, apart: Collection[Entry] = ()) -> Network:
    """The network with these values. Nodes of a plate that have different values are declared one by one.

    So are all the nodes of the entries in ``apart``.
    """
    set_of = net.unrolled.set_of
    members: defaultdict[Entry, list[Node]] = defaultdict(list)
    for node in net.unrolled.nodes.values():
        members[node.entry].append(node)
    changed = {*apart, *(node.entry for parameters in new for node in parameters.nodes)}
    changed |= {entry for entry in net.entries if new and entry.states.infinite}
    labels = {entry.share.key for entry in changed if entry.share}
    changed |= {entry for entry in net.entries if entry.share and entry.share.key in labels}
    names = _label_names(net, changed)
    entries: list[Entry] = []
    settled: set[str] = set()  # symbols whose values are now written into entries, and so may not change
    for entry in net.entries:
        if entry not in changed:
            entries.append(entry)
            continue
        singles, rest = _split(members[entry], set_of, entry in apart)
        for node in singles:
            entries.append(_filled(alone(net, node), node, flat_scope(node), set_of[node], new, names))
        if rest:
            shortened = _starting_at(rest[0]) if singles else entry
            entries.append(_filled(shortened, rest[0], rest[0].scope, set_of[rest[0]], new, names))
        if singles or not rest or (entry.share and entry.share.subscripts):
            settled.update(*(expr.names for expr in entry.index_expressions()))
    return _without_symbols(replace(net, entries=tuple(entries)), settled)


def _split(nodes: list[Node], set_of: Mapping[Node, ParameterSet], apart: bool) -> tuple[list[Node], list[Node]]:
    """The nodes to declare one by one, and the last ones, which have one set and can stay one entry."""
    start = len(nodes)
    while start and not apart and not nodes[start - 1].lost and set_of[nodes[start - 1]] is set_of[nodes[-1]]:
        start -= 1
    stays = start == 0 or (len(nodes[0].entry.plate) == 1 and len(nodes) - start > 1)
    return (nodes[:start], nodes[start:]) if stays else (nodes, [])


def _starting_at(node: Node) -> Entry:
    ((index, span),) = node.entry.plate
    first = node.env[index]
    assert isinstance(first, int)
    return replace(node.entry, plate=((index, Span(constant(first), span.high)),))


def _label_names(net: Network, changed: Collection[Entry]) -> dict[ParameterSet, Label]:
    """A plain label for each set that is shared. The set that loses no parent keeps the label's own name."""
    taken = {entry.share.name for entry in net.entries if entry.share and entry not in changed}
    labels = {}
    for parameters in sorted(net.unrolled.sets, key=lambda parameters: bool(parameters.owner.lost)):
        node, label = parameters.owner, parameters.owner.entry.share
        if label and node.entry in changed and (len(parameters.nodes) > 1 or not node.lost):
            parts = [node.entry.name if label.own else label.name, *(str(s.value(node.env)) for s in label.subscripts)]
            name = next(name for name in _variants(" ".join(parts)) if name not in taken)
            taken.add(name)
            labels[parameters] = Label(name)
    return labels


def _variants(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} ({n})" for n in count(2))


def _filled(
    entry: Entry, node: Node, scope: Scope, parameters: ParameterSet, new: New, labels: Mapping[ParameterSet, Label]
) -> Entry:
    found = new.get(parameters) or parameters.parameters
    family, values = entry.family.declare(found, scope)
    source = parameters.prior_owner
    return replace(
        entry,
        # Values are for the stick as it was cut.
        states=States(constant(node.variable.size)) if entry.states.infinite and new else entry.states,
        family=family,
        values={key: document.from_python(v) for key, v in values.items()} if node is parameters.nodes[0] else {},
        share=labels.get(parameters),
        prior=source.entry.prior and source.entry.prior.put(_indices(source)),
    )


def _indices(node: Node) -> Env:
    return {index: node.env[index] for index, _ in node.entry.plate}


def flat_scope(node: Node) -> Scope:
    """The node's scope with each parent listed under its own name."""
    groups = tuple(Group(parent.name, range(n, n + 1)) for n, parent in enumerate(node.parents))
    return node.scope._replace(groups=groups, title=node.name)


def reference_to(node: Node) -> Reference:
    subscripts = tuple(constant(subscript.integer(node.env)) for subscript in node.entry.subscripts)
    return Reference(node.entry.name, subscripts, node.name)


def alone(net: Network, node: Node) -> Entry:
    """One node as an entry of its own, without values or a label."""
    entry, indices = node.entry, _indices(node)
    family = entry.family.put(indices)
    if family.reference.chosen:
        everyone = (*node.parents, node)
        given = family.reference.given(node.scope)
        chosen = tuple((everyone[n].name, everyone[n].variable.states[state]) for n, state in given.items())
        family = replace(family, reference=References(chosen))
    return replace(
        entry,
        subscripts=tuple(constant(subscript.integer(node.env)) for subscript in entry.subscripts),
        plate=(),
        states=_states_at(entry.states, indices),
        parents=tuple(map(reference_to, node.parents)),
        family=family,
        values={},
        share=None,
        prior=entry.prior and entry.prior.put(indices),
        hidden=net.is_hidden(node),
    )


def _states_at(states: States, env: Env) -> States:
    return states._replace(size=states.size.put(env), first=states.first.put(env))


def _without_symbols(net: Network, names: Collection[str]) -> Network:
    """Put in the values of these symbols wherever they are an index, and drop those that then have no use."""
    env = {name: value for name, value in net.env.items() if name in names and name not in net.list_symbols}
    if not env:
        return net
    net = replace(net, entries=tuple(_indices_at(entry, env) for entry in net.entries))
    used = set(net.whole_symbols).union(*(e.value_names | (e.prior.names if e.prior else set()) for e in net.entries))
    return replace(net, symbols={name: value for name, value in net.symbols.items() if name in used or name not in env})


def _indices_at(entry: Entry, env: Env) -> Entry:
    if all(expr.names.isdisjoint(env) for expr in entry.index_expressions()):
        return entry
    parents = []
    for parent in entry.parents:
        subscripts = tuple(subscript.put(env) for subscript in parent.subscripts)
        needs = tuple(need.put(env) for need in parent.needs)
        parents.append(parent._replace(subscripts=subscripts, needs=needs, text=subscripted(parent.name, subscripts)))
    renamed = {old.text: new.text for old, new in zip(entry.parents, parents, strict=True)}
    subscripts_now = tuple(subscript.put(env) for subscript in entry.subscripts)
    renamed |= {entry.name: entry.name, entry.title: subscripted(entry.name, subscripts_now)}
    family, values = entry.family.renamed(renamed, entry.values)
    return replace(
        entry,
        subscripts=subscripts_now,
        plate=tuple((index, span.put(env)) for index, span in entry.plate),
        parents=tuple(parents),
        family=family,
        values=values,
        share=entry.share and entry.share._replace(subscripts=tuple(s.put(env) for s in entry.share.subscripts)),
    )
