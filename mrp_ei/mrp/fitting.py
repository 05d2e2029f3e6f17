"""Fit a plan to a survey, and add the error that no survey can see in itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference import laplace, nuts
from mrp_ei.inference.logit import Logit, Posterior, Quadratic
from mrp_ei.inputs.survey import Survey
from mrp_ei.mrp.design import Design, Plan, build
from mrp_ei.results.calibration import coarse, responses
from mrp_ei.results.cells import CellModel
from mrp_ei.results.draws import Draws
from mrp_ei.results.opinion import MEAN
from mrp_ei.runtime import stream
from poststrat import Frame
from poststrat.arrays import Floats, divide
from poststrat.frame import cross

# Sds, in log-odds between two options' totals, of the error that all areas share and of each
# area's own. Near 50%, 0.1 is 2.5 points; polls' shared bias has been put at about 2.
SHARED_ERROR, AREA_ERROR = 0.1, 0.1
# Past vote explains much of why respondents differ from their neighbours.
AREA_ERROR_GIVEN_PAST = 0.06
# A choice between two even options has sd 0.5, and a logit moves it by a quarter.
SDS_PER_LOGIT = 0.5


@dataclass(frozen=True)
class Sampling:
    engine: str
    draws: int
    seed: int


@dataclass(frozen=True, eq=False)
class Fitted:
    design: Design
    posterior: Posterior
    model: CellModel

    def group_sds(self) -> Draws:
        sds, options = self.posterior.sds, self.model.options
        names = [prior.term for prior in self.design.priors if prior.degrees is not None]
        if self.design.logit.ordered:
            options = [f"degree {degree}" for degree in range(1, len(options))]
        cells = cross(
            pd.DataFrame({"term": names}, dtype="str"),
            pd.DataFrame({"option": options if sds.shape[1] > 1 else ["both"]}),
        )
        return Draws.around_mean(cells, sds.reshape(len(cells), self.model.draws))


def fit(
    plan: Plan, survey: Survey, frame: Frame, sampling: Sampling, given: CellModel | None = None
) -> Fitted:
    design = build(plan, survey, frame)
    options, fixed = survey.options, plan.fixed
    if survey.numbers is None:
        engine = nuts.fit if sampling.engine == "nuts" else laplace.fit
        posterior = engine(design.logit, sampling.draws, sampling.seed)
    else:
        posterior, centre = _fit_numbers(design, survey, sampling)
        options, fixed = [MEAN], np.full((len(frame.areas), 1), centre)
    offsets = np.broadcast_to(fixed[..., None], (*fixed.shape, sampling.draws))
    arrays = (*vars(design.predictor).values(), posterior.coefficients, offsets)
    name = str(plan.formula.outcome)
    return Fitted(design, posterior, CellModel(frame, options, *arrays, name=name, given=given))  # type: ignore[misc]


def _fit_numbers(design: Design, survey: Survey, sampling: Sampling) -> tuple[Posterior, float]:
    """A linear model with the same priors, on the standardised outcome. Also returns its mean."""
    assert survey.numbers is not None
    logit, weight, cell = design.logit, survey.weight, design.cell
    centre = float(np.average(survey.numbers, weights=weight))
    spread = float(np.sqrt(np.average((survey.numbers - centre) ** 2, weights=weight)))
    values, zero = (survey.numbers - centre) / spread, np.zeros((logit.layout.size, 1))
    # At even odds the logit's information is a quarter of the design's cross-products.
    wide, narrow = (4 * part for part in logit.information(zero, np.zeros((2, 1))))
    slope = logit.back(np.bincount(cell, weight * values)[:, None])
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
            total = np.bincount(cell, weight * values)
            return (total * means - logit.totals * means**2 / 2).sum() / variance

        posterior = nuts.fit(gaussian, sampling.draws, sampling.seed, exact)
    else:
        posterior = laplace.fit(gaussian, sampling.draws, sampling.seed, settled)
    effects = spread * np.diff(posterior.coefficients, axis=1)
    return Posterior(effects, spread * posterior.sds, posterior.diagnostics), centre


def with_survey_error(model: CellModel, survey: Survey, size: float, seed: int) -> CellModel:
    """Add `size` times the usual error to every draw. It comes in opposite pairs, so means hold."""
    if not size:
        return model
    areas, options, draws = model.offsets.shape
    normals = stream(seed, "survey error", model.name).standard_normal(
        (areas + 1, options, -(-draws // 2))
    )
    normals = np.concatenate([normals, -normals], axis=2)[..., :draws]
    local = AREA_ERROR_GIVEN_PAST if model.given else AREA_ERROR
    error = size * (SHARED_ERROR * normals[:1] + local * normals[1:])
    if survey.numbers is not None:
        return model.shifted(error * SDS_PER_LOGIT * survey.numbers.std())
    return model.shifted(error / np.sqrt(2) / _responsiveness(model)[:, None])


def _responsiveness(model: CellModel) -> Floats:
    """How far each option's total moves with its logit, where 1 is a crowd of like people."""
    small = coarse(model.take(slice(1)))
    people, areas = small.by_area()[..., 0], np.arange(len(model.offsets))
    found = (people * np.diagonal(responses(small, areas, len(areas)), axis1=1, axis2=2)).sum(
        axis=0
    )
    if_alike = (people * (1 - divide(people, people.sum(axis=1, keepdims=True)))).sum(axis=0)
    return divide(found, if_alike, 1.0).clip(0.2, 1)
