"""The sum of a product of factors, and its derivative by each factor, in any arithmetic.

Every array has one axis for each of its variables, and a last one for a batch of separate problems.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcount.inference.plan import Bucket, Plan, Variables
from pgmcount.support import modular

Array = NDArray[Any]


class Factor(NamedTuple):
    variables: Variables
    array: Array


class Arithmetic(NamedTuple):
    one: Array
    times: Callable[[Array, Array], Array]
    total: Callable[[Array, tuple[int, ...]], Array]  # keeps the axes that it sums over


def _log_total(logs: Array, axes: tuple[int, ...]) -> Array:
    top = np.nan_to_num(logs.max(axes, keepdims=True), neginf=0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(logs - top).sum(axes, keepdims=True)) + top)


REALS = Arithmetic(np.ones(1), np.multiply, lambda array, axes: array.sum(axes, keepdims=True))
MODULAR = Arithmetic(np.ones(1, np.int64), modular.times, lambda array, axes: modular.reduced(REALS.total(array, axes)))
LOGARITHMS = Arithmetic(np.zeros(1), np.add, _log_total)


class Elimination:
    def __init__(self, plan: Plan, factors: Sequence[Factor], arithmetic: Arithmetic) -> None:
        self.plan, self.factors, self.arithmetic = plan, factors, arithmetic
        pairs = zip(factors, plan.scopes, strict=False)
        self.arrays = [_reordered(factor.array, factor.variables, scope) for factor, scope in pairs]
        for bucket in plan.buckets:
            product = self.product(bucket)
            self.arrays.append(arithmetic.total(product, (0,))[0] if bucket.clique else product)

    @property
    def total(self) -> Array:
        """One number for each problem of the batch."""
        return self.arrays[-1]

    def _aligned(self, bucket: Bucket) -> Iterator[Array]:
        for n in bucket.factors:
            shape = [self.plan.sizes[name] if name in self.plan.scopes[n] else 1 for name in bucket.clique]
            yield self.arrays[n].reshape(*shape, -1)

    def product(self, bucket: Bucket) -> Array:
        return reduce(self.arithmetic.times, self._aligned(bucket)) if bucket.factors else self.arithmetic.one

    def derivatives(self) -> list[Array]:
        """For each given factor, the sum over the product of all the others. No step divides."""
        times, given = self.arithmetic.times, len(self.factors)
        found = {len(self.arrays) - 1: self.arithmetic.one}
        for result, bucket in reversed(list(enumerate(self.plan.buckets, given))):
            arrays = list(self._aligned(bucket))
            before = list(accumulate(arrays[:-1], times))
            outside = found.pop(result)[None] if bucket.clique else found.pop(result)
            for n, array in zip(bucket.factors[:0:-1], arrays[:0:-1], strict=True):
                others = before.pop()
                found[n] = self._summed(times(outside, others), array, n)
                outside = self._down_to(times(outside, array), others)
            if arrays:
                found[bucket.factors[0]] = self._summed(outside, arrays[0], bucket.factors[0])
        return [_reordered(found[n], self.plan.scopes[n], factor.variables) for n, factor in enumerate(self.factors)]

    def _down_to(self, array: Array, like: Array) -> Array:
        axes = tuple(axis for axis in range(array.ndim - 1) if like.shape[axis] == 1 < array.shape[axis])
        return self.arithmetic.total(array, axes) if axes else array

    def _summed(self, array: Array, aligned: Array, n: int) -> Array:
        array = np.broadcast_to(self._down_to(array, aligned), (*aligned.shape[:-1], array.shape[-1]))
        return array.reshape(*self.arrays[n].shape[:-1], -1)


def _reordered(array: Array, old: Variables, new: Variables) -> Array:
    return np.ascontiguousarray(array.transpose(*map(old.index, new), len(old)))
