"""Numbers as people write them: `1,234.5`, `1.234,5`, `1 234`, `12%`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from poststrat.arrays import Floats

# What statistics programs write in a column of numbers where one is missing.
MISSING = ("", "na", "<na>", "n/a", "nan", "#n/a", "null", ".")

_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_SPACED = r"[+-]?[0-9]{1,3}([ '’][0-9]{3})+([.,][0-9]*)?"


class AmbiguousNumber(ValueError):
    """A column whose one mark could be a decimal or a thousands separator."""


def plain(text: pd.Series) -> Floats | None:
    """A column written as programs write numbers, read at once. Blanks are NaN."""
    values = pa.array(text)
    try:
        numbers = pc.if_else(pc.equal(values, ""), None, values).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.array(numbers.to_numpy(zero_copy_only=False))


def parse(text: pd.Series, *, comma_separated: bool = True, counts: bool = False) -> Floats:
    """Read a column of text by one convention. What is not a number becomes NaN."""
    if not pc.any(pc.match_substring_regex(pa.array(text, pa.large_string()), r"\pN")).as_py():
        return np.full(len(text), np.nan)
    text = text.str.strip()
    percent = np.zeros(len(text), dtype=bool)
    if not text.str.fullmatch(_NUMBER).all():
        text = text.str.normalize("NFKC").str.replace("−", "-")
        text = text.str.replace(r"^\(([0-9.,]+%?)\)$", r"-\1", regex=True)
        percent = text.str.endswith("%").to_numpy()
        text = text.str.removesuffix("%").str.strip()
        spaced = text.str.fullmatch(_SPACED)
        text = text.mask(spaced, text.str.replace("[ '’]", "", regex=True))
    for mark in ",.":
        if _groups_thousands(text, mark, comma_separated, counts):
            text = text.str.replace(mark, "")
    text = text.str.replace(",", ".")
    values = text.where(text.str.fullmatch(_NUMBER)).astype("float64[pyarrow]")
    return np.where(percent, 0.01, 1.0) * values.to_numpy(dtype=float, na_value=np.nan)


def _dwarfed(marked: pd.Series, text: pd.Series) -> bool:
    """Whether counts run like 870, 964, 1.020, 1.113, so that the points are hardly decimals."""
    whole = text[text.str.fullmatch("[1-9][0-9]*")].astype(float)
    small = 10 * marked.astype(float).median() < whole.median()
    return bool(len(marked) > 2 and small and 100 <= whole.max() < 1000)


def _groups_thousands(text: pd.Series, mark: str, comma_separated: bool, counts: bool) -> bool:
    other = "." if mark == "," else ","
    marked = text[text.str.contains(mark, regex=False)]
    marked = marked[marked.str.fullmatch("[-+0-9.,eE]*[0-9]")]
    grouped = rf"[+-]?[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+([{other}][0-9]*)?"
    if marked.empty or not marked.str.fullmatch(grouped).all():
        return False
    if text.str.contains(rf"[0-9][{other}][0-9]|[{mark}][0-9]{{3}}[{mark}]").any():
        return True
    if comma_separated and mark == "." and counts and _dwarfed(marked, text):
        raise AmbiguousNumber(marked.iloc[0])
    if comma_separated:
        return mark == ","
    if text.str.fullmatch("[0-9]{4,}").any():
        return False
    # Fractional counts would not leave the small values whole.
    if counts and text.str.fullmatch("[1-9][0-9]{0,2}").any():
        return True
    raise AmbiguousNumber(marked.iloc[0])
