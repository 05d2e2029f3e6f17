"""Read a whole table, however it was saved."""

import csv
import gzip
import hashlib
import io
import os
import re
import tarfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Bools
from poststrat.errors import InputError, listing
from poststrat.io.writing import unguard
from poststrat.table import Table

Source = str | os.PathLike[str] | pd.DataFrame | Table

SEPARATORS = ",;\t|"
# A header further down than this is not looked for.
TOP_ROWS = 50
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
STATISTICS_SUFFIXES = (".dta", ".sav", ".zsav")


def read_table(
    source: Source,
    role: str,
    expects: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> Table:
    """Read a file or wrap a DataFrame.

    `role` names a DataFrame in messages. `expects` are columns by which the header is told from
    a title above it. `columns` maps standard column names to the user's own.
    """
    if isinstance(source, Table):
        return source.renamed(columns or {})
    if isinstance(source, pd.DataFrame):
        rows = numbered(source)
        digest = hashlib.sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes())
        table = Table(f"the {role} table", rows, digest.hexdigest())
    else:
        table = _read_file(Path(source), [*expects, *(columns or {}).values()])
    table = without_padding(table)
    if table.rows.empty:
        raise table.error("there are no rows of data", "Give a header row with data below it.")
    return table.without_footnotes().without_total_row().renamed(columns or {})


def digest(path: Path) -> str:
    read_bytes(path, 0)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def numbered(rows: pd.DataFrame) -> pd.DataFrame:
    named_index = [name for name in rows.index.names if name and name not in rows.columns]
    rows = rows.reset_index(named_index) if named_index else rows
    return rows.set_axis(range(1, len(rows) + 1))


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        siblings = [p.name for p in path.parent.glob("*")] if not path.exists() else []
        remedy = f"{labels.hint(path.name, siblings)}Check the path."
        raise InputError(str(path), f"cannot be opened ({error.strerror})", remedy) from None


def read_r_objects(path: Path) -> dict[str, object]:
    """The objects in an .RData file, or in all those of an R package's .tar.gz."""
    import rdata

    raw = read_bytes(path)
    try:
        files = [raw]
        if path.name.endswith(".tar.gz"):
            with tarfile.open(fileobj=io.BytesIO(raw)) as archive:
                members = (archive.extractfile(m) for m in archive if m.name.endswith(".RData"))
                files = [member.read() for member in members if member]
        # rdata warns of each class that it reads as the class's parent, tibbles among them.
        with warnings.catch_warnings(action="ignore"):
            read = [rdata.read_rda(io.BytesIO(file)) for file in files]
    except Exception as error:
        remedy = "Give an .RData file, or an R package's .tar.gz."
        raise InputError(str(path), f"cannot be read as R data ({error})", remedy) from None
    return {str(name): value for objects in read for name, value in objects.items()}


def _read_file(path: Path, expects: Sequence[str]) -> Table:
    raw = read_bytes(path)
    suffix, separator, notes = path.suffix.lower(), ",", list[str]()
    with explaining_damage(path):
        if suffix in PARQUET_SUFFIXES:
            rows = numbered(pd.read_parquet(io.BytesIO(raw)))
        elif suffix in STATISTICS_SUFFIXES:
            import pyreadstat

            read = pyreadstat.read_dta if suffix == ".dta" else pyreadstat.read_sav
            rows = numbered(read(path, apply_value_formats=True, formats_as_category=False)[0])
        elif suffix in EXCEL_SUFFIXES:
            rows, name = _read_workbook(raw, expects, merges=suffix != ".ods")
            notes += [f"{path}: of its sheets, '{name}' was read."] if name else []
        else:
            text = read_text(gzip.decompress(raw) if suffix == ".gz" else raw)
            grid, separator = split_text(text)
            rows = below_header(grid, expects)
    return Table(str(path), rows, hashlib.sha256(raw).hexdigest(), separator == ",", tuple(notes))


def _read_workbook(raw: bytes, expects: Sequence[str], merges: bool) -> tuple[pd.DataFrame, str]:
    """The first sheet with the most expected columns, and its name if there are several."""
    book: Any = pd.ExcelFile(io.BytesIO(raw), engine="calamine")
    wanted, sheets = {labels.key(column) for column in expects}, []
    for name in book.sheet_names:
        grid = pd.read_excel(book, name, header=None, dtype=str, na_filter=False)
        if grid.empty:
            continue
        if merges and grid.eq("").any(axis=None):
            _unmerge(
                grid, book.book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
            )
        rows = below_header(grid, expects)
        found = len(wanted & set(map(labels.key, rows.columns)))
        sheets.append((found, rows, name if len(book.sheet_names) > 1 else ""))
        if found == len(wanted):
            break
    if not sheets:
        raise ValueError("it is empty")
    return max(sheets, key=lambda sheet: sheet[0])[1:]


