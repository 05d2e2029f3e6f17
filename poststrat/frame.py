"""The poststratification frame, factorised into areas, cell types and counts."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from poststrat import labels, words
from poststrat.arrays import Floats, sum_by
from poststrat.cells import area_columns, cross, follows, left_out, refuse_oversize, without_sums
from poststrat.errors import DataWarning, InputError
from poststrat.frozen import Frozen
from poststrat.io import RecodingRules, Settings, Source, read_recoding, reader_for
from poststrat.io.writing import ROWS_AT_ONCE, write_table
from poststrat.people import read_sizes
from poststrat.recoding import Bands
from poststrat.reshaping import summed_by
from poststrat.table import Table

if TYPE_CHECKING:
    from poststrat.fitting import Fit

STATISTICS = ("share", "proportion", "percent", "percentage", "pct", "%", "moe", "se")


@dataclass(frozen=True, eq=False, repr=False)
class Frame(Frozen):
    """How many people of each type live in each area.

    `areas` has the column `area` and any variables that are constant within areas. `cells` has
    one row for each type of person. `counts` is (area, cell).

    Examples
    --------
    >>> table = Frame.read("frame.csv").to_pandas()
    """

    areas: pd.DataFrame
    cells: pd.DataFrame
    counts: Floats
    notes: tuple[str, ...] = ()
    _fit: "Fit | None" = None

    def __post_init__(self) -> None:
        if self.counts.shape != (len(self.areas), len(self.cells)):
            raise ValueError(f"counts has shape {self.counts.shape}, not (areas, cell types)")
        self.counts.setflags(write=False)

    @classmethod
    def read(cls, source: Source, *, columns: Settings = None, **reading: Any) -> "Frame":
        """Read a table with `area`, one column for each variable, and `count` or `weight`.

        Parameters
        ----------
        source
            A file or a DataFrame.
        columns
            Your names for standard columns, as in `{"unit": "precinct"}`.
        **reading
            How to read the tables, as in every verb: `columns`, `where`, `read` and the rest.

        Returns
        -------
        Frame

        Examples
        --------
        >>> frame = Frame.read("frame.csv")
        """
        with reader_for(columns, reading) as reader:
            table, variables = _in_people(reader.table(source, "frame", ["area", "count"]))
        people, rows = table.counts("count"), table.labelled(["area", *variables])
        table.refuse_repeats(rows)
        area, names = labels.distinct_rows(rows, ["area"])
        of_areas = area_columns(rows, variables)
        cell, cells = labels.distinct_rows(rows, [v for v in variables if v not in of_areas])
        refuse_oversize(table.name, len(names), len(cells))
        if not people.any():
            raise table.error("every count is 0", "Give the number of people in each cell.")
        counts = np.zeros((len(names), len(cells)))
        counts[area, cell] = people
        return cls(labels.distinct_rows(rows, ["area", *of_areas])[1], cells, counts, table.notes)

    @property
    def variables(self) -> list[str]:
        return list(self.cells.columns)

    @property
    def population(self) -> pd.Series:
        return pd.Series(self.counts.sum(axis=1), index=pd.Index(self.areas["area"]), name="count")

    def margin(self, variables: str | Sequence[str]) -> "Frame":
        """The frame summed over all its other variables.

        Parameters
        ----------
        variables
            Those to keep, in every area.

        Returns
        -------
        Frame

        Examples
        --------
        >>> smaller = frame.margin(["age", "sex"])
        """
        variables = labels.choose_each("the frame", "variable", variables, self.variables)
        return self._summed(self.cells[variables], ())

    def recode(self, rules: RecodingRules | None = None, *, bands: Bands | None = None) -> "Frame":
        """The frame with categories renamed, merged or banded, as in `poststrat.recode`.

        Parameters
        ----------
        rules
            `{variable: {from: to}}`, or a table with those three columns.
        bands
            `{variable: bands}`, as in `band`.

        Returns
        -------
        Frame

        Examples
        --------
        >>> merged = frame.recode({"education": {"College": "Degree"}})
        """
        recoding = read_recoding(rules, bands)
        cells = recoding.apply(self.cells)
        if idle := recoding.idle():
            warnings.warn(" ".join(idle), DataWarning, stacklevel=2)
        return self._summed(cells, (*self.notes, *idle))

    def _summed(self, kinds: pd.DataFrame, notes: tuple[str, ...]) -> "Frame":
        codes, cells = labels.distinct_rows(kinds, list(kinds.columns))
        return Frame(self.areas, cells, sum_by(codes, self.counts.T, len(cells)).T.copy(), notes)

    def with_variable(
        self,
        name: str,
        chances: Source,
        totals: Source | None = None,
        *,
        remainder: bool = False,
        columns: Settings = None,
    ) -> "Frame":
        """Split every cell by a variable that the census lacks, such as past vote.

        Parameters
        ----------
        name
            Of the new variable.
        chances
            Any of the frame's columns, `name` and `share`.
        totals
            A results table, to which each area's log-odds are shifted. It fixes the shares of its
            options among themselves.
        remainder
            The totals are instead shares of all the people, as they are if they have one option.
        columns
            Your names for standard columns, as in `{"unit": "precinct"}`.

        Returns
        -------
        Frame

        Examples
        --------
        >>> chances = pd.DataFrame({"owns": ["yes", "no"], "share": [0.6, 0.4]})
        >>> larger = frame.with_variable("owns", chances)
        """
        from poststrat.chances import read_chances, shift

        if labels.among(name, [*self.areas, *self.cells, "count"]):
            raise InputError("the frame", f"it already has '{name}'", "Choose another name.")
        found = read_chances(chances, name, self.areas, self.cells, self.counts, columns)
        refuse_oversize(found.source, len(self.areas), len(self.cells) * len(found.options))
        if totals is not None:
            people = sum_by(found.group, self.counts.T, len(found.shares))
            found = shift(found, people, self.areas["area"].tolist(), totals, remainder, columns)
        counts = self.counts[:, :, None] * found.shares.transpose(2, 0, 1)[:, found.group]
        cells = cross(self.cells, found.options)
        notes = self.notes + found.notes
        return replace(self, cells=cells, counts=counts.reshape(-1, len(cells)), notes=notes)

    def rounded(self, seed: int = 0) -> "Frame":
        """Whole people: each cell goes up or down at random, and each area keeps its total."""
        from poststrat.rounding import round_counts

        if seed < 0:
            raise InputError("seed", f"{seed} is negative", "Give a whole number, 0 or more.")
        if self.population.max() < 1.5:
            remedy = "Give each area's population (--populations)."
            raise InputError("the frame", "it holds shares, which cannot be whole people", remedy)
        codes = [labels.distinct_rows(self.cells, v)[0] for v in ([], *zip(self.variables))]
        starts = np.cumsum([0, *(code.max() + 1 for code in codes[:-1])])
        counts = round_counts(self.counts, np.column_stack(codes) + starts, seed)
        change = (counts - self.counts).T
        worst = max(np.abs(sum_by(code, change, code.max() + 1)).max() for code in codes)
        note = (
            f"Counts were rounded, which moved no category in an area by over {worst:.1f} people."
        )
        return replace(self, counts=counts, notes=(*self.notes, note))

    def diagnostics(self) -> pd.DataFrame:
        """How raking went in each area: its largest miss, its sweeps, and its extreme ratios."""
        return self._raking().by_area()

    def misses(self) -> pd.DataFrame:
        """Every count in the margins: as given, as scaled, and as raked."""
        return self._raking().by_category()

    def _raking(self) -> "Fit":
        if self._fit is None:
            remedy = "Ask the frame that `rake` returned."
            raise InputError("the frame", "it has no record of being raked", remedy)
        return self._fit

    def to_pandas(self) -> pd.DataFrame:
        """One row for each area and cell type."""
        return self._long(slice(None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the long table as CSV, TSV or Parquet."""
        # A few areas at a time, so that it is never held whole.
        step = max(ROWS_AT_ONCE // len(self.cells), 1)
        write_table((self._long(slice(i, i + step)) for i in range(0, len(self.areas), step)), path)

    def _long(self, some: slice) -> pd.DataFrame:
        return cross(self.areas.iloc[some], self.cells).assign(count=self.counts[some].flatten())

    def __repr__(self) -> str:
        return (
            f"Frame of {self.counts.sum():,.0f} people in {len(self.areas):,} areas × "
            f"{len(self.cells):,} cell types ({', '.join(self.variables)})"
        )


def _weights_are_shares(table: Table) -> bool:
    """Whether each area's weights are in proportion to its counts, and so only repeat them."""
    rows = pd.DataFrame({name: table.counts(name) for name in ("count", "weight")})
    shares = rows / rows.groupby(table.labels("area").codes).transform("sum")
    return bool((shares["count"] - shares["weight"]).abs().sum() < 0.02 * shares["count"].sum())


def _in_people(table: Table) -> tuple[Table, list[str]]:
    """A frame's rows with their people in `count`, and the columns that are its variables."""
    if not table.find("weight"):
        table.require("count")
    elif table.find("count") and _weights_are_shares(table):
        table = left_out(table.without("weight"), ["weight"])
    sizes = read_sizes(table)
    if weight := sizes.columns.get("weight"):
        table.numbers(weight)
        table = table.noted(f"each row's people are multiplied by its '{weight}'")
    variables = sorted(table.others("area", *sizes.columns.values()), key=labels.natural)
    table = table.assigned({"count": sizes.people})
    if "count" in sizes.columns:
        table = without_sums(table, ["area", *variables], "count")
    rows = table.labelled(["area", *variables])
    traits = [name for name in variables if name not in area_columns(rows, [name])]
    ids = [v for v in traits if words.says(words.CODE, v) and rows[v].is_unique]
    shares = [v for v in traits if labels.key(v) in STATISTICS]
    rest = list(rows.columns.drop([*ids, *shares]))
    spare = [v for v in (*ids, *shares) if weight or follows(rows, v, rest)]
    variables = [name for name in variables if name not in spare]
    table = left_out(table, spare)
    # Weighted rows are people, of whom many are alike.
    return summed_by(table, ["area", *variables]) if weight else table, variables
