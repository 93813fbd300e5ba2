"""What a family has to say: its keys, its count, its values and its probabilities."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, listing
from pgmcount.families.rational import Rational, of_rows
from pgmcount.families.references import References
from pgmcount.families.scope import Cases, Scope, every_row, row_index
from pgmcount.families.values import Values, with_names
from pgmcount.language import document
from pgmcount.language.document import Item
from pgmcount.language.expressions import Env, Expr
from pgmcount.priors import Prior, RowPrior
from pgmcount.support import modular
from pgmcount.support.arrays import Column, Floats
from pgmcount.support.modular import Residues

Amount = Any  # an int or a sympy expression: a count is stated once, for both
Numbers = dict[str, Floats]
Given = Mapping[str, Item]
T = TypeVar("T")
_PARTS_KEPT = 6


class Key(NamedTuple):
    """An option. It is a field of the family under the same name."""

    about: str
    choices: tuple[str, ...] = ()


REFERENCE = Key("The reference state of the node or of a parent, where it is not the usual one: {Smoker: never}.")


class Sizes(NamedTuple):
    """All that a count depends on."""

    states: Amount  # K
    several: Amount  # 1, but 0 for a node of one state
    dimensions: Amount  # of a continuous node
    rows: Amount  # the product of the parents' numbers of states
    dummies: Amount  # the sum of K - 1 over the parents
    scores: Amount  # the parents with several states
    covariates: Amount  # the sum of the continuous parents' dimensions


@dataclass(frozen=True, eq=False)
class Parameters:
    """One set. ``numbers`` is None where there are no values; ``structure`` is what no draw or fit changes."""

    numbers: Numbers | None = None
    structure: Any = None

    def __getitem__(self, key: str) -> Floats:
        assert self.numbers is not None
        return self.numbers[key]


class Weighted(NamedTuple):
    """Cases of one node. ``outcome`` has each one's weight in each state; for a continuous node, its value."""

    family: Family  # the node's own, since the nodes of a set may name their references otherwise
    scope: Scope
    cases: Cases
    outcome: Floats


class Task(NamedTuple):
    """What one set is fitted to. ``data`` can be gone through many times."""

    data: Iterable[Weighted]
    scope: Scope
    structure: Any = None
    prior: Prior | None = None
    env: Env = MappingProxyType({})
    tolerance: float = 1e-10  # of the log-likelihood
    tame: bool = True  # whether `Fitted.tamed` is wanted


class Fitted(NamedTuple):
    parameters: Parameters
    seen: Floats | None = None  # the weight behind each row of `describe_row`
    unbounded: str = ""  # where the likelihood has no maximum: why, and what was done
    tamed: Parameters | None = None  # moderate values to use in that case


def prepared(data: Iterable[Weighted], prepare: Callable[[Weighted], T]) -> Callable[[], Iterable[T]]:
    """For many passes over the data: prepared once where they are few, else anew on each pass."""
    first = [prepare(part) for part in islice(data, _PARTS_KEPT + 1)]
    return (lambda: first) if len(first) <= _PARTS_KEPT else partial(map, prepare, data)


def listed(numbers: Floats, even: str = "uniform") -> str:
    shown = [f"{number:.3g}" for number in numbers.tolist()]
    return even if even and len(set(shown)) == 1 < len(shown) else f"[{listing(shown, 6)}]"


