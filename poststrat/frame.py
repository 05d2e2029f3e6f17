"""The poststratification frame, factorised into areas, cell types and counts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, sum_by
from poststrat.errors import InputError, listing
from poststrat.io import Source, read_table, write_table

# 2 GB of counts: a hundred times Britain's seats by 3,072 cell types.
MOST_CELLS = 250_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """How many people of each type live in each area.

    `areas` has the column `area` and any variables that are constant within areas. `cells` has
    one row for each type of person. `counts` is (area, cell).
    """

    areas: pd.DataFrame
    cells: pd.DataFrame
    counts: Floats
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.counts.shape != (len(self.areas), len(self.cells)):
            raise ValueError(f"counts has shape {self.counts.shape}, not (areas, cell types)")
        self.counts.setflags(write=False)

    @classmethod
    def read(cls, source: Source, *, columns: Mapping[str, str] | None = None) -> "Frame":
        """Read a table with `area`, one column for each variable, and `count`."""
        table = read_table(source, "frame", ["area", "count"], columns)
        people = table.counts("count")
        variables = sorted(table.others("area", "count"), key=labels.natural)
        rows = table.labelled(["area", *variables])
        table.refuse_repeats(rows)
        table.refuse_total("area")
        area, names = labels.distinct_rows(rows, ["area"])
        of_areas = [
            variable
            for variable in variables
            if len(names) > 1
            and len(labels.distinct_rows(rows, ["area", variable])[1]) == len(names)
        ]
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
        """The frame summed over all its other variables."""
        variables = labels.listed(variables)
        if unknown := [v for v in variables if v not in self.variables]:
            remedy = f"Choose from {listing(self.variables, 12)}."
            raise InputError("the frame", f"there is no variable {listing(unknown)}", remedy)
        codes, cells = labels.distinct_rows(self.cells, variables)
        return Frame(self.areas, cells, sum_by(codes, self.counts.T, len(cells)).T.copy())

    def with_variable(
        self,
        name: str,
        chances: Source,
        totals: Source | None = None,
        *,
        remainder: bool = False,
        columns: Mapping[str, str] | None = None,
    ) -> "Frame":
        """Split every cell by a variable that the census lacks, such as past vote.

        `chances` has any of the frame's columns, `name` and `share`. `totals` is a results table,
        to which each area's log-odds are shifted. It fixes the shares of its options among
        themselves; with `remainder`, or if it has one option, their shares of all the people.
        """
        from poststrat.chances import read_chances, shift

        if labels.locate([name], [*self.areas, *self.cells, "count"])[0] >= 0:
            raise InputError("the frame", f"it already has '{name}'", "Choose another name.")
        found = read_chances(chances, name, self.areas, self.cells, self.counts, columns)
        refuse_oversize(found.source, len(self.areas), len(self.cells) * len(found.options))
        if totals is not None:
            people = sum_by(found.group, self.counts.T, len(found.shares))
            found = shift(found, people, self.areas["area"].tolist(), totals, remainder, columns)
        counts = self.counts[:, :, None] * found.shares.transpose(2, 0, 1)[:, found.group]
        cells = cross(self.cells, found.options)
        return Frame(self.areas, cells, counts.reshape(-1, len(cells)), self.notes + found.notes)

    def to_pandas(self) -> pd.DataFrame:
        """One row for each area and cell type."""
        return cross(self.areas, self.cells).assign(count=self.counts.flatten())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the long table as CSV, TSV or Parquet."""
        write_table(self.to_pandas(), path)

    def __repr__(self) -> str:
        return (
            f"Frame of {self.counts.sum():,.0f} people in {len(self.areas):,} areas × "
            f"{len(self.cells):,} cell types ({', '.join(self.variables)})"
        )


def cross(outer: pd.DataFrame, inner: pd.DataFrame) -> pd.DataFrame:
    """Every row of `outer` beside every row of `inner`, which varies faster."""
    left, right = np.divmod(np.arange(len(outer) * len(inner)), len(inner))
    parts = [outer.iloc[left].reset_index(drop=True), inner.iloc[right].reset_index(drop=True)]
    return pd.concat(parts, axis=1)


def refuse_oversize(source: str, areas: int, cells: int) -> None:
    if areas * cells > MOST_CELLS:
        raise InputError(
            source,
            f"{areas:,} areas × {cells:,} cell types would need {areas * cells * 8 / 1e9:,.1f} GB; "
            f"the limit is {MOST_CELLS:,} cells",
            "Drop variables that the model does not use, or merge categories.",
        )
