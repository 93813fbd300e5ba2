"""How much work a scene is for `dot`, and a plain layout for those that are too much.

`dot` puts the glyphs in layers, and a hidden node wherever an arrow crosses one. Its time grows with those, much
faster than in proportion, and has little to do with the number of glyphs.
"""

from __future__ import annotations

import graphlib
from collections import defaultdict
from collections.abc import Hashable

from pgmcount.report.diagrams.scene import Scene

# Both are in arrow segments, each of which joins one layer to the next.
MOST_WITH_CAREFUL_LAYOUT = 600
MOST_WITH_QUICK_LAYOUT = 4_000


def segments(scene: Scene) -> int:
    """About how many segments `dot` would cut the arrows into."""
    layers = _layers(scene)
    return sum(max(1, layers[target] - layers[source]) for source, target in scene.arrows)


def place_in_layers(scene: Scene) -> None:
    """Give every glyph a cell in its layer, with no attempt to keep arrows from crossing."""
    keys_by_layer: defaultdict[int, list[Hashable]] = defaultdict(list)
    layers = _layers(scene)
    for key in scene.glyphs:
        keys_by_layer[layers[key]].append(key)
    for layer, keys in keys_by_layer.items():
        for position, key in enumerate(keys):
            scene.glyphs[key].cell = (layer, position - len(keys) // 2)


def _layers(scene: Scene) -> dict[Hashable, int]:
    """The length of the longest path to each glyph."""
    sources: dict[Hashable, list[Hashable]] = {key: [] for key in scene.glyphs}
    for source, target in scene.arrows:
        sources[target].append(source)
    try:
        order = list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError:  # entries can depend on each other, though their nodes do not
        order = list(sources)
    layers = dict.fromkeys(sources, 0)
    for key in order:
        layers[key] = max((layers[source] + 1 for source in sources[key]), default=0)
    return layers
