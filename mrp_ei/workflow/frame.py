"""The step that builds a frame."""

from dataclasses import replace
from pathlib import Path

from mrp_ei.specs.frame import FrameJob, RakingSpec
from mrp_ei.storage.folder import refuse_overwriting, save_table
from mrp_ei.storage.record import Record, fingerprints
from mrp_ei.workflow.step import Step
from poststrat import Frame, InputError, mismatches, rake
from poststrat.io import Reader
from poststrat.spec import Reading

MOST_SHOWN = 12
_REPORTS = {"diagnostics": Frame.diagnostics, "misses": Frame.misses}


class FrameStep(Step[FrameJob]):
    name, spec, fills, gives = "frame", FrameJob, "frame", ("frame",)
    writes = ("frame.csv", *(f"frame_{name}.csv" for name in _REPORTS))

    def run(self, out: Path) -> dict[str, Frame]:
        stem, wanted = Path(out.name.removesuffix(".gz")).stem, self.job.diagnostics
        reports = {out.parent / f"{stem}_{n}.csv": made for n, made in _REPORTS.items() if wanted}
        refuse_overwriting([out, *reports], self.reads)
        frame = self.check()
        save_table(frame, out)
        for path, report in reports.items():
            save_table(report(frame), path)
        return {"": frame}

    def records(self, made: dict[str, Frame]) -> dict[str, Record]:
        job, notes = self.job, list(made[""].notes)
        inputs = fingerprints(**{path.name: path for _, path in job.files()})
        return {"": Record(self.name, job.recorded(), job.random_seed, inputs, notes=notes)}

    def load(self, out: Path, notes: dict[str, list[str]]) -> dict[str, Frame]:
        return {"": replace(Frame.read(out), notes=tuple(notes[""]))}

    def check(self) -> Frame:
        """Nothing short of raking shows that the margins can be met."""
        job = self.job
        if any((job.add, job.chances, job.totals, job.remainder)) and not (job.add and job.chances):
            remedy = "Give both, as in --add past_vote --chances chances.csv."
            raise InputError("add", "a new variable needs a name and chances", remedy)
        reader, own = Reader(job), RakingSpec.model_fields.keys() - Reading.model_fields.keys()
        frame = rake(**{name: getattr(job, name) for name in own}, columns=reader)
        if job.add and job.chances:
            frame = frame.with_variable(
                job.add, job.chances, job.totals, remainder=job.remainder, columns=reader
            )
        if job.integer:
            frame = frame.rounded(job.random_seed)
        notes = _compared(frame, job) if job.check else []
        return replace(frame, notes=(*frame.notes, *reader.check(), *notes))


def _compared(frame: Frame, job: FrameJob) -> list[str]:
    """The survey is compared as it stands, not recoded with the census."""
    survey, reading = str(job.check), Reading.parse(columns=job.columns, encoding=job.encoding)
    notes, found = [], mismatches(survey, frame, columns=reading)
    for (variable, side), rows in found.groupby(["variable", "only_in"], sort=False):
        near = rows["nearest"].where(rows["nearest"] == "", " (near '" + rows["nearest"] + "')")
        named = [f"'{label}'{hint}" for label, hint in zip(rows["category"], near, strict=True)]
        more = f" and {len(named) - MOST_SHOWN:,} more" if len(named) > MOST_SHOWN else ""
        owner = survey if side == "survey" else "the frame"
        notes.append(f"Only {owner} has {variable} {', '.join(named[:MOST_SHOWN])}{more}.")
    return notes or [f"{survey} and the frame have the same categories."]
