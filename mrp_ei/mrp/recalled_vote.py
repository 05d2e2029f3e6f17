"""A variable that the frame lacks, such as past vote: modelled, matched to results, and added."""

from dataclasses import replace

import numpy as np

from mrp_ei.inference.formula import Formula, parse
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inputs.survey import Survey
from mrp_ei.inputs.targets import Results
from mrp_ei.mrp.calibration import calibrated
from mrp_ei.mrp.design import Plan
from mrp_ei.mrp.fitting import Sampling, fit
from mrp_ei.mrp.past_shares import anchor
from mrp_ei.results.cells import CellModel
from poststrat import Frame, labels
from poststrat.errors import listing, plural


def with_term(formula: Formula, name: str) -> Formula:
    has_it = labels.locate([name], formula.variables)[0] >= 0
    return formula if has_it else parse(f"{formula.text} + `{name}`")


def _predicting(plan: Plan, name: str) -> Formula:
    """The plan's formula, with `name` as its outcome and in none of its terms."""
    own = {variable for variable, spelt in plan.spelt.items() if spelt == name}
    return replace(plan.formula.without(own), outcome=name)


def past_model(
    plan: Plan, name: str, survey: Survey, frame: Frame, past: Results, sampling: Sampling
) -> tuple[CellModel, list[str]]:
    """Who voted how last time, in every cell and draw, adding up to each area's result."""
    recalled = survey.traits[name].cat
    choice, options = recalled.codes.to_numpy(np.int64), list(recalled.categories)
    traits = survey.traits.drop(columns=name)
    survey = replace(survey, traits=traits, choice=choice, options=options, ordered=False)
    impossible = past.closed[survey.area, choice]
    tied = anchor(past.by_area, frame.counts.sum(axis=1), options, False)
    spelt = {variable: own for variable, own in plan.spelt.items() if own != name}
    extras = [e for e in plan.extras if e.of == "levels"] + tied.slopes
    fixed = tied.logits + OFF_BALLOT * past.closed
    own = Plan(_predicting(plan, name), spelt, frame.cells, fixed, extras, True, True)
    # Its own seed, or its draws would move in step with the main model's.
    fitted = fit(own, survey.where(~impossible), frame, replace(sampling, seed=sampling.seed + 1))
    notes = list(past.notes)
    if not past.listed.all():
        share = survey.weight[~past.listed[choice]].sum() / survey.weight.sum()
        notes.append(
            f"Past vote {listing(np.array(options)[~past.listed])} ({share:.0%} of respondents) "
            "is not matched to results, and keeps the share that the survey gives it. If it means "
            "no answer, make it blank."
        )
    if impossible.any():
        notes.append(
            f"{plural(round(survey.count[impossible].sum()), 'respondent')} recalled an option "
            "that had no votes in their area. They still inform the present choice."
        )
    return calibrated(fitted.model, past, closely=True).model, notes
