"""When respondents were asked, and what their areas were like then."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints
from poststrat.dates import read_days
from poststrat.table import Table

# A tracker's tables have every date of the survey, or else this many, evenly spread.
MOST_DATES = 120


def read_day(date: object, name: str) -> float:
    return float(read_days(Table(name, pd.DataFrame({"date": [str(date)]})), "date")[0])


@dataclass(frozen=True, eq=False)
class Periods:
    """Area predictors (period, area), each holding from its day in `starts` until the next."""

    starts: Floats
    values: Mapping[str, Floats]

    def of(self, days: Floats | float) -> Ints:
        """Days before the first period count as in it."""
        return np.maximum(np.searchsorted(self.starts, days, "right") - 1, 0)


def split_by_date(
    areas: Table | None, date: str | None, names: pd.Series, wanted: Collection[str]
) -> tuple[Table | None, Periods]:
    """An areas table with one row for each area, and the `wanted` columns that change with date."""
    if areas is None or not (date and areas.find(date)):
        return areas, Periods(np.zeros(1), {})
    area, days = areas.labels("area"), read_days(areas, date)
    areas.refuse_repeats(pd.DataFrame({"area": area, date: days}))
    starts, period = np.unique(days, return_inverse=True)
    rows = np.full((len(starts), len(area.categories)), np.nan)
    rows[period, area.codes] = np.arange(len(days))
    row = pd.DataFrame(rows).ffill().bfill().to_numpy(np.int64)
    values = {}
    for column in filter(None, map(areas.find, wanted)):
        if np.ptp(areas.labels(column).codes[row], axis=0).any():
            values[column] = areas.numbers(column)[row[:, labels.locate(names, area.categories)]]
    return areas.without(date).take(row[-1]), Periods(starts, values)


@dataclass(frozen=True, eq=False)
class Calendar:
    """Each respondent's day, the `reference` day, and the label and day of the `dates` to report.

    Besides the nation, each term that uses only variables in `trending` has a trend of its own.
    """

    days: Floats
    reference: float
    dates: pd.DataFrame
    periods: Periods
    trending: Sequence[str]

    @classmethod
    def read(
        cls, asked: Table, column: str, when: str | None, periods: Periods, trending: Sequence[str]
    ) -> "Calendar":
        days = read_days(asked, column)
        reference = read_day(when, "reference-date") if when else float(days.max())
        starts = periods.starts if periods.values else days
        for name, others in {"reference-date": np.array([reference]), "areas": starts}.items():
            if np.abs(others - days.mean()).min() > 10 * (np.ptp(days) + 30):
                problem = f"'{when}' is" if name != "areas" else "its dates are"
                remedy = "Write dates as the survey writes them."
                raise InputError(name, f"{problem} far from the survey's dates", remedy)
        shown = np.unique(days)
        shown = shown[np.linspace(0, len(shown) - 1, MOST_DATES).round().astype(int)]
        shown = np.unique([*shown, reference])
        if np.array_equal(days, asked.parsed(column)):
            names = [*map(labels.tidy, shown)]
        else:
            names = list(pd.to_datetime(shown, unit="D").strftime("%Y-%m-%d"))
        return cls(days, reference, pd.DataFrame({"date": names, "day": shown}), periods, trending)
