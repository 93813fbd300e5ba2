"""The methods of `Network`."""

import pickle

import pytest
from helpers import network


def test_a_network_is_immutable_and_can_be_pickled():
    net = network({"K": 2}, a={"states": "K", "table": [0.5, 0.5]})
    net.table("a")[:] = 0
    net.values("a")["table"][:] = 0
    with pytest.raises(TypeError):
        net.symbols["K"] = 3
    assert pickle.loads(pickle.dumps(net)).table("a").tolist() == net.table("a").tolist() == [0.5, 0.5]
