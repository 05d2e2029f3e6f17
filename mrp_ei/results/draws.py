"""Labelled draws of a table, from which every estimate and interval is computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from mrp_ei.specs.shared import check_level
from poststrat.arrays import Bools, Floats, divide, sum_by
from poststrat.frozen import Frozen
from poststrat.labels import distinct_rows, locate

if TYPE_CHECKING:
    import xarray

# The most cells × draws in a result: 4 GB.
MOST_VALUES = 500_000_000


@dataclass(frozen=True, eq=False)
class Cells(Frozen):
    """`labels` has a row for each cell, `point` (cell) its estimate, and `values` (cell, axis)."""

    labels: pd.DataFrame
    point: Floats
    values: Floats
    axis: ClassVar[str]

    @classmethod
    def stacked(cls, parts: Sequence["Cells"]) -> Self:
        labels = pd.concat([part.labels for part in parts], ignore_index=True)
        point, values = zip(*((part.point, part.values) for part in parts), strict=True)
        return cls(labels, np.concatenate(point), np.concatenate(values))

    def where(self, keep: Bools) -> Self:
        return type(self)(
            self.labels[keep].reset_index(drop=True), self.point[keep], self.values[keep]
        )

    def sum(self, by: Sequence[str]) -> Self:
        """Add up the cells that agree on `by`."""
        codes, labels = distinct_rows(self.labels, by)
        point, values = (sum_by(codes, part, len(labels)) for part in (self.point, self.values))
        return type(self)(labels, point, values)

    def totals(self, within: Sequence[str]) -> tuple[Floats, Floats]:
        """For each cell, the `point` and `values` of all that agree with it on `within`."""
        codes, groups = distinct_rows(self.labels, within)
        point, values = (sum_by(codes, part, len(groups)) for part in (self.point, self.values))
        return point[codes], values[codes]

    def grid(self, rows: Sequence[str], columns: Sequence[str]) -> Floats:
        """One table's cells (from, to, estimate and then `values`). Those that it lacks are 0."""
        found = np.zeros((len(rows), len(columns), 1 + self.values.shape[1]))
        places = locate(self.labels["from"], rows), locate(self.labels["to"], columns)
        found[places] = np.column_stack([self.point, self.values])
        return found

    def to_xarray(self, name: str) -> "xarray.DataArray":
        """Dimensions `cell` and the `axis`; select cells by label with `.sel`."""
        import xarray

        cells = pd.MultiIndex.from_frame(self.labels.astype("str").astype(object))
        coordinates = xarray.Coordinates.from_pandas_multiindex(cells, "cell")
        return xarray.DataArray(self.values, coordinates, dims=("cell", self.axis), name=name)


class Draws(Cells):
    axis = "draw"

    @classmethod
    def around_mean(cls, labels: pd.DataFrame, values: Floats) -> "Draws":
        return cls(labels, values.mean(axis=1), values)

    @classmethod
    def of_rows(
        cls, rows: Sequence[tuple[Sequence[object], Floats]], columns: Sequence[str]
    ) -> "Draws":
        """Quantities, each given as its labels, and its estimate followed by its draws."""
        values = np.array([own for _, own in rows]) if rows else np.zeros((0, 3))
        names = pd.DataFrame([names for names, _ in rows], columns=list(columns))
        return cls(names, values[:, 0], values[:, 1:])

    def shares(self, within: Sequence[str]) -> "Draws":
        """Each cell as a fraction of the cells that agree with it on `within`."""
        return Draws(self.labels, *map(divide, (self.point, self.values), self.totals(within)))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        check_level(level)
        ordered = np.sort(self.values, axis=1)
        last = ordered.shape[1] - 1

        def quantile(chance: float) -> Floats:
            # The rank at which a further draw falls below with this chance.
            below, part = divmod(min(max(chance * (last + 2) - 1, 0), last), 1)
            low, high = ordered[:, int(below)], ordered[:, min(int(below) + 1, last)]
            return np.asarray(low + part * (high - low))

        return quantile((1 - level) / 2), quantile((1 + level) / 2)

    def summary(self, level: float, name: str = "share") -> pd.DataFrame:
        """The labels, then the estimate as `name`, `sd`, `lower` and `upper`."""
        lower, upper = self.interval(level)
        labels = self.labels.items()
        columns = {k: v.astype("str") if v.dtype == "category" else v for k, v in labels}
        sd = self.values.std(axis=1, ddof=1)
        found = {name: self.point, "sd": sd, "lower": lower, "upper": upper}
        return pd.DataFrame(columns | found, self.labels.index)
