"""A stream of text in any encoding, as chunks of whole lines in UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import IO

from pgmcount.errors import PgmcountError, Place, note, placed
from pgmcount.support.charsets import NARROW, encoding_of

_SNIFFED_BYTES = 4096
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")


def utf8_chunks(stream: IO[bytes], start: bytes, size: int, place: Place) -> Iterator[bytes]:
    """Chunks of about ``size`` bytes, from a ``stream`` whose first bytes, ``start``, have been taken."""
    first_block = start + stream.read(size)
    blocks = chain([first_block], iter(partial(stream.read, size), b""))
    try:
        with placed(place):
            # Only UTF-16 and UTF-32 have zero bytes, and they must be decoded before lines can be told apart.
            if b"\0" in first_block[:_SNIFFED_BYTES]:
                texts = codecs.iterdecode(blocks, encoding_of(first_block[:_SNIFFED_BYTES]))
                chunks = _whole_lines(text.encode() for text in texts)
            else:
                chunks = _recoded(_whole_lines(blocks), place)
            for chunk in chunks:
                yield chunk.removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        raise PgmcountError("this is not a text file, or it is damaged", place, "Save it as UTF-8 text.") from None


def _recoded(chunks: Iterable[bytes], place: Place) -> Iterator[bytes]:
    """Each chunk is judged by itself, since the first letter beyond ASCII may come after a million lines."""
    is_noted = False
    for chunk in chunks:
        if chunk.isascii() or encoding_of(chunk, NARROW) == "utf_8":
            yield chunk
            continue
        if not is_noted:
            is_noted = True
            note("the data are not UTF-8, so they were read as Latin-1", place)
        yield _BEYOND_ASCII.sub(lambda run: _as_utf8(run[0]), chunk)


@lru_cache(maxsize=4096)
def _as_utf8(letters: bytes) -> bytes:
    """A run of bytes beyond ASCII. Files that were joined may have both encodings."""
    return letters.decode(encoding_of(letters, NARROW)).encode()


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for block in blocks:
        # A \r at the very end may be half of \r\n.
        last_newline = held.rfind(b"\n")
        end = max(last_newline, held.rfind(b"\r", last_newline + 1, -1)) + 1
        if end:
            yield held[:end]
        held = held[end:] + block
    if held:
        yield held


def count_lines(chunk: bytes) -> int:
    """The number of line ends, of any of the three kinds."""
    if b"\r" not in chunk:
        return chunk.count(b"\n")
    return chunk.count(b"\n") + chunk.count(b"\r") - chunk.count(b"\r\n")
