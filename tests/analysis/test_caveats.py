"""Figures and verdicts of the report that hold only with care: clusters, impossible rows, and the What-if rows."""

import pytest
import sympy

import pgmcount
from pgmcount import analyse

STICK = "states: inf, prior: {stick-breaking: 2}"
NEVER_STAYS = "zeros: structural, table: [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]"


def load(*nodes, symbols="{}"):
    return pgmcount.loads(f"symbols: {symbols}\nnodes:\n  " + "\n  ".join(nodes))


def line_of(label, net):
    return next(line for line in str(analyse(net)).splitlines() if label in line)


@pytest.mark.parametrize(
    ("nodes", "draws_per_row"),
    [
        ([f"z[i]: {{for: i = 1..31, share: 's[i % 3]', {STICK}}}"], 11),
        ([f"z[i]: {{for: i = 1..20, share: 's[i // 6]', {STICK}}}"], 6),
        ([f"z[d,i]: {{for: 'd = 1..10^9, i = 1..7', share: 's[d]', {STICK}}}"], 7),
        ([f"z[d,i]: {{for: 'd = 1..4, i = 1..d', share: s, {STICK}}}"], 10),
        ([f"z[i]: {{for: i = 1..5, share: s, {STICK}}}", f"y: {{share: s, {STICK}}}"], 6),
        ([f"z[i]: {{for: i = 1..5, share: 's[i]', {STICK}}}", f"y: {{share: 's[6]', {STICK}}}"], 1),
    ],
)
def test_clusters_count_all_the_draws_from_one_stick(nodes, draws_per_row):
    new_table_chances = [2 / (2 + seated) for seated in range(10 * draws_per_row)]
    assert analyse(load(*nodes), rows=10).priors[0].clusters == pytest.approx(sum(new_table_chances))


def test_the_kl_leaves_out_rows_that_cannot_occur():
    net = load(
        "a: {states: 3, table: [0.5, 0.5, 0]}", "b: {states: 2, parents: a, table: [[.1, .9], [.2, .8], [.3, .7]]}"
    )
    report = analyse(net, rows=100)
    assert (report.forecast.expected_kl, report.forecast.rows_needed) == (4 / 200, 200)
    assert "1 parameter in table rows that cannot occur" in str(report)


def test_structure_alone_can_rule_out_rows():
    net = load("a: {states: 3}", f"b: {{states: 3, parents: a, {NEVER_STAYS}}}", "c: {states: 2, parents: [a, b]}")
    assert analyse(net, kl=0.01).forecast.rows_needed == (2 + 3 + 6) * 50  # b is never a, which leaves c 6 rows


def test_structural_zeros_fix_the_sizes_of_their_table():
    K, V = sympy.symbols("K V")
    net = load("a: {states: K}", f"b: {{states: V, parents: a, {NEVER_STAYS}}}", symbols="{K: 3, V: 3}")
    assert analyse(net).parameters.valid == sympy.Eq(K, 3) & sympy.Eq(V, 3)
    later = f"x[t]: {{for: t = 2..T, states: K, parents: 'x[t-1]', {NEVER_STAYS}}}"
    count = analyse(load("x[1]: {states: K}", later, symbols="{K: 3, T: 5}")).parameters
    assert (count.value, count.valid, str(count.growth)) == (14, sympy.Eq(K, 3), "T")


def test_seasonal_labels_can_be_shared_further():
    chain = "x[t]: {for: t = 1..50, states: 3, parents: 'x[t-1]', share: 'month[t % 12]'}"
    assert analyse(load(chain)).what_if.shared.value == 2 + 6
    own_sizes = load("x[t]: {for: t = 1..50, states: 2 + t % 2, share: 'parity[t % 2]'}")
    assert own_sizes.share() is own_sizes
    assert "labels keep apart" in line_of("tables shared", own_sizes)


def test_a_reduction_that_raises_the_count_is_no_saving():
    net = load("a: {states: 3}", f"b: {{states: 3, parents: a, {NEVER_STAYS}}}")
    assert "no saving: it rises to 8" in line_of("sigmoid nodes", net)
    plate = f"b[i]: {{for: i = 1..M, states: 3, parents: a, {NEVER_STAYS}}}"
    assert "no saving: it rises to" in line_of("sigmoid nodes", load("a: {states: 3}", plate, symbols="[M]"))


def test_last_parent_only_says_where_it_leaves_none():
    grid = load("g[i,j]: {for: 'i = 1..3, j = 1..3', states: 2, parents: ['g[i-1,j]', 'g[i,j-1]']}")
    assert "g[2,1]" in line_of("with no parent", grid)
    window = load("x[i]: {for: i = 1..9, states: 2, parents: 'x[i-2..i-1]'}")
    assert "with no parent" not in str(analyse(window))


def test_a_single_node_names_the_parents_that_it_has_left():
    net = load("x[i]: {for: i = 1..M, states: 2, parents: 'x[1..i-1]'}", symbols="{M: 9}").localise(2).share()
    assert line_of("x[2] ", net).split()[:2] == ["x[2]", "x[1]"]
