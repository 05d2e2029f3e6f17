"""Read a table that may not fit in memory."""

import io
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels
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
_READ_WHOLE = (*EXCEL_SUFFIXES, *STATISTICS_SUFFIXES)

# From a header to the names of the columns to keep, by position.
_Choose = Callable[[Sequence[object]], dict[int, str]]


def read_chunks(
    source: Source,
    role: str,
    required: Sequence[str],
    optional: Sequence[str],
    columns: Mapping[str, str] | None,
    rows: int,
    *,
    every: bool = False,
) -> Iterator[Table]:
    """The named columns, or `every` one, about `rows` rows at a time. Text and Parquet stream."""
    columns = columns or {}
    expects = [*required, *optional, *columns.values()]
    keys = {labels.key(name) for name in expects}

    def choose(table: str, header: Sequence[object]) -> dict[int, str]:
        empty = without_padding(Table(table, pd.DataFrame(columns=list(header)))).renamed(columns)
        for name in required:
            empty.require(name)
        named = {i: name for i, name in enumerate(map(labels.tidy, header)) if name}
        chosen = {i: name for i, name in named.items() if every or labels.key(name) in keys}
        # Any one column says how many rows there are.
        return chosen or {0: labels.tidy(header[0])}

    if isinstance(source, pd.DataFrame):
        source = Table(f"the {role} table", numbered(source))
    elif not isinstance(source, Table) and Path(source).suffix.lower() in _READ_WHOLE:
        source = read_table(source, role, expects)
    if isinstance(source, Table):
        name, chosen = source.name, choose(source.name, source.columns)
        everything = source.rows.iloc[:, list(chosen)].set_axis(list(chosen.values()), axis=1)
        starts = range(0, len(everything), rows)
        chunks = (replace(source, rows=everything.iloc[i : i + rows]) for i in starts)
    else:
        name = str(source)
        chunks = _stream(Path(source), expects, partial(choose, name), rows)
    if (first := next(chunks, None)) is None:
        raise InputError(name, "there are no rows of data", "Give a header row with data below it.")
    return (chunk.renamed(columns) for chunk in chain([first], chunks))


def _stream(
    path: Path, expects: Sequence[str], choose: _Choose, rows: int
) -> Generator[Table, None, None]:
    import pyarrow as pa
    from pyarrow import parquet

    read_bytes(path, 0)
    with explaining_damage(path):
        if is_text := path.suffix.lower() not in PARQUET_SUFFIXES:
            batches, chosen, separator, first = _text_batches(path, expects, choose)
        else:
            file = parquet.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False)
            header, separator, first = file.schema_arrow.names, ",", 1
            chosen = choose(header)
            batches = file.iter_batches(rows, columns=[header[i] for i in chosen])
        held = []
        for batch in chain(batches, [None]):
            held += [batch] if batch else []
            if held and (batch is None or sum(map(len, held)) >= rows):
                grid, held = pa.Table.from_batches(held).to_pandas(ignore_metadata=True), []
                grid = (grid.apply(unguard) if is_text else grid).set_axis(chosen.values(), axis=1)
                grid.index += first
                first += len(grid)
                yield Table(str(path), grid, comma_separated=separator == ",")


def _text_batches(
    path: Path, expects: Sequence[str], choose: _Choose
) -> tuple[Iterator[Any], dict[int, str], str, int]:
    """Batches of text, their columns, the separator and the number of the first row of data."""
    import pyarrow as pa
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    with pa.input_stream(path) as file:
        start = file.read(BLOCK_BYTES)
    # An even number of bytes that ends in ASCII cuts no character in two.
    ends = (end for end in range(len(start), 0, -2) if start[end - 1] < 0x80)
    decoded = decode(start[: next(ends, 0)] if len(start) == BLOCK_BYTES else start)
    lines = io.StringIO(str(decoded), newline="")
    grid, separator = split_text("".join(islice(lines, 4 * TOP_ROWS)))
    top = below_header(grid, expects)
    chosen = choose(list(top.columns))
    first, numbers = len(grid) - len(top) + 1, [str(i) for i in range(top.shape[1])]
    encoding = "utf8" if "utf_8" in decoded.could_be_from_charset else decoded.encoding
    # As bytes, other columns cannot fail on an encoding that the top of the file did not show.
    kinds = {n: pa.large_string() if int(n) in chosen else pa.binary() for n in numbers}
    batches = arrow_csv.open_csv(
        pa.input_stream(path),
        arrow_csv.ReadOptions(
            skip_rows=first - 1, column_names=numbers, encoding=encoding, block_size=BLOCK_BYTES
        ),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {separator}") else "skip",
        ),
        arrow_csv.ConvertOptions(column_types=kinds),
    )

    def without_empty_rows(batch: Any) -> Any:
        filled = np.zeros(len(batch), dtype=bool)
        for column in (column for column in batch.columns if not filled.all()):
            filled |= np.asarray(compute.match_substring_regex(column, r"\S"))
        kept = batch.select(list(chosen))
        return kept if filled.all() else kept.filter(filled)

    return map(without_empty_rows, batches), chosen, separator, first
