"""A network with the candidates that were chosen for its parameter sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pgmcount.declaration.entries import Entry
from pgmcount.declaration.reductions import fresh_labels, refamilied
from pgmcount.families.base import Family
from pgmcount.families.references import References
from pgmcount.families.scope import Group, Scope
from pgmcount.language import document
from pgmcount.model.filled import with_parameters
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.shrinking.candidates import Candidate
from pgmcount.shrinking.sharing import Choice


def rewritten(net: Network, choices: Sequence[Choice]) -> Network:
    if not choices:
        return net
    sets = [one for choice in choices for one in choice.sets]
    # After this, each entry has one set, and each of its parents is an item of its own.
    ranged = {node.entry for one in sets for node in one.nodes if any(p.is_range for p in node.entry.parents)}
    plain = with_parameters(net, {one: one.parameters for one in sets}, ranged)
    labels = fresh_labels(plain.entries)
    changed: dict[Entry, Entry] = {}
    for choice in choices:
        assert choice.candidate is not None
        nodes = [plain.node(node.name) for one in choice.sets for node in one.nodes]
        label = next(labels) if len(choice.sets) > 1 else nodes[0].entry.share
        for n, node in enumerate({node.entry: node for node in nodes}.values()):
            entry = _entry(node, choice.candidate, with_values=not n)
            changed[node.entry] = replace(entry, share=label, prior=None if len(choice.sets) > 1 else entry.prior)
    return plain.with_entries(changed.get(entry, entry) for entry in plain.entries).checked()


def _entry(node: Node, candidate: Candidate, with_values: bool) -> Entry:
    entry, parents = node.entry, tuple(node.entry.parents[n] for n in candidate.kept)
    groups = tuple(Group(parent.text, range(n, n + 1)) for n, parent in enumerate(parents))
    scope = Scope(node.variable, tuple(node.parents[n].variable for n in candidate.kept), groups, entry.title)
    family, values = _by_name(candidate.family, scope).declare(candidate.parameters, scope)
    given = {key: document.from_python(value) for key, value in values.items()} if with_values else {}
    return replace(refamilied(entry, family), parents=parents, values=given)


def _by_name(family: Family, scope: Scope) -> Family:
    """The family with the same reference states, under the names that this entry has for them."""
    if family.prior_kind is None or "reference" not in family.options:
        return family
    chosen, keys = dict(family.reference.chosen), ["own", *map(str, range(len(scope.parents)))]
    named = zip(keys, (scope.title, *(group.text for group in scope.groups)), (scope.node, *scope.parents), strict=True)
    references = References(tuple((text, one.states[int(str(chosen.get(key, 0)))]) for key, text, one in named))
    return replace(family, reference=references.unusual(scope))
