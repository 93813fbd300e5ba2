"""A comparison as a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pgmcount.errors import optional

if TYPE_CHECKING:
    from pgmcount.analysis.comparison import Comparison, Over

_Record = dict[str, Any]


def to_pandas(result: Comparison) -> Any:
    """The table that `Comparison.to_pandas` describes."""
    pandas = optional("pandas", "pandas", "to_pandas")
    if result.fits is not None:
        records = list(_fit_records(result))
    elif result.over is not None:
        records = list(_records_along(result.over))
    else:
        records = list(_network_records(result))
    if result.solve is not None:
        for record in records:
            record["largest"] = result.solve.networks[record["network"]].largest

    headings = dict.fromkeys(heading for record in records for heading in record)
    columns = {}
    for heading in headings:
        cells = [record.get(heading) for record in records]
        columns[heading] = pandas.Series(cells, dtype=_exact_type(cells))
    return pandas.DataFrame(columns)


def _exact_type(cells: list[Any]) -> str | None:
    """The dtype that keeps counts exact, where pandas would round them to floats. None leaves the choice to it."""
    counts = [cell for cell in cells if type(cell) is int]
    if any(count >= 2**63 for count in counts):
        return "object"
    return "Int64" if counts and None in cells else None


def _network_records(result: Comparison) -> Iterator[_Record]:
    for compared in result.networks:
        count = compared.parameters
        formula = None if count.formula is None else str(count.formula)
        record = {"network": compared.name, "formula": formula, "parameters": count.value, "log10": count.log10}
        if compared.effective is not None:
            record["effective"] = compared.effective
        yield record


def _records_along(over: Over) -> Iterator[_Record]:
    for name, counts in over.parameters.items():
        for position, count in enumerate(counts):
            figures: _Record = {"parameters": count.value, "log10": count.log10}
            if over.effective is not None:
                figures["effective"] = over.effective[name][position]
            yield _record(name, {over.symbol: over.values[position]}, figures)


def _fit_records(result: Comparison) -> Iterator[_Record]:
    for position, compared in enumerate(result.fits or ()):
        figures: _Record = compared.to_dict() | {"best": position == result.best}
        yield _record(figures.pop("network"), figures.pop("set"), figures)


def _record(network: str, settings: dict[str, int], figures: _Record) -> _Record:
    """A symbol that has the name of another column, such as ``rows``, goes by ``set rows``."""
    record: _Record = {"network": network}
    for symbol, value in settings.items():
        is_taken = symbol in figures or symbol in ("network", "largest")
        record[f"set {symbol}" if is_taken else symbol] = value
    return record | figures
