"""Write tables, whole or not at all."""

import gzip
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poststrat.arrays import Floats
from poststrat.errors import InputError

ROWS_AT_ONCE = 100_000
# Text that a spreadsheet would run. It is written, and read back, behind an apostrophe.
_FORMULA = r"(?s)^('*(?:[=@\t\r]|[+-](?![0-9.]*$)))"


def guard(text: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(text.astype("str").fillna(""))
    guarded = [re.sub(_FORMULA, r"'\1", label) for label in distinct]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(guarded)), index=text.index)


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
    import pyarrow as pa
    from pyarrow import parquet

    schema = pa.schema([(name, pa.float64()) for name in columns])
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for block in blocks:
            writer.write_table(pa.table(list(block.T), schema=schema))


def _cells(column: pd.Series, separator: str) -> list[str]:
    if column.dtype.kind == "f":
        numbers = column.to_numpy(dtype=float, na_value=np.nan).tolist()
        return [f"{number:.12g}" if number == number else "" for number in numbers]
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct).astype("str")
    if column.dtype.kind not in "iub":
        text = guard(text).astype("str")
        quoted = '"' + text.str.replace('"', '""') + '"'
        text = text.mask(text.str.contains(f'[{separator}"\r\n]'), quoted)
    return list(np.array([*text, ""], dtype=object)[codes].tolist())


def _write_text(rows: pd.DataFrame, path: Path, separator: str) -> None:
    """Several times as fast as `to_csv` with a float format."""
    opened: Any = partial(gzip.open, compresslevel=3) if path.suffix.lower() == ".gz" else open
    with opened(path, "wt", encoding="utf-8", newline="") as file:
        file.write(separator.join(_cells(pd.Series(rows.columns, dtype="str"), separator)) + "\n")
        for first in range(0, len(rows), ROWS_AT_ONCE):
            part = rows.iloc[first : first + ROWS_AT_ONCE]
            columns = [_cells(column, separator) for _, column in part.items()]
            file.write("\n".join(map(separator.join, zip(*columns, strict=True))) + "\n")


def write_table(rows: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV, TSV or Parquet, by the ending of `path`. The file appears whole or not at all."""
    path = Path(path)
    ending = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if path.is_dir():
        raise InputError(str(path), "is a folder", "Name a file for the table.")
    if ending not in ("csv", "tsv") and path.suffix.lower() != ".parquet":
        remedy = "End the name with .csv, .csv.gz, .tsv or .parquet."
        raise InputError(str(path), "tables cannot be written in this format", remedy)
    with staging(path.parent) as folder:
        if ending == "parquet":
            rows.to_parquet(folder / path.name, index=False)
        else:
            _write_text(rows, folder / path.name, "\t" if ending == "tsv" else ",")
        (folder / path.name).replace(path)
