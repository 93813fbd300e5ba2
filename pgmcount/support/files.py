"""Opening and writing files: gzip, encodings, and output that appears whole or not at all."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from pgmcount import limits
from pgmcount.errors import PgmcountError, Place, Source, note, suggest

PathLike = str | os.PathLike[str]

_GZIP_MAGIC = b"\x1f\x8b"
# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SNIFFED_BYTES = 400
# The encoding that an XML file declares, unless it is Unicode or Latin-1, which are tried in any case.
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1\b)([\w-]{1,30})""", re.IGNORECASE)


def name_of(path: PathLike) -> str:
    """What messages call the file at ``path``."""
    return "<stdin>" if path == "-" else os.fspath(path)


def suffix_of(path: PathLike) -> str:
    """The suffix of ``path`` that names its format, in lower case and without the dot.

    >>> suffix_of("networks/Asia.BIF.gz")
    'bif'
    """
    unzipped_name = Path(path).name.lower().removesuffix(".gz")
    return Path(unzipped_name).suffix.lstrip(".")


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """Open ``path`` as a stream of bytes, which are unzipped if they are gzipped. ``-`` is standard input.

    A failure to open the file, or to read it inside the block, is raised as a `PgmcountError`.
    """
    place = Place(Source(name_of(path)))
    try:
        with _open_raw(path) as raw:
            if raw.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
                yield cast("IO[bytes]", gzip.GzipFile(fileobj=raw))
            else:
                yield raw
    except FileNotFoundError:
        raise PgmcountError("there is no such file", place, _suggest_file(Path(path))) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise PgmcountError("the gzip data are damaged or cut short", place, "Fetch the file again.") from None
    except OSError as error:
        raise PgmcountError(f"cannot read this file: {error.strerror or error}", place) from None


def _open_raw(path: PathLike) -> io.BufferedReader:
    if path != "-":
        return open(path, "rb")
    piped = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    return io.BufferedReader(cast("io.RawIOBase", io.BytesIO(piped)))


def _suggest_file(missing: Path) -> str | None:
    if not missing.parent.is_dir():
        return None
    return suggest(missing.name, sorted(os.listdir(missing.parent)), "files there")


def read(path: PathLike) -> Source:
    """The whole text of the network file at ``path``, unzipped and decoded."""
    name = name_of(path)
    place = Place(Source(name))
    with reading(path) as stream:
        data = stream.read(limits.FILE_BYTES + 1)  # the extra byte shows that the limit is passed
    if len(data) > limits.FILE_BYTES:
        message = f"the file holds more than {limits.FILE_BYTES >> 20} MB"
        raise PgmcountError(message, place, "Plates and compact families make a network's file smaller.")
    return source(name, _decode(data, place))


def source(name: str, text: str) -> Source:
    """``text`` as a source with this ``name``: without a byte order mark, and with ``\\n`` for every line end."""
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Source(name, text)


def encoding_of(start: bytes) -> str:
    """The name of the Unicode encoding that a file's first bytes, ``start``, point to. The default is UTF-8."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero bytes of its ASCII characters.
    sniffed = start[:_SNIFFED_BYTES]
    even_zeros = sniffed[0::2].count(0)
    odd_zeros = sniffed[1::2].count(0)
    if max(even_zeros, odd_zeros) > len(sniffed) / 8:
        return "utf-16-be" if even_zeros > odd_zeros else "utf-16-le"
    return "utf-8"


def _decode(data: bytes, place: Place) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8" or b"\0" in data:
            raise PgmcountError("this is not a text file, or it is damaged", place, "Save it as UTF-8 text.") from None
    return _decode_legacy(data, place)


def _decode_legacy(data: bytes, place: Place) -> str:
    """Text that is not Unicode: in the encoding that it declares as XML, or else in Latin-1."""
    if declaration := _XML_ENCODING.match(data):
        declared_encoding = declaration[1].decode()
        with suppress(LookupError, ValueError):
            return data.decode(declared_encoding)
    note("the file is not UTF-8, so it was read as Latin-1", place)
    try:
        return data.decode("cp1252")  # what Windows means by Latin-1
    except UnicodeDecodeError:
        return data.decode("latin-1")


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a stream of bytes that become the file at ``path`` if the block ends well. A name in ``.gz`` is gzipped.

    A failure to write is raised as a `PgmcountError`, except that a closed pipe stays a BrokenPipeError.
    """
    target = Path(path)
    try:
        with _replacing(target) as stream:
            if target.suffix.lower() == ".gz":
                # With no name and no time in its header, the same content gives the same bytes.
                with gzip.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0) as zipped:
                    yield cast("IO[bytes]", zipped)
            else:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot write this file: {error.strerror or error}"
        raise PgmcountError(message, Place(Source(os.fspath(path))), "Nothing was changed there.") from None


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    """Write a hidden file beside ``target``, and move it there once it is whole."""
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        with open(target, "wb") as stream:
            yield stream
        return
    target = target.resolve()  # a symbolic link stays, and the file behind it is replaced
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as stream:
            yield stream
        if target.exists():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
