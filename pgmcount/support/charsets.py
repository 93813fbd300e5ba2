"""Turning bytes into text."""

from __future__ import annotations

import codecs
import math
import re
from contextlib import suppress

from pgmcount.errors import PgmcountError, Place, note, placed

_MARKED = ["utf_16", "utf_32"]  # these are tried only behind a byte order mark
_WIDE = [*_MARKED, "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_NARROW = [*_MARKED, "cp1252"]
_WIDE_SHARE_OF_ZEROS = 1 / 8  # in UTF-16 and UTF-32, each ASCII character brings zero bytes
_WIDEST_CHARACTER = 4
_PLAIN_ASCII = re.compile(r"[ -~\t\r\n]+")
# The encoding that an XML file declares, unless it is Unicode or Latin-1, which are tried in any case.
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1\b)([\w-]{1,30})""", re.IGNORECASE)


def encoding_of(data: bytes, *, whole: bool = False) -> str:
    """The name of the codec that reads ``data`` and drops its byte order mark. It starts with ``utf`` for Unicode.

    ``data`` is the start of a file, and may end inside a character, unless ``whole`` says that it is all of it.
    Bytes that are not text raise a `PgmcountError` without a place.

    >>> encoding_of("½".encode()), encoding_of(b"caf\\xe9\\n"), encoding_of("a,b".encode("utf-16"))
    ('utf-8-sig', 'cp1252', 'utf-16')
    """
    # charset-normalizer prefers what looks most like prose, and so takes a short table in UTF-8 for cp1252, or one in
    # cp1252 for UTF-16. So it is asked only what the bytes leave open, and may reject nothing for its looks.
    is_wide = data.count(0) > len(data) * _WIDE_SHARE_OF_ZEROS
    if not is_wide and _is_utf8(data, whole):
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    if is_wide and not whole:
        data = data[: len(data) - len(data) % _WIDEST_CHARACTER]
    candidates = _WIDE if is_wide else _NARROW
    matches = from_bytes(data, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    # Our files are mostly ASCII, which tells the byte order even of a few characters.
    match = min(matches, key=lambda match: len(_PLAIN_ASCII.sub("", str(match))), default=None)
    # Five bytes have no meaning in cp1252, and Latin-1 takes them for control characters.
    encoding = codecs.lookup(match.encoding).name if match else "latin-1"
    if 0 in data and not encoding.startswith("utf"):
        raise _not_text()
    return encoding


def _is_utf8(data: bytes, whole: bool) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final=whole)
    except UnicodeDecodeError:
        return data.startswith(codecs.BOM_UTF8)
    return True


def _not_text() -> PgmcountError:
    return PgmcountError("this is not a text file, or it is damaged", hint="Save it as UTF-8 text.")


def decode(data: bytes, place: Place) -> str:
    """The text of a whole file, whose bytes are ``data``. Errors and notes point at ``place``."""
    with placed(place):
        encoding = encoding_of(data, whole=True)
        if not encoding.startswith("utf"):
            if declaration := _XML_ENCODING.match(data):
                with suppress(LookupError, ValueError):
                    return data.decode(declaration[1].decode())
            note("the file is not UTF-8, so it was read as Latin-1", place)
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            raise _not_text() from None