@dataclass(frozen=True)
class Family(ABC):
    """How a node depends on its parents. An instance holds the options of one entry."""

    names: ClassVar[tuple[str, ...]]
    options: ClassVar[dict[str, Key]] = {}
    value_keys: ClassVar[dict[str, str]]
    prior_kind: ClassVar[str | None] = None
    parameterises: ClassVar[bool] = True  # whether a table can take this family with nothing more said
    required: ClassVar[str | None] = None  # a value without which there is not even a count
    continuous: ClassVar[bool] = False
    takes_continuous: ClassVar[bool] = False

    reference: References = References()

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def row_keys(self) -> tuple[str, ...]:
        """The values that have an item for each row of the parents."""
        return ()

    # The file.

    @classmethod
    def configure(cls, keys: Given, names: Collection[str]) -> tuple[Self, Given]:
        """An entry's keys as the family with its options, and the values."""
        chosen: dict[str, Any] = {}
        for key, option in cls.options.items():
            if key in keys and option.choices:
                chosen[key] = document.keyword(keys[key], option.choices, key)
        if "reference" in keys:
            chosen["reference"] = References.read(keys["reference"])
        return cls(**chosen), {key: keys[key] for key in cls.value_keys if key in keys}

    def settings(self) -> dict[str, Any]:
        """The options that differ from their defaults, as they stand in a file."""
        plain = type(self)()
        found = {key: getattr(self, key) for key in self.options if getattr(self, key) != getattr(plain, key)}
        return found | ({"reference": dict(self.reference.chosen)} if self.reference.chosen else {})

    def numeric(self, given: Given) -> Iterable[Item]:
        """The parts of the values that are numbers, and so may be expressions."""
        return given.values()

    @property
    def width(self) -> Expr | None:
        """The number of dimensions of a continuous node."""
        return None

    def put(self, env: Env) -> Self:
        """The family with these values in place of their names."""
        return self

    # Changes to a network.

    def structure_only(self, given: Given) -> tuple[Family, Given]:
        """What is left when the values go, and what decides the count stays."""
        return self, {}

    def with_parents(self, renamed: Mapping[str, str], given: Given) -> Family:
        """The family of a node that keeps only these parents, and loses its values."""
        return replace(self, reference=self.reference.renamed(renamed)) if self.reference.chosen else self

    def renamed(self, names: Mapping[str, str], given: Given) -> tuple[Family, Given]:
        """The family and the values of a node whose parents are the same, but written otherwise."""
        family = replace(self, reference=self.reference.renamed(names, cut=False))
        return family, {key: item if key in self.row_keys else with_names(item, names) for key, item in given.items()}

    # Counting.

    @abstractmethod
    def count(self, sizes: Sizes, values: Values) -> Amount:
        """The free parameters of one set."""

    @property
    def counts_values(self) -> bool:
        """Whether the count looks at the values."""
        return False

    # Values.

    @abstractmethod
    def read(self, values: Values, scope: Scope) -> Parameters:
        """Check the values against the node and its parents. They may be empty."""

    @abstractmethod
    def write(self, parameters: Parameters, scope: Scope) -> dict[str, Any]:
        """The values by their keys in a file, in a form that ``read`` takes."""

    def declare(self, parameters: Parameters, scope: Scope) -> tuple[Family, dict[str, Any]]:
        """The family and the values of an entry that has just these parameters, which may be a structure alone."""
        return self, {} if parameters.numbers is None else self.write(parameters, scope)

    def reference_states(self, scope: Scope) -> dict[str, str]:
        """The reference states that the values depend on, by node."""
        return {}

    def cells(self, scope: Scope, structure: Any) -> int:
        """How many numbers one set holds."""
        return 0

    def draw(
        self, structure: Any, scope: Scope, prior: Prior, env: Env, size: tuple[int, ...], rng: np.random.Generator
    ) -> Numbers:
        """Draw from the prior. Every array gets the leading axes ``size``."""
        return {}

    # Fitting.

    @abstractmethod
    def fit(self, task: Task) -> Fitted:
        """By maximum likelihood, or under the task's prior."""

    def log_likelihoods(self, parameters: Parameters, part: Weighted) -> Floats:
        """The terms of the log-likelihood, with a row for each case."""
        chances = self.probabilities(parameters, part.scope, part.cases)
        with np.errstate(divide="ignore"):
            return part.outcome * np.log(np.where(part.outcome > 0, chances, 1))

    def describe(self, parameters: Parameters) -> str:
        """The family with its options, as words that follow "use"."""
        options = [f"{key}: {str(value).lower()}" for key, value in self.settings().items() if key != "reference"]
        return f"a {self.name} node" + (f" ({', '.join(options)})" if options else "")

    def describe_row(self, parameters: Parameters, scope: Scope, row: int) -> tuple[str, str]:
        """What an item of `Fitted.seen` stands for, and its values."""
        raise NotImplementedError

    # The effective dimension. A set that is `fixed` has its values; any other has generic ones.

    def inexact(self, parameters: Parameters, fixed: bool) -> str:
        """Why the table is no rational function, if it is none, as words that follow the node's name."""
        return ""

    def has_zeros(self, parameters: Parameters, fixed: bool) -> bool:
        """Whether a cell of the table may be 0. It is safe to say that it may."""
        return True

    def rational(self, point: Residues, parameters: Parameters, scope: Scope) -> Rational:
        """The table at a point, which has a number for each free parameter."""
        return Rational.constant(self.exact_table(parameters, scope))

    def exact_table(self, parameters: Parameters, scope: Scope) -> Residues:
        return modular.distributions(self.table(parameters, scope))

    def rational_cells(self, scope: Scope) -> int:
        """About how many numbers `rational` holds."""
        return scope.rows * scope.node.size

    # Probabilities.

    @abstractmethod
    def probabilities(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        """The node's distribution in each case, of shape (cases, states)."""

    def decide(self, parameters: Parameters, scope: Scope, cases: Cases) -> Column | None:
        """Each case's state, for a family that leaves nothing to chance."""
        return None

    def generator(self, parameters: Parameters, scope: Scope) -> Callable[[Cases, Floats], Floats]:
        """For a continuous family: the function from cases and standard normal noise to the node's values."""
        raise NotImplementedError

    def table(self, parameters: Parameters, scope: Scope) -> Floats:
        """The full table, of shape (rows, states)."""
        for variable in (scope.node, *scope.parents):
            if variable.dimensions:
                raise PgmcountError(f"{scope.node.name} has no table, since {variable.name} is continuous")
        if scope.rows * scope.node.size > limits.CELLS:
            message = f"the table of {scope.node.name} would have more than {limits.CELLS:,} cells"
            raise PgmcountError(message, hint="Keep its compact family, or give it fewer parents.")
        return self.probabilities(parameters, scope, every_row(scope.shape))


class RowFamily(Family):
    """A family that holds a list of rows, of which each case takes one."""

    def rows(self, parameters: Parameters, scope: Scope) -> Floats:
        """Of shape (rows, states), after the axis of the draws where there is one."""
        return parameters["rows"]

    def row_of(self, parameters: Parameters, scope: Scope, cases: Cases) -> Column:
        return row_index(scope.shape, cases)

    def probabilities(self, parameters: Parameters, scope: Scope, cases: Cases) -> Floats:
        return np.asarray(self.rows(parameters, scope)[(*cases.lead, self.row_of(parameters, scope, cases))])

    @abstractmethod
    def support(self, structure: Any, scope: Scope) -> Column:
        """Marks the cells of the rows that may be above 0."""

    def draw(
        self, structure: Any, scope: Scope, prior: Prior, env: Env, size: tuple[int, ...], rng: np.random.Generator
    ) -> Numbers:
        assert isinstance(prior, RowPrior)
        return {"rows": prior.draw(env, self.support(structure, scope), scope.rows, size, rng)}

    def fit(self, task: Task) -> Fitted:
        support = self.support(task.structure, task.scope)
        counts = np.zeros(support.shape)
        for part in task.data:
            np.add.at(counts, self.row_of(Parameters(None, task.structure), part.scope, part.cases), part.outcome)
        seen, counts = counts.sum(1), counts * support
        if isinstance(task.prior, RowPrior):
            rows = task.prior.mean(task.env, support, task.scope.rows, counts)
        else:
            counts = np.where(counts.any(1, keepdims=True), counts, support)
            rows = counts / counts.sum(1, keepdims=True)
        return Fitted(self.fitted(rows, task.structure), seen)

    def fitted(self, rows: Floats, structure: Any) -> Parameters:
        return Parameters({"rows": rows}, structure)

    def has_zeros(self, parameters: Parameters, fixed: bool) -> bool:
        return fixed and not parameters["rows"].all()

    def rational(self, point: Residues, parameters: Parameters, scope: Scope) -> Rational:
        rows = self.row_of(parameters, scope, every_row(scope.shape))
        return of_rows(point, self.support(parameters.structure, scope), rows)
