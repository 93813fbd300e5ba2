"""Which entries a network file can state as they are, and which must be written node by node."""

from __future__ import annotations

from collections import Counter

from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry, Reference, loose_subscripts
from pgmcount.model.apart import taken_apart
from pgmcount.model.compile import compile_model


def expressible(declaration: Declaration) -> Declaration:
    """The declaration with the entries that a file cannot express taken apart into nodes."""
    titles = Counter(entry.title for entry in declaration.entries if not entry.plate)
    apart = set()
    for entry in declaration.entries:
        has_repeated_title = bool(entry.subscripts) and titles[entry.title] > 1
        if has_repeated_title or not all(_can_be_written(parent, entry) for parent in entry.parents):
            apart.add(entry)
    if not apart and not declaration.hidden_elements:
        return declaration
    model = compile_model(declaration)
    apart.update(model.node(name).entry for name in declaration.hidden_elements)
    return taken_apart(model, by_node=apart)


def _can_be_written(parent: Reference, entry: Entry) -> bool:
    """Whether the parent's text alone says where it is dropped. After `localise` it may not."""
    return not parent.needs and set(parent.loose) <= set(loose_subscripts(parent.subscripts, entry.indices))
