"""The steps that move counts to other boundaries, and put places in areas."""

import warnings
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from mrp_ei.specs.geography import AssignJob, MoveJob
from mrp_ei.storage.folder import refuse_overwriting, save_table
from mrp_ei.storage.record import Record
from mrp_ei.workflow.step import Outcome, Step
from poststrat import DataWarning, Frame, InputError, geography
from poststrat.errors import plural
from poststrat.geography.overlay import REACH, located

_Job = TypeVar("_Job", MoveJob, AssignJob)


class _TableStep(Step[_Job]):
    """Writes one table. Its result is what it has to say of it."""

    @abstractmethod
    def build(self) -> tuple[pd.DataFrame | Frame, str]: ...

    def check(self, earlier: Outcome) -> Outcome:
        self.build()
        return earlier

    def run(self, out: Path) -> dict[str, list[str]]:
        refuse_overwriting([out], self.reads)
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            table, words = self.build()
        save_table(table, out)
        said: list[str] = [str(w.message) for w in caught or [] if w.category is DataWarning]
        return {"": [words, *dict.fromkeys(said)]}

    def added(self, earlier: Outcome, made: dict[str, list[str]], folder: Path) -> Outcome:
        return replace(earlier, notes=[*earlier.notes, *made[""]])

    def records(self, made: dict[str, list[str]]) -> dict[str, Record]:
        return {"": Record(self.name, self.job.recorded(), 0, {}, notes=made[""])}

    def load(self, out: Path, notes: dict[str, list[str]]) -> dict[str, Any]:
        return notes


class MoveStep(_TableStep[MoveJob]):
    """In a project, it moves the frame unless it is given other counts."""

    name = "move"

    @property
    def writes(self) -> list[str]:
        return ["moved.csv"]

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

    def build(self) -> tuple[pd.DataFrame | Frame, str]:
        job, counts = self.job, cast(Any, self.job.frame or self.job.counts)
        moved = geography.move(counts, self._lookup(), columns=job)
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
        old = geography.read_boundaries(
            job.old, area=job.old_area, crs=job.crs, layer=job.old_layer
        )
        new = geography.read_boundaries(
            job.new, area=job.new_area, crs=job.crs, layer=job.new_layer
        )
        return geography.overlaps(old, new, job.population)


class AssignStep(_TableStep[AssignJob]):
    name = "assign"

    @property
    def writes(self) -> list[str]:
        return ["assigned.csv"]

    def build(self) -> tuple[pd.DataFrame, str]:
        job = self.job
        places = located(job.places, "places", job.x, job.y, job.crs, job)
        boundaries = geography.read_boundaries(job.boundaries, area=job.area, layer=job.layer)
        areas = geography.assign(
            places, boundaries, reach=REACH if job.reach is None else job.reach
        )
        table = pd.DataFrame(places.drop(columns="geometry"))
        # Precincts' shapes often have their own labels in `area`.
        table = table.rename(columns=lambda name: "from" if name.casefold() == "area" else name)
        words = f"Put {plural(len(table), 'place')} in {plural(areas.nunique(), 'area')}."
        return table.assign(area=areas), words
