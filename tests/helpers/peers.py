"""The heavy libraries of the extra `peers`, which the quick test command does not install."""

import importlib
import os

import pytest


def peer(module):
    """Import a peer's module. Where it is missing the test is skipped, but with REQUIRE_PEERS=1 it fails."""
    if os.environ.get("REQUIRE_PEERS"):
        return importlib.import_module(module)
    return pytest.importorskip(module, reason='needs the peers: pip install -e ".[peers]"')
