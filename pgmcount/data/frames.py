"""Rows as pandas' and Arrow's tables, and as Parquet. Discrete nodes become categorical columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from pgmcount.data.columns import Field
from pgmcount.errors import optional
from pgmcount.support.arrays import Column
from pgmcount.version import __version__

if TYPE_CHECKING:
    from pgmcount.sampling.sampler import Sampler


def _codes(field: Field, columns: Mapping[str, Column]) -> Column:
    """Both libraries want signed positions."""
    return field.of(columns).astype(np.min_scalar_type(-len(field.states) - 1))


def to_pandas(columns: Mapping[str, Column], fields: Sequence[Field]) -> Any:
    pandas = optional("pandas", "pandas", "to_pandas")
    return pandas.DataFrame(
        {
            f.name: pandas.Categorical.from_codes(_codes(f, columns), list(f.states)) if f.states else f.of(columns)
            for f in fields
        }
    )


def to_arrow(columns: Mapping[str, Column], fields: Sequence[Field], seed: int) -> Any:
    arrow = optional("pyarrow", "arrow", "Arrow or Parquet output")

    def array(field: Field) -> Any:
        if not field.states:
            return arrow.array(field.of(columns))
        return arrow.DictionaryArray.from_arrays(_codes(field, columns), list(field.states), safe=False)

    metadata = {"pgmcount.seed": str(seed), "pgmcount.version": __version__}
    return arrow.table([array(field) for field in fields], [field.name for field in fields], metadata=metadata)


def write_parquet(
    stream: IO[bytes], blocks: Iterable[Mapping[str, Column]], fields: Sequence[Field], sampler: Sampler
) -> None:
    seed = sampler.request.seed
    schema = to_arrow(sampler.allocate(0), fields, seed).schema
    parquet = optional("pyarrow.parquet", "arrow", "Parquet output")
    with parquet.ParquetWriter(stream, schema, write_statistics=False) as writer:
        for rows in blocks:
            writer.write_table(to_arrow(rows, fields, seed))
