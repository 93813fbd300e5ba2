"""Localising, sharing and parameterising."""

from helpers import example, network, parsed, plate

from pgmcount import analyse


def test_the_reductions_compose():
    net = example("full-joint")
    steps = [net, net.localise(1), net.localise(1).share(), net.parameterise("sigmoid"), net.localise(2).share()]
    assert [analyse(step).parameters.value for step in steps] == [59048, 56, 8, 200, 26]


def test_localise_keeps_the_nearest_parent_in_any_order():
    net = network(**{"x[i]": plate(2, "x[i-1], x[i-2]", "i = 1..4")})
    assert net.localise(1).parents("x[4]") == ("x[3]",)


def test_share_tells_sizes_apart_as_they_are_written():
    net = network(
        {"K": 3, "V": 3}, a={"states": "K"}, b={"states": "V"}, c={"states": "K"}, d={"states": "K", "fixed": True}
    )
    assert analyse(net).what_if.shared.formula == parsed("K + V - 2")


def test_share_keeps_states_in_another_order_apart():
    net = network(a={"states": ["no", "yes"]}, b={"states": ["yes", "no"]}, c={"states": ["no", "yes"]})
    assert analyse(net.share()).parameters.value == 2


def test_a_changed_node_loses_its_values_and_no_other_does():
    net = example("diagnosis").localise(1)
    assert net.values("Bronchitis") is None
    assert net.values("Flu") is not None
