"""GeNIe's .xdsl, with its noisy-MAX and deterministic nodes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pgmcount.errors import note, printable
from pgmcount.families import Deterministic, NoisyOr
from pgmcount.families.scope import turned_rows
from pgmcount.formats.export import Export, Target, joined, positions, row_texts
from pgmcount.formats.names import RECORD
from pgmcount.formats.xdsl.reader import TURNED
from pgmcount.formats.xml_tree import escaped
from pgmcount.model.unroll import Node
from pgmcount.network import Network

_IDENTIFIER = "[A-Za-z][A-Za-z0-9_]*"
XDSL = Target("GeNIe's format", _IDENTIFIER, _IDENTIFIER, (NoisyOr, Deterministic))


def dump(net: Network) -> str:
    return joined(_Writer(Export(net, XDSL)).lines())


class _Writer:
    def __init__(self, export: Export) -> None:
        self.export, self.unrolled = export, export.net.unrolled
        self.steps = dict.fromkeys(export.nodes, 1)  # -1 where the states are turned round
        for node in export.nodes:
            if isinstance(family := node.entry.family, NoisyOr) and export.is_compact(node):
                self.steps[node] = -1 if family.levels(node.scope)[-1] else 1
                if not family.leak:
                    note(f"GeNIe gives {node.entry.title} a leak; it is 0, but counts among the parameters")

    def lines(self) -> Iterator[str]:
        name = self.export.name
        yield f'<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="{name}" numsamples="10000">\n\t<nodes>'
        for node in self.unrolled.order:  # GeNIe wants parents first
            yield from self._node(node)
        yield f'\t</nodes>\n\t<extensions>\n\t\t<genie version="1.0" app="pgmcount" name="{name}">'
        for node, (x, y) in positions(self.unrolled.order).items():
            label = escaped(printable(node.name)).replace("\ufffe", "").replace("\uffff", "")
            yield f'\t\t\t<node id="{self.export.written[node].name}">\n\t\t\t\t<name>{label}</name>'
            yield '\t\t\t\t<interior color="e5f6f7" />\n\t\t\t\t<outline color="000080" />'
            yield '\t\t\t\t<font color="000000" name="Arial" size="8" />'
            yield f"\t\t\t\t<position>{x} {y} {x + 110} {y + 50}</position>\n\t\t\t</node>"
        yield "\t\t</genie>\n\t</extensions>\n</smile>"

    def _node(self, node: Node) -> Iterator[str]:
        variable, step = self.export.written[node], self.steps[node]
        tag, parts = self._definition(node)
        yield f'\t\t<{tag} id="{variable.name}">'
        yield from (f'\t\t\t<state id="{state}" />' for state in variable.states[::step])
        properties = {RECORD: self.export.records[node], TURNED: "true" * (step < 0)}
        yield from (f'\t\t\t<property id="{key}">{text}</property>' for key, text in properties.items() if text)
        parts = {"parents": self.export.parents(node), **parts}
        yield from (f"\t\t\t<{key}>{' '.join(words)}</{key}>" for key, words in parts.items() if words)
        yield f"\t\t</{tag}>"

    def _definition(self, node: Node) -> tuple[str, dict[str, list[str]]]:
        family = node.entry.family if self.export.is_compact(node) else None
        if isinstance(family, NoisyOr):
            return "noisymax", self._noisy_max(node, family)
        table = turned_rows(self.export.table(node), node.scope.shape, [self.steps[parent] for parent in node.parents])
        if isinstance(family, Deterministic):
            states = self.export.written[node].states
            return "deterministic", {"resultingstates": [states[k] for k in table.argmax(1).tolist()]}
        return "cpt", {"probabilities": row_texts(table)}

    def _noisy_max(self, node: Node, family: NoisyOr) -> dict[str, list[str]]:
        nothing = np.eye(1, node.variable.size)
        causes = np.concatenate([self.unrolled.conditional(node)[1]["causes"], nothing])
        strengths: list[str] = []
        rows: list[int] = []
        for parent, active in zip(node.parents, family.active(node.scope), strict=True):
            written = active[:: self.steps[parent]]
            order = np.argsort(written < 0, kind="stable")
            strengths += map(str, order.tolist())
            rows += written[order].tolist()
        return {"strengths": strengths, "parameters": row_texts(causes[[*rows, -1 - family.leak], ::-1])}
