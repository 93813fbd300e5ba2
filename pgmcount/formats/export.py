"""What the writers of other programs' files and objects share: plain nodes with tables, and word of what is lost."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pgmcount import limits
from pgmcount.errors import PgmcountError, Problems, listing, note
from pgmcount.families import Table
from pgmcount.families.base import Family
from pgmcount.families.scope import Variable
from pgmcount.formats import names
from pgmcount.model.unroll import Node
from pgmcount.network import Network, state_names
from pgmcount.support.arrays import Floats

ANY_NAME = r"(?s).+"


class Target(NamedTuple):
    """What a program can take: patterns for the names of nodes and of states, and the families beside tables."""

    title: str
    nodes: str = ANY_NAME
    states: str = ANY_NAME
    families: tuple[type[Family], ...] = ()


class Export:
    def __init__(self, net: Network, target: Target) -> None:
        self.net, self.target = net, target
        self.nodes = list(net.unrolled.nodes.values())
        self._check()
        identifiers = names.legal([node.name for node in self.nodes], target.nodes, "N")
        self.written = {
            node: Variable(name, names.legal(list(state_names(node)), target.states, "s"), node.variable.size)
            for node, name in zip(self.nodes, identifiers, strict=True)
        }
        self.records = {node: names.record(node.variable, self.written[node]) for node in self.nodes}
        self._say_what_changes()

    @property
    def name(self) -> str:
        return names.legal([self.net.name or "unknown"], self.target.nodes, "N")[0]

    def is_compact(self, node: Node) -> bool:
        return isinstance(node.entry.family, self.target.families) and not self.net.unrolled.set_of[node].is_input

    def parents(self, node: Node) -> list[str]:
        return [self.written[parent].name for parent in node.parents]

    def table(self, node: Node) -> Floats:
        return self.net.unrolled.table(node)

    def _check(self) -> None:
        problems, cells = Problems(), 0
        for node in self.nodes:
            with problems:
                if node.variable.dimensions:
                    message = f"{node.name} is continuous, and {self.target.title} takes only discrete nodes"
                    raise PgmcountError(message, node.entry.place, "Keep this network as YAML.")
                if not self.net.unrolled.set_of[node].is_input:
                    self.net.unrolled.conditional(node)
            cells += 0 if self.is_compact(node) else node.table_cells
            if cells > limits.CELLS:
                message = f"with the table of {node.name}, the network would have more than {limits.CELLS:,} cells"
                problems.add(PgmcountError(message, node.entry.place, "Keep it as YAML, which has compact families."))
                break
        problems.raise_all()

    def _say_what_changes(self) -> None:
        title, kept = self.target.title, (Table, self.target.families)
        _note(
            f"{title} has no such family, so these become tables",
            [f"{n.entry.title} ({n.entry.family.name})" for n in self.nodes if not isinstance(n.entry.family, kept)],
        )
        _note(
            f"{title} cannot take some names of these nodes or their states; pgmcount will read them back unchanged",
            [node.entry.title for node in self.nodes if self.records[node]],
        )
        inputs = [node.entry.title for node in self.nodes if self.net.unrolled.set_of[node].is_input]
        _note("fixed nodes without values are written as uniform", inputs)
        _note(
            "pgmpy and pyAgrum would drop these compact nodes; give them BIF",
            [n.entry.title for n in self.nodes if self.is_compact(n)],
        )
        _note("some programs refuse a node of one state", [n.entry.title for n in self.nodes if n.variable.size == 1])
        _note(f"{title} does not keep", _lost(self.net))


def _lost(net: Network) -> list[str]:
    has = {
        "sharing": any(len(one.nodes) > 1 for one in net.unrolled.sets),
        "priors": any(entry.prior for entry in net.entries),
        "`hidden`": net.hidden_elements or any(entry.hidden for entry in net.entries),
        "`fixed`": any(entry.fixed for entry in net.entries),
        "structural zeros": any(entry.family.settings().get("zeros") for entry in net.entries),
    }
    return [what for what, there in has.items() if there]


def _note(message: str, subjects: Collection[str]) -> None:
    if subjects:
        note(f"{message}: {listing(dict.fromkeys(subjects))}")


def row_texts(table: Floats, separator: str = " ") -> list[str]:
    """With all the digits that bring back the same floats."""
    return [separator.join(map(repr, row)) for row in table.tolist()]


def positions(order: Sequence[Node]) -> dict[Node, tuple[int, int]]:
    """A place for each node in an editor's window: a line for each generation."""
    depths: dict[Node, int] = {}
    widths: dict[int, int] = {}
    found = {}
    for node in order:
        depth = depths[node] = 1 + max((depths[parent] for parent in node.parents), default=-1)
        widths[depth] = widths.get(depth, -1) + 1
        found[node] = 40 + 140 * widths[depth], 40 + 100 * depth
    return found


def joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
