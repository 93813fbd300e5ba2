"""The way down from a network as it is declared, through each reduction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from pgmcount.counting.count import Count
from pgmcount.network import Network


@dataclass(frozen=True)
class Step:
    """The count of a network as it is declared, or after one more reduction.

    Attributes
    ----------
    label : str
        ``as declared``, or the reduction: ``localised to 2``, ``shared`` or ``tables as sigmoid``.
    parameters : Count
        The free parameters after this reduction and those before it.
    """

    label: str
    parameters: Count

    def to_dict(self) -> dict[str, Any]:
        """This part of the command's JSON."""
        return {"label": self.label, "parameters": self.parameters.to_dict()}


class Stage(NamedTuple):
    """A network on the way down, with the label of the step that led to it."""

    label: str
    network: Network


def stages(
    net: Network, localise: int | None = None, share: bool = False, parameterise: str | None = None
) -> list[Stage]:
    """`net` itself, and then the network after each of the reductions that are asked for, in this order."""
    way_down = [Stage("as declared", net)]
    if localise is not None:
        net = net.localise(localise)
        way_down.append(Stage(f"localised to {localise}", net))
    if share:
        net = net.share()
        way_down.append(Stage("shared", net))
    if parameterise is not None:
        net = net.parameterise(parameterise)
        way_down.append(Stage(f"tables as {parameterise}", net))
    return way_down
