"""Input for Arrow's readers that holds no object of Python's.

Arrow's threads let go of their input a moment after a read has returned. To release a Python object they need Python's
lock, and asking for that while the interpreter shuts down aborts the process.
"""

from __future__ import annotations

import io
import os
from typing import IO, Any


def from_bytes(content: bytes) -> Any:
    """A `pyarrow.NativeFile` with a copy of ``content``."""
    import pyarrow as pa

    copy = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(copy).write(content)
    return pa.BufferReader(copy)


def from_stream(stream: IO[bytes], start: bytes) -> Any:
    """A `pyarrow.NativeFile` with all of a ``stream``, whose ``start`` has been read already.

    Parquet and Feather have their index at the end, so what is piped or gzipped is held in memory.
    """
    import pyarrow as pa

    if isinstance(stream, io.BufferedReader) and stream.seekable():
        return pa.OSFile(os.fsencode(stream.name))
    return from_bytes(start + stream.read())