def _unmerge(grid: pd.DataFrame, ranges: Iterable[Any]) -> None:
    """A label that is merged down several rows is stored only in the first."""
    for (top, left), (bottom, right) in ranges:
        if left == right < grid.shape[1] and top < len(grid):
            label = str(grid.iat[top, left])
            # Further right, a merged number is one count, not the code of a place.
            if left < 2 or not label[:1].isdigit():
                grid.iloc[top : bottom + 1, left] = label


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    # Each format's library has exceptions of its own for a damaged file.
    except Exception as error:
        problem = f"cannot be read as a table ({str(error).strip().rstrip('.')})"
        remedy = "Check that its name ends as its format does, and that its rows are equally long."
        raise InputError(str(path), problem, remedy) from None


def read_text(raw: bytes) -> str:
    """Bytes as text, in any encoding that spreadsheets and editors save by default."""
    return str(decode(raw))


def decode(raw: bytes) -> Any:
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(raw, cp_isolation=encodings, threshold=100, language_threshold=1)
    if not matches:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    # Text that is valid UTF-8 is UTF-8, however odd its symbols look to the detector.
    return min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset)


def split_text(text: str) -> tuple[pd.DataFrame, str]:
    top = [line for line in text[:500_000].splitlines() if line.strip()][:TOP_ROWS]
    if not top:
        raise ValueError("it is empty")
    widths = {mark: [len(row) for row in csv.reader(top, delimiter=mark)] for mark in SEPARATORS}

    def regularity(mark: str) -> tuple[int, int]:
        splits = Counter(width for width in widths[mark] if width > 1)
        return max(((lines, width) for width, lines in splits.items()), default=(0, 0))

    separator = max(SEPARATORS, key=regularity)
    grid = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        names=range(max(widths[separator])),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=separator != "\t",
    ).fillna("")
    if "'" in text:
        grid = grid.apply(unguard)
    return grid, separator


def below_header(grid: pd.DataFrame, expects: Sequence[str]) -> pd.DataFrame:
    top = [[labels.key(cell) for cell in row] for row in grid.head(TOP_ROWS).to_numpy().tolist()]
    wanted = {labels.key(column) for column in expects}
    filled = [sum(map(bool, row)) for row in top]
    # An unnamed column of row numbers leaves the header one short of the rows below it.
    full = max(max(filled) - 1, min(2, max(filled)))
    header = max(range(len(top)), key=lambda i: (len(wanted & set(top[i])), filled[i] >= full))
    rows = grid.iloc[header + 1 :].set_axis(grid.iloc[header].tolist(), axis=1)
    return rows.set_axis(range(header + 2, len(grid) + 1))


def without_padding(table: Table) -> Table:
    """Drop empty rows, repeated headers, and unnamed columns that are empty or number the rows."""
    names = [re.sub(r"^Unnamed: \d+$", "", labels.tidy(name)) for name in table.rows.columns]
    rows = table.rows.set_axis(range(len(names)), axis=1)
    empty = np.ones(len(rows), dtype=bool)
    for column in rows:
        if empty.any():
            empty &= _blank(rows[column])
    empty |= _headers(rows, names)
    rows = rows[~empty] if empty.any() else rows
    for i in (i for i, name in enumerate(names) if not name and not _blank(rows[i]).all()):
        if i > 0 or not (rows[i].is_unique and rows[i].astype("str").str.isdigit().all()):
            raise table.error(
                f"column {i + 1} has values but no name (row {rows.index[~_blank(rows[i])][0]})",
                "Name it in the header, or put quotes around values that contain the separator.",
            )
    named = {i: name for i, name in enumerate(names) if name}
    uses = Counter(map(labels.key, named.values()))
    if repeated := sorted({name for name in named.values() if uses[labels.key(name)] > 1}):
        raise table.error(f"two columns are called {listing(repeated)}", "Rename or delete one.")
    rows = rows[list(named)].set_axis(list(named.values()), axis=1)
    return replace(table, rows=rows)


def _headers(rows: pd.DataFrame, names: list[str]) -> Bools:
    """Files that were joined end to end repeat their header."""
    same = np.full(len(rows), len(names) > 1)
    for column, name in enumerate(names):
        if same.any():
            same &= (
                pd.api.types.is_string_dtype(rows[column].dtype)
                and rows[column].isin([name]).to_numpy()
            )
    return same


def _blank(values: pd.Series) -> Bools:
    blank = values.isna()
    if not pd.api.types.is_numeric_dtype(values):
        blank |= values.astype("str").str.strip().eq("")
    return blank.to_numpy()


def read_numbers(path: Path) -> pd.DataFrame:
    """What `write_numbers` wrote."""
    with explaining_damage(path):
        return pd.read_parquet(path)
