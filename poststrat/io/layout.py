"""Find the table in a grid of cells: its header, its padding and the notes at its foot."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Bools
from poststrat.errors import InputError
from poststrat.table import Table

# A header is looked for in this many rows, and notes in this many at the foot.
TOP_ROWS, FOOT_ROWS = 50, 20
_FOOTNOTE = re.compile(r"(sources?|notes?)\b|[*#†©`]")


def find_header(
    grid: Table, expects: Collection[str], rows: Sequence[int]
) -> tuple[list[str], int]:
    """The columns' names, and the number of the header's last row. `rows` say where it is."""
    if rows:
        if absent := [row for row in rows if row not in grid.rows.index]:
            raise grid.error(f"there is no row {absent[0]} to be the header", "Count rows from 1.")
        lines = grid.rows.loc[sorted(rows)].map(labels.tidy)
        # A heading over several columns is written only in the first.
        lines.iloc[:-1] = lines.iloc[:-1].replace("", None).ffill(axis=1).fillna("")
        return [" ".join(filter(None, column)) for column in lines.T.to_numpy()], max(rows)
    top = [list(map(labels.tidy, row)) for row in grid.rows.head(TOP_ROWS).to_numpy().tolist()]
    wanted, filled = set(map(labels.key, expects)), [sum(map(bool, row)) for row in top]
    # An unnamed column of row numbers leaves the header one short of the rows below it.
    full = max(max(filled) - 1, min(2, max(filled)))
    found = [len(wanted & set(map(labels.key, row))) for row in top]
    first = max(range(len(top)), key=lambda i: (found[i], filled[i] >= full))
    # Pivot tables name their columns on one line, and their rows on the next.
    for upper in (first, first - 1):
        if 0 <= upper < len(top) - 2 and _interlock(*top[upper : upper + 2]):
            names = [above or below for above, below in zip(*top[upper : upper + 2], strict=True)]
            if all(name or not cell for name, cell in zip(names, top[upper + 2], strict=True)):
                return names, int(grid.rows.index[upper + 1])
    return top[first], int(grid.rows.index[first])


def _interlock(upper: list[str], lower: list[str]) -> bool:
    """Whether a line of words lies in the gaps of a line of headings, and left of most of them."""
    words = [i for i, cell in enumerate(lower) if cell]
    apart = all(not upper[i] and not lower[i][0].isdigit() for i in words)
    return bool(words) and apart and sum(map(bool, upper[words[-1] :])) > 1


def named(table: Table, header: Sequence[object], expects: Collection[str] = ()) -> Table:
    """Name the columns. One with no name, or with another's, is known by its position: `#3`.

    Those are `doubts`, which are raised unless the user renames or drops them. Unnamed columns
    that are empty, or that number the rows, go.
    """
    given = [re.sub(r"^Unnamed: \d+$", "", labels.tidy(name)) for name in header]
    given += [""] * (table.rows.shape[1] - len(given))
    rows = table.rows.set_axis(range(table.rows.shape[1]), axis=1)
    rows = rows.reindex(columns=range(len(given)), fill_value="")
    names, kept, doubts, uses = list(given), [], dict[str, InputError](), Counter[str]()
    for i, name in enumerate(given):
        uses[labels.key(name)] += 1
        if not name or uses[labels.key(name)] > 1:
            names[i] = f"{name} #{i + 1}".strip()
        if name and names[i] != name:
            remedy = f"Rename or delete one, or leave it out with --read 'drop=#{i + 1}'."
            doubts[names[i]] = table.error(f"two columns are called '{name}'", remedy)
        elif not name and names[i] not in expects:
            filled = rows[i][~blank(rows[i])]
            if filled.empty or (not i and _numbers_rows(filled)):
                continue
            doubts[names[i]] = table.error(
                f"column {i + 1} has values but no name (row {filled.index[0]})",
                "Name it in the header, or put quotes around values that contain the separator.",
            )
        kept.append(i)
    rows = rows[kept].set_axis([names[i] for i in kept], axis=1)
    return replace(table, rows=rows, header=tuple(names), doubts=doubts)


def _numbers_rows(values: pd.Series) -> bool:
    """Notes and totals below the table may have words in that column."""
    body = values.iloc[: max(len(values) - FOOT_ROWS, len(values) // 2, 1)]
    return bool(body.is_unique and body.astype("str").str.isdigit().all())


def without_padding(table: Table) -> Table:
    """Drop empty rows, and the repeats of the header in files that were joined end to end."""
    rows = table.rows
    empty, heading = np.arange(len(rows)), np.arange(len(rows) * (rows.shape[1] > 1))
    for name, values in rows.items():
        if len(empty):
            empty = empty[blank(values.iloc[empty])]
        if len(heading):
            heading = heading[_spell(values.iloc[heading], str(name))]
    if not len(empty) + len(heading):
        return table
    return table.take(np.delete(np.arange(len(rows)), np.append(empty, heading)))


def _spell(values: pd.Series, name: str) -> Bools:
    if not pd.api.types.is_string_dtype(values.dtype):
        return np.zeros(len(values), dtype=bool)
    if len(values) <= TOP_ROWS:
        return np.array([labels.key(value) == labels.key(name) for value in values], dtype=bool)
    cases = {name, name.lower(), name.upper(), name.capitalize(), name.title()}
    return values.isin([mark + case for case in cases for mark in ("", "\ufeff", " ")]).to_numpy()


def blank(values: pd.Series) -> Bools:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.asarray(
            np.append(blank(values.cat.categories.to_series()), True)[values.cat.codes]
        )
    empty = values.isna()
    if not pd.api.types.is_numeric_dtype(values):
        empty |= values.astype("str").str.strip().eq("")
    return empty.to_numpy()


def without_footnotes(table: Table) -> Table:
    """Drop lines of text at the foot that follow an empty row, or start as notes do."""
    first, numbers = None, table.rows.index
    for i in range(len(numbers) - 1, max(len(numbers) - FOOT_ROWS - 1, 0), -1):
        cells = table.keys(i)
        filled = list(filter(None, cells))
        if not cells[0] or len(filled) > 2 or any(c[0].isdigit() for c in filled[1:]):
            break
        if len(filled) == len(cells):
            break
        prose = " " in filled[-1] and 2 * len(filled) <= len(cells)
        if _FOOTNOTE.match(cells[0]) or (prose and numbers[i] > numbers[i - 1] + 1):
            first = i
    if first is None:
        return table
    note = f"the notes from row {numbers[first]} on were left out"
    return table.take(np.arange(first)).noted(note)
