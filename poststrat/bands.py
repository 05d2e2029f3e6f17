"""Ages and other numbers in bands: `37`, `18-29`, `18 to 24 years`, `65+`, `Under 18`."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Ints
from poststrat.errors import InputError, listing

_NUMBER = r"([0-9]+(?:\.[0-9]+)?)"
_FILLER = r"\b(?:aged?|years?|yrs?|old|between|from|per|a|year|month|week|usd|eur|gbp)\b|[\s$£€¥₹]"
_GROUPED = r"(?<![0-9.,])[1-9][0-9]{0,2}(?:[,.' ][0-9]{3})+(?![0-9])"
_MULTIPLES = {"k": 1e3, "m": 1e6, "million": 1e6}


def plain_numbers(label: object) -> str:
    """A label with `$1,000`, `1.000 €` and `1k` all written `1000`."""
    text = re.sub(_GROUPED, lambda found: re.sub(r"\D", "", found[0]), labels.key(label))
    # In 10-20k, the k is of both.
    text = re.sub(r"\b([0-9]{1,2})(\s*-\s*\D?[0-9]{1,3}k\b)", r"\1k\2", text)
    return re.sub(
        rf"{_NUMBER} ?(k|m|million)\b", lambda m: f"{float(m[1]) * _MULTIPLES[m[2]]:.0f}", text
    )


def span(label: object) -> tuple[float, float] | None:
    """The least and the greatest whole number that a label covers, if it is a number or a band."""
    text = re.sub(_FILLER, "", plain_numbers(label))
    if found := re.fullmatch(rf"{_NUMBER}(?:(?:-|–|to){_NUMBER})?", text):
        return float(found[1]) // 1, float(found[2] or found[1]) // 1
    if found := re.fullmatch(
        rf"{_NUMBER}(?:\+|plus|-inf|(?:and|or)(?:over|older|more|above|up))", text
    ):
        return float(found[1]) // 1, math.inf
    if found := re.fullmatch(rf"{_NUMBER}(?:and|or)(?:under|younger|less|below|fewer)", text):
        return -math.inf, float(found[1]) // 1
    if found := re.fullmatch(rf"(?:upto|<=|≤){_NUMBER}", text):
        return -math.inf, float(found[1]) // 1
    if found := re.fullmatch(rf"(over|above|morethan|>|>=|≥){_NUMBER}", text):
        return float(found[2]) // 1 + (found[1] not in (">=", "≥")), math.inf
    if found := re.fullmatch(rf"(?:under|below|<|lessthan){_NUMBER}", text):
        return -math.inf, math.ceil(float(found[1])) - 1
    return None


def locate_bands(values: Iterable[object], bands: Iterable[object]) -> Ints:
    """The position of the one band that holds the whole of each value, or -1."""
    inner, outer = (
        np.array([span(label) or (np.nan, np.nan) for label in side]).reshape(-1, 2)
        for side in (values, bands)
    )
    holds = (outer[:, 0] <= inner[:, :1]) & (inner[:, 1:] <= outer[:, 1])
    return np.where(holds.sum(axis=1) == 1, holds.argmax(axis=1), -1)


def band(values: Iterable[Any], bands: Iterable[Any]) -> pd.Series:
    """Put numbers, or narrower bands, into `bands`. Blanks stay blank.

    Parameters
    ----------
    values
        Numbers, or labels such as `18-24`.
    bands
        Labels, such as a frame's column, or where each starts: `[18, 30, 65]` gives `18-29`,
        `30-64` and `65+`.

    Returns
    -------
    Series

    Examples
    --------
    >>> ages = band(pd.Series([19, 47, 80]), [18, 30, 65])
    """
    series = values if isinstance(values, pd.Series) else pd.Series(list(values))
    source, names = str(series.name or "the values"), list(dict.fromkeys(map(labels.tidy, bands)))
    if not names or not all(map(span, names)):
        remedy = "Give labels such as 18-29 and 65+, or whole numbers at which the bands start."
        raise InputError(source, f"{listing(names, 12) or 'nothing'} are not bands", remedy)
    if all(name.isdecimal() for name in names):
        starts = sorted(map(int, names))
        names = [*(f"{a}-{b - 1}" for a, b in pairwise(starts)), f"{starts[-1]}+"]
    names, held = sorted(names, key=labels.natural), labels.encode(series)
    found = locate_bands(held.categories, names)
    if stray := held.categories[found < 0].tolist():
        problem = f"{listing(stray)} does not lie within one of the bands {listing(names, 12)}"
        raise InputError(source, problem, "Change the bands, or recode or delete those rows.")
    banded = pd.Categorical.from_codes(np.append(found, -1)[held.codes], pd.Index(names))
    return pd.Series(banded, index=series.index, name=series.name)
