"""The classes' colours, which are the same in every panel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

MOST_NAMED = 20  # classes in a legend, each with a colour of its own


def colour_of(position: int) -> Any:
    """Ten strong colours, then their pale fellows, then grey."""
    from matplotlib import colormaps

    if position >= MOST_NAMED:
        return (0.6, 0.6, 0.6, 1.0)
    is_pale, hue = divmod(position, 10)
    return colormaps["tab20"](2 * hue + is_pale)


def add_legend(axes: Any, names: Sequence[str]) -> None:
    """Name the classes to the right of the panel that holds ``axes``."""
    from matplotlib.patches import Patch

    labels = list(names[:MOST_NAMED])
    if len(names) > MOST_NAMED:
        labels.append(f"{len(names) - MOST_NAMED:,} more")
    patches = [Patch(color=colour_of(position)) for position in range(len(labels))]
    axes.legend(patches, labels, frameon=False, loc="upper left", bbox_to_anchor=(1.01, 1))
