"""Rows as NumPy's .npz: an array for each column, of state positions or of numbers."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import IO

import numpy as np

from pgmcount.data.columns import Field
from pgmcount.sampling.rows import Rows
from pgmcount.sampling.sampler import Sampler

_COPIED_AT_ONCE = 1 << 22


def write(stream: IO[bytes], blocks: Iterable[Rows], fields: Sequence[Field], sampler: Sampler) -> None:
    """An archive holds whole columns one after another, so the blocks are first sorted into a scratch file."""
    total, kinds = sampler.request.total, [sampler.layout[field.node][0] for field in fields]
    starts = list(accumulate((total * kind.itemsize for kind in kinds), initial=0))
    target = Path(str(getattr(stream, "name", "")))
    with tempfile.TemporaryFile(dir=target.parent if target.is_file() else None) as scratch:
        done = 0
        for rows in blocks:
            for field, kind, start in zip(fields, kinds, starts, strict=False):
                scratch.seek(start + done * kind.itemsize)
                scratch.write(field.of(rows).tobytes())
            done += rows.n
        scratch.seek(0)
        with zipfile.ZipFile(stream, "w") as archive:
            for field, kind in zip(fields, kinds, strict=True):
                with archive.open(zipfile.ZipInfo(f"{field.name}.npy"), "w", force_zip64=True) as member:
                    header = {"descr": kind.str, "fortran_order": False, "shape": (total,)}
                    np.lib.format.write_array_header_1_0(member, header)
                    for left in range(total * kind.itemsize, 0, -_COPIED_AT_ONCE):
                        member.write(scratch.read(min(left, _COPIED_AT_ONCE)))
