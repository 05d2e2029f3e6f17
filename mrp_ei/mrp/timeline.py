"""How a fitted model moves from date to date."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.mrp.dates import Periods, read_day
from mrp_ei.results.cells import CellModel
from poststrat import InputError
from poststrat.arrays import Floats, Ints


def at_days(knots: Floats, walks: Floats, days: Floats) -> Floats:
    """`walks` (knot, pattern) on each of `days`, straight between the knots."""
    return np.column_stack([np.interp(days, knots, pattern) for pattern in walks.T])


@dataclass(frozen=True, eq=False)
class Timeline:
    """`effects[i]` (option, draw) times column `pattern[i]` of `walks` (knot, pattern) is added to
    coefficient `of[i]`. `changes` stacks what is added to the area design from each of `starts`.

    `dates` has the `date` and `day` of those that tables show.
    """

    dates: pd.DataFrame
    knots: Floats
    walks: Floats
    of: Ints
    pattern: Ints
    effects: Floats
    starts: Floats
    changes: sparse.csr_array

    def coefficients(self, constant: Floats, day: float) -> Floats:
        steps = at_days(self.knots, self.walks, np.array([day]))[0, self.pattern]
        shape = (len(constant), len(steps))
        sums = sparse.csr_array((steps, (self.of, np.arange(len(steps)))), shape, constant.dtype)
        return constant + (sums @ self.effects.reshape(len(steps), -1)).reshape(constant.shape)

    def on(self, model: CellModel, date: object) -> CellModel:
        """`model` is for the reference date. Its calibration and survey error hold throughout."""
        day, names = read_day(date, "date"), self.dates["date"]
        if not self.knots[0] <= day <= self.knots[-1]:
            problem = f"'{date}' is not between {names.iloc[0]} and {names.iloc[-1]}"
            raise InputError("date", problem, "To look further, set the reference date.")
        period, shape = int(Periods(self.starts, {}).of(day)), model.area_design.shape
        change = self.changes[period * shape[0] : (period + 1) * shape[0]]
        change = sparse.csr_array((change.data, change.indices, change.indptr), shape)
        coefficients = self.coefficients(model.coefficients, day)
        return replace(model, coefficients=coefficients, area_design=model.area_design + change)
