import gzip

import numpy as np
import pytest
from helpers import EXAMPLES, network, plate

import pgmcount
from pgmcount import PgmcountError, PgmcountWarning, loads


def test_names_stay_as_typed():
    net = loads("nodes:\n  on: {states: [yes, no, null, 010, 1.10, 12:30]}\n  Weight[kg]: {states: 1..3, parents: on}")
    assert net.states("on") == ("yes", "no", "null", "010", "1.10", "12:30")
    assert (net.states("Weight[kg]"), net.parents("Weight[kg]")) == (("1", "2", "3"), ("on",))


def test_numbers_in_every_spelling():
    net = loads("symbols: {p: 0.25}\nnodes: {a: {states: 5, table: [.125, 1/8, 25%, 25e-2, p]}}")
    assert net.table("a").tolist() == [0.125, 0.125, 0.25, 0.25, 0.25]
    assert "Constants in the values: p" in str(pgmcount.analyse(net))


def test_keys_match_in_any_case_and_defaults_and_merges_apply():
    net = loads("""
        Defaults: {States: [no, yes], prior: {Dirichlet: 2}}
        NODES:
          a: &base {Hidden: on}
          b: {<<: *base, parents: a, family: SoftMax}
    """)
    assert dict(net.graph().nodes(data="hidden")) == {"a": True, "b": True}
    assert net.graph().nodes["b"]["family"] == "sigmoid"


def test_a_declared_name_matches_whole():
    two = {"states": 2}
    net = network(**{"a": two, "b": two, "a, b": two, "c": {**two, "parents": "a, b, a"}})
    assert net.parents("c") == ("a, b", "a")


def test_rows_are_placed_by_their_keys():
    rows = {"y, 1": [0.4, 0.6], "n, 0": {"1": 0.9, "0": 0.1}, "y, 0": [0.3, 0.7], "n, 1": [0.2, 0.8]}
    net = network(c={"states": 2, "parents": "a, b", "table": rows}, a={"states": "n, y"}, b={"states": 2})
    assert net.table("c")[..., 0].tolist() == [[0.1, 0.2], [0.3, 0.4]]


def test_a_row_near_one_is_rescaled_with_a_warning():
    with pytest.warns(PgmcountWarning, match="0.999"):
        assert network(a={"states": 3, "table": [0.333] * 3}).table("a") == pytest.approx([1 / 3] * 3)


def test_a_plate_with_values_is_asked_about_sharing():
    with pytest.warns(PgmcountWarning, match="share"):
        network(**{"x[i]": plate(2, ranges="i = 1..3", table=[0.5, 0.5])})


def test_values_may_use_the_index():
    net = network(**{"x[i]": plate(2, ranges="i = 1..4", table=["1/i", "1 - 1/i"], share=False)})
    assert net.table("x[4]").tolist() == [0.25, 0.75]


def test_values_stand_on_any_entry_of_a_label():
    net = network(a={"states": 2, "share": "mu"}, b={"states": 2, "share": "mu", "table": [0.1, 0.9]})
    assert net.table("a").tolist() == [0.1, 0.9]


@pytest.mark.parametrize("states", [["no", "yes"], ["yes", "no"]])
def test_the_order_of_states_does_not_change_a_sigmoid(states):
    y = {"states": states, "parents": "x", "family": "sigmoid", "bias": -1, "weights": 3}
    net, yes = network(x={"states": states}, y=y), states.index("yes")
    assert net.table("y")[yes, yes] == pytest.approx(1 / (1 + np.exp(-2)))


def test_softmax_agrees_with_scipy_under_a_chosen_reference():
    from scipy.special import softmax

    y = {"states": "a, b, c", "parents": "x", "family": "softmax", "reference": {"y": "b", "x": "2"}}
    net = network(x={"states": 3}, y={**y, "bias": [1, 2], "weights": {"x": [[0.1, 0.2], [0.3, 0.4]]}})
    assert net.table("y") == pytest.approx(softmax([[1.1, 0, 2.2], [1.3, 0, 2.4], [1, 0, 2]], axis=1))


def test_structure_only_ignores_broken_values():
    text = "nodes: {a: {states: 3, table: [9, oops]}}"
    assert pgmcount.analyse(loads(text, structure_only=True)).parameters.value == 2


def test_independent_mistakes_are_reported_together():
    with pytest.raises(PgmcountError) as caught:
        loads("nodes:\n  a: {states: Q, hidden: maybe}\n  b: {states: 2, parents: c}\n  d: {stats: 2}\n")
    assert [(error.file, error.line) for error in caught.value.errors] == [("<text>", n) for n in (2, 2, 3, 4)]
    assert all(error.column for error in caught.value.errors)


