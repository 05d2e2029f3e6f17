"""Choose a table's columns by name, position, range or pattern, and its rows by conditions."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels, numerals
from poststrat.arrays import Bools
from poststrat.bands import span
from poststrat.dates import read_days
from poststrat.errors import InputError, listing
from poststrat.table import Table

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_OPERATOR = re.compile(r"!=|>=|<=|==?|>|<")


def matching(table: Table, pattern: str) -> list[str]:
    """The columns that `pattern` stands for: `name`, `#3`, `first..last`, `#12..` or `D*`."""
    if own := table.find(pattern):
        return [own]
    columns = table.columns
    order = [*table.header, *(name for name in columns if name not in table.header)]
    if re.fullmatch(r"#[1-9][0-9]*", pattern):
        return [name for name in order[int(pattern[1:]) - 1 :][:1] if name in columns]
    for split in re.finditer(r"(?=\.\.)", pattern):
        ends = pattern[: split.start()].strip(), pattern[split.start() + 2 :].strip()
        last = order[len(table.header) - 1]
        found = [
            matching(table, end) if end else [e]
            for end, e in zip(ends, (order[0], last), strict=True)
        ]
        if all(found):
            inside = order[order.index(found[0][0]) : order.index(found[1][-1]) + 1]
            return [name for name in inside if name in columns]
    return [name for name in columns if fnmatchcase(labels.key(name), labels.key(pattern))]


def select(table: Table, patterns: Iterable[str]) -> list[str]:
    """The columns that the patterns stand for. Each must find at least one."""
    found = (matching(table, pattern) or [table.require(pattern)] for pattern in patterns)
    return list(dict.fromkeys(name for names in found for name in names))


@dataclass(frozen=True)
class Condition:
    """`office=Governor`, `party!=W*` or `age>=18`, on a column of some table."""

    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.operator} {self.value}"

    @classmethod
    def readings(cls, text: str) -> list["Condition"]:
        """The ways to split a condition. A column's name may itself have `>` or `=` in it."""
        return [
            cls(text[: m.start()].strip(), m[0].replace("==", "="), text[m.end() :].strip())
            for m in _OPERATOR.finditer(text)
        ]

    @classmethod
    def on(cls, table: Table, text: str) -> "Condition | None":
        return next((each for each in cls.readings(text) if table.find(each.column)), None)

    def matches(self, table: Table) -> Bools:
        """The rows that have the value (also for `!=`), or that pass the comparison."""
        values = table.encoded(self.column)
        names = list(values.categories)
        if self.operator in _COMPARISONS:
            found = self._compared(table, names)
        else:
            found = table.labels_for(self.column, names, self.value)
        return np.asarray(np.append(found, not self.value)[values.codes])

    def _compared(self, table: Table, names: list[str]) -> Bools:
        """Numbers and dates pass by their values, and bands if all that they hold passes."""
        compare, text = _COMPARISONS[self.operator], pd.Series(names, dtype="str")
        if np.isnan(limit := numerals.parse(pd.Series([self.value], dtype="str"))[0]):
            day = pd.to_datetime(self.value, format="ISO8601", errors="coerce")
            if pd.isna(day):
                problem = f"'{self.value}' is not a number, or a date such as 2024-07-04"
                raise InputError("where", problem, "Correct it.")
            dates = replace(table, rows=text.to_frame(self.column))
            days = read_days(dates, self.column, blanks=True)
            return np.asarray(compare(days, (day - pd.Timestamp(0, tz=day.tz)).days))
        numbers = numerals.parse(text, comma_separated=table.comma_separated)
        ends = np.column_stack([numbers, numbers])
        for i in np.flatnonzero(np.isnan(numbers)):
            ends[i] = span(names[i]) or np.nan
        codes = table.codes.get(table.require(self.column), {})
        if np.isnan(ends).all() and codes:
            ends[:] = np.array([codes.get(name, np.nan) for name in names])[:, None]
        passes = compare(ends, limit)
        unknown = np.isnan(ends[:, 0]) & text.str.contains("[0-9]").to_numpy()
        if odd := text[unknown | (passes[:, 0] != passes[:, 1])].tolist():
            problem = f"{self.column} {listing(odd)} is not plainly above or below {self.value}"
            raise table.error(problem, "Compare with the end of a band, or list the labels.")
        return np.asarray(passes[:, 0])

    def unmet(self, table: Table) -> InputError:
        names = list(table.encoded(self.column).categories)
        wanted = f"'{self.value}'" if self.operator in ("=", "!=") else self.operator + self.value
        remedy = f"{labels.hint(self.value, names)}It has {listing(names, 8)}."
        return table.error(f"no row has {self.column} {wanted}", remedy)


def passing(conditions: Sequence[Condition], matches: Sequence[Bools]) -> Bools:
    """Rows that have one of the values given for each column, and meet the other conditions."""
    either: dict[str, Bools] = {}
    rest = []
    for condition, found in zip(conditions, matches, strict=True):
        if condition.operator == "=":
            key = labels.key(condition.column)
            either[key] = either.get(key, found) | found
        else:
            rest.append(~found if condition.operator == "!=" else found)
    return np.asarray(np.all([*either.values(), *rest], axis=0))
