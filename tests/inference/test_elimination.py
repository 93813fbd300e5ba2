"""Variable elimination against einsum."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pgmcount.inference.elimination import REALS, Elimination, Factor
from pgmcount.inference.plan import plan


@given(st.integers(0, 10**6))
def test_elimination_and_its_derivatives_agree_with_einsum(seed):
    rng = np.random.default_rng(seed)
    sizes = {name: int(rng.integers(2, 4)) for name in "abcdef"}
    scopes = [tuple(rng.permutation(list(sizes))[: rng.integers(4)].tolist()) for _ in range(6)]
    factors = [Factor(scope, rng.random([*(sizes[name] for name in scope), 2])) for scope in scopes]
    elimination = Elimination(plan(scopes, sizes, 10**6), factors, REALS)
    inputs, arrays = ",".join("".join(scope) + "z" for scope in scopes), [factor.array for factor in factors]
    assert np.allclose(elimination.total, np.einsum(inputs + "->z", *arrays))
    for factor, derivative in zip(factors, elimination.derivatives(), strict=True):
        assert np.allclose(derivative * factor.array, np.einsum(f"{inputs}->{''.join(factor.variables)}z", *arrays))
