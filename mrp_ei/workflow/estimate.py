"""The MRP step."""

from mrp_ei.mrp.api import prepare
from mrp_ei.mrp.questions import each_question, questions
from mrp_ei.mrp.result import Opinion
from mrp_ei.specs.estimate import EstimateJob, EstimateSpec
from mrp_ei.workflow.step import ModelStep


class EstimateStep(ModelStep[EstimateJob]):
    name, command, spec = "estimate", "estimate", EstimateJob
    fills, gives = "opinions", ("opinion",)

    @property
    def takes(self) -> list[str]:
        return ["frame"] if self.job.frame is None else []

    def check(self) -> None:
        spec = EstimateSpec.taken_from(self.job, formula="")
        for question in each_question(spec, self.job.formula).values():
            prepare(question)

    def fit(self) -> dict[str, Opinion]:
        settings = {k: v for k, v in self.job if k in EstimateSpec.model_fields}
        found = questions(settings.pop("formula"), borrow=self.job.borrow, **settings)
        return found if len(found) > 1 else {"": found.popitem()[1]}
