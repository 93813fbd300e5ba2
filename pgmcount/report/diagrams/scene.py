"""What a diagram shows: its glyphs, the plates round them and the arrows between them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pgmcount.counting.count import Count
from pgmcount.declaration.declaration import Declaration
from pgmcount.declaration.entries import Entry
from pgmcount.families.formula import FormulaFamily
from pgmcount.network import Network, declaration_of
from pgmcount.priors import Prior
from pgmcount.report.characters import plain
from pgmcount.report.page import Inline, formula, number

PlateLabels = tuple[str, ...]  # of nested plates, from the outermost in
Direction = Literal["right", "down"]
Cell = tuple[float, float]  # steps along the diagram's direction, and across it
UNNAMED_PARAMETERS = "μ"


@dataclass
class Glyph:
    """One shape in a diagram: a node, a plate's nodes, a parameter set, a prior, or the dots for slices left out."""

    kind: Literal["observed", "hidden", "parameters", "prior", "ellipsis"]
    label: Inline  # inside the shape
    plates: PlateLabels = ()
    count: int | None = None  # its free parameters, which set its colour in a large diagram
    fixed: bool = False
    notes: list[Inline] = field(default_factory=list)  # lines of small print beside the shape: a family, a count, a law
    cell: Cell | None = None  # if every glyph has one, they stand there and Graphviz only draws them


@dataclass
class Scene:
    """Glyphs by the keys of what they stand for, and the labels of each arrow by its source's and target's keys."""

    caption: str
    glyphs: dict[Hashable, Glyph] = field(default_factory=dict)
    arrows: dict[tuple[Hashable, Hashable], list[Inline]] = field(default_factory=dict)
    direction: Direction = "down"  # in which the arrows run

    def add_parameter_set(
        self, key: Hashable, name: str, users: Iterable[Hashable], prior: Prior | None, plates: PlateLabels = ()
    ) -> None:
        """Add parameters with an arrow to each glyph in `users`. Their prior stands above them, outside the plates."""
        set_key = ("set", key)
        self.glyphs[set_key] = Glyph("parameters", name, plates)
        for user in users:
            self.arrows[set_key, user] = []
        if prior:
            prior_key = ("prior", key)
            self.glyphs[prior_key] = Glyph("prior", _prior_label(prior))
            self.arrows[prior_key, set_key] = []


def add_arrays(scene: Scene, net: Network, users_by_array: Mapping[str, Iterable[Hashable]]) -> None:
    """Add the named arrays of `net`, each with an arrow to the glyphs that `users_by_array` has under its name."""
    for array in declaration_of(net).arrays:
        scene.add_parameter_set(array, array.title, users_by_array[array.name], array.prior)


def _prior_label(prior: Prior) -> str:
    """The prior as a call, such as ``dirichlet(0.5)``. Hyperparameters are named only if there are several."""
    arguments = []
    for name, value in prior.hyper:
        text = f"[{', '.join(map(str, value))}]" if isinstance(value, tuple) else str(value)
        arguments.append(text if len(prior.hyper) == 1 else f"{name} = {text}")
    return f"{prior.name}({', '.join(arguments)})" if arguments else prior.name


def caption(net: Network, total: Count) -> str:
    """The network's name and its count, as a formula and as a value."""
    figures = plain(formula(total))
    value = plain(number(total)) if total._holds else ""
    if value and value != figures:
        figures += f" = {value}"
    return f"{net.name or 'Network'}: {figures} free parameters"


def family_lines(entry: Entry) -> list[str]:
    """The line of a label that names the family. A table, being the default, has none."""
    return [] if entry.family.name == "table" else [entry.family.name]


def array_lines(declaration: Declaration, entry: Entry) -> list[str]:
    """The line that stands in the place of a formula node's count: the arrays that it names, if there are any."""
    assert isinstance(entry.family, FormulaFamily)
    names = [array.name for array in declaration.arrays if array.name in entry.family.used_names]
    return [f"of {', '.join(names)}"] if names else []


def shown_prior(entries: Sequence[Entry], has_values: bool) -> Prior | None:
    """The prior of a set that these entries share: a declared one, or else the default if values would be drawn."""
    for entry in entries:
        if entry.prior:
            return entry.prior
    if has_values or any(entry.fixed for entry in entries):
        return None
    return entries[0].effective_prior
