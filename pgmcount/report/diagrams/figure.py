"""What a diagram shows: its shapes, their plates and the arrows between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pgmcount.counting import walk
from pgmcount.counting.count import Count
from pgmcount.counting.method import tally
from pgmcount.declaration.entries import Entry, subscripted
from pgmcount.declaration.lookup import Lookup
from pgmcount.model.unroll import Node
from pgmcount.network import Network
from pgmcount.priors import Prior
from pgmcount.report.page import Math, formula, number
from pgmcount.report.text import plain

Plates = tuple[str, ...]  # from the outermost in


@dataclass
class Shape:
    kind: str  # observed, hidden, parameters or prior
    lines: list[str]
    plates: Plates = ()
    count: int | None = None
    fixed: bool = False


@dataclass
class Figure:
    caption: str
    shapes: dict[Hashable, Shape] = field(default_factory=dict)
    arrows: defaultdict[tuple[Hashable, Hashable], list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_set(self, key: Hashable, name: str, users: Iterable[Hashable], prior: Prior | None, plates: Plates) -> None:
        """Parameters with an arrow to each of their users. Their prior stands above them, outside the plates."""
        self.shapes["set", key] = Shape("parameters", [name], plates)
        for user in users:
            self.arrows[("set", key), user] = []
        if prior:
            hyper = [f"[{', '.join(map(str, v))}]" if isinstance(v, tuple) else str(v) for _, v in prior.hyper]
            hyper = hyper if len(hyper) == 1 else [f"{k} = {v}" for (k, _), v in zip(prior.hyper, hyper, strict=True)]
            self.shapes["prior", key] = Shape("prior", [prior.name + (f"({', '.join(hyper)})" if hyper else "")])
            self.arrows[("prior", key), ("set", key)] = []


def _caption(net: Network, count: Count) -> str:
    value = plain(number(count)) if count._holds else ""
    figures = " = ".join(dict.fromkeys(filter(None, [plain(formula(count)), value])))
    return f"{net.name or 'Network'}: {figures} free parameters"


def _prior(entries: Sequence[Entry]) -> Prior | None:
    """The declared one; else the default, where values would be drawn from it."""
    drawn = not any(entry.values or entry.fixed for entry in entries)
    return next((entry.prior for entry in entries if entry.prior), entries[0].effective_prior if drawn else None)


def _family(entry: Entry) -> list[str]:
    return [entry.family.name] if entry.family.name != "table" else []


def _plates(entry: Entry, indices: Iterable[str] | None = None) -> Plates:
    """With ``indices``, only their plates."""
    return tuple(f"{index} = {span}" for index, span in entry.plate if indices is None or index in indices)


def declared(net: Network, parameters: bool) -> Figure:
    counted, lookup = tally(net), Lookup(net.entries)
    counts: defaultdict[Entry, list[Count]] = defaultdict(list)
    for block in counted.blocks():
        counts[block._entry].append(block.count)
    figure = Figure(_caption(net, counted.parameters()))
    for entry in net.entries:
        values = [count.value for count in counts[entry]]
        value = None if None in values or not values else sum(filter(None, values))
        lines = [entry.title, *_family(entry), *_sum(counts[entry], value, entry)]
        hidden = entry.hidden or (not entry.plate and entry.title in net.hidden_elements)
        figure.shapes[entry] = Shape("hidden" if hidden else "observed", lines, _plates(entry), value, entry.fixed)
        for parent in entry.parents:
            for source in lookup.reached(parent, entry):
                figure.arrows[source, entry] += [parent.text] if source.plate else []
    for (start, _), texts in figure.arrows.items():
        if isinstance(start, Entry) and texts == [start.title]:  # it joins nodes of the same index, as one would expect
            texts.clear()
    labels: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for entry in net.entries if parameters else ():
        if entry.family.prior_kind and (entry.values or not entry.fixed or entry.share):
            labels[entry.share.key if entry.share else entry].append(entry)
    for key, users in labels.items():
        first, label = users[0], users[0].share
        indices = label and frozenset().union(*(subscript.names for subscript in label.subscripts))
        name = str(label) if label and not label.own else "μ"
        figure.add_set(key, name, users, _prior(users), _plates(first, indices))
    return figure


def _sum(counts: Sequence[Count], value: int | None, entry: Entry) -> Iterator[str]:
    if any(count._infinite for count in counts):
        yield "∞"
    elif any(count._terms for count in counts) and (value is None or all(count._holds for count in counts)):
        terms = [term for count in counts if count.formula for term in count._terms or [count.formula]]
        yield plain(Math(terms)) + ("" if value is None else f" = {plain(number(Count(value)))}")
    elif value is not None:
        yield "fixed" if entry.fixed else "shared" if entry.share and not value else plain(number(Count(value)))


def unrolled(net: Network, parameters: bool) -> Figure:
    figure, counts = Figure(_caption(net, tally(net).parameters())), walk.counts_by_set(net.unrolled)
    for node in net.unrolled.nodes.values():
        one = net.unrolled.set_of[node]
        count = counts[one] if node is one.owner else 0
        text = "fixed" if one.fixed else plain(number(Count(count))) if node is one.owner else "shared"
        lines = [node.name, *_family(node.entry), text]
        figure.shapes[node] = Shape("hidden" if net.is_hidden(node) else "observed", lines, (), count, one.fixed)
        figure.arrows.update({(parent, node): [] for parent in node.parents})
    for one in net.unrolled.sets if parameters else ():
        if one.family.prior_kind and not one.is_input:
            prior = _prior([one.prior_owner.entry, one.owner.entry])
            figure.add_set(one, _set_name(one.owner), one.nodes, prior, ())
    return figure


def _set_name(node: Node) -> str:
    label = node.entry.share
    if label is None or label.own:
        return "μ"
    name = subscripted(label.name, tuple(subscript.integer(node.env) for subscript in label.subscripts))
    return f"{name} (edge)" if node.lost else name
