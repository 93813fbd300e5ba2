"""How a terminal's width is divided among the columns of a table."""

from __future__ import annotations

from collections.abc import Sequence

from pgmcount.report.characters import FULL_BAR

GAP = 2  # blanks between columns
_NARROWEST = 8  # no column is squeezed below this


def column_widths(cell_widths: Sequence[Sequence[int]], align: str, has_header: bool, table_width: int) -> list[int]:
    """Give each column its natural width, and then narrow the widest ones until the table fits.

    Parameters
    ----------
    cell_widths
        For each row, the width of each cell's text on one line.
    align
        A letter for each column, as in `PageTable`.
    has_header
        Whether the first row holds the headings.
    table_width
        The characters that the table may take, gaps included.

    Returns
    -------
    list of int
        Each column's width, 0 for an empty one. They exceed `table_width` only if no column can be narrowed.
    """
    natural = _natural_widths(cell_widths, len(align))
    occupied_columns = sum(width > 0 for width in natural)
    available = table_width - GAP * (occupied_columns - 1)
    widths = [min(width, available) for width in natural]

    if align.endswith("b") and widths[-1]:  # the bars give way before a formula has to break
        left_for_bars = available - sum(widths[:-1])
        widths[-1] = max(FULL_BAR // 2, min(FULL_BAR, left_for_bars))

    body = cell_widths[1:] if has_header else cell_widths
    minimums = _minimum_widths(body, align)
    while sum(widths) > available:
        narrowable = [column for column, width in enumerate(widths) if width > minimums[column]]
        if not narrowable:
            break
        widest = max(narrowable, key=lambda column: widths[column])
        widths[widest] -= 1
    return widths


def _natural_widths(cell_widths: Sequence[Sequence[int]], column_count: int) -> list[int]:
    """The widest cell of each column. The last cell of a short row spans several columns, and widens none."""
    widths = [0] * column_count
    for row in cell_widths:
        own_cells = row if len(row) == column_count else row[:-1]
        for column, width in enumerate(own_cells):
            widths[column] = max(widths[column], width)
    return widths


def _minimum_widths(body: Sequence[Sequence[int]], align: str) -> list[int]:
    """How far each column can be narrowed. Text and headings may wrap, but numbers and bars may not."""
    full_rows = [row for row in body if len(row) == len(align)]
    widest_cells = _natural_widths(full_rows, len(align))
    minimums = []
    for side, widest_cell in zip(align, widest_cells, strict=True):
        minimums.append(_NARROWEST if side == "l" else max(widest_cell, _NARROWEST))
    return minimums
