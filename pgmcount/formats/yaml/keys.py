"""The keys of a network file, with the descriptions that the schema shows."""

from pgmcount.notation import NOTATIONS

TOP_KEYS = {
    "version": "The version of the file format; 1 when absent.",
    "name": "The network's name.",
    "description": "Free text.",
    "symbols": "The names that expressions may use: a list, or a mapping to default values.",
    "parameters": "The named arrays that formulas use, each with its ranges and its kind: w[1..M]: real.",
    "defaults": "Entry keys for every entry that does not set them.",
    "nodes": "The entries: single nodes and plates, in any order.",
}
ENTRY_KEYS = {
    "description": "Free text.",
    "for": "The index ranges of a plate, ends included: i = 1..M, j = 1..i. One condition may follow: if j != i.",
    "states": "A list of names, or a size: 3, K, 1..K.",
    "parents": "A list, or one line with commas: x[i-1], u[1..M].",
    "family": "How the node depends on its parents; table when absent.",
    "share": "A label: nodes with one label use one set of parameters. true is a label of the entry's own.",
    "prior": "The distribution of the parameters: {dirichlet: 0.5}.",
    "hidden": "true: the node is never observed.",
    "fixed": "true: the parameters are not estimated, so they count 0.",
    "sets": "The values set by set: a list with an item for each parameter set of the entry.",
}
ARRAY_KEYS = {
    "kind": "What its elements may be.",
    "values": "Lists nested by index, or one number for all the elements.",
    "prior": "The distribution of the elements: {normal: 2}.",
    "fixed": "true: it has values and is not estimated, so it counts 0.",
    "outside": "The value of an element beyond the ranges, usually 0. Without it, reaching one is an error.",
    "description": "Free text.",
}
# What an item of `sets` has beside its values.
ADDRESS_KEYS = {
    "index": "The subscripts of the set's share label or, in a plate without `share`, of its node.",
    "dropped": "The positions, from 1, of the listed parents that a shared set loses at an edge.",
}
FAMILY_KEYS = {notation: [*notation.options, *notation.value_keys] for notation in NOTATIONS}
ALL_KEYS = dict.fromkeys([*ENTRY_KEYS, *(key for keys in FAMILY_KEYS.values() for key in keys)])


def families_with(key: str) -> list[str]:
    """The names of the families that have this option or value."""
    return [notation.family_type.names[0] for notation, keys in FAMILY_KEYS.items() if key in keys]
