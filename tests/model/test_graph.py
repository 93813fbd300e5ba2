"""The unrolled graph, against brute force; and its limits."""

import re

import pytest
from helpers import brute_force, network, plate
from hypothesis import given, note, settings
from hypothesis import strategies as st

import pgmcount
from pgmcount import limits
from pgmcount.model import unroll
from pgmcount.network import declaration_of, model_of

pick = st.sampled_from


def entry(ranges, parents, states, labels):
    keys = {
        "for": pick(ranges),
        "states": pick(states),
        "parents": st.lists(pick(parents), max_size=2, unique=True),
        "share": pick([None, None, None, True, *labels]),
    }
    return st.fixed_dictionaries(keys)


# The indices of x start after B, which may be beyond 64 bits. Every `/` divides exactly.
chains = entry(
    ranges=[{"i": "B+1..B+M"}],
    parents=["a", "x[i-1]", "x[i-r-1..i-2]", "x[B+1..i-1]", "x[(2*i-6)/2]", "x[B+(i-B)//2]", "x[i-L[i-B]]"],
    states=[2, 2, "L[i-B]", "1+i%2"],
    labels=["s[i%2]", "s[i]"],
)
readers = entry(
    ranges=[{"i": "1..M"}, {"i": "3..M"}, {"i": "r..M-1"}],
    parents=["a", "x[B+i]", "x[B+M]", "x[B+i+1..B+M]", "x[B+i*(i+1)/2]", "x[B+L[i]]", "y[i-1]"],
    states=[3, "L[i]"],
    labels=["t[L[i]]"],
)
grids = entry(
    ranges=[{"i": "1..M", "j": "1..r"}, {"i": "1..M", "j": "2..i"}, {"i": "1..M", "j": "2..L[i]"}],
    parents=["x[B+i]", "g[i-1;j-1..j+1]", "g[i;j-r..j-1]", "g[i-2;j]"],
    states=[2, "j"],
    labels=["u[j]", "u[i;j%2]"],
)
specs = st.fixed_dictionaries(
    {"a": st.just({"states": 2}), "x[i]": chains}, optional={"y[i]": readers, "g[i;j]": grids}
)
sizes = st.fixed_dictionaries(
    {
        "B": pick([1, 2**31 - 3, 2**63 - 3, 10**30]),
        "M": st.integers(1, 7),
        "r": st.integers(1, 3),
        "L": st.lists(st.integers(1, 3), min_size=7, max_size=7),
    }
)


def in_python(spec, symbols):
    """For brute force, in which `/` would round and lists would count from 0."""
    exact = {}
    for title, keys in spec.items():
        exact[title] = {**keys, "parents": [re.sub("/+", "//", text) for text in keys.get("parents", [])]}
    return exact, {**symbols, "L": dict(enumerate(symbols["L"], start=1))}


def name_of(node):
    name, *subscripts = node
    return f"{name}[{','.join(map(str, subscripts))}]" if subscripts else name


def unrolled(spec, symbols):
    return model_of(pgmcount.from_dict({"symbols": symbols, "nodes": brute_force.as_file(spec)}))


@settings(max_examples=4 * settings().max_examples)
@given(specs, sizes)
def test_the_graph_is_that_of_brute_force_and_the_nodes_of_a_group_are_alike(spec, symbols):
    note(str(brute_force.as_file(spec)))
    exact_spec, exact_symbols = in_python(spec, symbols)
    try:
        brute_force.figures(exact_spec, exact_symbols)
    except brute_force.Faulty:
        with pytest.raises(pgmcount.PgmcountError):
            unrolled(spec, symbols)
        return

    model = unrolled(spec, symbols)
    nodes = brute_force.unrolled(exact_spec, exact_symbols)
    assert list(model.nodes) == [name_of(node) for node in nodes]
    size_of = {node: brute_force.value(keys["states"], env) for node, (_, keys, env) in nodes.items()}
    traits_of_group = {}
    for expected, (title, keys, env) in nodes.items():
        node = model.node(name_of(expected))
        listed = brute_force.listed_parents(keys, env, nodes)
        assert [parent.name for parent in node.parents] == [name_of(parent) for parent in listed if parent]
        assert node.variable.size == size_of[expected]
        assert node.group.listed == len(listed)
        assert node.group.dropped == tuple(position for position, parent in enumerate(listed) if not parent)

        label_subscripts = brute_force.parts(keys["share"])[1] if isinstance(keys.get("share"), str) else []
        assert node.group.label_index == tuple(brute_force.value(text, env) for text in label_subscripts)
        traits = title, size_of[expected], [size_of.get(parent) for parent in listed]
        assert traits_of_group.setdefault(node.group, traits) == traits

    position = {node: place for place, node in enumerate(model.order)}
    assert all(position[parent] < position[node] for node in model.nodes.values() for parent in node.parents)


def test_a_long_chain_has_two_groups():
    model = model_of(network({"M": 1000}, **{"x[i]": plate(2, "x[i-1]")}))
    assert [len(group.nodes) for group in model.graph.groups] == [1, 999]


@pytest.mark.parametrize(
    ("length", "words"),
    [
        (10_000, f"{limits.ARCS:,} arcs"),
        (limits.NODES + 1, f"{limits.NODES:,} nodes"),
        (10**30, f"{limits.NODES:,} nodes"),
    ],
)
def test_too_large_a_network_is_refused_before_a_node_is_made(monkeypatch, length, words):
    declaration = declaration_of(network({"M": length}, a={"states": 2}, **{"x[i]": plate(2, "x[1..i-1]")}))
    monkeypatch.setattr(unroll._Unroller, "_declare", lambda *arguments: pytest.fail("a node was made"))
    with pytest.raises(unroll.TooLarge, match=words):
        unroll.unroll(declaration.entries, declaration.env)
