"""`estimate`: from a survey and a frame to opinion in every area."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mrp_ei.inputs.settings import (
    DEFAULT_DRAWS,
    ENGINES,
    check_sampling,
    check_survey_error,
    choose,
)
from mrp_ei.inputs.survey import is_this_or_not
from mrp_ei.mrp import checks
from mrp_ei.mrp.adjustment import Adjustment
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.average import Average, averages, with_unseen_error
from mrp_ei.mrp.fitting import Sampling, fit
from mrp_ei.mrp.planning import Settings, Study, prepare
from mrp_ei.mrp.priors import describe
from mrp_ei.mrp.recalled_vote import past_model
from mrp_ei.mrp.result import Opinion, calibration_notes, calibration_settings, tabulate
from mrp_ei.results.cells import CellModel
from mrp_ei.results.record import Record
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from poststrat import Frame, InputError
from poststrat.io import Source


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
    past_results: Source | None = None,
    past_vote: str | None = None,
    unflatten: bool = True,
    calibrate: Source | None = None,
    given: Opinion | None = None,
    standing: Source | None = None,
    exclude: Sequence[str] = (),
    turnout: str | Opinion | None = None,
    smooth: Sequence[str] = (),
    spatial: Any = None,
    poll: str | None = None,
    reference_poll: str | None = None,
    date: str | None = None,
    reference_date: str | None = None,
    priors: Mapping[str, float] | None = None,
    survey_error: float = 1.0,
    by: Sequence[str] = (),
    engine: str = "laplace",
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    columns: Mapping[str, str] | None = None,
) -> Opinion:
    """Estimate each option's share in every area of the frame.

    `formula` is in the language of lme4 and bambi, such as `vote ~ sex + (1|age) + (1|area)`.

    The survey: `weights` and `count` name columns of weights and of aggregated respondents.
    `family` is `categorical`, `ordered` or `continuous`, and `order` lists the labels of the
    outcome or of a `smooth` variable. `poll` and `date` name columns, and estimates are for
    `reference_poll` (default: the average) on `reference_date` (default: the last).

    What else is known: `areas` holds predictors, and `spatial` boundaries. `past_results` anchors
    the areas, through the survey's column `past_vote` if it has one; `unflatten` then keeps
    strongholds as strong as swing would. `calibrate` holds present results. `given`
    is an estimate of another question, whose calibration carries over.

    Ballots: `standing` lists each area's options. Shares are among the options not in `exclude`,
    and among those who vote by `turnout`, a formula such as `voted['yes'] ~ age` or its estimate.

    `priors` sets scales by term, and `survey_error` multiplies the allowance for unseen error.
    `by` lists the variables that `save` tabulates. `engine` is `laplace` or `nuts`. `columns`
    maps standard column names to your own, such as `{"area": "state"}`.
    """
    settings = Settings.of(locals())
    check_sampling(draws, seed, level)
    check_survey_error(survey_error)
    sampling = Sampling(choose("engine", "engine", engine, ENGINES), draws, seed)
    sources = {"survey": survey, "areas": areas, "past_results": past_results}
    sources |= {"calibrate": calibrate, "standing": standing, "spatial": spatial}
    study = prepare(settings, frame, sources, given)
    if given:
        _same_frame(study.frame, given, "given")
    if isinstance(turnout, str):
        shared = {"weights": weights, "count": count, "columns": columns, **asdict(sampling)}
        turnout = estimate(turnout, survey, study.frame, areas=areas, **shared)
    if turnout:
        study.frame = _voters(study.frame, turnout)
    with single_threaded_blas():
        opinion = _fitted(study, sampling, given, survey_error)
    more = {"turnout": turnout.record.settings["formula"] if turnout else None, "level": level}
    opinion = replace(
        opinion, record=replace(opinion.record, settings=opinion.record.settings | more)
    )
    opinion.record.warn()
    return opinion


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


def _given(study: Study, sampling: Sampling, given: Opinion | None) -> CellModel | None:
    if given:
        draws = np.arange(sampling.draws) % given.model.draws
        # Reversed, or draws from one seed would move in step.
        model = given.model.take(draws[::-1])
        return replace(model, frame=study.frame, name=str(study.plan.cells.columns[-1]))
    if study.recalled is None:
        return None
    name = str(study.settings.past_vote)
    model, notes = past_model(study.plan, name, study.survey, study.frame, study.recalled, sampling)
    study.notes += notes
    return model


def _fitted(study: Study, sampling: Sampling, given: Opinion | None, error: float) -> Opinion:
    survey, known = study.survey, study.known
    fitted = fit(study.plan, survey, study.frame, sampling)
    fitted = replace(fitted, model=replace(fitted.model, given=_given(study, sampling, given)))
    sample = survey.by_area(len(study.frame.areas))
    fixed, reported = study.plan.fixed, ~np.isin(survey.options, study.settings.exclude)
    past = 0 * fixed if study.past is None or not study.settings.unflatten else study.past
    adjustment, kind = Adjustment(fixed, past, reported, error, sampling.seed), Opinion
    if survey.numbers is None:
        tabulated = adjustment.apply(fitted.model, known)
        model, (counts, flows) = tabulated.model, tabulate(tabulated)
    else:
        model = with_unseen_error(
            fitted.model, error * float(np.sort(survey.numbers).std()), sampling.seed
        )
        kind, counts, flows = Average, averages(model, ["area"])[0], None
    found = checks.examine(study, fitted)
    settings = asdict(study.settings) | {"engine": sampling.engine, "draws": sampling.draws}
    settings |= {"survey_error": error, "assumptions": asdict(ASSUMED)} | calibration_settings(
        known
    )
    settings["given"] = given.model.name if given else None
    notes = study.notes + (calibration_notes(known, survey.options, sample) if known else [])
    diagnostics = study.diagnostics | found.diagnostics | fitted.posterior.diagnostics
    record = Record(
        "estimate",
        settings,
        sampling.seed,
        study.inputs,
        diagnostics,
        notes + found.notes,
        found.warnings,
    )
    tables = {"priors": describe(fitted.design.priors), **found.tables}
    return kind(
        counts,
        record,
        model,
        fitted.design.terms,
        fitted.group_sds(),
        flows,
        sample,
        tables,
        adjustment,
    )
