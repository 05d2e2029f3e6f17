"""Any source as a run of tables with named columns. Whole and streamed reading both start here."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PurePath
from typing import IO

import pandas as pd

from poststrat import labels
from poststrat.io import files, layout
from poststrat.io.statistical import read_labelled, read_r_tables
from poststrat.io.text import read_delimited
from poststrat.io.workbooks import read_sheets
from poststrat.table import Table

PARQUET_ROWS = 250_000


@dataclass(frozen=True)
class Opening:
    """The settings that find a table in its file. `expects` are columns that mark its header."""

    expects: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    header: Sequence[int] = ()
    cells: Mapping[str, str] = field(default_factory=dict)


def file_pieces(
    path: Path, how: Opening, needed: Callable[[str], bool] | None = None
) -> Iterator[Table]:
    """If only some columns are `needed`, others may be left out."""
    with files.explaining_damage(path):
        for file, title, part in files.opened(path, how.sheet):
            yield from _pieces(file, str(path), title, replace(how, sheet=part), needed)


def _pieces(
    file: IO[bytes], name: str, title: str, how: Opening, needed: Callable[[str], bool] | None
) -> Iterator[Table]:
    suffix = PurePath(title).suffix.lower()
    if suffix in files.PARQUET:
        yield from _parquet(file, name, needed)
    elif suffix in files.LABELLED:
        yield typed(read_labelled(file.read(), name, suffix == ".dta", how.encoding))
    elif suffix in files.R_DATA:
        for table in read_r_tables(file.read(), name, suffix == ".rds", how.sheet, how.encoding):
            yield typed(table)
    elif suffix in files.WORKBOOKS:
        for sheet, grid in read_sheets(file.read(), name, how.sheet, how.expects, suffix != ".ods"):
            yield from _below_header([grid], sheet, how)
    else:
        grids = read_delimited(file, name, how.encoding)
        yield from _below_header(grids, PurePath(title).stem, how)


def typed(table: Table) -> Table:
    """A table that came with its columns' names, as a DataFrame does."""
    rows = table.rows
    named_index = [name for name in rows.index.names if name and name not in rows.columns]
    rows = rows.reset_index(named_index) if named_index else rows
    table = replace(table, rows=rows.set_axis(range(1, len(rows) + 1)))
    return layout.named(table, list(rows.columns))


def _parquet(file: IO[bytes], name: str, needed: Callable[[str], bool] | None) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    stored, first = ParquetFile(file, buffer_size=1 << 22, pre_buffer=False), 0
    header = [n for n in stored.schema_arrow.names if not n.startswith("__index_level_")]
    # Any one column says how many rows there are.
    columns = list(filter(needed, header)) or header[:1]
    for batch in stored.iter_batches(PARQUET_ROWS, columns=columns):
        piece = typed(Table(name, batch.to_pandas(ignore_metadata=True)))
        piece.rows.index += first
        first += len(batch)
        yield replace(piece, header=tuple(map(labels.tidy, header)))


def _below_header(grids: Iterable[Table], title: str, how: Opening) -> Iterator[Table]:
    grids = iter(grids)
    if (top := next(grids, None)) is None or top.rows.empty:
        return
    header, end = layout.find_header(top, how.expects, how.header)
    cells = {name: _cell(top, place, title) for name, place in how.cells.items()}
    pieces = (
        layout.without_padding(layout.named(grid, header, how.expects))
        for grid in chain([replace(top, rows=top.rows.loc[end + 1 :])], grids)
    )
    held = next(pieces)
    for piece in pieces:
        if len(piece.rows) > layout.FOOT_ROWS:
            yield held.assigned(cells)
        held = piece if len(piece.rows) > layout.FOOT_ROWS else joined([held, piece])
    yield layout.without_footnotes(held).assigned(cells)


def _cell(grid: Table, place: str, title: str) -> str:
    """The text in a cell such as `A9`, or for `sheet`, the sheet's or the file's name."""
    if place == "sheet":
        return title
    if found := re.fullmatch(r"([A-Z]{1,2})([0-9]+)", place.upper()):
        column = sum((ord(letter) - 64) * 26**i for i, letter in enumerate(found[1][::-1])) - 1
        if text := labels.tidy(grid.rows.get(column, pd.Series()).get(int(found[2]), "")):
            return text
    raise grid.error(f"there is nothing in cell '{place}' of '{title}'", "Name a cell such as A9.")


def joined(pieces: Collection[Table]) -> Table:
    first, *rest = pieces
    if not rest:
        return first
    known = [set(piece.columns) - set(piece.doubts) for piece in pieces]
    if odd := sorted(set.union(*known) - set.intersection(*known)):
        problem = f"only some of the sheets or files that were chosen have a column '{odd[0]}'"
        raise first.error(problem, "Choose ones with the same columns.")
    return replace(
        first,
        rows=pd.concat(piece.rows for piece in pieces),
        notes=tuple(dict.fromkeys(note for piece in pieces for note in piece.notes)),
        doubts={name: doubt for piece in (*rest, first) for name, doubt in piece.doubts.items()},
    )
