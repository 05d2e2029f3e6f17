"""The MRP step."""

from pathlib import Path

from pydantic import Field

import mrp_ei
from mrp_ei.results.folder import check_folder
from mrp_ei.results.opinion import Opinion
from mrp_ei.workflow.settings import File, Names, Settings, Shared
from poststrat import Frame, InputError


class EstimateStep(Settings):
    formula: str
    survey: File
    frame: File | None = None
    areas: File | None = None
    weights: str | None = None
    by: Names = Field(default_factory=list)
    engine: str | None = None
    draws: int | None = None

    def run(self, shared: Shared, out: Path, frame: Frame | None = None) -> Opinion:
        if not (source := self.frame or frame):
            remedy = 'Add frame = "FILE" to it, or add a [frame] step.'
            raise InputError("[estimate]", "there is no frame", remedy)
        check_folder(out, "estimate")
        opinion = mrp_ei.estimate(frame=source, **self._options("frame"), **shared._options())
        opinion.save(out)
        return opinion
