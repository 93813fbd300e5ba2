"""Every public callable refuses a wrong argument with our error, and takes NumPy's scalars."""

import inspect
import json
import pickle

import numpy as np
import pytest
from helpers import example

import pgmcount
from pgmcount import Network, PgmcountError, sticks

PUBLIC = [getattr(pgmcount, name) for name in pgmcount.__all__]
FUNCTIONS = [thing for thing in PUBLIC if inspect.isfunction(thing)]
FUNCTIONS += [getattr(sticks, name) for name in sticks.__all__]
FUNCTIONS += [method for name, method in inspect.getmembers(Network, inspect.isfunction) if name[0] != "_"]
PARAMETERS = [
    pytest.param(function, name, id=f"{function.__name__}-{name}")
    for function in FUNCTIONS
    for name in inspect.signature(function).parameters
    if name != "self"
]


def sound_arguments(function, folder):
    net = example("diagnosis")
    by_name = {"self": net, "net": net, "nets": [net, net], "n": 3, "r": 1, "name": "Fever", "family": "sigmoid"}
    by_name |= {"path": folder / "net.yaml", "text": "nodes: {a: {states: 2}}", "data": pgmcount.sample(net, 20, 0)}
    by_name |= {"mapping": {"nodes": {"a": {"states": 2}}}, "graph": net.graph(), "states": 2, "size": 2, "y": 0}
    by_name |= {"alpha": 1 if function is sticks.weights else [1, 1], "eta": [0.0], "rng": np.random.default_rng(0)}
    pgmcount.save(net, by_name["path"])
    parameters = inspect.signature(function).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return {name: by_name.get(name) for name in required}


@pytest.mark.parametrize(("function", "name"), PARAMETERS)
def test_a_wrong_argument_is_our_error(function, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signature = inspect.signature(function)
    sound = sound_arguments(function, tmp_path)

    def call(value):
        by_kind = {inspect.Parameter.VAR_POSITIONAL: (value,), inspect.Parameter.VAR_KEYWORD: {"M": value}}
        bound = inspect.BoundArguments(signature, {**sound, name: by_kind.get(signature.parameters[name].kind, value)})
        function(*bound.args, **bound.kwargs)

    is_ignored = function is pgmcount.from_networkx and name == "states"  # the nodes have their own
    if not is_ignored:
        with pytest.raises(PgmcountError):
            call(object())
    crashes = []
    for value in (None, -1, 2.5, float("nan"), "x", b"x", [None], {3: 3}, np.ones((2, 2)), Network):
        try:
            call(value)
        except PgmcountError:
            pass
        except Exception as error:
            crashes.append((value, error))
    assert not crashes


def test_the_error_says_what_was_wanted():
    with pytest.raises(PgmcountError, match=r"`kl` of analyse\(\) must be a number or None, not 'x'"):
        pgmcount.analyse(example("diagnosis"), kl="x")


def test_numpy_scalars_give_the_same_json():
    net, chain = example("diagnosis"), example("chain")

    def results(whole, real):
        return [
            pgmcount.analyse(net, rows=whole(100), kl=real(0.25)),
            pgmcount.analyse(chain.bind(M=whole(100), K=whole(100)).localise(whole(1))),
            pgmcount.shrink(net, max_kl=real(0.25)),
            pgmcount.shrink(net, whole(12)),
            pgmcount.compare([chain], over={"M": [whole(2), whole(3)]}),
        ]

    for ours, plain in zip(results(np.int8, np.float32), results(int, float), strict=True):
        assert json.dumps(ours.to_dict()) == json.dumps(plain.to_dict())


def test_a_public_function_can_go_to_another_process():
    assert pickle.loads(pickle.dumps(pgmcount.load)) is pgmcount.load
