"""`estimate`: from a survey and a frame to opinion in every area."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

import numpy as np

from mrp_ei.inference.formula import parse
from mrp_ei.inputs.survey import is_this_or_not
from mrp_ei.mrp import checks, fitting
from mrp_ei.mrp.adjustment import Adjustment, adjusted
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.average import Average, averages, with_unseen_error
from mrp_ei.mrp.choices import (
    Choices,
    calibration_notes,
    calibration_settings,
    tabulate,
)
from mrp_ei.mrp.planning import Study, opened, read
from mrp_ei.mrp.recalled_vote import past_model
from mrp_ei.mrp.result import Opinion
from mrp_ei.results.cells import CellModel, check_size
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.specs.shared import DEFAULT_DRAWS, Shared, documented
from mrp_ei.storage.record import Record
from poststrat import Frame, InputError, labels
from poststrat.io import Source
from poststrat.spec import ReadingArguments


@documented(EstimateSpec)
def estimate(
    formula: str,
    survey: Source,
    frame: Source | Frame,
    *,
    areas: Source | None = None,
    weights: str | None = None,
    count: str | None = None,
    family: str = "categorical",
    order: Mapping[str, Sequence[str]] | None = None,
    off_scale: Sequence[str] = (),
    past_results: Source | None = None,
    past_vote: str | None = None,
    unflatten: bool = True,
    calibrate: Source | Sequence[Source] | None = None,
    given: Opinion | None = None,
    standing: Source | None = None,
    exclude: Sequence[str] = (),
    turnout: str | Opinion | None = None,
    chamber: int | None = None,
    other_seats: Mapping[str, int] | None = None,
    area_seats: str | None = None,
    smooth: Sequence[str] = (),
    spatial: Any = None,
    poll: str | None = None,
    reference_poll: str | None = None,
    date: str | None = None,
    reference_date: str | None = None,
    track: bool = False,
    trend: Sequence[str] = (),
    priors: Mapping[str, float] | None = None,
    survey_error: float = 1.0,
    by: Sequence[str] = (),
    engine: str = "laplace",
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    **reading: Unpack[ReadingArguments],
) -> Choices | Average:
    """Estimate each option's share in every area of the frame.

    Returns
    -------
    Choices or Average
        Both are kinds of `Opinion`. An `Average` is of a continuous outcome.

    Examples
    --------
    >>> opinion = estimate("vote ~ sex + (1|age) + (1|area)", "survey.csv", "frame.csv")
    >>> table = opinion.national()
    """
    spec = EstimateSpec.parse(
        formula=formula,
        survey=survey,
        frame=frame,
        areas=areas,
        weights=weights,
        count=count,
        family=family,
        order=order,
        off_scale=off_scale,
        past_results=past_results,
        past_vote=past_vote,
        unflatten=unflatten,
        calibrate=calibrate,
        given=given,
        standing=standing,
        exclude=exclude,
        turnout=turnout,
        chamber=chamber,
        other_seats=other_seats,
        area_seats=area_seats,
        smooth=smooth,
        spatial=spatial,
        poll=poll,
        reference_poll=reference_poll,
        date=date,
        reference_date=reference_date,
        track=track,
        trend=trend,
        priors=priors,
        survey_error=survey_error,
        by=by,
        engine=engine,
        draws=draws,
        seed=seed,
        level=level,
        **reading,
    )
    opinion = fit(prepare(spec))
    opinion.record.warn()
    return opinion


@dataclass(frozen=True, eq=False)
class Prepared:
    """Checked inputs. `turnout` is a model of who votes, fitted or not."""

    study: Study
    turnout: "Prepared | Opinion | None"


def prepare(spec: EstimateSpec) -> Prepared:
    """Check the settings and read the inputs. Nothing is fitted."""
    if isinstance(spec.turnout, str):
        spec = opened(spec, parse(spec.formula))
    with single_threaded_blas():
        study, turnout = read(spec), spec.turnout
    if spec.given:
        _same_frame(study.frame, spec.given, "given")
    if isinstance(turnout, str):
        shared = (*Shared.model_fields, "survey", "areas", "weights", "count", "engine", "draws")
        own = {name: getattr(spec, name) for name in shared}
        turnout = prepare(EstimateSpec.parse(formula=turnout, frame=spec.frame, **own))
    check_size(study.design.logit.layout.size * len(study.survey.options), spec.draws, "draws")
    return Prepared(study, turnout)


def fit(prepared: Prepared) -> Choices | Average:
    study, turnout = prepared.study, prepared.turnout
    if isinstance(turnout, Prepared):
        turnout = fit(turnout)
        turnout.record.warn()
    with single_threaded_blas():
        if turnout:
            settings = study.settings.replace(turnout=turnout.settings.formula)
            study = replace(study, settings=settings, frame=_voters(study.frame, turnout))
        return _fitted(study)


def _same_frame(frame: Frame, other: Opinion, role: str) -> None:
    theirs = other.model.frame
    if not (theirs.cells.equals(frame.cells) and theirs.areas["area"].equals(frame.areas["area"])):
        raise InputError(role, "it was estimated on another frame", "Use one frame for both.")


def _voters(frame: Frame, turnout: Opinion) -> Frame:
    _same_frame(frame, turnout, "turnout")
    if turnout.model.given or not is_this_or_not(turnout.model.options):
        remedy = "Name the answer that means voting, as in voted['yes'] ~ age, with no past vote."
        raise InputError("turnout", "it is not a model of one answer against the rest", remedy)
    return replace(frame, counts=frame.counts * turnout.model.chances()[..., 0])


def _given(study: Study) -> tuple[CellModel | None, dict[str, float], list[str]]:
    if given := study.settings.given:
        # Reversed, or draws from one seed would move in step.
        model = given.model.take((np.arange(study.settings.draws) % given.model.draws)[::-1])
        name = str(study.plan.cells.columns[-1])
        return replace(model, frame=study.frame, name=name, turnout=None), {}, []
    return past_model(study, study.recalled) if study.recalled else (None, {}, [])


def _fitted(study: Study) -> Choices | Average:
    spec, survey, known = study.settings, study.survey, study.known
    given, error = spec.given, spec.survey_error
    fitted = fitting.fit(study)
    earlier, gaps, notes = _given(study)
    fitted = replace(fitted, model=replace(fitted.model, given=earlier))
    sample = survey.by_area(len(study.frame.areas))
    recall = np.array([*gaps.values(), 0.0])[labels.locate(survey.options, list(gaps))]
    adjustment = Adjustment(study.plan.fixed, error, spec.seed, study.past, spec.unflatten, recall)
    kind: type[Choices | Average] = Choices
    if survey.numbers is None:
        tabulated, corrections = adjusted(fitted.model, adjustment, known)
        notes += corrections
        model, (counts, flows) = tabulated.model, tabulate(tabulated)
    else:
        sd = error * float(np.sort(survey.numbers).std())
        model = with_unseen_error(fitted.model, sd, spec.seed)
        kind, counts, flows = Average, averages(model, ["area"])[0], None
    settings = spec.recorded() | {"assumptions": asdict(ASSUMED)} | calibration_settings(known)
    settings["given"] = given.model.name if given else None
    notes = study.notes + notes + calibration_notes(known, survey.options, sample)
    diagnostics = study.diagnostics | fitted.posterior.diagnostics
    record = Record("estimate", settings, spec.seed, study.inputs, diagnostics, notes)
    record, tables = checks.examine(study, fitted, record)
    effects = model, fitted.terms, fitted.group_sds()
    return kind(counts, record, *effects, flows, sample, tables, adjustment, fitted.timeline)
