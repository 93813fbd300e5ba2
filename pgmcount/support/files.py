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
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", codecs.BOM_UTF8: "utf-8-sig"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def name_of(path: PathLike) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """A file's bytes, unzipped where they are gzipped. ``-`` is standard input."""
    place = Place(Source(name_of(path)))
    try:
        with io.BufferedReader(io.BytesIO(_standard_input())) if path == "-" else open(path, "rb") as raw:
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    except FileNotFoundError:
        folder = Path(path).parent
        hint = suggest(Path(path).name, sorted(os.listdir(folder)), "files there") if folder.is_dir() else None
        raise PgmcountError("there is no such file", place, hint) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise PgmcountError("the gzip data are damaged or cut short", place, "Fetch the file again.") from None
    except OSError as error:
        raise PgmcountError(f"cannot read this file: {error.strerror or error}", place) from None


def _standard_input() -> bytes:
    return sys.stdin.buffer.read(limits.FILE_BYTES + 1)


def read(path: PathLike) -> Source:
    place = Place(Source(name_of(path)))
    with reading(path) as stream:
        data = stream.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        message = f"the file holds more than {limits.FILE_BYTES >> 20} MB"
        raise PgmcountError(message, place, "Plates and compact families make a network's file smaller.")
    return source(place.source.name, _decode(data, place))


def source(name: str, text: str) -> Source:
    text = text.removeprefix("\ufeff")
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def encoding_of(start: bytes) -> str:
    """The Unicode encoding that a file's first bytes point to."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero bytes of its ASCII characters.
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if 8 * max(even, odd) > len(start[:400]):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _decode(data: bytes, place: Place) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8" or b"\0" in data:
            raise PgmcountError("this is not a text file, or it is damaged", place, "Save it as UTF-8 text.") from None
    if declared := re.match(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1\b)([\w-]{1,30})""", data, re.IGNORECASE):
        with suppress(LookupError, ValueError):
            return data.decode(declared[1].decode())
    note("the file is not UTF-8, so it was read as Latin-1", place)
    try:
        return data.decode("cp1252")  # what Windows means by Latin-1
    except UnicodeDecodeError:
        return data.decode("latin-1")


def suffix_of(path: PathLike) -> str:
    """The suffix that names the format, in lower case, without the dot and without ``.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix.lstrip(".")


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Write beside the target, and move the file there once it is whole. A name in ``.gz`` is gzipped."""
    try:
        with _replacing(Path(path)) as stream:
            if Path(path).suffix.lower() == ".gz":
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
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        with open(target, "wb") as stream:
            yield stream
        return
    target = target.resolve()
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as stream:
            yield stream
        if target.exists():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