BAD = {
    "brackets in a list": "symbols: [M]\nnodes:\n  x[i]:\n    for: i = 1..M\n    parents: [x[i-2], x[i-1]]",
    "brackets in braces": "nodes:\n  x[i]: {for: i = 1..3, parents: x[i-1], u[i], states: 2}",
    "list with brackets in braces": "nodes:\n  x[i]: {for: i = 1..3, parents: [x[i-1], u[i]]}",
    "range as a key": "nodes:\n  y:\n    weights: {x[1..M]: 0.1}",
    "commas in braces": "nodes:\n  a: {states: 2}\n  b: {states: 2}\n  c: {states: 2, parents: a, b}",
    "two ranges in braces": "nodes:\n  g[i,j]: {for: i = 1..2, j = 1..2, states: 2}",
    "colon without a space": "symbols: {K: 3, M:}\nnodes: {a: {states: K}}",
    "special character": "nodes:\n  a: {states: [<140, >140]}",
    "colon in text": "name: Part 1: the chain\nnodes: {a: {states: 2}}",
    "tab": "nodes:\n  a:\n\tstates: 2",
    "unclosed bracket": "nodes:\n  a:\n    states: [no, yes\n  b:\n    states: 2",
    "repeated key": "nodes:\n  a:\n    states: 2\n    States: 3",
    "misspelt key": "nodes:\n  a:\n    staets: 2",
    "size in brackets": "nodes: {a: {states: [3]}}",
    "no for": "nodes:\n  x[i]: {states: 2}",
    "cycle": "nodes:\n  a: {states: 2, parents: b}\n  b: {states: 2, parents: a}",
    "overlap": "symbols: [M]\nnodes:\n  x[M]: {states: 2}\n  x[i]: {for: i = 1..M, states: 2}",
    "never inside": "symbols: {M: 3}\nnodes:\n  x[i]:\n    for: i = 1..M\n    states: 2\n    parents: x[i-M]",
    "outside on a plain axis": "nodes:\n  z[f,t]:\n    for: f = 1..2, t = 1..3\n    states: 2\n"
    "  x[f,t]:\n    for: f = 1..3, t = 1..3\n    states: 2\n    parents: z[f,t-1]",
    "values at an edge": "nodes:\n  x[i]:\n    for: i = 1..3\n    states: 2\n    parents: x[i-1]\n"
    "    share: true\n    table: [[1, 0], [0, 1]]",
    "shared sizes differ": "symbols: [K, V]\nnodes:\n  a: {states: K, share: mu}\n  b: {states: V, share: mu}",
    "shared order differs": "nodes:\n  a: {states: [no, yes], share: mu}\n  b: {states: [yes, no], share: mu}",
    "shared values differ": "defaults: {states: 2, share: mu}\nnodes:\n  a: {table: [1, 0]}\n  b: {table: [0, 1]}",
    "row sum": "nodes: {a: {states: 2, table: [60, 40]}}",
    "unknown state": "nodes:\n  a: {states: [low, high]}\n  b: {states: 2, parents: a, table: {hihg: [0, 1]}}",
    "key of another family": "nodes: {a: {states: 2, bias: 1}}",
    "prior of another family": "nodes: {a: {states: 2, prior: {normal: 1}}}",
    "missing weight": "defaults: {states: 2}\nnodes:\n  a:\n  b:\n"
    "  y: {parents: [a, b], family: sigmoid, bias: 0, weights: {a: 1}}",
    "two reference words": "nodes: {a: {states: [no, none], family: sigmoid, bias: 0}}",
    "size that is not whole": "symbols: {K: 2.5}\nnodes: {a: {states: K}}",
    "python tag": "nodes: !!python/object/apply:os.getpid []",
    "newer version": "version: 2\nplates: {}",
}


@pytest.mark.parametrize("name", BAD)
def test_error_messages(name, snapshot):
    with pytest.raises(PgmcountError) as caught:
        loads(BAD[name])
    assert str(caught.value) == snapshot


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_saving_keeps_symbols_plates_and_counts(path, tmp_path):
    net = pgmcount.load(path)
    pgmcount.save(net, tmp_path / "copy.yaml.gz")
    copy = pgmcount.load(tmp_path / "copy.yaml.gz")
    assert pgmcount.analyse(copy).to_dict() == pgmcount.analyse(net).to_dict()
    assert gzip.decompress((tmp_path / "copy.yaml.gz").read_bytes()).startswith(b"version: 1\n")


def test_what_a_file_cannot_say_is_saved_node_by_node(tmp_path):
    net = network({"M": 4}, y={"states": 3}, **{"x[i]": plate(2, "y, x[1..i-1]")}).localise(1).hide("x[2]")
    pgmcount.save(net, tmp_path / "copy.yaml")
    copy = pgmcount.load(tmp_path / "copy.yaml").graph()
    assert list(copy.edges) == [("y", "x[1]"), ("x[1]", "x[2]"), ("x[2]", "x[3]"), ("x[3]", "x[4]")]
    assert [name for name, hidden in copy.nodes(data="hidden") if hidden] == ["x[2]"]


@pytest.mark.parametrize(
    ("text", "words"),
    [("```yaml\nnodes: {a: {states: 2}}\n```", "Markdown"), ("name:\xa0a\nnodes: {a: {states: 2}}", "no-break")],
)
def test_text_from_a_web_page_is_explained(text, words):
    with pytest.raises(pgmcount.PgmcountError, match=words):
        pgmcount.loads(text)
