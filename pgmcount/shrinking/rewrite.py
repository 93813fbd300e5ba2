"""A network with the candidates that were chosen for its parameter sets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgmcount.declaration.entries import Entry, Label
from pgmcount.declaration.reductions import refamilied
from pgmcount.declaration.sharing import fresh_labels
from pgmcount.families.base import Family
from pgmcount.families.references import References
from pgmcount.families.scope import Scope, one_by_one
from pgmcount.model.apart import taken_apart
from pgmcount.model.compile import compile_model
from pgmcount.model.graph import Node
from pgmcount.model.model import Model
from pgmcount.network import Network, checked, written_declaration
from pgmcount.notation import notation_of
from pgmcount.shrinking.candidates import Candidate
from pgmcount.shrinking.sharing import Choice


def rewritten(net: Network, choices: Sequence[Choice]) -> Network:
    """``net`` with each choice's candidate in the place of its sets. All other nodes keep their values."""
    if not choices:
        return net
    model = _with_an_entry_for_each_set(net, choices)
    declaration = model.declaration
    labels = fresh_labels(declaration.entries)
    new_entries: dict[Entry, Entry] = {}
    for choice in choices:
        new_entries |= _entries_for(choice, model, labels)
    return checked(declaration.with_entries(new_entries.get(entry, entry) for entry in declaration.entries))


def _node_names(choice: Choice) -> list[str]:
    return [node.name for parameter_set in choice.sets for node in parameter_set.nodes]


def _with_an_entry_for_each_set(net: Network, choices: Sequence[Choice]) -> Model:
    """The same model, in which each entry that is to change has one set, and lists its parents one by one."""
    # Fitted or drawn values are first written into the entries, where they stay with those that do not change.
    model = compile_model(written_declaration(net))
    changing = {model.node(name).entry for choice in choices for name in _node_names(choice)}
    with_ranges = {entry for entry in changing if any(parent.is_range for parent in entry.parents)}
    return compile_model(taken_apart(model, by_set=changing, by_node=with_ranges))


def _entries_for(choice: Choice, model: Model, labels: Iterator[Label]) -> dict[Entry, Entry]:
    """What takes the place of each entry of the choice's nodes. Sets that are joined take the next of ``labels``."""
    assert choice.candidate is not None
    nodes = [model.node(name) for name in _node_names(choice)]
    joins_sets = len(choice.sets) > 1
    label = next(labels) if joins_sets else nodes[0].entry.share

    new_entries: dict[Entry, Entry] = {}
    node_of_entry = {node.entry: node for node in nodes}
    for old_entry, node in node_of_entry.items():
        entry = replace(_as_candidate(node, choice.candidate), share=label)
        if joins_sets:
            entry = replace(entry, prior=None)  # theirs may disagree
        if new_entries:
            entry = replace(entry, values={})  # the first entry of a label gives them for all
        new_entries[old_entry] = entry
    return new_entries


def _as_candidate(node: Node, candidate: Candidate) -> Entry:
    """The node's entry with the candidate's parents, family and values."""
    references = tuple(node.entry.parents[position] for position in candidate.kept)
    variables = tuple(node.parents[position].variable for position in candidate.kept)
    listings = one_by_one([reference.text for reference in references])
    scope = Scope(node.variable, variables, listings, node.entry.title)

    family = _with_named_references(candidate.family, scope)
    family, values = notation_of(family).declare(candidate.numbers, scope)
    return replace(refamilied(node.entry, family), parents=references, values=values)


def _with_named_references(family: Family, scope: Scope) -> Family:
    """A candidate gives nodes and their reference states by position. This gives them the names in ``scope``."""
    if family.prior_kind is None or "reference" not in notation_of(family).options:
        return family
    chosen = dict(family.reference.chosen)

    def reference_state(key: str) -> int:
        return int(str(chosen.get(key, 0)))

    by_name = [(scope.title, scope.node.states[reference_state("own")])]
    for position, (listing, parent) in enumerate(zip(scope.listings, scope.parents, strict=True)):
        by_name.append((listing.text, parent.states[reference_state(str(position))]))
    return replace(family, reference=References(tuple(by_name)).unusual(scope))
