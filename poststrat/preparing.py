"""A user's table as a DataFrame, read and shaped as every command would."""

from typing import Any

import numpy as np
import pandas as pd

from poststrat.io import RecodingRules, Source, reader_for
from poststrat.matching import index_like
from poststrat.recoding import Bands
from poststrat.spec import Reading
from poststrat.table import AMOUNTS, Table


def read(source: Source, **settings: Any) -> pd.DataFrame:
    """Read a table, to see what a command would make of it or to use it elsewhere.

    Parameters
    ----------
    source : path or DataFrame
        Any file that the commands read.
    **settings
        The settings for one table, such as `sheet`, `columns`, `where`, `sum` and `stack`.

    Returns
    -------
    DataFrame
        Columns that hold only numbers are numbers, unless they are codes with leading zeros.

    Examples
    --------
    >>> wide = pd.DataFrame({"area": ["North", "South"], "Men": [5, 7], "Women": [6, 9]})
    >>> read(wide, where="area=South", stack={"sex": "Men..Women"})
        area    sex  count
    0  South    Men    7.0
    1  South  Women    9.0
    """
    table = _read(source, Reading.parse(read={"table": settings}))
    text = [name for name in table.columns if pd.api.types.is_string_dtype(table.rows[name])]
    numbers = {name: table.parsed(name) for name in text if _holds_numbers(table, name)}
    return table.assigned(numbers).rows.reset_index(drop=True)


def _holds_numbers(table: Table, name: str) -> bool:
    known, padded = np.isfinite(table.parsed(name)), table.rows[name].str.match("0[0-9]")
    return bool(known.any() and (known | table.blank(name)).all() and not padded.any())


def recode(
    table: Source,
    rules: RecodingRules | None = None,
    *,
    bands: Bands | None = None,
) -> pd.DataFrame:
    """A survey, seed, frame or table of margins with its categories renamed, merged or banded.

    Parameters
    ----------
    table : path or DataFrame
        The table to recode.
    rules : mapping, path or DataFrame, optional
        `{variable: {from: to}}`, or a table with those three columns.
    bands : mapping, optional
        `{variable: bands}`, as in `band`.

    Returns
    -------
    DataFrame
        In a table of counts, rows that become alike are added up.

    Examples
    --------
    >>> recode(pd.DataFrame({"age": [20, 25, 70], "count": [1, 2, 4]}), bands={"age": [18, 65]})
         age  count
    0  18-64    3.0
    1    65+    4.0
    """
    found = _read(table, Reading.parse(recode=rules, bands=bands))
    amounts = {own: found.counts(own) for name in AMOUNTS if (own := found.find(name))}
    rows = found.assigned(amounts).rows
    return rows.set_axis(index_like(None if amounts else table, len(rows)))


def _read(source: Source, settings: Reading) -> Table:
    with reader_for(settings, {}) as reader:
        return reader.table(source, "table")
