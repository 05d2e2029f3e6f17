"""Read a table that may not fit in memory."""

import io
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from poststrat.errors import InputError
from poststrat.io.reading import (
    EXCEL_SUFFIXES,
    PARQUET_SUFFIXES,
    STATISTICS_SUFFIXES,
    TOP_ROWS,
    Source,
    below_header,
    decode,
    explaining_damage,
    numbered,
    read_bytes,
    read_table,
    split_text,
    without_padding,
)
from poststrat.io.writing import unguard
from poststrat.table import Table

# A streamed file's encoding is judged from this much of it, and it is parsed in blocks this long.
BLOCK_BYTES = 1 << 22


def read_chunks(
    source: Source,
    role: str,
    expects: Sequence[str],
    columns: Mapping[str, str] | None,
    rows: int,
) -> Iterator[Table]:
    """`read_table`, about `rows` rows at a time. Only text and Parquet are truly streamed."""
    whole = (*EXCEL_SUFFIXES, *STATISTICS_SUFFIXES)
    in_memory = isinstance(source, pd.DataFrame)
    if isinstance(source, pd.DataFrame):
        source = Table(f"the {role} table", numbered(source))
    elif not isinstance(source, Table) and Path(source).suffix.lower() in whole:
        source = read_table(source, role, [*expects, *(columns or {}).values()])
    if isinstance(source, Table):
        name, everything = source.name, source.rows
        starts = range(0, len(everything), rows)
        chunks = (replace(source, rows=everything.iloc[i : i + rows]) for i in starts)
    else:
        name = str(source)
        chunks = _stream(Path(source), [*expects, *(columns or {}).values()], rows)
    # Only text and sheets have padding. Elsewhere, a row of blanks is a row.
    keep = in_memory or Path(name).suffix.lower() in PARQUET_SUFFIXES
    tidied = (chunk for chunk in map(partial(_tidied, keep=keep), chunks) if len(chunk.rows))
    if (first := next(tidied, None)) is None:
        raise InputError(name, "there are no rows of data", "Give a header row with data below it.")
    return (chunk.renamed(columns or {}) for chunk in chain([first], tidied))


def _tidied(chunk: Table, keep: bool) -> Table:
    tidy = without_padding(chunk)
    restore = keep and len(tidy.rows) < len(chunk.rows)
    return replace(tidy, rows=tidy.rows.reindex(chunk.rows.index)) if restore else tidy


def _stream(path: Path, expects: Sequence[str], rows: int) -> Generator[Table, None, None]:
    import pyarrow as pa
    from pyarrow import parquet

    read_bytes(path, 0)
    with explaining_damage(path):
        names, separator, first = None, ",", 1
        if path.suffix.lower() in PARQUET_SUFFIXES:
            batches = parquet.ParquetFile(path, buffer_size=BLOCK_BYTES).iter_batches(rows)
        else:
            batches, names, separator, first = _text_batches(path, expects)
        held = []
        for batch in chain(batches, [None]):
            held += [] if batch is None else [batch]
            if held and (batch is None or sum(map(len, held)) >= rows):
                grid, held = numbered(pa.Table.from_batches(held).to_pandas()), []
                if names is not None:
                    grid = grid.apply(unguard).set_axis(names, axis=1)
                grid.index += first - 1
                first += len(grid)
                yield Table(str(path), grid, comma_separated=separator == ",")


def _text_batches(path: Path, expects: Sequence[str]) -> tuple[Any, list[str], str, int]:
    """Batches of text, the header, the separator and the number of the first row below it."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    with pa.input_stream(path) as file:
        start = file.read(BLOCK_BYTES)
    # Ending on a whole line, of an even number of bytes, cuts no character in two.
    ends = (end.end() for end in re.finditer(b"\n\0?", start[-100_000:]))
    cut = max(ends, default=100_000) - 100_000 if len(start) == BLOCK_BYTES else 0
    decoded = decode(start[: len(start) + cut])
    lines = io.StringIO(str(decoded), newline="")
    grid, separator = split_text("".join(islice(lines, 4 * TOP_ROWS)))
    top = below_header(grid, expects)
    first, numbers = len(grid) - len(top) + 1, [str(i) for i in range(top.shape[1])]
    encoding = "utf8" if "utf_8" in decoded.could_be_from_charset else decoded.encoding
    batches = arrow_csv.open_csv(
        pa.input_stream(path),
        arrow_csv.ReadOptions(
            skip_rows=first - 1, column_names=numbers, encoding=encoding, block_size=BLOCK_BYTES
        ),
        arrow_csv.ParseOptions(
            separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {separator}") else "skip",
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.large_string())),
    )
    return batches, list(top.columns), separator, first
