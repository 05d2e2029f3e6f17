"""Fit a study's plan to its survey."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference import laplace, nuts
from mrp_ei.inference.logit import Logit, Posterior, Quadratic
from mrp_ei.inputs.survey import Survey
from mrp_ei.mrp.design import Design, beside, with_rows
from mrp_ei.mrp.planning import Study
from mrp_ei.mrp.result import MEAN
from mrp_ei.mrp.timeline import Timeline
from mrp_ei.results.cells import CellModel
from mrp_ei.results.draws import Draws
from mrp_ei.runtime import stream
from mrp_ei.specs.estimate import EstimateSpec
from poststrat.arrays import Floats, sum_by
from poststrat.cells import cross


@dataclass(frozen=True, eq=False)
class Fitted:
    """The `posterior` is of the design's logit, and `terms` describes the `model`'s coefficients.

    For a number, `known` (cell) is the part of each sampled cell's mean that is not in the design.
    """

    design: Design
    posterior: Posterior
    model: CellModel
    terms: pd.DataFrame
    timeline: Timeline | None
    known: Floats

    def group_sds(self) -> Draws:
        sds, options = self.posterior.sds, self.model.options
        names = [prior.term for prior in self.design.priors if prior.degrees is not None]
        if ordered := self.design.logit.ordered:
            options = [*(f"degree {degree}" for degree in range(1, ordered)), *options[ordered:]]
        cells = cross(
            pd.DataFrame({"term": names}, dtype="str"),
            pd.DataFrame({"option": options if sds.shape[1] > 1 else ["both"]}),
        )
        return Draws.around_mean(cells, sds.reshape(len(cells), self.model.draws))


def fit(study: Study) -> Fitted:
    plan, survey, frame = study.plan, study.survey, study.frame
    design, sampling = study.design, study.settings
    options, fixed, known = survey.options, plan.fixed, np.zeros(len(design.logit.counts))
    if survey.numbers is None:
        engine = nuts.fit if sampling.engine == "nuts" else laplace.fit
        posterior = engine(design.logit, sampling.draws, sampling.seed)
    else:
        known[design.cell] = plan.expected[survey.area, 0]
        rest = replace(survey, numbers=survey.numbers - known[design.cell])
        posterior, centre = _fit_numbers(design, rest, sampling)
        if plan.formula.has_intercept:
            posterior.coefficients[design.terms["term"].eq("Intercept").argmax()] += centre
            centre = 0.0
        options, fixed, known = [MEAN], np.full((len(frame.areas), 1), centre), known + centre
    coefficients, timeline, terms = posterior.coefficients, None, design.terms
    if design.trends:
        coefficients, timeline = design.trends.split(coefficients, design.changes)
    offsets = np.broadcast_to(fixed[..., None], (*fixed.shape, sampling.draws))
    arrays: dict[str, Any] = {"coefficients": coefficients, "offsets": offsets}
    arrays |= vars(design.predictor)
    model = CellModel(frame, options, **arrays, name=str(plan.formula.outcome))
    if plan.borrowed:
        model = _with_effects(model, plan.borrowed[0] @ plan.borrowed[1])
        terms = with_rows(terms, after=[("shared factors|area", list(frame.areas["area"]))])
    return Fitted(design, posterior, model, terms, timeline, known)


def _with_effects(model: CellModel, effects: Floats) -> CellModel:
    """With one more coefficient for each area, whose draws are `effects`."""
    areas, people = len(effects), model.person_design.shape[0]
    each = sparse.kron(sparse.eye_array(areas), np.ones((model.area_design.shape[0] // areas, 1)))
    return replace(
        model,
        coefficients=np.concatenate([model.coefficients, effects], dtype=model.coefficients.dtype),
        area_design=beside(model.area_design, each),
        person_design=beside(model.person_design, sparse.csr_array((people, areas))),
    )


def _fit_numbers(design: Design, survey: Survey, sampling: EstimateSpec) -> tuple[Posterior, float]:
    """A linear model with the same priors, on the standardised outcome. Also returns its mean."""
    assert survey.numbers is not None
    # Sorted, so that the sums do not depend on the order of the file's rows.
    order = np.lexsort((survey.weight, survey.numbers, design.cell))
    logit, weight, cell = design.logit, survey.weight[order], design.cell[order]
    numbers = survey.numbers[order]
    centre = float(np.average(numbers, weights=weight))
    spread = float(np.sqrt(np.average((numbers - centre) ** 2, weights=weight)))
    values, zero = (numbers - centre) / spread, np.zeros((logit.layout.size, 1))
    # At even odds the logit's information is a quarter of the design's cross-products.
    wide, narrow = (4 * part for part in logit.information(zero, np.zeros((2, 1))))
    total = sum_by(cell, weight * values, len(logit.counts))
    slope = logit.back(total[:, None])
    nobody = Logit(sparse.csr_array((0, len(zero))), np.zeros((0, 2)), logit.layout)
    variance, settled = 1.0, None
    for _ in range(4):
        evidence = Quadratic(zero, slope / variance, wide / variance, narrow / variance)
        gaussian = replace(nobody, other=evidence)
        settled = laplace.find_sds(gaussian, stream(sampling.seed, "sds"), settled)
        spray = settled.mode.factor.colour(
            stream(sampling.seed, "noise").normal(size=(len(zero), 20))
        )
        misses = values[:, None] - logit.times(settled.mode.point + spray)[cell]
        variance = max(float(np.average(np.square(misses).mean(axis=1), weights=weight)), 1e-6)
    if sampling.engine == "nuts":

        def exact(point: Any) -> Any:
            means = nuts.predicted(logit, point)[:, 0]
            return (total * means - logit.totals * means**2 / 2).sum() / variance

        posterior = nuts.fit(gaussian, sampling.draws, sampling.seed, exact)
    else:
        posterior = laplace.fit(gaussian, sampling.draws, sampling.seed, settled)
    effects = spread * np.diff(posterior.coefficients, axis=1)
    return Posterior(effects, spread * posterior.sds, posterior.diagnostics), centre
