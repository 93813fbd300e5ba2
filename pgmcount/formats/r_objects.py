"""The objects in R's .rds and .rda files. rdata parses them, and nothing in them is run."""

from __future__ import annotations

import bz2
import io
import lzma
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmcount import limits
from pgmcount.errors import PgmcountError, optional
from pgmcount.support.arrays import Floats

# A workspace's header, or that of one object with its version, in R's portable, native or text form.
_HEADER = re.compile(rb"RD[XAB][23]\n|X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d+\r?\n")
_BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")
_XZ = b"\xfd7zXZ\0"
_LATIN_1_FLAG = 4  # among the flags of a string


@dataclass(frozen=True)
class RObject:
    """A view of one parsed object. Only what is asked for is converted, so a workspace may hold anything else."""

    parsed: Any

    @property
    def attributes(self) -> dict[str, RObject]:
        return _pairs(self.parsed.attributes)

    @property
    def classes(self) -> list[str]:
        attributes = self.attributes
        return attributes["class"].strings() if "class" in attributes else []

    def items(self) -> list[RObject]:
        """The items of a list."""
        return [RObject(_referred(item)) for item in self.parsed.value]

    def fields(self) -> dict[str, RObject]:
        """The items of a list, by their names."""
        return dict(zip(self.attributes["names"].strings(), self.items(), strict=True))

    def strings(self) -> list[str]:
        """The items of a character vector. NULL has none."""
        return [_text(item) for item in self.parsed.value or ()]

    def array(self) -> Floats:
        """A numeric vector or array, with R's axes."""
        numbers = np.asarray(self.parsed.value, float)
        if "dim" not in self.attributes:
            return numbers
        return numbers.reshape(self.attributes["dim"].parsed.value, order="F")


def recognises(data: bytes) -> bool:
    """Whether these bytes, already gunzipped, are R's. bzip2 and xz are R's other two compressions."""
    return bool(_HEADER.match(data) or _BZIP2.match(data) or data.startswith(_XZ))


def read(data: bytes) -> dict[str, RObject]:
    """The objects of a workspace by their names, or the one object of an .rds file under an empty name."""
    data = _decompressed(data)
    if not _HEADER.match(data):
        raise PgmcountError("this is a bzip2 or xz archive, and not one of R's", hint="Unpack it, or use gzip.")
    parser = optional("rdata.parser", "r", "reading R's .rds and .rda files")
    is_workspace = data.startswith(b"RD")
    try:
        # Behind its own header, a workspace is one object: a list of pairs.
        content = data.partition(b"\n")[2] if is_workspace else data
        root = parser.parse_data(content, extension=".rds").object
    except Exception as error:  # rdata has no error of its own, and fails in many ways
        hint = 'Save the network alone in R: saveRDS(fitted, "network.rds").'
        raise PgmcountError("this R file is damaged, or holds an object that cannot be read", hint=hint) from error
    return _pairs(root) if is_workspace else {"": RObject(root)}


def _decompressed(data: bytes) -> bytes:
    if _HEADER.match(data):
        return data
    archive = lzma.LZMAFile if data.startswith(_XZ) else bz2.BZ2File
    try:
        with archive(io.BytesIO(data)) as stream:
            content = stream.read(limits.FILE_BYTES + 1)
    except (EOFError, OSError, lzma.LZMAError):
        raise PgmcountError("the compressed data are damaged or cut short", hint="Fetch the file again.") from None
    if len(content) > limits.FILE_BYTES:
        raise PgmcountError(f"the file holds more than {limits.FILE_BYTES >> 20} MB", hint="Save the network alone.")
    return content


def _referred(parsed: Any) -> Any:
    return parsed.referenced_object or parsed


def _pairs(link: Any) -> dict[str, RObject]:
    """A linked list of tagged values, which is how R keeps attributes and workspaces."""
    values = {}
    while link is not None and link.info.type.name == "LIST":
        value, next_link = link.value
        if link.tag is not None:
            values[_text(_referred(link.tag).value)] = RObject(_referred(value))
        link = next_link
    return values


def _text(string: Any) -> str:
    if string.value is None:
        return "NA"
    encoding = "cp1252" if string.info.gp & _LATIN_1_FLAG else "utf-8"
    return str(string.value, encoding, "backslashreplace")
