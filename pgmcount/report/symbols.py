"""The values of a network's symbols, as reports state them."""

from __future__ import annotations

from collections.abc import Sequence

from pgmcount.language.expressions import Setting, show
from pgmcount.network import Network
from pgmcount.report.page import NameList

_LIST_WIDTH = 20


def symbol_values(net: Network) -> str:
    """Return ``at K = 3, M = 1,000``, or an empty string if no symbol of `net` has a value."""
    if not net.env:
        return ""
    return "at " + ", ".join(f"{name} = {_value_text(value)}" for name, value in net.env.items())


def _value_text(value: Setting) -> str:
    if isinstance(value, Sequence):
        items = [_value_text(item) for item in value]
        return f"[{NameList(items, _LIST_WIDTH)}]"
    return f"{value:,}" if isinstance(value, int) else show(value)
