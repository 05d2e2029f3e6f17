"""Compare formulas by how well they predict the respondents of areas that they have not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inference.formula import parse
from mrp_ei.mrp.fitting import fit
from mrp_ei.mrp.planning import Study, opened, read
from mrp_ei.mrp.predictive import DRAWS, expectations
from mrp_ei.runtime import progress, single_threaded_blas, stream
from mrp_ei.specs.estimate import CrossValidationSpec, EstimateSpec
from poststrat import DataWarning, Frame, InputError, labels
from poststrat.arrays import Bools, Floats
from poststrat.errors import plural
from poststrat.io import Source

FEWEST_AREAS = 3


def cross_validate(
    formulas: Sequence[str],
    survey: Source,
    frame: Source | Frame,
    *,
    folds: int = 5,
    **settings: Any,
) -> pd.DataFrame:
    """Each formula's held-out score per respondent, best first, with its gap to the best.

    Parameters
    ----------
    formulas
        Those to compare, with one outcome.
    survey, frame
        As for `estimate`.
    folds
        The sampled areas are dealt into this many, and each is predicted from the others.
    **settings
        Those of `estimate`. Those that act after the fit, such as `calibrate`, do not change how
        respondents are predicted.

    Returns
    -------
    DataFrame
        The score is `log_score`, or `squared_error` for a number. Standard errors treat areas as
        the sample.

    Examples
    --------
    >>> table = cross_validate(["vote ~ sex", "vote ~ (1|age)"], "survey.csv", frame, folds=2)
    """
    formulas = list(dict.fromkeys(labels.listed(formulas)))
    outcomes = {(labels.key(f.outcome), labels.key(f.success)) for f in map(parse, formulas)}
    if len(outcomes) != 1:
        remedy = "Give one or more formulas, each with the same column before the ~."
        raise InputError("formula", "there is not one outcome to compare them on", remedy)
    if folds < 2:
        raise InputError("folds", f"{folds} is too few", "Give 2 or more.")
    spec = CrossValidationSpec.parse(formula=formulas, survey=survey, frame=frame, **settings)
    spec = opened(spec, parse(formulas[0])).replace(calibrate=None)
    studies = [read(EstimateSpec.taken_from(spec, formula=formula)) for formula in formulas]

    # A blank that was filled in from the outcome would flatter the score.
    shared = reduce(np.intersect1d, (study.survey.row[study.survey.whole] for study in studies))
    first, usable = studies[0].survey, np.isin(studies[0].survey.row, shared)
    if lost := round(first.count[~usable].sum()) + sum(first.left_out.values()):
        warning = f"Left out {plural(lost, 'respondent')} whom not every formula can use."
        warnings.warn(warning, DataWarning, stacklevel=2)
    areas, area = np.unique(first.area[usable], return_inverse=True)
    if len(areas) < FEWEST_AREAS:
        problem = f"it has usable respondents in {plural(len(areas), 'area')}"
        raise InputError("the survey", problem, f"Cross-validation needs {FEWEST_AREAS} or more.")
    folds = min(folds, len(areas))
    fold = (stream(spec.seed, "folds").permutation(len(areas)) % folds)[area]

    scores = np.empty((len(studies), len(shared)))
    with single_threaded_blas(), progress("Cross-validating", folds * len(studies)) as advance:
        for study, own in zip(studies, scores, strict=True):
            scored = np.isin(study.survey.row, shared)
            for held in range(folds):
                own[fold == held] = _held_out(study, scored, fold == held)
                advance()
    weight = first.weight[usable] / first.weight[usable].sum()

    def error(values: Floats) -> float:
        by_area = np.bincount(area, weight * (values - weight @ values))
        return float(np.sqrt(np.square(by_area).sum() * len(areas) / (len(areas) - 1)))

    name, sign = ("log_score", -1) if first.numbers is None else ("squared_error", 1)
    order = np.argsort(sign * scores @ weight, kind="stable")
    scores, gaps = scores[order], scores[order] - scores[order[0]]
    columns = {"formula": np.array(formulas)[order], name: scores @ weight}
    columns |= {"se": [*map(error, scores)], "difference": gaps @ weight}
    return pd.DataFrame(columns | {"difference_se": [*map(error, gaps)]})


def _held_out(study: Study, scored: Bools, held: Bools) -> Floats:
    """The scores of the `held` among the `scored` respondents, from a fit to the rest of those."""
    survey, spec, tested = study.survey, study.settings, np.flatnonzero(scored)[held]
    # With no weight, a respondent has a place in the design but no say in the fit.
    weight = survey.weight * scored
    weight[tested] = 0
    fitted = fit(replace(study, survey=replace(survey, weight=weight)))
    draws = fitted.posterior.coefficients
    batches = (draws[..., first : first + DRAWS] for first in range(0, spec.draws, DRAWS))
    expected = sum(expectations(fitted, batch).sum(axis=2) for batch in batches)
    cell, choice = fitted.design.cell[tested], survey.choice[tested]
    predicted = np.asarray(expected)[cell, choice] / spec.draws
    if survey.numbers is None:
        return np.asarray(np.log(predicted))
    return np.asarray(np.square(survey.numbers[tested] - predicted))
