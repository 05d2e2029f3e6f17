"""An estimate of opinion, as evidence for a model of counted votes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mrp_ei.results.assumptions import SHARED
from mrp_ei.results.cells import CellModel
from mrp_ei.results.result import DRAWS_FILE, Result
from mrp_ei.storage import netcdf
from mrp_ei.storage.record import Record
from poststrat import InputError
from poststrat.arrays import Floats
from poststrat.io import digest

# Only means are needed, and this many draws give them far better than the survey does.
MEAN_DRAWS = 100

OpinionSource = Result | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Poll:
    """Predictions that together count as `worth` respondents: never more than the survey had."""

    model: CellModel
    name: str
    sha256: str
    worth: float

    @classmethod
    def of(cls, source: OpinionSource, has_survey: bool) -> "Poll":
        name = "the opinion" if isinstance(source, Result) else str(source)
        if has_survey:
            problem = "with a survey as well, respondents could be counted twice"
            raise InputError(name, problem, "Give one, or put every respondent in the estimate.")
        record = source.record if isinstance(source, Result) else Record.read(Path(source))
        if record.kind != "opinion":
            raise InputError(name, "it is not an estimate of one choice", "Give one from estimate.")
        if isinstance(source, Result):
            parts = source._parts() | {"count": source.counts.values}
        else:
            parts = netcdf.read(Path(source) / DRAWS_FILE)
        model, sha256 = CellModel.from_parts(parts), digest(parts["count"])
        respondents = record.diagnostics["effective_respondents"]
        return cls(model, name, sha256, respondents / (1 + respondents / SHARED.most_respondents))

    @property
    def note(self) -> str:
        return f"The prior is {self.name}, with the weight of {self.worth:,.0f} respondents."

    def levels(self) -> dict[str, list[str]]:
        """The labels of each variable that describes people."""
        model = self.model
        found = {v: list(model.frame.cells[v].cat.categories) for v in model.frame.variables}
        return ({model.given.name: model.given.options} if model.given else {}) | found

    def people(self, by: Sequence[str]) -> tuple[pd.DataFrame, Floats]:
        """The occupied groups, and their people (group, modelled option)."""
        cells = self.model.take(slice(MEAN_DRAWS)).poststratify(by)
        groups = cells.labels.iloc[:: len(self.model.options), :-1].reset_index(drop=True)
        return groups, cells.point.reshape(len(groups), -1)
