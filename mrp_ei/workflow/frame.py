"""The step that builds a frame."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from mrp_ei.workflow.settings import File, Files, Names, Settings, Shared
from poststrat import Frame, InputError, mismatches, rake
from poststrat.io import write_table

MOST_SHOWN = 12
_Rules = dict[str, dict[str, str | int]]
_AFTER_RAKING = ("seed", "add", "chances", "totals", "remainder", "integer", "diagnostics", "check")


class FrameStep(Settings):
    seed: File | None = None
    margins: Files
    use: Names = Field(default_factory=list)
    keep: Names = Field(default_factory=list)
    population: str | None = None
    populations: File | None = None
    areas: File | None = None
    weights: str | None = None
    seed_by: str | None = None
    recode: File | _Rules | None = None
    bands: dict[str, list[str | int]] | None = None
    groups: File | _Rules | None = None
    rank: Names = Field(default_factory=list)
    nearest: bool = False
    smooth: float = 0.0
    add: str | None = None
    chances: File | None = None
    totals: File | None = None
    remainder: bool = False
    integer: bool = False
    diagnostics: bool = False
    check: File | None = None

    def run(self, shared: Shared, out: Path) -> Frame:
        reports = {"diagnostics": Frame.diagnostics, "misses": Frame.misses}
        stem = Path(out.name.removesuffix(".gz")).stem
        beside = {out.parent / f"{stem}_{name}.csv": report for name, report in reports.items()}
        beside = beside if self.diagnostics else {}
        for path in (out, *beside):
            if path.resolve() in {Path(name).resolve() for name in self.files()}:
                raise InputError(str(path), "is an input", "Choose another name for the frame.")
        frame = self.build(shared)
        frame.save(out)
        for path, report in beside.items():
            write_table(report(frame), path)
        return frame

    def build(self, shared: Shared) -> Frame:
        if any((self.add, self.chances, self.totals, self.remainder)) and not (
            self.add and self.chances
        ):
            remedy = "Give both, as in --add past_vote --chances chances.csv."
            raise InputError("add", "a new variable needs a name and chances", remedy)
        frame = rake(self.seed, **self._options(*_AFTER_RAKING), columns=shared.columns)
        if self.add and self.chances:
            frame = frame.with_variable(
                self.add,
                self.chances,
                self.totals,
                remainder=self.remainder,
                columns=shared.columns,
            )
        if self.integer:
            frame = frame.rounded(shared.seed)
        if self.check:
            frame = replace(frame, notes=(*frame.notes, *_compared(self.check, frame, shared)))
        return frame


def _compared(survey: Path, frame: Frame, shared: Shared) -> list[str]:
    notes, found = [], mismatches(survey, frame, columns=shared.columns)
    for (variable, side), rows in found.groupby(["variable", "only_in"], sort=False):
        near = rows["nearest"].where(rows["nearest"] == "", " (near '" + rows["nearest"] + "')")
        named = [f"'{label}'{hint}" for label, hint in zip(rows["category"], near, strict=True)]
        more = f" and {len(named) - MOST_SHOWN:,} more" if len(named) > MOST_SHOWN else ""
        owner = survey if side == "survey" else "the frame"
        notes.append(f"Only {owner} has {variable} {', '.join(named[:MOST_SHOWN])}{more}.")
    return notes or [f"{survey} and the frame have the same categories."]
