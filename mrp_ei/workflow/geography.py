"""The steps that move counts to other boundaries, and put places in areas."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from mrp_ei.specs.geography import AssignJob, MoveJob
from mrp_ei.storage.folder import refuse_overwriting, save_table
from mrp_ei.storage.record import Record
from mrp_ei.workflow.step import Outcome, Step
from poststrat import Frame, InputError
from poststrat.errors import caught_warnings, plural
from poststrat.geography import assign, move, overlaps, read_boundaries
from poststrat.geography.overlay import REACH, located

_Job = TypeVar("_Job", MoveJob, AssignJob)


class _TableStep(Step[_Job]):
    """Writes one table. Its result is what it has to say of it."""

    @abstractmethod
    def check(self) -> tuple[pd.DataFrame | Frame, str]: ...

    def run(self, out: Path) -> dict[str, list[str]]:
        refuse_overwriting([out], self.reads)
        said: list[str]
        with caught_warnings() as said:
            table, words = self.check()
        save_table(table, out)
        return {"": [words, *dict.fromkeys(said)]}

    def added(self, earlier: Outcome, made: dict[str, list[str]], folder: Path) -> Outcome:
        return replace(earlier, notes=[*earlier.notes, *made[""]])

    def records(self, made: dict[str, list[str]]) -> dict[str, Record]:
        return {"": Record(self.name, self.job.recorded(), 0, {}, notes=made[""])}

    def load(self, out: Path, notes: dict[str, list[str]]) -> dict[str, Any]:
        return notes


class MoveStep(_TableStep[MoveJob]):
    """In a project, it moves the frame unless it is given other counts."""

    name, spec, writes = "move", MoveJob, ("moved.csv",)

    @property
    def takes(self) -> list[str]:
        return ["frame"] if self.job.counts is None else []

    @property
    def gives(self) -> list[str]:
        return self.takes

    def added(self, earlier: Outcome, made: dict[str, list[str]], folder: Path) -> Outcome:
        outcome = super().added(earlier, made, folder)
        if earlier.frame is None or not self.gives:
            return outcome
        moved = Frame.read(folder / self.writes[0])
        return replace(outcome, frame=replace(moved, notes=(*earlier.frame.notes, *made[""])))

    def check(self) -> tuple[pd.DataFrame | Frame, str]:
        job, counts = self.job, cast(Any, self.job.frame or self.job.counts)
        moved = move(counts, self._lookup(), columns=job)
        areas = len(moved.areas) if isinstance(moved, Frame) else moved["area"].nunique()
        basis = "the lookup" if job.lookup else "population" if job.population else "land"
        return moved, f"Moved to {plural(areas, 'area')}, by {basis}. Every total is kept."

    def _lookup(self) -> Any:
        job = self.job
        if job.lookup and not (job.old or job.new or job.population):
            return job.lookup
        if job.lookup or not (job.old and job.new):
            remedy = "Give either a lookup, or the old and the new boundaries."
            raise InputError("move", "it is not clear where the old areas go", remedy)
        old = read_boundaries(job.old, area=job.old_area, crs=job.crs, layer=job.old_layer)
        new = read_boundaries(job.new, area=job.new_area, crs=job.crs, layer=job.new_layer)
        return overlaps(old, new, job.population)


class AssignStep(_TableStep[AssignJob]):
    name, spec, writes = "assign", AssignJob, ("assigned.csv",)

    def check(self) -> tuple[pd.DataFrame, str]:
        job = self.job
        places = located(job.places, "places", job.x, job.y, job.crs, job)
        boundaries = read_boundaries(job.boundaries, area=job.area, layer=job.layer)
        areas = assign(places, boundaries, reach=REACH if job.reach is None else job.reach)
        table = pd.DataFrame(places.drop(columns="geometry"))
        # Precincts' shapes often have their own labels in `area`.
        table = table.rename(columns=lambda name: "from" if name.casefold() == "area" else name)
        words = f"Put {plural(len(table), 'place')} in {plural(areas.nunique(), 'area')}."
        return table.assign(area=areas), words
