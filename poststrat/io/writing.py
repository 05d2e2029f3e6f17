"""Write tables, whole or not at all."""

import gzip
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from poststrat.arrays import Floats
from poststrat.errors import InputError
from poststrat.labels import factorized

ROWS_AT_ONCE, DIGITS = 50_000, 12
# Text that a spreadsheet would run. It is written, and read back, behind an apostrophe.
_FORMULA = r"(?s)^('*(?:[=@\t\r]|[+-](?![0-9.]*$)))"
GUARDED = re.compile(r"'[-+=@\t\r]")


def unguard(text: pd.Series) -> pd.Series:
    guarded = text[text.str.startswith("'")]
    guarded = guarded[[re.match(_FORMULA, label) is not None for label in guarded]]
    return text.mask(text.index.isin(guarded.index), guarded.str[1:]) if len(guarded) else text


@contextmanager
def staging(beside: Path) -> Iterator[Path]:
    """A scratch folder inside `beside`, from which finished files can be renamed into place."""
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=beside, prefix=".unfinished-") as folder:
        yield Path(folder)


def write_numbers(blocks: Iterable[Floats], columns: Sequence[str], path: Path) -> None:
    """Write blocks (row, column) to one Parquet file as they come."""
    from pyarrow import parquet

    schema = pa.schema([(name, pa.float64()) for name in columns])
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for block in blocks:
            writer.write_table(pa.table(list(block.T), schema=schema))


def _numbers(values: Floats) -> Any:
    """As `%.12g` writes them. Arrow is far faster, and does those on which it is sure to agree."""
    with np.errstate(all="ignore"):
        size = np.abs(values)
        scale = 10 ** (DIGITS - np.ceil(np.log10(size)))
        plain = (size >= 1e-4) & (size < 9e9) & (np.abs(size * scale % 1 - 0.5) > 1e-3)
        text = pa.array(np.where(plain, np.round(values * scale) / scale, 0)).cast(pa.string())
    # Zeros are common, and -0 is written as 0.
    odd = ~plain & (values != 0)
    rest = [f"{number:.{DIGITS}g}" if number == number else "" for number in values[odd].tolist()]
    return pc.replace_with_mask(text, pa.array(odd), pa.array(rest, pa.string()))


def _cells(column: pd.Series, separator: str) -> Any:
    if column.dtype.kind == "f":
        return _numbers(column.to_numpy(dtype=float, na_value=np.nan))
    codes, distinct = factorized(column)
    text = list(map(str, pd.Series(distinct).astype("str")))
    if column.dtype.kind not in "iub":
        needs_quotes = re.compile(f'[{separator}"\r\n]').search
        text = [re.sub(_FORMULA, r"'\1", label) for label in text]
        text = ['"' + t.replace('"', '""') + '"' if needs_quotes(t) else t for t in text]
    return pa.array(["", *text], pa.string()).take(codes + np.int32(1))


def _write_text(parts: Iterable[pd.DataFrame], path: Path, separator: str) -> None:
    # The highest level takes several times as long, for a file a little smaller.
    with gzip.open(path, "wb", 3) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        for i, part in enumerate(parts):
            if not i:
                names = _cells(pd.Series(part.columns, dtype="str"), separator).to_pylist()
                file.write(f"{separator.join(names)}\n".encode())
            if not part.empty:
                cells = [_cells(column, separator) for _, column in part.items()]
                cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
                lines = pc.binary_join_element_wise(*cells, separator)
                file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _write_parquet(parts: Iterable[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False, nthreads=1) for part in parts)
    first = next(tables)
    labelled = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with ParquetWriter(path, first.schema, use_dictionary=labelled) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def write_table(rows: pd.DataFrame | Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write a table, or its parts as they come, as CSV, TSV or Parquet, by the ending of `path`.

    The file appears whole or not at all.
    """
    path = Path(path)
    ending = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if path.is_dir():
        raise InputError(str(path), "is a folder", "Name a file for the table.")
    if ending not in ("csv", "tsv") and path.suffix.lower() != ".parquet":
        remedy = "End the name with .csv, .csv.gz, .tsv or .parquet."
        raise InputError(str(path), "tables cannot be written in this format", remedy)
    if isinstance(rows, pd.DataFrame):
        step = len(rows) + 1 if ending == "parquet" else ROWS_AT_ONCE
        rows = [rows.iloc[first : first + step] for first in range(0, len(rows) or 1, step)]
    with staging(path.parent) as folder:
        if ending == "parquet":
            _write_parquet(rows, folder / path.name)
        else:
            _write_text(rows, folder / path.name, "\t" if ending == "tsv" else ",")
        (folder / path.name).replace(path)
