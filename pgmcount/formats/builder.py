"""What the readers of other programs' files share: the checks and notes between a file's nodes and a network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pgmcount.declaration.declaration import Declaration
from pgmcount.errors import PgmcountError, Place, Problems, Source, listing, note, plural, quote, suggest, warn
from pgmcount.families import Deterministic, NoisyOr, Table
from pgmcount.families.references import References
from pgmcount.families.scope import Numbered, Variable
from pgmcount.formats import names
from pgmcount.formats.draft import Draft
from pgmcount.formats.tokens import SpacedNames, possible_name_lists
from pgmcount.notation.values import IGNORE_VALUES


class Builder:
    """Builds a network from the nodes that a reader meets.

    A reader first calls `declare` or `leave_out` for every node. Then it reads each table, and asks for the result::

        for table in tables:
            with builder.problems:
                draft = builder.connect(table.node, table.parents, table.place)
                with builder.reading_values():
                    draft.set_flat(table.numbers, table.place)
        return builder.declaration()

    The two ``with`` blocks collect errors, so that all faulty tables are reported together.

    Parameters
    ----------
    source
        The file.
    structure_only
        Whether to forgive values that are faulty or missing.
    """

    def __init__(self, source: Source, structure_only: bool) -> None:
        self.source = source
        self.structure_only = structure_only
        self.name = ""  # of the network
        self.drafts: dict[str, Draft] = {}  # by their names in the file
        self.left_out: dict[str, str] = {}  # the kind of each node that is no random variable
        self.problems = Problems()
        self._names = SpacedNames()
        self._rows_of_zeros: Counter[str] = Counter()  # by node

    def declare(self, name: str, states: Sequence[str], place: Place | None, record: str = "") -> Draft:
        """Add a node, and return its draft.

        Parameters
        ----------
        name, states
            As the file has them.
        place
            Where the node is declared.
        record
            The node's property `names.RECORD`, if it has one, from which its original names are restored.
        """
        if not name:
            raise PgmcountError("a node has no name", place, "Give it one.")
        if name in self.drafts or name in self.left_out:
            raise PgmcountError(f"the node {quote(name)} is declared twice", place, "Rename or remove one of the two.")
        if not states:
            raise PgmcountError(f"{name} has no states", place, "Name them.")
        if not isinstance(states, Numbered):  # numbered states need no check, and may be too many to list
            states = tuple(states)
            _check_state_names(name, states, place)
        variable = Variable(name, states, len(states))
        restored = names.restored(variable, record) if record else variable
        self._names.add(name)
        self.drafts[name] = Draft(variable, restored, place)
        return self.drafts[name]

    def leave_out(self, name: str, kind: str) -> None:
        """Skip a node that is no random variable. ``kind``, such as "utility", is what messages call it."""
        if name in self.drafts:
            raise PgmcountError(f"the node {quote(name)} is declared twice", self.drafts[name].place, "Rename one.")
        self._names.add(name)
        self.left_out[name] = kind

    def node_names(self, text: str) -> list[str]:
        """Cut a list of nodes into names, if possible so that all of them are declared."""
        candidates = possible_name_lists(text)
        for candidate in candidates:
            if all(name in self.drafts for name in candidate):
                return candidate
        return candidates[-1]

    def parent_names(self, child: str | None, words: list[str], place: Place) -> list[str]:
        """Join the words of a list that only blanks separate into declared names, which may hold blanks themselves.

        ``child`` is the node that cannot be among them. If nothing fits, the words are returned, for `find` to refuse.
        """
        readings = self._names.readings(words, child)
        if len(readings) > 1:
            first, second = (listing(map(quote, reading)) for reading in readings[:2])
            message = f"these parents can be read in two ways: as {first}, or as {second}"
            raise PgmcountError(message, place, "Rename the nodes that have blanks in their names.")
        return readings[0] if readings else words

    def find(self, name: str, place: Place | None) -> Draft:
        """The draft of a declared node. Any other name is an error at the place."""
        if name in self.left_out:
            raise unsupported(f"the {self.left_out[name]} node {name} is the parent of a variable", place)
        if name not in self.drafts:
            raise PgmcountError(f"the node {quote(name)} is not declared", place, suggest(name, self.drafts, "nodes"))
        return self.drafts[name]

    def connect(self, name: str, parents: Sequence[str], place: Place | None) -> Draft:
        """Give a node the parents that its table at ``place`` lists, and return its draft, ready for the values."""
        draft = self.find(name, place)
        if draft.has_table:
            self._report_second_table(draft, parents, place)
        draft.has_table = True  # set first, or an undeclared parent would also be reported as a missing table
        draft.table_place = place
        draft.parents = []  # a first table's parents go, even if the lookup below fails
        draft.parents = [self.find(parent, place) for parent in parents]
        return draft

    def _report_second_table(self, draft: Draft, parents: Sequence[str], place: Place | None) -> None:
        """A second table is a fault of the values alone if it keeps all the parents of the first."""
        name = draft.variable.name
        error = PgmcountError(f"{name} has a second table", place, "Remove one of the two.")
        first_parents = {parent.variable.name for parent in draft.parents}
        if not first_parents.issubset(parents):
            raise error
        self._report_faulty_values(error)
        if self.structure_only and len(draft.parents) < len(parents):
            warn(f"{name} has a second table, with more parents; those are taken", place)

    @contextmanager
    def reading_values(self) -> Iterator[None]:
        """Wrap the reading of values. An error ends the block and is collected, or with ``structure_only`` dropped."""
        try:
            yield
        except PgmcountError as error:
            self._report_faulty_values(error)

    def _report_faulty_values(self, error: PgmcountError) -> None:
        if self.structure_only:
            return
        hint = error.hint or ""
        if IGNORE_VALUES not in hint:
            error.hint = f"{hint} {IGNORE_VALUES}".strip()
        self.problems.add(error)

    def mend_table(self, draft: Draft) -> None:
        """Mend what other programs leave in a table: see `Draft.mend_table`. `finish` warns of the rows of zeros.

        `declaration` calls this. A reader that makes its own entries calls it for each.
        """
        if not self.structure_only and (row_count := draft.mend_table()):
            self._rows_of_zeros[draft.restored.name] += row_count

    def warn_of_pyagrum_order(self, place: Place) -> None:
        """Warn that pyAgrum misplaces rows in .xdsl and UAI files. ``place`` is what shows that it wrote this one."""
        affected = [name for name, draft in self.drafts.items() if len(draft.parents) > 1]
        if affected and not self.structure_only:
            message = (
                "this file seems to be from pyAgrum, whose version 3.3 writes rows in an order of its own. "
                f"If so, the tables of {listing(affected, 3)} are misread: save it there as BIF instead"
            )
            warn(message, place)

    def declaration(self) -> Declaration:
        """The declaration of all the drafts, not yet checked. Raises the errors that were collected."""
        place = Place(self.source)
        chance_nodes = [draft for draft in self.drafts.values() if not draft.is_decision]
        for draft in chance_nodes:
            if not draft.has_table:
                self._report_missing_table(draft)
            self.mend_table(draft)
        self.finish()
        without_values = [draft.variable.name for draft in chance_nodes if _lacks_values(draft)]
        if without_values and not self.structure_only:
            note(f"the file gives no values for {listing(without_values)}", place)
        entries = tuple(draft.entry() for draft in self.drafts.values())
        return Declaration(entries, name=self.name, place=place)

    def _report_missing_table(self, draft: Draft) -> None:
        name = draft.variable.name
        if self.structure_only:
            warn(f"{name} has no table, so it is taken to have no parents", draft.place)
        else:
            hint = "The file may be cut short. Add its table; --structure-only takes it to have no parents."
            self.problems.add(PgmcountError(f"{name} has no table", draft.place, hint))

    def finish(self) -> None:
        """Raise the errors that were collected, or else say what became of the nodes that are no chance nodes.

        `declaration` calls this. A reader that makes its own entries calls it instead.
        """
        place = Place(self.source)
        if not self.drafts:
            hint = "The file may be cut short." if self.source.text else None
            raise PgmcountError("there are no nodes", place, hint)
        self.problems.raise_all()
        if self._rows_of_zeros:
            rows = plural(self._rows_of_zeros.total(), "row")
            warn(f"rows of zeros are taken as uniform: {rows} of {listing(self._rows_of_zeros)}", place)
        decisions = [draft.restored.name for draft in self.drafts.values() if draft.is_decision]
        if decisions:
            note(f"decision nodes become fixed inputs: {listing(decisions)}", place)
        names_by_kind: dict[str, list[str]] = {}
        for name, kind in self.left_out.items():
            names_by_kind.setdefault(kind, []).append(name)
        for kind, node_names in names_by_kind.items():
            note(f"{kind} nodes are left out: {listing(node_names)}", place)


def _check_state_names(name: str, states: tuple[str, ...], place: Place | None) -> None:
    if "" in states:
        raise PgmcountError(f"{name} has a state without a name", place, "Name them.")
    if len(set(states)) < len(states):
        repeated, _ = Counter(states).most_common(1)[0]
        raise PgmcountError(f"{name} has the state {quote(repeated)} twice", place, "Give each state its own name.")


def _lacks_values(draft: Draft) -> bool:
    """Whether the node needs a table or outcomes and has none. A named function, such as max, needs neither."""
    return not draft.values and draft.family in (Table(), Deterministic())


def unsupported(what: str, place: Place | None) -> PgmcountError:
    """The error for a feature that we do not read. ``what`` is a clause, such as "this is a Markov network"."""
    hint = "Only Bayesian networks of discrete nodes are read from this format. Turn it into tables there, or use YAML."
    return PgmcountError(f"{what}, which cannot be read", place, hint)


def refuse_single_causes(draft: Draft, place: Place) -> None:
    """Raise the error for a `function max` table that has a row for each single cause.

    Programs differ in whether those rows include the leak, so the values cannot be trusted. The count is the same
    either way, so the draft is first made a noisy-MAX node, which ``structure_only`` keeps.
    """
    first_states = tuple((node.restored.name, node.restored_state(0)) for node in (draft, *draft.parents))
    draft.family = NoisyOr(References(first_states))
    raise unsupported(f"{draft.variable.name} is a `function` that lists single causes", place)
