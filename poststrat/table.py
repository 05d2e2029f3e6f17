"""A table as read, and checked access to its columns. Every error names the file and the row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from poststrat import labels, numerals
from poststrat.arrays import Bools, Floats, Ints
from poststrat.errors import InputError, listing, plural

TOTAL_LABELS = ("total", "totals", "grand total", "sum")
_TOTAL_ROW = re.compile(r"(grand |sub)?(totals?|sum)\b.*|.* totals?:?")
AMOUNTS = ("count", "share", "proportion", "votes")
# What a spreadsheet shows where a formula failed. #N/A is often typed to mean no answer.
_ERRORS = ("#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
STANDARD_COLUMNS = (
    "area",
    "category",
    "count",
    "district",
    "electorate",
    "from",
    "option",
    "party",
    "to",
    "total",
    "unit",
    "variable",
    "votes",
    "weight",
    "year",
)


@dataclass(frozen=True, eq=False)
class Table:
    """Unvalidated rows, indexed by their row number in the source.

    `header` has the file's columns in order, even those since dropped, and `doubts` what is wrong
    with any of them. `codes` are the numbers behind Stata's and SPSS's labels. The rest comes from
    the user: the `roles` of labels, the columns `chosen` by name, those that are `literal` and
    so have no missing codes, the `filters` on the rows, the settings so far `applied`, and those
    known to have `met` this table or one that was read with it.
    """

    name: str
    rows: pd.DataFrame
    sha256: str = ""
    comma_separated: bool = True
    notes: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    doubts: Mapping[str, InputError] = field(default_factory=dict)
    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    chosen: frozenset[str] = frozenset()
    literal: frozenset[str] = frozenset()
    filters: tuple[str, ...] = ()
    applied: frozenset[str] = frozenset()
    met: frozenset[str] = frozenset()

    @property
    def columns(self) -> list[str]:
        return list(self.rows.columns)

    def error(self, problem: str, remedy: str) -> InputError:
        return InputError(self.name, problem, remedy)

    def find(self, column: str) -> str | None:
        """The table's own spelling of `column`, if it has one."""
        if column in self.columns:
            return column
        return next((own for own in self.columns if labels.key(own) == labels.key(column)), None)

    def require(self, column: str) -> str:
        if (own := self.find(column)) is None:
            raise self.lacks(column)
        return own

    def either(self, *columns: str) -> str:
        """The first of these that it has, or else the first."""
        return next(filter(self.find, columns), columns[0])

    def lacks(self, column: str) -> InputError:
        return self.error(
            f"there is no column '{column}'; it has {listing(self.columns, 12)}",
            f"{labels.hint(column, self.columns)}Add it, or say which it is, as in --column "
            f"'{column}=NAME'.",
        )

    def others(self, *columns: str) -> list[str]:
        """Every column but these."""
        taken = {self.find(column) for column in columns}
        return [own for own in self.columns if own not in taken]

    def renamed(self, columns: Mapping[str, str]) -> "Table":
        """Give columns new names: `{"unit": "precinct"}`. A column that had the name goes."""
        found = {self.find(theirs): ours for ours, theirs in columns.items()}
        found.pop(None, None)
        both = self.find(columns.get("area", ""))
        if both and both == self.find(columns.get("district", "")):
            # One name for both: tables of units and of pairs have districts, and the rest areas.
            signs = (columns.get(name, name) for name in ("unit", "from", "party"))
            found[both] = "district" if any(map(self.find, signs)) else "area"
        displaced = [self.find(ours) for ours in found.values()]
        rows = self.rows.drop(columns=[own for own in displaced if own and own not in found])
        header = (found.get(own, "" if own in displaced else own) for own in self.header)
        codes = {found.get(c, c): known for c, known in self.codes.items() if c in rows}
        return replace(self, rows=rows.rename(columns=found), header=tuple(header), codes=codes)

    def assigned(self, columns: Mapping[str, Any]) -> "Table":
        """With these columns added, or in place of those that have their names."""
        own = {found: name for name in columns if (found := self.find(name))}
        return replace(self, rows=self.rows.rename(columns=own).assign(**columns))

    def only(self, columns: Sequence[str]) -> "Table":
        return replace(self, rows=self.rows[list(columns)])

    def noted(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, f"{self.name}: {note}."))

    def without(self, column: str) -> "Table":
        return replace(self, rows=self.rows.drop(columns=self.require(column)))

    def where(self, keep: Bools) -> "Table":
        return replace(self, rows=self.rows[keep])

    def take(self, positions: Ints) -> "Table":
        return replace(self, rows=self.rows.iloc[positions])

    def refuse(self, bad: Bools, column: str, problem: str, remedy: str) -> None:
        """Raise if any row is bad, quoting the first one."""
        if bad.any():
            row = int(np.argmax(bad))
            value = self.rows[self.require(column)].iloc[row]
            shown = "" if pd.isna(value) or value == "" else f"'{labels.tidy(value)}' in "
            more = f" and {plural(int(bad.sum()) - 1, 'other row')}" if bad.sum() > 1 else ""
            place = f"row {self.rows.index[row]}{more}"
            raise self.error(f"{shown}column '{column}' {problem} ({place})", remedy)

    def encoded(self, column: str) -> pd.Categorical:
        """A column as labels, unchecked."""
        return labels.encode(self.rows[self.require(column)])

    def labels_for(self, column: str, names: Sequence[str], value: str) -> Bools:
        return labels.meant_by(value, names, self.codes.get(self.require(column)))

    def labels(self, column: str, *, blanks: bool = False) -> pd.Categorical:
        values = self.encoded(column)
        if values.categories.isin(_ERRORS).any():
            self.refuse(values.isin(_ERRORS), column, "is a failed formula", "Correct the cell.")
        if not blanks:
            self.refuse(values.codes < 0, column, "is blank", "Fill it in, or delete the row.")
        return values

    def labelled(self, columns: list[str]) -> pd.DataFrame:
        return pd.DataFrame({c: self.labels(c) for c in columns}, index=range(len(self.rows)))

    def blank(self, column: str) -> Bools:
        """Rows with no value in a column of numbers."""
        values = self.rows[self.require(column)]
        if pd.api.types.is_numeric_dtype(values):
            return values.isna().to_numpy()
        text = values.astype("str").fillna("")
        return text.str.strip().str.lower().isin(numerals.MISSING).to_numpy()

    def parsed(self, column: str, *, counts: bool = False) -> Floats:
        """A column as numbers, with NaN for anything else."""
        values = self.rows[self.require(column)]
        if pd.api.types.is_numeric_dtype(values):
            return values.to_numpy(dtype=float, na_value=np.nan)
        values = values.astype("str").fillna("")
        if self.comma_separated and (plain := numerals.plain(values)) is not None:
            # Only fractional counts under 1,000 could be thousands written with a point.
            doubtful = counts and (plain > np.floor(plain)).any() and 100 <= np.nanmax(plain) < 1000
            if not doubtful:
                return plain
        codes, text = pd.factorize(values)
        try:
            distinct = pd.Series(text, dtype="str")
            parsed = numerals.parse(distinct, comma_separated=self.comma_separated, counts=counts)
        except numerals.AmbiguousNumber as value:
            raise self.error(
                f"'{value}' in column '{column}' could have a decimal or a thousands separator",
                "Save the file without thousands separators, or with more decimal places.",
            ) from None
        return parsed[codes]

    def numbers(self, column: str, *, blanks: bool = False, counts: bool = False) -> Floats:
        values = self.parsed(column, counts=counts)
        if codes := self.codes.get(self.require(column)):
            coded = self.rows[self.require(column)].map(codes).to_numpy(float, na_value=np.nan)
            values = np.where(np.isnan(values), coded, values)
        bad = ~np.isfinite(values)
        if bad.any():
            blank = self.blank(column)
            self.refuse(bad & ~blank, column, "is not a number", "Correct the value.")
            if not blanks:
                self.refuse(blank, column, "has no value", "Enter the number, or 0 for none.")
        return values

    def counts(self, column: str, *, blanks: bool = False) -> Floats:
        values = self.numbers(column, blanks=blanks, counts=True)
        if np.isnan(values).any():
            failed = self.rows[self.require(column)].isin(["#N/A"]).to_numpy()
            self.refuse(failed, column, "is a failed formula", "Correct the cell, or clear it.")
        self.refuse(values < 0, column, "is negative", "Counts must be 0 or more: correct it.")
        return values

    def predictor(self, column: str) -> Floats | pd.Categorical:
        """A column of labels, or of numbers, in which case stray text is an error."""
        numeric = np.isfinite(self.parsed(column)).mean()
        varied = self.rows[self.require(column)].nunique() > len(self.rows) / 2
        is_numbers = numeric > 0.5 or (numeric > 0 and varied)
        return self.numbers(column) if is_numbers else self.labels(column)

    def repeats(self, *columns: str) -> bool:
        """Whether any rows agree in all of these columns that it has."""
        return bool(self.rows.duplicated(list(filter(None, map(self.find, columns)))).any())

    def refuse_repeats(self, keys: pd.DataFrame) -> None:
        """Raise if two rows share their `keys`."""
        repeated = keys.duplicated().to_numpy()
        if repeated.any():
            row = int(np.argmax(repeated))
            named = ", ".join(f"{column} '{keys[column].iloc[row]}'" for column in keys)
            raise self.error(
                f"{named} appears more than once (again in row {self.rows.index[row]}; "
                f"{plural(int(repeated.sum()), 'repeat')} in all)",
                "Delete the repeats, or add them together if they are separate counts.",
            )

    def refuse_total(self, column: str) -> None:
        """A place called Total would count everyone twice."""
        totals = labels.locate_rows(self.labels(column), TOTAL_LABELS) >= 0
        if not totals.all():
            self.refuse(totals, column, "looks like a total", "Delete those rows, or rename it.")

    def keys(self, position: int) -> list[str]:
        return ["" if pd.isna(value) else labels.key(value) for value in self.rows.iloc[position]]

    def without_total_row(self) -> "Table":
        """Drop a last or first row that totals the others, if it says so or has no label."""
        for end, name, rest in ((-1, "last", slice(-1)), (0, "first", slice(1, None))):
            cells = self.keys(end)
            called = end == -1 and next(filter(None, cells), "").removesuffix(":") in TOTAL_LABELS
            labelled = called or any(map(_TOTAL_ROW.fullmatch, cells[:2]))
            if len(self.rows) < (2 if called else 3) or (cells[0] and not labelled):
                continue
            filled = [column for column, cell in zip(self.columns, cells, strict=True) if cell]
            columns = (self.parsed(column, counts=True) for column in filled)
            pairs = np.array([(np.nansum(v[rest]), v[end]) for v in columns]).reshape(-1, 2)
            # Codes such as 0 and 1 often add up by chance.
            agree = np.isclose(pairs[:, 0], pairs[:, 1], rtol=1e-4)
            agree &= pairs[:, 1] > (0 if called else 2)
            if agree.any() and (labelled or agree.all()):
                note = f"the {name} row is a total, and was left out"
                return replace(self, rows=self.rows.iloc[rest]).noted(note)
        return self


def is_long(table: Table) -> bool:
    """Whether a table holds several margins, by `variable` and `category`."""
    return bool(table.find("variable") and table.find("category"))


Source = str | PathLike[str] | pd.DataFrame | Table
