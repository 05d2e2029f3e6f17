"""Deterministic bounds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrp_ei.results.draws import Cells
from poststrat.arrays import Bools, Floats, divide


def cell_bounds(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The least and most (unit, row, column) that `x` (unit, row) and `y` (unit, column) allow."""
    return _bounds(x[:, :, None], y[:, None], x.sum(axis=1)[:, None, None])


def _bounds(row: Floats, column: Floats, size: Floats) -> tuple[Floats, Floats]:
    most = np.minimum(row, column)
    return (row + column - size).clip(0, most), most


def impossible(shares: Floats) -> Bools:
    return np.asarray(np.abs(shares - 0.5) > 0.5 + 1e-9)


class Limits(Cells):
    """Each cell's `values` are its least and its most."""

    axis = "end"

    def share_table(self, within: Sequence[str], known_totals: bool) -> pd.DataFrame:
        """Bounds on shares. Once options are excluded, the total they divide is bounded too."""
        total, limits = self.totals(within)
        least, most = self.values.T
        if known_totals:
            lower, upper = divide(least, total), divide(most, total)
        else:
            rest_least, rest_most = (limits - self.values).T
            lower, upper = divide(least, least + rest_most, 1.0), divide(most, most + rest_least)
        share = divide(self.point, total)
        return self.labels.astype("str").assign(
            count=self.point, share=share, sd=np.nan, lower=lower.clip(0, 1), upper=upper.clip(0, 1)
        )


def extreme_cases(cells: Cells, threshold: float) -> Limits:
    """Bounds for each row in the units where it has at least `threshold` of the people.

    `cells` are unit tables that have the units' totals. The estimate is the units' overall result.
    """

    row, column, size = (
        cells.totals(["district", "unit", *by])[0] for by in (["from"], ["to"], [])
    )
    limits = np.column_stack(_bounds(row, column, size))
    alike = Limits(cells.labels, divide(row * column, size), limits)
    return alike.where((row >= (threshold - 1e-9) * size) & (row > 0))
