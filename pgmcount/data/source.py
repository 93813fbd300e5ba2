"""Complete rows of data, a block at a time, from a file or a table in memory."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pgmcount.data import cells, csv_reader
from pgmcount.data.batch import Batch
from pgmcount.data.columns import ColumnTable, Field
from pgmcount.errors import PgmcountError, Place, Source, optional
from pgmcount.support import files
from pgmcount.support.arrays import Column, narrowest

_ROWS_AT_ONCE = 1 << 16


class Data:
    def __init__(self, source: Any, fields: Sequence[Field], weights: str | None = None) -> None:
        self.source, self.nodes, self.weights = source, fields, weights
        self.fields = [*fields, Field(weights, weights, ())] if weights else fields
        self.unused: tuple[str, ...] = ()
        self.place = Place(Source(files.name_of(source) if isinstance(source, str | os.PathLike) else "<data>"))
        self.rows: float = 0
        self.incomplete: float = 0
        self.gaps: Counter[str] = Counter()  # by column

    def blocks(self) -> Iterator[Batch]:
        """Each node's column."""
        for block in self._raw():
            pairs = list(zip(self.fields, block, strict=True))
            gaps = {f.name: c == cells.MISSING if f.states else np.isnan(c) for f, c in pairs}
            if huge := [f.name for f, c in pairs if not f.states and (np.abs(c) > 1e100).any()]:
                raise PgmcountError(f"{huge[0]} has a number beyond 1e100", self.place, "Use larger units.")
            complete = ~np.logical_or.reduce(list(gaps.values()))
            self.gaps.update({name: int(empty.sum()) for name, empty in gaps.items()})
            weights = pairs.pop()[1] if self.weights else np.ones(len(complete), int)
            self.rows += weights[complete].sum().item()
            self.incomplete += weights[~complete].sum().item()
            found = {f.node: c[complete].astype(narrowest(len(f.states))) for f, c in pairs if f.states}
            for node in {field.node for field in self.nodes} - found.keys():
                found[node] = np.column_stack([c[complete] for f, c in pairs if f.node == node])
            if complete.any():
                yield Batch(found, weights[complete] if self.weights else None)

    def _raw(self) -> Iterator[list[Column]]:
        if isinstance(self.source, str | os.PathLike):
            return self._file(self.source)
        if isinstance(self.source, ColumnTable):
            return self._sample(self.source)
        if hasattr(self.source, "to_batches"):
            return self._arrow(self.source.column_names, lambda names: self.source.to_batches(_ROWS_AT_ONCE))
        if hasattr(self.source, "iloc") and hasattr(self.source, "columns"):
            return self._frame(self.source)
        raise PgmcountError(f"a {type(self.source).__name__} is no table", hint="Give a path, or a DataFrame.")

    def _file(self, path: files.PathLike) -> Iterator[list[Column]]:
        if not Path(path).is_dir():
            with files.reading(path) as stream:
                start = stream.peek(400)  # type: ignore[attr-defined]
                if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                    raise PgmcountError("this is a workbook or an archive", self.place, "Save it as CSV or Parquet.")
                if not start.startswith(b"PAR1\x15"):
                    yield from csv_reader.Reader(stream, self.place.source.name, self.fields, start).blocks()
                    return
        parquet, arrow = (optional(name, "arrow", "Parquet") for name in ("pyarrow.parquet", "pyarrow"))
        try:
            for part in self._parts(Path(path)) if Path(path).is_dir() else [path]:
                with parquet.ParquetFile(part) as file:
                    yield from self._arrow(file.schema_arrow.names, partial(_batches, file))
        except (arrow.ArrowException, OSError) as error:
            raise PgmcountError(f"cannot read this as Parquet: {error}", self.place) from None

    def _parts(self, folder: Path) -> list[Path]:
        """Every file below it, but those whose names Parquet's readers pass over."""
        shown = (path for path in folder.rglob("*") if all(p[0] not in "._" for p in path.relative_to(folder).parts))
        if not (parts := sorted(path for path in shown if path.is_file())):
            raise PgmcountError("this folder has no Parquet file", self.place, "Name a file.")
        return parts

    def _no_text(self, field: Field) -> PgmcountError:
        return PgmcountError(f"the cells of {field.name} are neither text nor numbers", self.place, "Convert them.")

    def _sample(self, rows: ColumnTable) -> Iterator[list[Column]]:
        theirs = rows._fields()
        chosen = [theirs[p] for p in cells.positions([field.name for field in theirs], self.fields, self.place)]
        yield [self._column(f, own.of(rows), own.states or None, 0) for f, own in zip(self.fields, chosen, strict=True)]

    def _frame(self, frame: Any) -> Iterator[list[Column]]:
        def column(field: Field, series: Any) -> Column:
            if not field.states and series.dtype.kind in "fiu":
                return self._column(field, series.to_numpy(float, na_value=np.nan), None, 0)
            try:
                codes, labels = series.factorize()
            except TypeError:
                raise self._no_text(field) from None
            return self._column(field, codes, labels, 0)

        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        chosen = cells.positions([str(name) for name in frame.columns], self.fields, self.place)
        yield [column(field, frame.iloc[:, p]) for field, p in zip(self.fields, chosen, strict=True)]

    def _arrow(self, header: list[str], batches: Callable[[list[str]], Iterable[Any]]) -> Iterator[list[Column]]:
        types = optional("pyarrow", "arrow", "Parquet").types

        def column(field: Field, array: Any, first: int) -> Column:
            if not field.states and (types.is_floating(array.type) or types.is_integer(array.type)):
                return self._column(field, array.to_numpy(zero_copy_only=False), None, first)
            if types.is_nested(array.type):
                raise self._no_text(field)
            coded = array.dictionary_encode()
            codes = coded.indices.cast("int64").fill_null(cells.MISSING).to_numpy()
            return self._column(field, codes, coded.dictionary.to_pylist(), first)

        names = [header[p] for p in cells.positions(header, self.fields, self.place)]
        for batch in batches(names):
            first = int(self.rows + self.incomplete)
            yield [column(field, batch[name], first) for field, name in zip(self.fields, names, strict=True)]

    def _column(self, field: Field, codes: Column, labels: Sequence[Any] | None, first: int) -> Column:
        """From positions among the labels, where -1 is a gap; without labels, from plain numbers."""
        if labels is None and not field.states and not np.isinf(codes).any():
            return codes.astype(float)
        if labels is None:
            distinct, codes = np.unique(codes, return_inverse=True)
            labels = distinct.tolist()
        reader = cells.States(field) if field.states else cells.Numbers(field)
        found = np.full(len(labels) + 1, reader[""])
        for code in np.flatnonzero(np.bincount(codes[codes >= 0], minlength=1)).tolist():
            try:
                found[code] = reader[_text(labels[code])]
            except PgmcountError as error:
                message = f"in row {first + int((codes == code).argmax()) + 1:,}, {error.message}"
                raise PgmcountError(message, self.place, error.hint) from None
        return np.asarray(found[codes])


def _text(label: object) -> str:
    return "" if label is None else label.decode("utf-8", "replace") if isinstance(label, bytes) else str(label)


def _batches(file: Any, names: list[str]) -> Iterable[Any]:
    """Group by group, since pyarrow would otherwise read far ahead."""
    for group in range(file.num_row_groups):
        yield from file.iter_batches(_ROWS_AT_ONCE, [group], names)
