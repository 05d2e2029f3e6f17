"""Labels: when two are the same, how they sort, and which is nearest to a misspelt one."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from poststrat.arrays import Bools, Ints
from poststrat.errors import InputError, listing

# The same labels come up again and again, in every column of areas. So many are remembered.
MOST_REMEMBERED = 50_000
_NUMBER = re.compile("([0-9]{1,18})")
_Name = TypeVar("_Name")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
# What word processors make of apostrophes, quotes and hyphens.
_TYPOGRAPHIC = str.maketrans(
    "\u2018\u2019\u02bc\u201c\u201d\u2010\u2011\u2013\u2014", "'''\"\"----"
)


def tidy(value: object) -> str:
    """A value as a label: `3.0` is `3`, as a number or as text, and stray white space goes."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = str(value)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    text = " ".join(text.split())
    # This is how a CSV file asks a spreadsheet to keep leading zeros.
    if text.startswith('="') and text.endswith('"') and len(text) > 2:
        return text[2:-1]
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def key(label: object) -> str:
    """Labels with one key are one label."""
    return _key_of_text(label) if type(label) is str else _folded(tidy(label))


@lru_cache(MOST_REMEMBERED)
def _key_of_text(text: str) -> str:
    return _folded(tidy(text))


def _folded(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHIC)
    return (text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text).casefold()


def natural(label: str) -> tuple[list[str | int], str]:
    """Sort key that puts unit 2 before unit 10."""
    parts = _NUMBER.split(label.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, label


def encode(values: pd.Series, repeats: Ints | None = None) -> pd.Categorical:
    """Values as labels in natural order. Blanks are missing; the commonest spelling is shown.

    `repeats` says how many rows each value stands for.
    """
    codes, distinct = factorized(values)
    uses = np.bincount(codes + np.intp(1), repeats, len(distinct) + 1)[1:]
    used = np.flatnonzero(uses) if repeats is None else np.arange(len(uses))
    text = distinct[used].tolist()
    spellings = tuple(text if distinct.dtype == "str" else map(tidy, text))
    arrange = _arranged if len(used) <= MOST_REMEMBERED else _arranged.__wrapped__
    kind, positions, merges = arrange(spellings)
    if merges:
        kind, positions, _ = _arranged.__wrapped__(spellings, uses[used].tolist())
    recode = np.full(len(distinct) + 1, -1)
    recode[used] = positions
    if not np.array_equal(recode[:-1], np.arange(len(distinct))):
        codes = recode[codes]
    return pd.Categorical.from_codes(codes, dtype=kind, validate=False)


@lru_cache(maxsize=64)
def _arranged(
    values: tuple[str, ...], uses: Sequence[float] = ()
) -> tuple[pd.CategoricalDtype, list[int], bool]:
    """The labels in order, each value's position, and whether any has several spellings."""
    spellings = list(map(tidy, values))
    keys = list(map(_folded, spellings))
    ranked = sorted(zip((-n for n in uses or [0] * len(values)), spellings, keys, strict=True))
    shown = {key: spelling for _, spelling, key in reversed(ranked) if spelling}
    position = {key: i for i, key in enumerate(sorted(shown, key=lambda k: natural(shown[k])))}
    categories, positions = [shown[key] for key in position], [position.get(k, -1) for k in keys]
    kind = pd.CategoricalDtype(pd.Index(categories, dtype="str"))
    return kind, positions, len(set(filter(None, spellings))) > len(categories)


def factorized(values: pd.Series) -> tuple[Ints, pd.Index]:
    """Codes and what they stand for, of which some may be unused. A blank is -1."""
    if isinstance(values.dtype, pd.CategoricalDtype) and len(values.dtype.categories) <= len(
        values
    ):
        return values.cat.codes.to_numpy(), values.cat.categories
    codes, distinct = pd.factorize(values)
    return codes, pd.Index(distinct)


def encode_columns(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({column: encode(table[column]) for column in table})


def locate(labels: Iterable[object], among: Iterable[object]) -> Ints:
    """The position of each label in `among`, or -1.

    Spreadsheets strip leading zeros, so `1001` finds `01001` if neither could be another code.
    """
    position, keys = {key(label): i for i, label in enumerate(among)}, list(map(key, labels))
    if any(k not in position and k.isdigit() for k in keys):
        ours, theirs = _by_number(set(keys)), _by_number(position)
        position |= {ours[n]: position[theirs[n]] for n in ours.keys() & theirs.keys()}
    return np.array([position.get(k, -1) for k in keys], dtype=np.int64)


def among(label: object, others: Iterable[object]) -> bool:
    return bool(locate([label], others)[0] >= 0)


def absent(labels: Iterable[Any], among: Iterable[object]) -> list[Any]:
    """The labels that `among` lacks."""
    labels = list(labels)
    return [label for label, place in zip(labels, locate(labels, among), strict=True) if place < 0]


def _by_number(keys: Iterable[str]) -> dict[str, str]:
    """The codes that are still distinct without their leading zeros."""
    codes = [(code.lstrip("0"), code) for code in keys if code.isdigit()]
    uses = Counter(number for number, _ in codes)
    return {number: code for number, code in codes if uses[number] == 1}


def meant_by(value: str, names: Sequence[str], codes: Mapping[str, float] | None = None) -> Bools:
    """Which of `names` a user means by a label, by its code, or by a pattern with `*`."""
    found = np.arange(len(names)) == locate([value], names)[0]
    if not found.any() and codes:
        found = np.array([name in codes and tidy(codes[name]) == value for name in names], bool)
    if not found.any() and "*" in value:
        pattern = re.compile(".*".join(map(re.escape, key(value).split("*"))))
        found = np.array([bool(pattern.fullmatch(key(name))) for name in names], bool)
    return np.asarray(found)


def respelt(values: pd.Categorical, among: Sequence[str]) -> pd.Categorical:
    """Labels as `among` spells them. Those that it lacks stay as they are."""
    pairs = zip(values.categories, locate(values.categories, among), strict=True)
    return values.rename_categories({own: among[i] for own, i in pairs if i >= 0})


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


def choose(source: str, kind: str, name: object, known: Collection[str]) -> str:
    """The known spelling of a name that the user typed."""
    (found,) = locate([name], known)
    if found < 0:
        remedy = f"{hint(name, known)}Choose from {listing(known, 12)}."
        raise InputError(source, f"there is no {kind} '{name}'", remedy)
    return list(known)[int(found)]


def choose_each(
    source: str, kind: str, names: str | Iterable[str] | None, known: Collection[str]
) -> list[str]:
    return [choose(source, kind, name, known) for name in listed(names)]


def distinct_rows(table: pd.DataFrame, columns: Sequence[str]) -> tuple[Ints, pd.DataFrame]:
    """Each row's code, and the sorted distinct combinations of `columns` that the codes index."""
    codes: Ints = np.zeros(len(table), dtype=np.int64)
    arrays = {column: table[column].array for column in columns}
    for column, values in arrays.items():
        if isinstance(values, pd.Categorical):
            # Their codes are already in order, but for blanks, which go last.
            size = len(values.categories) + 1
            own = values.codes.astype(np.int64) % size
        else:
            own, distinct = pd.factorize(table[column], sort=True, use_na_sentinel=False)
            size = len(distinct)
        codes = pd.factorize(codes * size + own, sort=True)[0]
    example = np.zeros(int(codes.max(initial=-1)) + 1, dtype=np.int64)
    example[codes] = np.arange(len(table))
    found = {column: values.take(example) for column, values in arrays.items()}
    return codes, pd.DataFrame(found, range(len(example)))
