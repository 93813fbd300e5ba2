"""Running Graphviz. It has a process of its own, since its C code can be stopped in no other way."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from pgmcount import limits
from pgmcount.errors import PgmcountError, optional

_SCRIPT = Path(__file__).with_name("graphviz_script.py")


def render(dot: str, output_format: str) -> bytes:
    """Lay out the DOT text, and return it in one of Graphviz's formats, such as ``svg`` or ``json``."""
    optional("pygraphviz", "draw", "a picture")
    # -P keeps the script's folder, whose modules could hide a library's, off the import path.
    command = [sys.executable, "-P", str(_SCRIPT), output_format, str(limits.DRAWING_SECONDS)]
    try:
        # `run` kills the process on any exception, such as that of Ctrl-C.
        finished = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=limits.DRAWING_SECONDS)
    except subprocess.TimeoutExpired:
        message = f"Graphviz did not finish the picture in {limits.DRAWING_SECONDS} seconds"
        raise PgmcountError(message, hint="Use smaller sizes or --slices, or write a .dot file.") from None
    if finished.returncode != 0:
        complaints = finished.stderr.decode(errors="replace").strip().splitlines()
        reason = complaints[-1] if complaints else f"exit status {finished.returncode}"
        raise PgmcountError(f"Graphviz failed: {reason}", hint="Write a .dot file instead.")
    return finished.stdout
