"""The MRP step."""

from dataclasses import replace
from pathlib import Path

from mrp_ei.mrp.api import prepare
from mrp_ei.mrp.questions import each_question, questions
from mrp_ei.mrp.result import Opinion
from mrp_ei.specs.estimate import EstimateJob, EstimateSpec
from mrp_ei.storage.folder import check_folder, publishing
from mrp_ei.storage.record import Record
from mrp_ei.workflow.step import Outcome, Step, folder_name


class EstimateStep(Step[EstimateJob]):
    name = "estimate"

    @property
    def takes(self) -> list[str]:
        return ["frame"] if self.job.frame is None else []

    @property
    def gives(self) -> list[str]:
        return ["opinion"]

    def check(self, earlier: Outcome) -> Outcome:
        spec = EstimateSpec.taken_from(self.job, formula="")
        for question in each_question(spec, self.job.formula).values():
            prepare(question)
        return earlier

    def run(self, out: Path) -> dict[str, Opinion]:
        """One question is written to `out`; several go in folders."""
        check_folder(out, "estimate")
        settings = {k: v for k, v in self.job if k in EstimateSpec.model_fields}
        found = questions(settings.pop("formula"), borrow=self.job.borrow, **settings)
        if len(found) == 1:
            (opinion,) = found.values()
            opinion.save(out)
            return {"": opinion}
        with publishing(out, "estimate", self.reads) as scratch:
            for name, opinion in found.items():
                opinion.save(scratch / folder_name(name))
            records = self.records(found)
            Record.of_parts("estimate", self.described(), self.job.seed, records).write(scratch)
        return found

    def added(self, earlier: Outcome, made: dict[str, Opinion], folder: Path) -> Outcome:
        return replace(earlier, opinions=made)
