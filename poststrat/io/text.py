"""Split delimited text into cells, a block at a time."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from poststrat.errors import InputError
from poststrat.io.files import decoded
from poststrat.io.layout import TOP_ROWS
from poststrat.io.writing import GUARDED, unguard
from poststrat.table import Table

SEPARATORS = ",;\t|"
BLOCK_BYTES = 1 << 22
# No value is this long, so a quote that is still open after it was never meant to open one.
LONGEST_VALUE = 100_000
# A row that is added to each block. It is swallowed if the block ends inside quotes.
_END = "\x1e"


def read_delimited(file: IO[bytes], name: str, encoding: str | None) -> Iterator[Table]:
    """Grids of text, whose rows are numbered from the top of the file."""
    separator, width, first = "", 0, 1
    held, notes, blocks = "", tuple[str, ...](), iter(lambda: file.read(BLOCK_BYTES), b"")
    texts = decoded((block + file.readline() for block in blocks), encoding)
    ahead = next(texts, None)
    while ahead:
        (text, found), ahead = ahead, next(texts, None)
        if not encoding and not found.lower().startswith(("ascii", "utf")):
            notes = (f"{name}: read as {found}. If its letters look wrong, give --encoding.",)
        text = held + text
        end = text.rfind("\n") + 1 if ahead else len(text)
        text, held = text[:end], text[end:]
        if not (separator or text.strip()):
            held = text + held
            continue
        if not separator:
            separator, width = _dialect(text)
        cells, closed = _split(text, separator, width)
        if not closed:
            if not ahead or max(len(c[-1].as_py()) for c in cells.columns) > LONGEST_VALUE:
                raise _stray_quote(name, first + len(cells) - 1)
            held = text + held
            continue
        runs_over = '"' in text and text.count("\n") + (not text.endswith("\n")) != len(cells)
        if runs_over and (row := _swallowing(cells, separator, width)) is not None:
            raise _stray_quote(name, first + row)
        grid = cells.to_pandas().set_axis(range(cells.num_columns), axis=1)
        grid.index += first
        first += len(grid)
        grid = grid.apply(unguard) if GUARDED.search(text) else grid
        yield Table(name, grid, comma_separated=separator == ",", notes=notes)


def _dialect(text: str) -> tuple[str, int]:
    """The separator that splits the most lines alike, and into how many values."""
    top = list(islice(filter(str.strip, io.StringIO(text[:500_000], newline=None)), TOP_ROWS))

    def regularity(mark: str) -> tuple[int, int]:
        splits = Counter(len(next(csv.reader([line], delimiter=mark))) for line in top)
        return max(((n, width) for width, n in splits.items() if width > 1), default=(0, 1))

    separator = max(SEPARATORS, key=regularity)
    return separator, regularity(separator)[1]


def _split(text: str, separator: str, width: int) -> tuple[Any, bool]:
    """An Arrow table of the values, and whether every quote was closed."""
    text += "\n" * (not text.endswith("\n")) + _END + separator * (width - 1) + "\n"
    cells = _even_rows(text, separator, width) or _any_rows(text, separator)
    closed = cells.column(0)[-1].as_py() == _END
    return cells.slice(0, len(cells) - closed), closed


def _even_rows(text: str, separator: str, width: int) -> Any:
    """Arrow is ten times as fast, but takes no ragged rows, nor spaces before quotes."""
    if '"' in text and f'{separator} "' in text:
        return None
    names, raw = [str(i) for i in range(width)], text.encode()
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(raw),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(raw) + 1),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            # Arrow's own allocator claims far more memory than it uses, which takes time.
            pa.system_memory_pool(),
        )
    except pa.ArrowInvalid:
        return None


def _any_rows(text: str, separator: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
    columns = zip_longest(*rows, fillvalue="")
    return pa.table({str(i): pa.array(c, pa.large_string()) for i, c in enumerate(columns)})


def _swallowing(cells: Any, separator: str, width: int) -> int | None:
    """The first row with a value that runs over lines and holds a row's worth of separators."""
    for column in cells.columns:
        broken = np.flatnonzero(pc.match_substring(column, "\n"))
        # In prose, a space follows a comma.
        marks = pc.count_substring_regex(column.take(broken), f"[{separator}][^ ]")
        if len(rows := broken[np.asarray(marks) >= max(width // 2, 2)]):
            return int(rows[0])
    return None


def _stray_quote(name: str, row: int) -> InputError:
    problem = f"a quote that opens in row {row} runs on into the rows below it"
    return InputError(name, problem, 'Close it or delete it. Inside quotes, write a quote as "".')
