import itertools
import json
import math

import numpy as np
import pytest
from helpers import example, network, plate
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pgmcount
from pgmcount import PgmcountError, effective_dimension, limits, priors
from pgmcount.families.base import Parameters
from pgmcount.language import document

KINDS = [
    {},
    {},
    {"family": "sigmoid"},
    {"family": "sigmoid", "coding": "linear"},
    {"family": "stick-breaking"},
    {"family": "stick-breaking", "slopes": "shared", "coding": "linear"},
    {"family": "noisy-or"},
    {"family": "noisy-or", "leak": False},
    {"family": "rules"},
    {"family": "deterministic"},
    {"zeros": "structural"},
    {"fixed": True},
]


def random_entry(rng, size, parents, sizes):
    keys, rows = dict(KINDS[rng.integers(len(KINDS))]), math.prod(sizes[p] for p in parents)
    if keys.get("family") == "rules":
        keys["rules"] = [*({"when": {p: "0"}} for p in parents[:2] if sizes[p] > 1), {}]
    elif keys.get("family") == "deterministic":
        keys["outcomes"] = rng.integers(size, size=rows).tolist()
    elif keys and "family" not in keys:
        weights = rng.integers(3, size=(rows, size))
        weights[np.arange(rows), rng.integers(size, size=rows)] += 1
        keys["table"] = weights / weights.sum(1, keepdims=True)
    return {"states": size, "parents": parents, **keys}


def random_model(rng):
    nodes, sizes = {}, {}
    for name in "abcde":
        parents = [p for p in nodes if rng.random() < 0.45][:3]
        sizes[name] = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 3]))
        nodes[name] = random_entry(rng, sizes[name], parents, sizes)
        for twin in list(nodes)[:-1]:
            shapes = [[sizes[one] for one in (node, *nodes[node]["parents"])] for node in (twin, name)]
            if shapes[0] == shapes[1] and "rules" not in nodes[twin] and rng.random() < 0.6:
                nodes[twin].setdefault("share", twin)
                nodes[name] = {**nodes[twin], "parents": parents}
        nodes[name]["hidden"] = bool(rng.random() < 0.35)
    return network(**nodes)


def enumerated(net, seed):
    """The Jacobian of the whole observed joint, in floats, with the set of each of its columns.

    The directions are differences between draws from the prior, so no family's rational form is used.
    """
    names, sets = list(net.graph()), net.unrolled.sets
    hidden = tuple(n for n, name in enumerate(names) if net.graph().nodes[name]["hidden"])
    rng = np.random.default_rng(seed)

    def drawn(one):
        prior = priors.read(document.from_python({"dirichlet": 3}), ())
        prior = prior if one.family.prior_kind == "rows" else one.prior[0]
        return one.family.draw(one.parameters.structure, one.owner.scope, prior, {}, (), rng)

    def observed(values):
        operands = []
        for node, one in net.unrolled.set_of.items():
            parameters = Parameters(values[one], one.parameters.structure) if one in values else one.parameters
            table = node.entry.family.table(parameters, node.scope).reshape(*node.scope.shape, -1)
            operands += [table, [names.index(n.name) for n in (*node.parents, node)]]
        return np.einsum(*operands, list(range(len(names)))).sum(hidden).ravel()

    point = {one: drawn(one) for one in sets if not one.fixed and one.family.prior_kind}
    columns = {}
    for one, at in point.items():
        span = np.array([np.concatenate([(v - at[k]).ravel() for k, v in drawn(one).items()]) for _ in range(80)])
        _, sizes, directions = np.linalg.svd(span, full_matrices=False)
        for n, direction in enumerate(directions[sizes > 1e-9]):
            pieces = np.split(direction, np.cumsum([v.size for v in at.values()])[:-1])
            steps = {k: piece.reshape(v.shape) * (v != 0) for (k, v), piece in zip(at.items(), pieces, strict=True)}
            moved = {h: observed({**point, one: {k: at[k] + h * 3e-4 * steps[k] for k in at}}) for h in (-2, -1, 1, 2)}
            columns[one, n] = (8 * (moved[1] - moved[-1]) - moved[2] + moved[-2]) / 36e-4
    return list(columns), np.array(list(columns.values())).reshape(len(columns), len(observed(point))).T


