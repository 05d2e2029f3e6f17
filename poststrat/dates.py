"""Dates as people and spreadsheets write them."""

import numpy as np
import pandas as pd

from poststrat.arrays import Floats
from poststrat.table import Table

# Spreadsheets count days from the end of 1899. These are the years 1982 to 2064.
_SERIALS, _SERIAL_OF_1970 = (30_000, 60_000), 25_569
_NUMERIC = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})\b.*"


def read_days(table: Table, column: str, *, blanks: bool = False) -> Floats:
    """Dates as days since 1970. A column of any other numbers counts time as it stands."""
    numbers, blank = table.parsed(column), table.blank(column) & blanks
    if np.isfinite(known := numbers[~blank]).all():
        if ((known > _SERIALS[0]) & (known < _SERIALS[1])).all():
            return numbers - _SERIAL_OF_1970
        if not ((known > 19_000_101) & (known < 22_000_101)).all():
            return numbers
    codes, distinct = pd.factorize(table.rows[table.require(column)].astype("str").fillna(""))
    text = pd.Series(distinct, dtype="str").str.strip()
    if text.str.match(_NUMERIC).any():
        ways = [
            _days(text.str.replace(_NUMERIC, to, regex=True)) for to in (r"\3-\2-\1", r"\3-\1-\2")
        ]
        days, other = sorted(ways, key=lambda way: np.isnan(way).sum())
        # Only day-first dates are written with points.
        if np.isnan(days).sum() == np.isnan(other).sum():
            unsure = (np.abs(days - other) > 0) & ~text.str.match(r"[0-9]+\.").to_numpy()
            table.refuse(unsure[codes], column, "could be day or month first", "Write 2024-07-04.")
    else:
        days = _days(text)
    if (worded := np.isnan(days) & text.str.match(r".*[A-Za-z]{3}.*[0-9]{4}").to_numpy()).any():
        days[worded] = _days(text[worded], "mixed")
    bad = np.isnan(days[codes]) & ~blank
    table.refuse(bad, column, "is not a date", "Write dates as 2024-07-04.")
    return np.asarray(days[codes])


def _days(text: pd.Series, form: str = "ISO8601") -> Floats:
    dates = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    return np.array((dates - pd.Timestamp(0, tz="UTC")).dt.days, dtype=float)
