"""Read the sheets of a workbook as its author sees them."""

import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import pandas as pd

from poststrat import labels
from poststrat.errors import listing
from poststrat.io.files import chosen_parts
from poststrat.io.layout import find_header
from poststrat.table import AMOUNTS, Table

_CODES = ("area", "district", "unit", "year")


def read_sheets(
    raw: bytes, name: str, wanted: str | None, expects: Collection[str], merges: bool
) -> Iterator[tuple[str, Table]]:
    """The grids of the `wanted` sheets, or of the first visible one with most expected columns."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book: Any = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        # A hidden sheet is read only by its full name.
        names = [s.name for s in sheets if s.name in visible or s.name == wanted]
        for title in chosen_parts(name, "sheet", names, wanted):
            yield title, _grid(book, title, name, expects, merges)
        return
    keys, best = set(map(labels.key, expects)), None
    for title in visible:
        grid = _grid(book, title, name, expects, merges)
        if not grid.rows.empty:
            found = len(keys & set(map(labels.key, find_header(grid, expects, ())[0])))
            best = best if best and best[0] >= found else (found, title, grid)
            if found == len(keys):
                break
    if best:
        _, title, grid = best
        if others := [other for other in visible if other != title]:
            grid = grid.noted(
                f"of its sheets, '{title}' was read, and not {listing(others, 3)}. To choose, give "
                "--read sheet=NAME"
            )
        yield title, grid


def _grid(book: Any, title: str, name: str, expects: Collection[str], merges: bool) -> Table:
    sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [list(map(_text, row)) for row in cells]
    grid = Table(name, pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str"))
    return _unmerged(grid, sheet.merged_cell_ranges, expects) if merges and rows else grid


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    # An error, such as #REF!, has its text in `value`.
    return str(getattr(cell, "value", cell))


def _unmerged(grid: Table, ranges: list[Any], expects: Collection[str]) -> Table:
    """A label that is merged down several rows applies to each. A merged count counts once."""
    rows, (header, end), spans = grid.rows.copy(), find_header(grid, expects, ()), defaultdict(list)
    for (top, left), (bottom, right) in ranges:
        if left == right < rows.shape[1] and end <= top < len(rows):
            spans[left].append((top, bottom + 1))
    for column, merged in spans.items():
        name = labels.key(header[column])
        groups = len(merged) > 1 and 2 * sum(b - a for a, b in merged) > len(rows) - end
        are_codes = name in _CODES or (groups and column < 2 and name not in AMOUNTS)
        for top, stop in merged:
            label = str(rows.iat[top, column])
            if are_codes or not re.fullmatch(r"-?[0-9.,]+", label):
                rows.iloc[top:stop, column] = label
    return replace(grid, rows=rows)
