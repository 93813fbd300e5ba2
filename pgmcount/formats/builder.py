"""What the readers of other programs' files share: from variables and tables to a network, with nothing lost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pgmcount.errors import PgmcountError, Place, Problems, Source, listing, note, quote, suggest, warn
from pgmcount.families import Deterministic, NoisyOr, Table
from pgmcount.families.references import References
from pgmcount.families.scope import Numbered, Variable
from pgmcount.families.values import IGNORE_VALUES
from pgmcount.formats import names
from pgmcount.formats.draft import Draft
from pgmcount.formats.tokens import readings
from pgmcount.network import Network


def unsupported(what: str, place: Place | None) -> PgmcountError:
    hint = "Only Bayesian networks of discrete nodes are read from this format. Turn it into tables there, or use YAML."
    return PgmcountError(f"{what}, which cannot be read", place, hint)


def single_causes(draft: Draft, place: Place) -> PgmcountError:
    """Programs differ in whether the rows of a `function max` include the leak. Its count is the same either way."""
    draft.family = NoisyOr(References(tuple((one.shown.name, one.state(0)) for one in (draft, *(draft.parents or ())))))
    return unsupported(f"{draft.variable.name} is a `function` that lists single causes", place)


class Builder:
    def __init__(self, source: Source, structure_only: bool) -> None:
        self.source = source
        self.structure_only = structure_only
        self.name = ""
        self.drafts: dict[str, Draft] = {}
        self.left_out: dict[str, str] = {}  # nodes that are no random variables, with their kinds
        self.problems = Problems()

    def declare(self, name: str, states: Sequence[str], place: Place | None, record: str = "") -> Draft:
        """``record`` is what `names.record` wrote."""
        if not name:
            raise PgmcountError("a node has no name", place, "Give it one.")
        if name in self.drafts or name in self.left_out:
            raise PgmcountError(f"the node {quote(name)} is declared twice", place, "Rename or remove one of the two.")
        if not states or "" in states:
            raise PgmcountError(
                f"{name} has {'a state without a name' if states else 'no states'}", place, "Name them."
            )
        if not isinstance(states, Numbered) and len(set(states)) < len(states):
            twice = Counter(states).most_common(1)[0][0]
            raise PgmcountError(f"{name} has the state {quote(twice)} twice", place, "Give each state its own name.")
        variable = Variable(name, states if isinstance(states, Numbered) else tuple(states), len(states))
        draft = self.drafts[name] = Draft(variable, names.restored(variable, record) if record else variable, place)
        return draft

    def leave_out(self, name: str, kind: str) -> None:
        if name in self.drafts:
            raise PgmcountError(f"the node {quote(name)} is declared twice", self.drafts[name].place, "Rename one.")
        self.left_out[name] = kind

    def listed(self, text: str) -> list[str]:
        """The names of nodes in a list, read in the way that finds them all."""
        found = readings(text)
        return next((one for one in found if all(name in self.drafts for name in one)), found[-1])

    def find(self, name: str, place: Place | None) -> Draft:
        if name in self.left_out:
            raise unsupported(f"the {self.left_out[name]} node {name} is the parent of a variable", place)
        if name not in self.drafts:
            raise PgmcountError(f"the node {quote(name)} is not declared", place, suggest(name, self.drafts, "nodes"))
        return self.drafts[name]

    def connect(self, name: str, parents: Sequence[str], place: Place | None) -> Draft:
        draft = self.find(name, place)
        if draft.parents is not None:
            error = PgmcountError(f"{name} has a second table", place, "Remove one of the two.")
            if not {parent.variable.name for parent in draft.parents} <= set(parents):
                raise error
            with self.values():
                raise error
            if self.structure_only and len(draft.parents) < len(parents):
                warn(f"{name} has a second table, with more parents; those are taken", place)
        draft.parents, draft.table_place = [], place  # so that a faulty parent is not also a missing table
        draft.parents = [self.find(parent, place) for parent in parents]
        return draft

    @contextmanager
    def values(self) -> Iterator[None]:
        """Faults inside this block are faults of the values alone, which ``structure_only`` forgives."""
        try:
            yield
        except PgmcountError as error:
            if not self.structure_only:
                if IGNORE_VALUES not in (error.hint or ""):
                    error.hint = f"{error.hint or ''} {IGNORE_VALUES}".strip()
                self.problems.add(error)

    def suspect_order(self, place: Place) -> None:
        """For the two formats in which pyAgrum does not keep to the order that others write and read."""
        if not self.structure_only and (
            nodes := [n for n, draft in self.drafts.items() if len(draft.parents or ()) > 1]
        ):
            message = "this file seems to be from pyAgrum, whose version 3.3 writes rows in an order of its own. "
            warn(f"{message}If so, the tables of {listing(nodes, 3)} are misread: save it there as BIF instead", place)

    def finish(self) -> None:
        """Raise the faults that were found, or else say what became of the nodes that are no chance nodes."""
        place = Place(self.source)
        if not self.drafts:
            raise PgmcountError("there are no nodes", place, "The file may be cut short." if self.source.text else None)
        self.problems.raise_all()
        if decisions := [draft.shown.name for draft in self.drafts.values() if draft.decision]:
            note(f"decision nodes become fixed inputs: {listing(decisions)}", place)
        for kind in dict.fromkeys(self.left_out.values()):
            note(f"{kind} nodes are left out: {listing(n for n, k in self.left_out.items() if k == kind)}", place)

    def network(self) -> Network:
        chance = {name: draft for name, draft in self.drafts.items() if not draft.decision}
        for name, draft in chance.items():
            if draft.parents is None and self.structure_only:
                warn(f"{name} has no table, so it is taken to have no parents", draft.place)
            elif draft.parents is None:
                hint = "The file may be cut short. Add its table; --structure-only takes it to have no parents."
                self.problems.add(PgmcountError(f"{name} has no table", draft.place, hint))
        self.finish()
        if not self.structure_only and (
            blank := [n for n, d in chance.items() if not d.values and d.family in (Table(), Deterministic())]
        ):
            note(f"the file gives no values for {listing(blank)}", Place(self.source))
        return Network(tuple(draft.entry() for draft in self.drafts.values()), name=self.name, place=Place(self.source))
