"""Write a frame a few areas at a time, so that its long table is never held whole."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from poststrat.arrays import Floats, Ints
from poststrat.io.writing import guard, staging, write_table

ROWS_AT_ONCE = 25_000
DIGITS = 12
# The highest level takes several times as long, for a file a little smaller.
GZIP_LEVEL = 3


def write_frame(areas: pd.DataFrame, cells: pd.DataFrame, counts: Floats, path: Path) -> None:
    """The file that `write_table` would make of the long table."""
    ending = re.search(r"\.(?:([ct])sv(?:\.gz)?|parquet)$", path.name.lower())
    if not ending or path.is_dir():
        # It explains why not.
        return write_table(areas, path)
    with staging(path.parent) as folder:
        if ending[1]:
            _write_text(areas, cells, counts, folder / path.name, "," if ending[1] == "c" else "\t")
        else:
            _write_parquet(areas, cells, counts, folder / path.name)
        (folder / path.name).replace(path)


def _parts(counts: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
    """The area, cell and count of each row."""
    flat = counts.ravel()
    for first in range(0, len(flat), ROWS_AT_ONCE):
        values = flat[first : first + ROWS_AT_ONCE]
        area, cell = np.divmod(np.arange(first, first + len(values)), counts.shape[1])
        yield area, cell, values


def _write_parquet(areas: pd.DataFrame, cells: pd.DataFrame, counts: Floats, path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    outer, inner = (
        pa.Table.from_pandas(t, preserve_index=False, nthreads=1) for t in (areas, cells)
    )
    schema = pa.schema([*outer.schema, *inner.schema, ("count", pa.float64())])
    with ParquetWriter(path, schema, use_dictionary=schema.names[:-1]) as writer:
        for area, cell, values in _parts(counts):
            columns = [*outer.take(area).columns, *inner.take(cell).columns, values]
            writer.write_table(pa.table(columns, schema=schema))


def _write_text(
    areas: pd.DataFrame, cells: pd.DataFrame, counts: Floats, path: Path, separator: str
) -> None:
    header = _lines(pd.DataFrame([[*areas.columns, *cells.columns]]), separator)[0].as_py()
    outer, inner = _lines(areas, separator), _lines(cells, separator)
    with (
        gzip.open(path, "wb", GZIP_LEVEL)
        if path.suffix.lower() == ".gz"
        else path.open("wb") as file
    ):
        file.write(f"{header}count\n".encode())
        for area, cell, values in _parts(counts):
            scale = 10 ** (DIGITS - np.ceil(np.log10(np.maximum(values, 1e-200))))
            numbers = pa.array(np.round(values * scale) / scale).cast(pa.string())
            lines = pc.binary_join_element_wise(
                outer.take(area), inner.take(cell), numbers, "\n", ""
            )
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _lines(rows: pd.DataFrame, separator: str) -> Any:
    """Each row as guarded and quoted text, up to the separator that follows it."""
    text = rows.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else guard(c))
    # A label may hold a line break, so a character that none holds ends each row.
    joined = text.to_csv(sep=separator, header=False, index=False, lineterminator="\n\0")
    return pa.array([line and line + separator for line in joined.split("\n\0")[:-1]], pa.string())
