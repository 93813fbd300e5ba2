"""The network that a command works on: its file, changed by --set, --hide, --structure-only and --prior."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pgmcount.cli import parsing
from pgmcount.errors import Source

if TYPE_CHECKING:
    from pgmcount.network import Network


def load_network(
    path: str, settings: Sequence[str] | None, hide: Sequence[str] | None, structure_only: bool, prior: str | None
) -> Network:
    """Read the file at `path`, apply the options as they were typed, and return the checked network."""
    from pgmcount import formats

    net = formats.read(path, structure_only)
    return apply_options(net, parsing.symbol_settings(settings), hide, structure_only, prior)


def apply_options(
    net: Network, values: dict[str, object], hide: Sequence[str] | None, structure_only: bool, prior: str | None
) -> Network:
    """Apply the options to a network that has been read but not yet checked, and check it.

    The symbols' `values` and the `prior` come before the check, since they may mend what the file's defaults break.
    """
    from pgmcount import formats, priors
    from pgmcount.declaration import reductions

    if values:
        net = net.rebound(values)
    if prior is not None:
        from pgmcount.formats.yaml import tree as yaml_tree

        default_prior = priors.read(yaml_tree.parse(Source("--prior", prior)), net.symbols)
        net = net.with_entries(reductions.with_prior(net.entries, default_prior))
    net = formats.finished(net, structure_only)
    if hide:
        net = net.hide(*hide)
    return net
