"""The result of MRP on a number, such as a rating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.result import MEAN, Opinion, grouping
from mrp_ei.mrp.survey_error import unseen_errors
from mrp_ei.results.cells import CellModel, option_column
from mrp_ei.results.draws import Draws
from poststrat.arrays import Floats, divide, sum_by
from poststrat.cells import cross


def averages(model: CellModel, by: Sequence[str]) -> tuple[Draws, Floats]:
    """The mean of a linear model in each occupied group, and the group's people."""
    area_group, cell_group, groups = model.groups(by)
    people, coefficients = model.frame.counts, model.coefficients[:, 0]
    (areas, cells), width = people.shape, cell_group.max() + 1
    area, cell = np.divmod(np.arange(people.size), cells)
    group, strata = area_group[area] * width + cell_group[cell], model.area_design.shape[0] // areas

    def summed(row: np.ndarray, values: Floats) -> Floats:
        weights = sparse.csr_array((people.ravel(), (group, row)), (len(groups), len(values)))
        return np.asarray(weights @ values)

    totals = summed(model.person[cell], model.person_design @ coefficients)
    totals += summed(area * strata + model.stratum[cell], model.area_design @ coefficients)
    totals += summed(area, model.offsets[:, 0])
    size = sum_by(group, people.ravel(), len(groups))
    means = Draws.around_mean(cross(groups, option_column([MEAN])), divide(totals, size[:, None]))
    return means.where(size > 0), size[size > 0]


def with_unseen_error(model: CellModel, sd: float, seed: int) -> CellModel:
    """Survey error for an outcome with this sd."""
    sds = np.array([[ASSUMED.shared_error], [ASSUMED.area_error]])
    none, draws = np.zeros((len(model.offsets), 0)), slice(0, model.draws)
    errors = unseen_errors(sds[0], sds[1], none, draws, seed, model.name)
    # A choice between two even options has sd 1/2, and a logit moves it by 1/4.
    return model.shifted(errors * sd / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Average(Opinion):
    """Tables have one option, `mean`, whose `share` is the mean and whose `count` is the people.

    `counts` holds the areas' means, and `sample` each area's respondents and their total.
    """

    kind = "average"

    def _averages(self, by: str | Sequence[str]) -> tuple[Draws, Floats]:
        return averages(self.model, grouping(self.model.variables, by, "the frame"))

    def _of(self, model: CellModel) -> Self:
        return replace(self, model=model, counts=averages(model, ["area"])[0])

    def shares(self, by: str | Sequence[str] = "area") -> Draws:
        return self._averages(by)[0]

    def summary(self, by: str | Sequence[str] = "area", level: float | None = None) -> pd.DataFrame:
        means, people = self._averages(by)
        return means.summary(self._level(level)).assign(p_win=np.nan, count=people)

    def raw(self) -> pd.DataFrame:
        size, total = self.sample.T
        table = self.model.frame.areas[["area"]].astype("str")
        return table.assign(option=MEAN, share=divide(total, size), respondents=size).query(
            "respondents > 0"
        )
