"""How many numbers does this Bayesian network need, and how could it need fewer?

The names in ``__all__`` are the public interface. Each is imported on first use, which keeps start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pgmcount.errors import PgmcountError, PgmcountWarning
from pgmcount.version import __version__

if TYPE_CHECKING:
    from pgmcount import sticks as sticks
    from pgmcount.analysis.analyse import analyse as analyse
    from pgmcount.analysis.compare import compare as compare
    from pgmcount.dimension.effective import effective_dimension as effective_dimension
    from pgmcount.fitting.fit import fit as fit
    from pgmcount.formats import from_dict as from_dict
    from pgmcount.formats import load as load
    from pgmcount.formats import loads as loads
    from pgmcount.formats import save as save
    from pgmcount.formats.agrum import from_pyagrum as from_pyagrum
    from pgmcount.formats.agrum import to_pyagrum as to_pyagrum
    from pgmcount.formats.objects import from_networkx as from_networkx
    from pgmcount.formats.objects import from_pgmpy as from_pgmpy
    from pgmcount.formats.objects import to_pgmpy as to_pgmpy
    from pgmcount.network import Network as Network
    from pgmcount.report.diagrams.drawing import draw as draw
    from pgmcount.sampling.api import sample as sample
    from pgmcount.sampling.api import sample_blocks as sample_blocks
    from pgmcount.shrinking.shrink import shrink as shrink

_HOMES = {
    "Network": "network",
    "analyse": "analysis.analyse",
    "compare": "analysis.compare",
    "from_dict": "formats",
    "from_networkx": "formats.objects",
    "from_pgmpy": "formats.objects",
    "from_pyagrum": "formats.agrum",
    "to_pgmpy": "formats.objects",
    "to_pyagrum": "formats.agrum",
    "fit": "fitting.fit",
    "shrink": "shrinking.shrink",
    "effective_dimension": "dimension.effective",
    "draw": "report.diagrams.drawing",
    "load": "formats",
    "loads": "formats",
    "sample": "sampling.api",
    "sample_blocks": "sampling.api",
    "save": "formats",
}
__all__ = ["PgmcountError", "PgmcountWarning", "__version__", "sticks", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "sticks":
        return import_module("pgmcount.sticks")
    if name not in _HOMES:
        raise AttributeError(f"module 'pgmcount' has no attribute {name!r}")
    return getattr(import_module(f"pgmcount.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
