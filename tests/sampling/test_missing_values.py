"""Values that were overlooked are not made up in silence."""

import warnings

import pytest

import pgmcount

HAS_VALUES = "a: {states: 2, table: [0.3, 0.7]}"


def notes_on_sampling(text, **options):
    net = pgmcount.loads(text)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pgmcount.sample(net, 2, seed=1, **options)
    return [str(warning.message) for warning in caught]


def test_the_nodes_and_arrays_that_lack_values_are_named():
    nodes = HAS_VALUES + ", b: {states: 2}, c: {states: 2, probability: w}, g: {family: gaussian}"
    (note,) = notes_on_sampling(f"parameters: {{w: probability}}\nnodes: {{{nodes}}}")
    assert note.endswith("drawn from the default prior: b, g, w")


@pytest.mark.parametrize(
    ("nodes", "do"),
    [
        ("a: {states: 2}, b: {states: 2}", {}),
        (HAS_VALUES + ", b: {states: 2, prior: {dirichlet: 1}}", {}),
        (HAS_VALUES + ", b: {states: 1}", {}),
        (HAS_VALUES + ", b: {states: [no, yes]}", {"b": "yes"}),
    ],
)
def test_nothing_is_said_where_no_values_are_expected(nodes, do):
    assert notes_on_sampling(f"nodes: {{{nodes}}}", do=do) == []
