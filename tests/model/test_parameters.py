"""The contract between a family's count, its blocks and the free vector, for every family and option."""

import numpy as np
import pytest
from helpers import network, plate
from helpers.cases import VARIANTS, filled, title_of

from pgmcount import analyse, sample
from pgmcount.model.compile import compile_model
from pgmcount.network import declaration_of, model_of

SPARSE_ROWS = [[0.2, 0, 0.3, 0.5], [0, 1, 0, 0], [0.5, 0.5, 0, 0], [0.1, 0.2, 0.3, 0.4], [0, 0, 0.6, 0.4], [0, 0, 0, 1]]
CASES = [
    *VARIANTS,
    {"family": "table", "zeros": "structural", "table": SPARSE_ROWS},
    *({**keys, "dimensions": 3} for keys in VARIANTS if keys["family"] == "gaussian"),
]
each_case = pytest.mark.parametrize("keys", CASES, ids=title_of)


def parameters_of(net, names):
    model = model_of(net)
    sets = [model.set_of(model.node(name)) for name in names]
    return model.parameters({parameter_set: parameter_set.numbers for parameter_set in sets})


def count_of_y(net):
    return analyse(net).blocks[-1].count.value


def conditional_at(parameters, vector):
    (values,) = parameters.at(vector).sets.values()
    return values.conditional


def distribution(conditional):
    """The table, or a gaussian node's means and covariances, as one vector."""
    if conditional.family.continuous:
        return np.concatenate([array.ravel() for array in conditional.numbers.values()])
    return conditional.table().ravel()


@each_case
def test_the_blocks_and_the_free_vector_have_the_count(keys):
    net = filled(keys)
    family, scope, numbers = model_of(net).conditional(model_of(net).node("y"))
    layouts = family.blocks(scope)
    assert sum(layout.free for layout in layouts.values()) == count_of_y(net)
    assert {key: layout.shape for key, layout in layouts.items()} == {key: numbers[key].shape for key in layouts}
    assert len(parameters_of(net, "y").free_vector()) == count_of_y(net)


@each_case
def test_the_free_vector_gives_the_values_back(keys):
    parameters = parameters_of(filled(keys), "aby")
    restored = parameters.at(parameters.free_vector())
    assert restored.blocks.keys() == parameters.blocks.keys()
    for name, block in parameters.blocks.items():
        assert np.allclose(restored.blocks[name].values, block.values, rtol=1e-9, atol=1e-12)


@each_case
def test_any_vector_gives_a_distribution(keys):
    parameters = parameters_of(filled(keys), "y")
    for vector in np.random.default_rng(0).normal(0, 1.5, (5, len(parameters.free_vector()))):
        conditional = conditional_at(parameters, vector)
        if conditional.family.continuous:
            covariances = conditional.numbers["covariances"]
            if conditional.family.has_matrices:
                assert np.allclose(covariances, covariances.swapaxes(1, 2))
                covariances = np.linalg.eigvalsh(covariances)
            assert (covariances > 0).all()
        else:
            assert (conditional.table() >= 0).all()
            assert np.allclose(conditional.table().sum(axis=1), 1)
        if "table" in keys:
            assert np.array_equal(conditional.table() > 0, np.array(keys["table"]) > 0)
        assert np.allclose(parameters.at(vector).free_vector(), vector)


@each_case
def test_the_count_is_the_rank_of_the_map_from_the_free_vector_to_the_distribution(keys):
    net = filled(keys)
    parameters = parameters_of(net, "y")
    point = np.random.default_rng(0).normal(0, 0.5, len(parameters.free_vector()))
    slopes = []
    for step in 1e-6 * np.eye(len(point)):
        above = distribution(conditional_at(parameters, point + step))
        below = distribution(conditional_at(parameters, point - step))
        slopes.append((above - below) / 2e-6)
    rank = np.linalg.matrix_rank(slopes, 1e-7) if slopes else 0
    assert rank == count_of_y(net)


def test_fixed_sets_stay_out_of_the_free_vector_and_shared_ones_are_in_it_once():
    switch = {"states": 2, "fixed": True, "table": [0.25, 0.75]}
    net = sample(network(u=switch, **{"x[i]": plate(3, "u", "i = 1..4", share=True)}), 0, seed=0).network
    parameters = parameters_of(net, model_of(net).nodes)
    assert len(parameters.free_vector()) == analyse(net).parameters.value == 4

    moved = compile_model(declaration_of(net), parameters.at(np.zeros(4)))
    assert moved.table(moved.node("u")).tolist() == [[0.25, 0.75]]
    for index in range(1, 5):
        assert np.allclose(moved.table(moved.node(f"x[{index}]")), 1 / 3)
