"""Turning bytes into text."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from pgmcount.errors import PgmcountError, Place, note

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# Latin-1 is there for the five bytes that have no meaning in cp1252.
NARROW = ("utf_8", "cp1252", "latin_1")
_ALL = (*NARROW, "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be")
_PLAIN_ASCII = re.compile(r"[ -~\t\r\n]+")
# The encoding that an XML file declares, unless it is Unicode or Latin-1, which are tried in any case.
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1\b)([\w-]{1,30})""", re.IGNORECASE)


def encoding_of(data: bytes, candidates: tuple[str, ...] = _ALL) -> str:
    """Which of the ``candidates`` reads ``data``. It starts with ``utf`` for Unicode.

    >>> encoding_of("½".encode()), encoding_of(b"caf\\xe9\\n"), encoding_of("a,b".encode("utf-16"))
    ('utf_8', 'cp1252', 'utf_16')
    """
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=list(candidates), threshold=math.inf, preemptive_behaviour=False)
    return min(readings, key=_strangeness).encoding


def _strangeness(reading: CharsetMatch) -> tuple[bool, bool, int, int]:
    """Our files are lines of mostly ASCII. The library's own ranking is for prose, and misreads short tables."""
    text = str(reading)
    return not reading.bom, "\n" not in text, len(_PLAIN_ASCII.sub("", text)), _ALL.index(reading.encoding)


def decode(data: bytes, place: Place) -> str:
    """The text of a whole file, whose bytes are ``data``. Errors and notes point at ``place``."""
    encoding = encoding_of(data)
    text = data.decode(encoding).removeprefix("\ufeff")
    if "\0" in text:
        raise PgmcountError("this is not a text file, or it is damaged", place, "Save it as UTF-8 text.")
    if not encoding.startswith("utf"):
        if declaration := _XML_ENCODING.match(data):
            with suppress(LookupError, ValueError):
                return data.decode(declaration[1].decode())
        note("the file is not UTF-8, so it was read as Latin-1", place)
    return text
