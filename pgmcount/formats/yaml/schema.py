"""The JSON Schema of the network file, made from the tables that the reader itself uses."""

from __future__ import annotations

from typing import Any

from pgmcount.families import BY_NAME, FAMILIES
from pgmcount.formats.yaml.reader import ENTRY_KEYS, TOP_KEYS
from pgmcount.priors import PRIORS
from pgmcount.version import FILE_VERSION

Schema = dict[str, Any]
# An editor's YAML reads names such as no and 1 as booleans and numbers.
_SCALAR = ["string", "number", "boolean"]
_LIST: Schema = {"type": [*_SCALAR, "array", "null"], "items": {"type": [*_SCALAR, "null"]}}
_FLAG: Schema = {"enum": [True, False, "yes", "no", "on", "off"]}


def _mapping(properties: Schema) -> Schema:
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _described(keys: dict[str, str], shapes: dict[str, Schema]) -> Schema:
    return {key: {"description": about, **shapes.get(key, {})} for key, about in keys.items()}


def _prior() -> Schema:
    kinds = {}
    for name, prior in PRIORS.items():
        hyper = {key: {"description": f"A number or an expression: {rule.words}."} for key, rule in prior.rules.items()}
        kinds[name] = {"description": prior.about, **_mapping(hyper), "type": [*_SCALAR, "array", "object", "null"]}
    return {"anyOf": [{**_mapping(kinds), "maxProperties": 1}, {"enum": list(PRIORS)}]}


def _family_keys() -> Schema:
    found: Schema = {}
    for family in FAMILIES:
        for key, about in {
            **{key: option.about for key, option in family.options.items()},
            **family.value_keys,
        }.items():
            owners = ", ".join(one.names[0] for one in FAMILIES if key in one.options or key in one.value_keys)
            found[key] = {"description": f"{about} ({owners})"}
            if key in family.options and family.options[key].choices:
                found[key]["enum"] = list(family.options[key].choices)
    return found


def schema() -> Schema:
    shapes = {"for": _LIST, "states": _LIST, "parents": _LIST, "hidden": _FLAG, "fixed": _FLAG, "prior": _prior()}
    shapes |= {"family": {"enum": list(BY_NAME)}, "share": {"type": _SCALAR}}
    entry = {"$ref": "#/definitions/entry"}
    top: dict[str, Schema] = {
        "version": {"enum": list(range(1, FILE_VERSION + 1))},
        "symbols": {"type": ["object", "array", "string", "null"]},
        "defaults": {"allOf": [entry]},
        "nodes": {"type": "object", "minProperties": 1, "additionalProperties": entry},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A pgmcount network",
        **_mapping(_described(TOP_KEYS, top)),
        "type": "object",
        "required": ["nodes"],
        "definitions": {"entry": _mapping(_described(ENTRY_KEYS, shapes) | _family_keys())},
    }
