"""The priors, and how a file names them. A new one is a class here, and one more name in this table."""

from __future__ import annotations

from collections.abc import Collection

from pgmcount.errors import PgmcountError
from pgmcount.language import document
from pgmcount.language.document import Item, Pairs, Scalar
from pgmcount.language.expressions import constant
from pgmcount.priors.base import Hyper, Prior, Rule, each
from pgmcount.priors.normal import Normal, NormalInverseWishart
from pgmcount.priors.rows import BDeu, Dirichlet, RowPrior, Stick

__all__ = ["DEFAULTS", "PRIORS", "NormalInverseWishart", "Prior", "RowPrior", "Stick", "kind_of", "read"]

PRIORS: dict[str, type[Prior]] = {prior.name: prior for prior in (Dirichlet, BDeu, Stick, Normal, NormalInverseWishart)}
DEFAULTS: dict[str, Prior] = {
    "rows": Dirichlet((("concentration", constant(1)),)),
    "weights": Normal((("sd", constant(1)),)),
    "gaussian": NormalInverseWishart(),
}


def kind_of(item: Item) -> type[Prior]:
    return _chosen(item)[0]


def _chosen(item: Item) -> tuple[type[Prior], Item]:
    if isinstance(item, Scalar) and document.fold(item.text) in PRIORS:
        return PRIORS[document.fold(item.text)], Scalar("", item.place)
    if not isinstance(item, Pairs) or not item.pairs:
        raise document.unexpected(item, "a prior with its numbers", "Write, for example, prior: {dirichlet: 0.5}")
    (key, value), *others = item.pairs
    prior = PRIORS[document.keyword(key, PRIORS, "prior")]
    if others:
        raise PgmcountError("a prior is one name with its numbers, but this has more", others[0][0].place, prior.about)
    return prior, value


def read(item: Item, names: Collection[str]) -> Prior:
    kind, value = _chosen(item)
    if isinstance(value, Pairs) or document.is_null(value):
        given = document.fields(value, kind.rules, "hyperparameters")
    else:
        given = {next(iter(kind.rules)): value}
    hyper = [(key, _hyper(given[key], rule, names)) for key, rule in kind.rules.items() if key in given]
    prior = kind(tuple(hyper), value.place)
    prior.check_keys()
    for key, exprs in hyper:
        if not any(expr.names for expr in each(exprs)):
            prior.numbers(key, {})
    return prior


def _hyper(item: Item, rule: Rule, names: Collection[str]) -> Hyper:
    if rule.lists and not isinstance(item, Scalar | Pairs):
        return tuple(document.expression(inner, names) for inner in document.items(item))
    return document.expression(item, names)
