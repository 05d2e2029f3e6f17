"""The step that writes report.html, for results that are fresh or saved."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from mrp_ei.loading import load
from mrp_ei.mrp.choices import with_options
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.result import DRAWS_FILE, Result
from mrp_ei.results.transfers import Transfers
from mrp_ei.specs.report import ReportJob
from mrp_ei.storage.record import RECORD_FILE, Record
from mrp_ei.workflow.step import folder_name
from poststrat import Frame, InputError
from poststrat.io import read_bytes, read_table
from poststrat.notation import several

REPORT_FILE, SETTINGS_FILE = "report.html", "report.json"
_OF_BOUNDARIES = ("area", "layer", "crs")

# A step's results, by question, contest or method. One alone is named "".
Parts = Mapping[str, Any]


@dataclass(frozen=True)
class ReportStep:
    job: ReportJob

    def shapes(self, columns: Mapping[str, str]) -> Any:
        from poststrat.geography import read_boundaries

        job = self.job
        area = job.area or columns.get("area", "area")
        return job.boundaries and read_boundaries(
            job.boundaries, area=area, crs=job.crs, layer=job.layer
        )

    def run(
        self, folder: Path, *steps: Parts, frame: Frame | None = None, home: Path | None = None
    ) -> Path:
        """Write the report into a folder of results, which will move to `home` if that is given."""
        from mrp_ei import report

        results, record = _in_pages(steps), Record.read(folder)
        opinion = next((r for p in results for r in p.values() if isinstance(r, Opinion)), None)
        if opinion and self.job.names is None:
            self = replace(self, job=self.job.replace(names=_file_of_names(opinion)))
        options = {name: value for name, value in self.job if name not in _OF_BOUNDARIES}
        options["boundaries"] = self.shapes(opinion.settings.columns if opinion else {})
        made = _frame_record(record)
        path = report.write(
            folder / REPORT_FILE, *results, frame=frame, frame_record=made, **options
        )
        Record.add_file(path)
        if settings := self.job.model_dump(mode="json", exclude_none=True):
            settings |= {k: os.path.relpath(v, home or folder) for k, v in self.job.files()}
            (folder / SETTINGS_FILE).write_text(json.dumps(settings, indent=2), encoding="utf-8")
            Record.add_file(folder / SETTINGS_FILE)
        return path

    def rerun(self, folder: Path) -> Path:
        """Report on a saved folder, with its last report's settings unless others are given."""
        record = Record.read(folder)
        step = self._over_earlier(folder, record)
        if record.command != "run":
            return step.run(folder, _saved(folder))
        steps, frame = record.diagnostics["steps"], None
        if frames := [name for name in Record.files(folder) if name in _frames(record)]:
            notes = [note.removeprefix("frame: ") for note in record.notes if note[:7] == "frame: "]
            frame = replace(Frame.read(folder / frames[-1]), notes=tuple(notes))
        saved = [_saved(folder / name) for name in steps if (folder / name / RECORD_FILE).exists()]
        return step.run(folder, *saved, frame=frame)

    def _over_earlier(self, folder: Path, record: Record) -> Self:
        earlier = ReportJob.parse(**record.settings.get("report", {}))
        if (folder / SETTINGS_FILE).exists():
            earlier = ReportJob.parse(folder, **json.loads(read_bytes(folder / SETTINGS_FILE)))
        if self.job.boundaries:
            earlier = earlier.without(_OF_BOUNDARIES)
        given = {name: getattr(self.job, name) for name in self.job.changed()}
        return replace(self, job=earlier.replace(**given))


def _file_of_names(opinion: Opinion) -> Path | None:
    """The estimate's table of areas, if it is still there and gives their names."""
    from mrp_ei.plot.layout import names_in

    with suppress(KeyError, InputError):
        path = Path(opinion.record.inputs["areas"]["name"])
        return path if names_in(read_table(path, "areas", ["area"])) else None
    return None


def _frames(run: Record) -> list[str]:
    """The files in which a project's steps leave its frame. They sort in the order of the steps."""
    moved = "counts" not in run.settings.get("move", {})
    return ["frame.csv", "frame_with_vote.csv", *(["moved.csv"] if moved else [])]


def _saved(folder: Path) -> Parts:
    if (folder / DRAWS_FILE).exists():
        return {"": load(folder)}
    return {part: load(folder / folder_name(part)) for part in Record.read(folder).diagnostics}


def _in_pages(steps: Sequence[Parts]) -> list[Parts]:
    """The steps that have results. A survey's own transfers stand in if there are no others."""
    pages = [parts for parts in steps if all(isinstance(r, Result) for r in parts.values())]
    results = [result for parts in pages for result in parts.values()]
    if not any(isinstance(result, Transfers) for result in results):
        recalled = [r for r in results if isinstance(r, Opinion) and r.flows]
        pages += [{"": with_options(opinion).transfers()} for opinion in recalled[:1]]
    return pages


def _frame_record(run: Record) -> Record | None:
    """How a project made its frame."""
    if run.command != "run" or not (settings := run.settings.get("frame")):
        return None
    inputs, others = dict[str, Any](), dict[str, Any]()
    for key, value in settings.items():
        names = [name for name in several(value) if name in [*run.inputs]]
        inputs |= {
            f"{key} {i + 1}" if names[1:] else key: run.inputs[n] for i, n in enumerate(names)
        }
        others |= {} if names else {key: value}
    return Record("frame", others, run.seed, inputs, versions=run.versions)
