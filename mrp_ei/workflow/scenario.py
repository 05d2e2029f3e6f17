"""The step that asks what if, of an estimate."""

from dataclasses import replace
from pathlib import Path

import mrp_ei
from mrp_ei.mrp.choices import with_options
from mrp_ei.mrp.result import Opinion
from mrp_ei.specs.scenario import ScenarioJob
from mrp_ei.storage.folder import check_folder, publishing
from mrp_ei.storage.record import Record
from mrp_ei.workflow.step import Outcome, Step, folder_name
from poststrat import InputError


class ScenarioStep(Step[ScenarioJob]):
    name = "scenario"

    @property
    def takes(self) -> list[str]:
        return ["opinion"] if self.job.opinion is None else []

    def check(self, earlier: Outcome) -> Outcome:
        """Scenarios are checked against the fitted estimate, so only a saved one can be tried."""
        if isinstance(self.job.opinion, Path):
            self.made()
        return earlier

    def baseline(self) -> Opinion:
        source = self.job.opinion
        found = mrp_ei.load(source) if isinstance(source, str | Path) else source
        if not isinstance(found, Opinion):
            raise InputError(str(source), "it is not an estimate", "Give what estimate wrote.")
        return found

    def made(self) -> dict[str, Opinion]:
        opinion = self.baseline()
        return {name: with_options(opinion).under(spec) for name, spec in self.job.each().items()}

    def run(self, out: Path) -> dict[str, Opinion]:
        """One scenario is written to `out`; several go in folders."""
        source = self.job.opinion
        if isinstance(source, str | Path) and Path(source).resolve().is_relative_to(out.resolve()):
            raise InputError(str(out), "holds the estimate itself", "Name another folder.")
        check_folder(out, "estimate")
        found = self.made()
        if "" in found:
            found[""].save(out)
            return found
        with publishing(out, "estimate", self.reads) as scratch:
            for name, opinion in found.items():
                opinion.save(scratch / folder_name(name))
            Record.of_parts("estimate", self.described(), 0, self.records(found)).write(scratch)
        return found

    def added(self, earlier: Outcome, made: dict[str, Opinion], folder: Path) -> Outcome:
        return replace(earlier, scenarios=made)
