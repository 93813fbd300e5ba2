"""GeNIe's .xdsl. Noisy-MAX and deterministic nodes keep their compact family."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmcount.errors import PgmcountError, Source, plural
from pgmcount.families import NoisyOr
from pgmcount.families.references import References
from pgmcount.formats import xml_tree
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.draft import Draft
from pgmcount.formats.names import RECORD
from pgmcount.formats.tokens import numbers
from pgmcount.formats.xdsl.plate import Plate
from pgmcount.formats.xml_tree import Element
from pgmcount.language.document import Array, Items, Pairs, Scalar
from pgmcount.network import Network
from pgmcount.support.arrays import Floats

# GeNIe wants a noisy-MAX node's reference state last. We mark those whose states we turned round for that.
TURNED = "pgmcount_turned"
_CHANCE = ("cpt", "noisymax", "deterministic")


def recognises(start: str) -> bool:
    return xml_tree.root_tag(start) == "smile"


def parse(source: Source, structure_only: bool) -> Network:
    root, builder = xml_tree.parse(source), Builder(source, structure_only)
    builder.name = root.attributes.get("id", "")
    nodes = root.one("nodes").children
    for element in nodes:
        _declare(element, builder)
    nodes = [element for element in nodes if element.attribute("id") in builder.drafts]
    if any("dynamic" in element.attributes for element in nodes) or root.maybe("dynamic"):
        return Plate(builder, nodes, root.maybe("dynamic"), _fill).network()
    for element in nodes:
        with builder.problems:
            draft = builder.connect(element.attribute("id"), element.words("parents"), element.place)
            with builder.values():
                _fill(draft, element)
    for genie in (genie for extensions in root.all("extensions") for genie in extensions.all("genie")):
        if "agrum" in genie.attributes.get("app", "").lower():
            builder.suspect_order(genie.place)
    return builder.network()


def _declare(element: Element, builder: Builder) -> None:
    name = element.attribute("id")
    if element.tag in ("utility", "mau", "maux"):
        return builder.leave_out(name, "utility")
    if element.tag not in (*_CHANCE, "decision"):
        raise unsupported(f"{name} is a node of the kind <{element.tag}>", element.place)
    properties = {one.attributes.get("id"): one.text for one in element.all("property")}
    states = [state.attributes.get("id") or str(n) for n, state in enumerate(element.all("state"))]
    draft = builder.declare(name, states, element.place, properties.get(RECORD, ""))
    draft.decision = element.tag == "decision"
    if TURNED in properties:
        draft.turn()
    return None


def _fill(draft: Draft, element: Element) -> None:
    if element.tag == "cpt":
        table = element.one("probabilities")
        draft.set_flat(numbers(table.text, table.place), table.place)
    elif element.tag == "deterministic":
        place = element.one("resultingstates").place
        draft.set_outcomes([draft.variable.position(state, place) for state in element.words("resultingstates")], place)
    elif element.tag == "noisymax":
        _noisy_max(draft, element)
    elif element.tag != "decision":
        raise unsupported(f"{draft.variable.name} has a definition of the kind <{element.tag}>", element.place)


def _noisy_max(draft: Draft, element: Element) -> None:
    """Each parent has a row for each of its states, strongest first and its reference last. The leak comes last."""
    draft.family = NoisyOr()  # the count needs no more
    parents, size, item = draft.parents or [], draft.variable.size, element.one("parameters")
    found, wanted = numbers(item.text, item.place), size * (1 + sum(draft.scope.shape))
    if found.size != wanted:
        message = f"{draft.variable.name} has {plural(found.size, 'parameter')}, but needs {wanted:,}"
        raise PgmcountError(message, item.place, "Give a row for each state of each parent, and one for the leak.")
    *blocks, leak = np.split(found.reshape(-1, size), np.cumsum(draft.scope.shape, dtype=int))
    references, effects = [(draft.shown.name, draft.state(size - 1))], []
    for parent, strengths, rows in zip(parents, _strengths(draft, element), blocks, strict=True):
        if np.abs(rows[-1, :-1]).max(initial=0) > 1e-9:
            raise unsupported(
                f"the neutral state of {parent.shown.name} has an effect on {draft.shown.name}", item.place
            )
        references.append((parent.shown.name, parent.state(strengths[-1])))
        effects.append(rows[np.argsort(strengths[:-1])][:: parent.step, :: draft.step])
    draft.family = replace(draft.family, reference=References(tuple(references)))
    draft.values = {"leak": Array(leak[0, :: draft.step], item.place)}
    if parents:
        draft.values["effects"] = Pairs(
            [(Scalar(p.shown.name), _rows(rows, item)) for p, rows in zip(parents, effects, strict=True)], item.place
        )


def _rows(rows: Floats, item: Element) -> Array | Items:
    inner = [Array(row, item.place) for row in rows]
    return inner[0] if len(inner) == 1 < rows.shape[1] else Items([*inner], item.place)


def _strengths(draft: Draft, element: Element) -> list[list[int]]:
    """For each parent, the positions of its states in the order of their rows."""
    left, found = element.words("strengths"), []
    for size in draft.scope.shape:
        usual = [str(n) for n in range(size)]
        own, left = (left[:size], left[size:]) if element.maybe("strengths") else (usual, [])
        found.append([int(n) for n in own] if sorted(own) == sorted(usual) else [])
    if left or not all(found):
        message = f"the strengths of {draft.variable.name} do not list each state of each parent once"
        raise PgmcountError(message, element.one("strengths").place, "Save the file again from GeNIe.")
    return found
