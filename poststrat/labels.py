"""Labels: when two are the same, how they sort, and which is nearest to a misspelt one."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from poststrat.arrays import Ints

_Name = TypeVar("_Name")


def tidy(value: object) -> str:
    """A value as a label: `3.0` is `3`, as a number or as text, and stray white space goes."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = unicodedata.normalize("NFC", " ".join(str(value).split()))
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def key(label: object) -> str:
    """Labels with one key are one label."""
    return tidy(label).casefold()


def natural(label: str) -> tuple[list[str | int], str]:
    """Sort key that puts unit 2 before unit 10."""
    parts = re.split(r"([0-9]{1,18})", label.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], label


def encode(values: pd.Series, repeats: Ints | None = None) -> pd.Categorical:
    """Values as labels in natural order. Blanks are missing; the commonest spelling is shown.

    `repeats` says how many rows each value stands for.
    """
    codes, distinct = pd.factorize(values)
    spellings = [tidy(value) for value in distinct.tolist()]
    uses = np.bincount(codes + 1, repeats, len(spellings) + 1)[1:].tolist()
    shown: dict[str, str] = {}
    for _, spelling in sorted(zip((-n for n in uses), spellings, strict=True)):
        if spelling:
            shown.setdefault(spelling.casefold(), spelling)
    categories = sorted(shown.values(), key=natural)
    position = {label.casefold(): i for i, label in enumerate(categories)}
    recode = np.array([*(position.get(s.casefold(), -1) for s in spellings), -1])
    return pd.Categorical.from_codes(recode[codes], pd.Index(categories, dtype="str"))


def encode_columns(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({column: encode(table[column]) for column in table})


def locate(labels: Iterable[object], among: Iterable[object]) -> Ints:
    """The position of each label in `among`, or -1."""
    position = {key(label): i for i, label in enumerate(among)}
    return np.array([position.get(key(label), -1) for label in labels], dtype=np.int64)


def locate_rows(labels: pd.Categorical, among: Iterable[object]) -> Ints:
    """`locate` for a long column of few labels. Blanks give -1."""
    return np.asarray(np.append(locate(labels.categories, among), -1)[labels.codes])


def listed(names: str | Iterable[_Name] | None) -> list[str | _Name]:
    """One name, several or none, as a list."""
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def hint(label: object, among: Iterable[object]) -> str:
    """`Did you mean ...? `, or nothing if no label is near."""
    known = {key(other): other for other in among}
    near = difflib.get_close_matches(key(label), known, n=1, cutoff=0.6)
    return f"Did you mean '{known[near[0]]}'? " if near else ""


def distinct_rows(table: pd.DataFrame, columns: Sequence[str]) -> tuple[Ints, pd.DataFrame]:
    """Each row's code, and the sorted distinct combinations of `columns` that the codes index."""
    codes: Ints = np.zeros(len(table), dtype=np.int64)
    for column in columns:
        column_codes, values = pd.factorize(table[column], sort=True, use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + column_codes, sort=True)[0]
    example = np.zeros(int(codes.max(initial=-1)) + 1, dtype=np.int64)
    example[codes] = np.arange(len(table))
    return codes, table[list(columns)].iloc[example].reset_index(drop=True)
