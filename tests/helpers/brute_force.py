"""Counting by unrolling, written from the file format alone. It shares no code with the package."""

import graphlib
import itertools
import math
import re


class Faulty(Exception):
    pass


def value(text, env):
    return eval(str(text).replace("^", "**"), {"__builtins__": {"min": min, "max": max}}, env)


def span(text, env):
    low, _, high = text.partition("..")
    return range(value(low, env), value(high or low, env) + 1)


def parts(text):
    name, _, inside = text.partition("[")
    return name, inside[:-1].split(";") if inside else []


def unrolled(spec, symbols):
    """Each node with its entry and its indices. Subscripts are separated by ; here."""
    nodes = {}
    for title, entry in spec.items():
        envs = [dict(symbols)]
        for index, text in entry.get("for", {}).items():
            envs = [{**env, index: n} for env in envs for n in span(text, env)]
        name, subscripts = parts(title)
        for env in envs:
            node = name, *(value(text, env) for text in subscripts)
            if node in nodes or value(entry["states"], env) < 1:
                raise Faulty
            nodes[node] = title, entry, env
    return nodes


def moves_with_an_index(subscript):
    """Whether an end of the subscript is computed from i or j, as i-1 is. Only such a one may leave its array."""
    return any(end not in ("i", "j") and re.search(r"\b[ij]\b", end) for end in subscript.split(".."))


def may_be_dropped(name, index, subscripts, nodes):
    """Whether a parent that is no node has left its array by moving subscripts alone."""
    moving = [moves_with_an_index(subscript) for subscript in subscripts]
    array = [node[1:] for node in nodes if node[0] == name]
    for axis, moves in enumerate(moving):
        if array and not moves and index[axis] not in {element[axis] for element in array}:
            return False
    return any(moving)


def listed_parents(entry, env, nodes):
    """None stands for a parent that is dropped."""
    parents = []
    for text in entry.get("parents", []):
        name, subscripts = parts(text)
        for index in itertools.product(*(span(subscript, env) for subscript in subscripts)):
            if (name, *index) in nodes:
                parents.append((name, *index))
            elif may_be_dropped(name, index, subscripts, nodes):
                parents.append(None)
            else:
                raise Faulty
    return parents


def figures(spec, symbols, keep=None):
    """The nodes, arcs and parameters, and the full joint. With ``keep``, of the last so many parents."""
    nodes = unrolled(spec, symbols)
    size = {node: value(entry["states"], env) for node, (_, entry, env) in nodes.items()}
    graph, sets, shapes = {}, {}, {}
    for node, (title, entry, env) in nodes.items():
        listed = listed_parents(entry, env, nodes)
        listed = listed if keep is None else listed[max(0, len(listed) - keep) :]
        graph[node] = parents = [parent for parent in listed if parent]
        if len(set(parents)) < len(parents):
            raise Faulty
        label = node
        if share := entry.get("share"):
            name, subscripts = (title, []) if share is True else parts(share)
            label = "shared", name, *(value(text, env) for text in subscripts)
        shape = {"own": size[node], "listed": len(listed), "family": entry.get("family", "table")}
        shape |= {n: size[parent] for n, parent in enumerate(listed) if parent}
        if any(shapes.setdefault((label, key), fact) != fact for key, fact in shape.items()):
            raise Faulty
        sizes = [size[parent] for parent in parents]
        per_state = math.prod(sizes) if shape["family"] == "table" else 1 + sum(sizes) - len(sizes)
        sets[label, *map(bool, listed)] = (size[node] - 1) * per_state
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError:
        raise Faulty from None
    arcs = sum(map(len, graph.values()))
    return {"nodes": len(nodes), "arcs": arcs, "parameters": sum(sets.values()), "joint": math.prod(size.values()) - 1}


def as_file(spec):
    """The same entries in the syntax of a network file."""
    nodes = {}
    for title, entry in spec.items():
        written = {**entry, "for": ", ".join(f"{index} = {text}" for index, text in entry.get("for", {}).items())}
        written["parents"] = [text.replace(";", ",") for text in entry.get("parents", [])]
        if isinstance(entry.get("share"), str):
            written["share"] = entry["share"].replace(";", ",")
        nodes[title.replace(";", ",")] = {key: item for key, item in written.items() if item}
    return nodes
