"""Loading the modules that numba compiles. Each has a twin in NumPy, so a failure to load one only costs time."""

from __future__ import annotations

import importlib
from functools import cache

from pgmcount.errors import note


@cache
def loads(module: str) -> bool:
    """Import a module that needs numba, and say whether that worked. A failure is noted, and is not tried again."""
    try:
        importlib.import_module(module)
    except Exception as error:
        # A NumPy that numba does not know, a broken LLVM, and a cache that is damaged or has nowhere to go
        # each raise an error of another type.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        note(f"numba did not start, so NumPy does the same work more slowly: {reason}")
        return False
    return True