@settings(max_examples=2 * settings().max_examples)
@given(st.integers(0, 10**6))
def test_the_rank_is_that_of_the_enumerated_jacobian(seed):
    net = random_model(np.random.default_rng(seed))
    columns, jacobian = enumerated(net, seed)
    _, sizes, directions = np.linalg.svd(jacobian)
    assume(not ((sizes > 1e-11) & (sizes < 1e-7)).any())  # where floats cannot tell
    result, rank = effective_dimension(net), int((sizes > 1e-9).sum())
    assert (result.parameters, result.dimension) == (len(columns), rank)
    shares = np.abs(directions[rank:]).max(0, initial=0)
    open_ = {node.name for (one, _), share in zip(columns, shares, strict=True) if share > 1e-5 for node in one.nodes}
    assert set(result.unidentified) == open_


def test_two_items_follow_the_known_formula():
    for a, b, classes in itertools.product((2, 4), (3, 5), (2, 3, 6)):
        net = network(z={"states": classes}, x={"states": a, "parents": "z"}, y={"states": b, "parents": "z"})
        least = min(a, b, classes)
        assert effective_dimension(net.hide("z")).dimension == least * (a + b - least) - 1


def dimension_below_a_hidden_parent(**keys):
    net = network(z={"states": 3, "hidden": True}, x={"parents": "z", "fixed": True, **keys})
    return effective_dimension(net).dimension


def test_fixed_values_are_the_fractions_that_were_typed():
    rows = [["0.1", "0.2", "0.7"], ["0.3", "0.4", "0.3"]]
    their_mean, near_it = ["0.2", "0.3", "0.5"], ["0.2", "0.3001", "0.4999"]
    assert dimension_below_a_hidden_parent(states=3, table=[*rows, their_mean]) == 1
    assert dimension_below_a_hidden_parent(states=3, table=[*rows, near_it]) == 2

    gate = {"states": 2, "family": "noisy-or", "leak": 0.1}
    assert dimension_below_a_hidden_parent(**gate, effects={"z": [0.3, 0.3]}) == 1
    assert dimension_below_a_hidden_parent(**gate, effects={"z": [0, 0]}) == 0


@pytest.mark.parametrize(
    "keys",
    [
        {"states": 3, "family": "stick-breaking", "link": "probit"},
        {"family": "gaussian"},
        {"states": "inf", "prior": {"stick-breaking": 1}},
        {"states": 2, "family": "sigmoid", "fixed": True, "bias": 1},
    ],
)
def test_nodes_without_an_exact_form_are_refused_by_name(keys):
    with pytest.raises(PgmcountError, match="since Odd "):
        effective_dimension(network(Odd=keys))


def test_what_would_not_fit_is_refused_with_its_figures():
    wide = {"x[i]": plate(2, ranges="i = 1..40"), "y": {"states": 2, "parents": "x[1..40]", "family": "noisy-or"}}
    assert effective_dimension(network(**wide)).dimension == 81
    with pytest.raises(PgmcountError, match=f"{limits.CELLS:,} cells, and x.* need [0-9,]+ cells"):
        effective_dimension(network(**wide).hide("x"))


def test_the_commands(run):
    path = "examples/gallery/latent-class.yaml"
    assert "--effective" in run("analyse", path).stdout
    assert "cannot see 1 direction" in run("analyse", path, "--effective").stdout
    assert json.loads(run("analyse", path, "--effective", "--format", "json").stdout)["effective"]["dimension"] == 13
    done = run("compare", path, "--effective", "--over", "K=2..5")
    assert "identifiable at K = 2; not identifiable at K = 3..5" in done.stdout
    result = pgmcount.compare([example("latent-class")], over="K=2..5", effective=True)
    assert result.to_dict()["over"]["effective"] == {"Latent classes": [9, 13, 15, 15]}
