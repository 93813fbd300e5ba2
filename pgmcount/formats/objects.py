"""Networks from networkx's graphs, and from and to pgmpy's models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmcount import formats
from pgmcount.errors import PgmcountError, Source, optional
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.export import Export, Target
from pgmcount.formats.yaml import reader as yaml_reader
from pgmcount.language import document
from pgmcount.language.document import Pairs, Scalar
from pgmcount.network import Network


def from_networkx(graph: Any, states: Any = None, symbols: Any = None) -> Network:
    """Make a network from a directed graph. A node's attributes that are keys of the network file become its entry.

    ``states`` is for the nodes without that attribute: a number, a list of names, an expression in the ``symbols``,
    or a mapping from nodes to these. Parents are listed in the order in which their arcs were added.

    >>> import networkx, pgmcount
    >>> net = from_networkx(networkx.DiGraph([("a", "b")]), states="K", symbols=["K"])
    >>> pgmcount.analyse(net).parameters.formula
    K**2 - 1
    """
    if not hasattr(graph, "predecessors"):
        raise PgmcountError("a Bayesian network is a directed graph", hint="Give a networkx.DiGraph.")
    nodes: list[tuple[document.Item, document.Item]] = []
    for node, attributes in graph.nodes(data=True):
        keys = {key: value for key, value in attributes.items() if key in yaml_reader.ALL_KEYS and value is not None}
        default = states.get(node) if isinstance(states, Mapping) else states
        if default is not None and keys.get("family") != "gaussian":
            keys.setdefault("states", default)
        keys["parents"] = [str(parent) for parent in graph.predecessors(node)]
        nodes.append((Scalar(str(node), verbatim=True), document.from_python(keys, str(node))))
    return formats.from_dict({"name": str(graph.name), "symbols": symbols, "nodes": Pairs(nodes)})


def from_pgmpy(model: Any) -> Network:
    """Make a network from pgmpy's ``DiscreteBayesianNetwork``. Names of nodes and states become text."""
    if not hasattr(model, "get_cpds") or "Dynamic" in type(model).__name__:
        raise unsupported(f"this is no DiscreteBayesianNetwork, but of the class {type(model).__name__}", None)
    builder, cpds = Builder(Source("<pgmpy>"), False), {cpd.variable: cpd for cpd in model.get_cpds()}
    builder.name = str(model.name or "")
    for node in model.nodes:
        if not hasattr(cpds.get(node), "get_values"):
            hint = "For a model without tables, use from_networkx(model, states=...)."
            raise PgmcountError(f"{node} has no TabularCPD", hint=hint)
        builder.declare(str(node), [str(state) for state in cpds[node].state_names[node]], None)
    for node in model.nodes:
        parents = cpds[node].variables[1:]
        if set(parents) != set(model.predecessors(node)):
            raise PgmcountError(f"the table of {node} is not over its parents in the graph", hint="Make them agree.")
        table = np.asarray(cpds[node].values, float)
        for axis, parent in enumerate(parents, 1):
            table = table.take(_order(cpds[node], parent, cpds[parent].state_names[parent]), axis)
        builder.connect(str(node), [str(p) for p in parents], None).set_flat(np.moveaxis(table, 0, -1).ravel(), None)
    return builder.network().checked().hide(*map(str, getattr(model, "latents", ())))


def _order(cpd: Any, parent: Any, states: list[Any]) -> list[int]:
    """A table may list a parent's states in another order than the parent does."""
    listed = list(cpd.state_names[parent])
    if set(listed) == set(states):
        return [listed.index(state) for state in states]
    if listed != list(range(len(states))):
        raise PgmcountError(f"the table of {cpd.variable} has other states for {parent}", hint="Make them agree.")
    return listed


def to_pgmpy(net: Network) -> Any:
    """A network with values as pgmpy's ``DiscreteBayesianNetwork``, with a full table on every node."""
    models, factors = (optional(f"pgmpy.{name}", "", "to_pgmpy") for name in ("models", "factors.discrete"))
    export, model = Export(net, Target("pgmpy")), models.DiscreteBayesianNetwork()
    model.name = net.name
    model.add_nodes_from([node.name for node in export.nodes])
    for node in net.unrolled.order:
        parents = export.parents(node)
        model.add_edges_from([(parent, node.name) for parent in parents])
        states = {one.name: export.written[one].states for one in (node, *node.parents)}
        evidence = {"evidence": parents, "evidence_card": list(node.scope.shape)} if parents else {}
        table = export.table(node).T.copy()
        model.add_cpds(factors.TabularCPD(node.name, node.variable.size, table, state_names=states, **evidence))
    return model
