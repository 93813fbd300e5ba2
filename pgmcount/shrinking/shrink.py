"""`shrink`: the closest network with fewer parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pgmcount.counting import walk
from pgmcount.errors import PgmcountError, Problems, listing, note, quote
from pgmcount.families import BY_NAME
from pgmcount.language import document
from pgmcount.language.expressions import whole
from pgmcount.model.sets import ParameterSet
from pgmcount.network import Network
from pgmcount.results import Result
from pgmcount.sampling.marginals import Marginals
from pgmcount.shrinking import rewrite, sharing
from pgmcount.shrinking.changes import Change, Measure
from pgmcount.shrinking.frontier import Frontier
from pgmcount.shrinking.sharing import Choice
from pgmcount.support.files import PathLike
from pgmcount.version import JSON_VERSION

KINDS = ("arcs", "sigmoid", "stick-breaking", "noisy-or", "rules", "deterministic", "sharing")
_CURVE_POINTS = 2000


@dataclass(frozen=True, repr=False)
class Shrunk(Result):
    """The result of `shrink`. ``kl`` is KL(original || network), in nats."""

    network: Network
    parameters: int
    original_parameters: int
    kl: float
    standard_error: float | None  # where marginals had to be sampled
    budget: int | None
    max_kl: float | None
    changes: tuple[Change, ...]
    curve: tuple[tuple[int, float], ...]  # parameters and the least KL; thinned to about 2,000 points

    def to_dict(self) -> dict[str, Any]:
        keys = ("parameters", "original_parameters", "kl", "standard_error", "budget", "max_kl")
        return {
            "version": JSON_VERSION,
            "name": self.network.name,
            **{key: getattr(self, key) for key in keys},
            "changes": [{**asdict(c), "nodes": list(c.nodes), "dropped": list(c.dropped)} for c in self.changes],
            "curve": [list(point) for point in self.curve],
        }


def shrink(
    net: Network,
    budget: int | None = None,
    *,
    max_kl: float | None = None,
    allow: str | Iterable[str] | None = None,
    plot: PathLike | None = None,
) -> Shrunk:
    """Find the closest network with at most ``budget`` parameters, or the smallest within ``max_kl`` nats.

    With neither, it makes the savings that cost nothing. ``allow`` limits the kinds of change, from arcs, sigmoid,
    stick-breaking, noisy-or, rules, deterministic and sharing. ``plot`` draws the curve into a .png, .svg or .pdf file.

    >>> import pgmcount
    >>> b = {"states": 2, "parents": "a", "table": [[0.3, 0.7], [0.3, 0.7]]}
    >>> result = shrink(pgmcount.from_dict({"nodes": {"a": {"states": 2, "table": [0.5, 0.5]}, "b": b}}))
    >>> result.parameters, result.kl, result.changes[0].description
    (2, 0.0, 'drop a')
    """
    budget = None if budget is None else whole("the budget", budget, 0)
    if max_kl is not None and budget is not None:
        raise PgmcountError("there are both a budget and a largest KL", hint="Give one of the two.")
    if max_kl is not None and not 0 <= max_kl < math.inf:
        raise PgmcountError(f"the largest KL cannot be {max_kl}", hint="Give a finite number, 0 or more.")
    allowed, costs = _kinds(allow), _costs(net)
    open_ = _changeable(costs)
    marginals, rest = Marginals(net), sum(costs.values()) - sum(open_.values())
    frontier = sharing.search(open_, marginals, allowed) if open_ else Frontier.of(0, Choice((), None))
    fits_already = budget is not None and budget >= sum(costs.values())
    point = _point(frontier, None if budget is None else budget - rest, max_kl or 0, rest)
    choices = [] if fits_already else [choice for choice in frontier.chosen(point) if choice.candidate]
    small = rewrite.rewritten(net, choices)
    measure = Measure(net, small, marginals)
    changes = sorted((measure.change(choice, costs) for choice in choices), key=lambda c: (-c.saved, c.nodes))
    shown = np.unique([point, *np.linspace(0, len(frontier.costs) - 1, _CURVE_POINTS).round().astype(int)])
    result = Shrunk(
        small,
        sum(costs.values()) - sum(change.saved for change in changes),
        sum(costs.values()),
        math.fsum(change.kl for change in changes),
        measure.standard_error,
        budget,
        max_kl,
        tuple(changes),
        tuple(zip((rest + frontier.costs[shown]).tolist(), frontier.kls[shown].tolist(), strict=True)),
    )
    if plot is not None:
        result._plot(plot)
    return result


def _kinds(allow: str | Iterable[str] | None) -> set[str]:
    found = set()
    for text in KINDS if allow is None else [allow] if isinstance(allow, str) else allow:
        for word in map(document.fold, filter(str.strip, text.split(","))):
            kind = BY_NAME[word].names[0] if word in BY_NAME else word
            if kind not in KINDS:
                raise PgmcountError(f"{quote(word)} is no kind of change", hint=f"The kinds are: {listing(KINDS)}.")
            found.add(kind)
    return found


def _costs(net: Network) -> dict[ParameterSet, int]:
    problems = Problems()
    for one in net.unrolled.sets:
        with problems:
            if not one.is_input:
                net.unrolled.conditional(one.owner)
    problems.raise_all()
    return walk.counts_by_set(net.unrolled)


def _changeable(costs: dict[ParameterSet, int]) -> dict[ParameterSet, int]:
    continuous = {one for one in costs if not one.owner.is_discrete}
    if kept := [one.owner.entry.title for one in costs if one in continuous and costs[one]]:
        note(f"gaussian nodes and their children stay as they are: {listing(dict.fromkeys(kept))}")
    if inputs := [one.owner.entry.title for one in costs if one.is_input]:
        note(f"fixed nodes without values are taken as uniform, or standard normal: {listing(dict.fromkeys(inputs))}")
    return {one: cost for one, cost in costs.items() if cost and one not in continuous}


def _point(frontier: Frontier[Choice], budget: int | None, max_kl: float, rest: int) -> int:
    if budget is None:
        return int((frontier.kls <= max_kl).argmax())
    if (point := frontier.point_within(budget)) < 0:
        least = rest + int(frontier.costs[0])
        message = f"no network within {budget + rest:,} parameters was found; the smallest has {least:,}"
        raise PgmcountError(message, hint=f"--budget {least} gives it, at a KL of {frontier.kls[0]:.3g}.")
    return point
