"""The step that asks what if, of an estimate."""

from pathlib import Path

import mrp_ei
from mrp_ei.mrp.choices import with_options
from mrp_ei.mrp.result import Opinion
from mrp_ei.specs.scenario import ScenarioJob
from mrp_ei.workflow.step import ModelStep
from poststrat import InputError


class ScenarioStep(ModelStep[ScenarioJob]):
    name, command, spec, fills = "scenario", "estimate", ScenarioJob, "scenarios"

    @property
    def takes(self) -> list[str]:
        return ["opinion"] if self.job.opinion is None else []

    def check(self) -> None:
        """Scenarios are checked against the fitted estimate, so only a saved one can be tried."""
        if isinstance(self.job.opinion, Path):
            self.fit()

    def fit(self) -> dict[str, Opinion]:
        source = self.job.opinion
        found = mrp_ei.load(source) if isinstance(source, str | Path) else source
        if not isinstance(found, Opinion):
            raise InputError(str(source), "it is not an estimate", "Give what estimate wrote.")
        return {name: with_options(found).under(spec) for name, spec in self.job.each().items()}

    def run(self, out: Path) -> dict[str, Opinion]:
        source = self.job.opinion
        if isinstance(source, str | Path) and Path(source).resolve().is_relative_to(out.resolve()):
            raise InputError(str(out), "holds the estimate itself", "Name another folder.")
        return super().run(out)
