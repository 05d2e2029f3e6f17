"""A table as read, and checked access to its columns. Every error names the file and the row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from poststrat import labels, numerals
from poststrat.arrays import Bools, Floats, Ints
from poststrat.errors import InputError, listing, plural

TOTAL_LABELS = ("total", "totals", "grand total", "sum")
_TOTAL_ROW = re.compile(r"(grand |sub)?(totals?|sum)\b.*|.* totals?:?")
_FOOTNOTE = re.compile(r"(sources?|notes?)\b|[*#†©`]")
# Notes below a table are looked for in this many rows.
FOOT_ROWS = 20
STANDARD_COLUMNS = (
    "area",
    "category",
    "count",
    "district",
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
    """Unvalidated rows, indexed by their row number in the source."""

    name: str
    rows: pd.DataFrame
    sha256: str = ""
    comma_separated: bool = True
    notes: tuple[str, ...] = field(default=())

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
        own = self.find(column)
        if own is None:
            raise self.error(
                f"there is no column '{column}'; it has {listing(self.columns, 12)}",
                f"{labels.hint(column, self.columns)}Add or rename the column.",
            )
        return own

    def others(self, *columns: str) -> list[str]:
        """Every column but these."""
        taken = {self.find(column) for column in columns}
        return [own for own in self.columns if own not in taken]

    def renamed(self, columns: Mapping[str, str]) -> "Table":
        """Give the user's columns their standard names: `{"unit": "precinct"}`."""
        for name in (name for name in columns if name not in STANDARD_COLUMNS):
            remedy = f"As in unit=precinct, start with one of {listing(STANDARD_COLUMNS, 20)}."
            raise InputError("columns", f"'{name}' is not a standard column", remedy)
        found = {self.find(theirs): ours for ours, theirs in columns.items()}
        found.pop(None, None)
        if (both := self.find(columns.get("area", ""))) and both == self.find(
            columns.get("district", "")
        ):
            # One name for both: tables of units and of pairs have districts, and the rest areas.
            by_district = any(
                self.find(columns.get(name, name)) for name in ("unit", "from", "party")
            )
            found[both] = "district" if by_district else "area"
        displaced = [self.find(ours) for ours in found.values()]
        rows = self.rows.drop(columns=[own for own in displaced if own and own not in found])
        return replace(self, rows=rows.rename(columns=found))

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

    def labels(self, column: str, *, blanks: bool = False) -> pd.Categorical:
        values = labels.encode(self.rows[self.require(column)])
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
        bad = ~np.isfinite(values)
        if bad.any():
            blank = self.blank(column)
            self.refuse(bad & ~blank, column, "is not a number", "Correct the value.")
            if not blanks:
                self.refuse(blank, column, "has no value", "Enter the number, or 0 for none.")
        return values

    def counts(self, column: str, *, blanks: bool = False) -> Floats:
        values = self.numbers(column, blanks=blanks, counts=True)
        self.refuse(values < 0, column, "is negative", "Counts must be 0 or more: correct it.")
        return values

    def predictor(self, column: str) -> Floats | pd.Categorical:
        """A column of labels, or of numbers, in which case stray text is an error."""
        numeric = np.isfinite(self.parsed(column)).mean()
        varied = self.rows[self.require(column)].nunique() > len(self.rows) / 2
        is_numbers = numeric > 0.5 or (numeric > 0 and varied)
        return self.numbers(column) if is_numbers else self.labels(column)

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

    def _keys(self, position: int) -> list[str]:
        return ["" if pd.isna(value) else labels.key(value) for value in self.rows.iloc[position]]

    def _noted(self, rows: pd.DataFrame, note: str) -> "Table":
        return replace(self, rows=rows, notes=(*self.notes, f"{self.name}: {note}."))

    def without_footnotes(self) -> "Table":
        """Drop lines of text at the foot that follow an empty row, or start as notes do."""
        first = None
        for i in range(len(self.rows) - 1, max(len(self.rows) - FOOT_ROWS - 1, 0), -1):
            cells = self._keys(i)
            filled = list(filter(None, cells))
            if not cells[0] or len(filled) > 2 or any(c[0].isdigit() for c in filled[1:]):
                break
            apart = self.rows.index[i] > self.rows.index[i - 1] + 1 and " " in cells[0]
            if len(filled) < len(cells) and (
                _FOOTNOTE.match(cells[0]) or (apart and len(filled) == 1)
            ):
                first = i
            elif len(filled) == len(cells):
                break
        if first is None:
            return self
        return self._noted(
            self.rows.iloc[:first], f"the notes from row {self.rows.index[first]} on were left out"
        )

    def without_total_row(self) -> "Table":
        """Drop a last or first row that totals the others, if it says so or has no label."""
        for end, name, rest in ((-1, "last", slice(-1)), (0, "first", slice(1, None))):
            cells = self._keys(end)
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
                return self._noted(
                    self.rows.iloc[rest], f"the {name} row is a total, and was left out"
                )
        return self
