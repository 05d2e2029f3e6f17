"""The MRP step."""

import datetime
from pathlib import Path

from pydantic import Field

import mrp_ei
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.folder import check_folder, publishing
from mrp_ei.results.record import Record
from mrp_ei.workflow.settings import File, Names, Settings, Shared, folder_name
from poststrat import Frame


class EstimateStep(Settings):
    formula: Names = Field(min_length=1)
    survey: File
    frame: File | None = None
    areas: File | None = None
    weights: str | None = None
    count: str | None = None
    family: str | None = None
    order: dict[str, Names] | None = None
    past_results: File | None = None
    past_vote: str | None = None
    unflatten: bool = True
    calibrate: File | None = None
    standing: File | None = None
    exclude: Names = Field(default_factory=list)
    turnout: str | None = None
    smooth: Names = Field(default_factory=list)
    spatial: File | None = None
    poll: str | None = None
    reference_poll: str | None = None
    date: str | None = None
    reference_date: str | datetime.date | None = None
    priors: dict[str, float] | None = None
    survey_error: float | None = None
    by: Names = Field(default_factory=list)
    engine: str | None = None
    draws: int | None = None

    def run(self, shared: Shared, out: Path, frame: Frame | None = None) -> dict[str, Opinion]:
        """One question is written to `out`; several go in folders."""
        source = self.frame or frame
        assert source is not None
        check_folder(out, "estimate")
        options = self._options("frame", "formula") | shared._options()
        found = mrp_ei.questions(self.formula, frame=source, **options)
        if len(found) == 1:
            (opinion,) = found.values()
            opinion.save(out)
            return {"": opinion}
        with publishing(out, "estimate", self.files()) as scratch:
            for name, opinion in found.items():
                opinion.save(scratch / folder_name(name))
            records = {name: opinion.record for name, opinion in found.items()}
            Record.of_parts("estimate", self.recorded(), shared.seed, records).write(scratch)
        return found
