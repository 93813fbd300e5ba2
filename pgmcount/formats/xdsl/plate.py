"""GeNIe's temporal plate, as plates over t = 1..T with shared tables.

A node in the plate has a definition for the first slices, and one more for each order of its temporal arcs. That of
order k is for the slices after k. Its parents are the ordinary ones, then the temporal ones of the orders up to k.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pgmcount.declaration.entries import Entry, Reference, Span, loose_subscripts, subscripted
from pgmcount.declaration.reductions import own_label
from pgmcount.errors import PgmcountError, Place, quote, warn
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.xml_tree import Element
from pgmcount.language import expressions
from pgmcount.language.expressions import Expr
from pgmcount.network import Network

Parent = tuple[str, str]  # an id, and the slice as an expression, or nothing


def _index(text: str) -> Expr:
    return expressions.parse(text, ("t", "T"))


def _whole(element: Element, name: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text := element.attribute(name)):
        raise PgmcountError(f"{name} is {quote(text)}", element.place, "Give a whole number, 1 or more.")
    return int(text)


class Plate:
    def __init__(
        self, builder: Builder, nodes: list[Element], block: Element | None, fill: Callable[[Draft, Element], None]
    ) -> None:
        self.builder, self.nodes, self.fill = builder, nodes, fill
        self.slices = _whole(block, "numslices") if block else None
        self.kinds = {node.attribute("id"): node.attributes.get("dynamic", "") for node in nodes}
        self.orders: defaultdict[str, dict[int, Element]] = defaultdict(dict)
        for node in nodes:
            if (kind := node.attributes.get("dynamic", "")) not in ("", "plate", "anchor", "init", "terminal", "term"):
                raise unsupported(f"{node.attribute('id')} has the temporal type {quote(kind)}", node.place)
            self.orders[node.attribute("id")][0] = node
        for element in block.children if block else ():
            if (name := element.attribute("id")) not in builder.left_out:
                known = self.orders[name].setdefault(_whole(element, "order"), element)
                if known is not element or self.kinds.get(name) != "plate":
                    message = f"{name} is not in the plate, or has this order twice"
                    raise PgmcountError(message, element.place, "Remove this definition.")

    def network(self) -> Network:
        entries: list[Entry] = []
        for node in self.nodes:
            with self.builder.problems:
                entries += self._in_plate(node) if node.attributes.get("dynamic") == "plate" else [self._outside(node)]
        self.builder.finish()
        symbols = {"T": self.slices} if "plate" in self.kinds.values() else {}
        return Network(tuple(entries), symbols, self.builder.name, place=Place(self.builder.source))

    def _outside(self, node: Element) -> Entry:
        parents = [(name, "T" * (self.kinds.get(name) == "plate")) for name in node.words("parents")]
        if any(at for _, at in parents) and not node.attributes.get("dynamic", "").startswith("term"):
            raise unsupported(f"{node.attribute('id')} has a parent in the plate, but is not terminal", node.place)
        return self._entry(node, "", parents)

    def _in_plate(self, node: Element) -> Iterator[Entry]:
        name = node.attribute("id")
        orders = sorted(self.orders[name])
        anchors = [parent for parent in node.words("parents") if self.kinds.get(parent) in ("anchor", "init")]
        if anchors and 1 not in orders:
            raise unsupported(f"{name} has an initial parent, but no definition for the second slice", node.place)
        if len(orders) > 2:
            warn(f"the temporal parents of {name} are taken by rising order; check one row against GeNIe", node.place)
        earlier: list[Parent] = []
        for order, following in zip(orders, [*orders[1:], None], strict=True):
            element, at = self.orders[name][order], "1" if following == 1 else "t"
            ordinary = [parent for parent in node.words("parents") if not order or parent not in anchors]
            earlier += [(parent, f"t-{order}") for parent in element.words("parents") if order]
            entry = self._entry(element, at, [*((p, at * (self.kinds.get(p) == "plate")) for p in ordinary), *earlier])
            if at == "t":
                span = Span(_index(str(order + 1)), _index(f"min({following}, T)" if following else "T"))
                entry = replace(entry, plate=(("t", span),))
                entry = replace(entry, share=own_label(entry))
            yield entry

    def _entry(self, element: Element, at: str, parents: Sequence[Parent]) -> Entry:
        draft = self._copy((element.attribute("id"), at), element)
        draft.parents, draft.table_place = [self._copy(parent, element) for parent in parents], element.place
        with self.builder.values():
            self.fill(draft, element)
        own = self._reference((element.attribute("id"), at), element)
        references = tuple(self._reference(parent, element) for parent in parents)
        return replace(draft.entry(), name=own.name, subscripts=(_index(at),) if at else (), parents=references)

    def _copy(self, node: Parent, element: Element) -> Draft:
        """A node in one slice."""
        draft = self.builder.find(node[0], element.place)
        return replace(draft, shown=draft.shown._replace(name=self._reference(node, element).text), values={})

    def _reference(self, node: Parent, element: Element) -> Reference:
        name = self.builder.find(node[0], element.place).shown.name
        if node[1] and self.kinds[node[0]] != "plate":
            raise unsupported(f"{name} is a temporal parent, but not in the plate", element.place)
        subscripts = (_index(node[1]),) if node[1] else ()
        loose = loose_subscripts(subscripts, frozenset("t"))
        return Reference(name, subscripts, subscripted(name, subscripts), element.place, loose)
