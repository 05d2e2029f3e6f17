"""A variable that the frame lacks, such as past vote: modelled, matched to results, and added."""

from dataclasses import replace

import numpy as np

from mrp_ei.inference.formula import variables_of
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inputs.places import Results
from mrp_ei.mrp.calibration import tabulated
from mrp_ei.mrp.coarse import at_mean, coarse
from mrp_ei.mrp.design import Plan
from mrp_ei.mrp.fitting import fit
from mrp_ei.mrp.past_election import absent_options
from mrp_ei.mrp.past_shares import anchor
from mrp_ei.mrp.planning import Study
from mrp_ei.results.cells import CellModel
from poststrat import Frame
from poststrat.arrays import divide
from poststrat.errors import listing, plural


def _needless(plan: Plan, name: str, frame: Frame, past: Results) -> set[str]:
    """The variables to leave out of a model of `name`: itself, and any that the results replace."""
    found = {variable for variable, own in plan.spelt.items() if own == name}
    if past.level == "area" and past.listed.all() and (past.place >= 0).all():
        local = {variable for variable, own in plan.spelt.items() if own in frame.areas}
        formula = plan.formula.without(found)
        terms = [
            *(variables_of([p]) for p in formula.common),
            *(g.variables for g in formula.groups),
        ]
        found |= local.difference(*(own for own in terms if not local.issuperset(own)))
    return found


def past_model(study: Study, past: Results) -> tuple[CellModel, dict[str, float], list[str]]:
    """Who voted how last time, in every cell and draw, adding up to each area's result.

    Also returns the log of each option's recalled share over its true one among voters, and notes.
    """
    plan, survey, frame, spec = study.plan, study.survey, study.frame, study.settings
    name = str(spec.past_vote)
    recalled = survey.traits[name].cat
    choice, options = recalled.codes.to_numpy(np.int64), list(recalled.categories)
    traits = survey.traits.drop(columns=name)
    survey = replace(survey, traits=traits, choice=choice, options=options, ordered=False)
    impossible = past.closed[survey.area, choice]
    logits, slopes, _ = anchor(past.by_area, frame.counts.sum(axis=1), options, False)
    needless = _needless(plan, name, frame, past)
    spelt = {variable: own for variable, own in plan.spelt.items() if variable not in needless}
    formula = replace(plan.formula.without(needless), outcome=name)
    extras = [e for e in plan.extras if e.of == "levels"] + slopes
    fixed = logits + OFF_BALLOT * past.closed
    own = Plan(formula, spelt, frame.cells, fixed, extras, True, True)
    # Its own seed, or its draws would move in step with the main model's.
    fitted = fit(Study(spec.replace(seed=spec.seed + 1), frame, survey.take(~impossible), own))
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
    gaps = _gaps(
        fitted.model, past.without(absent_options(options, spec.roles)), survey.weight.sum()
    )
    found = tabulated(fitted.model, [past])
    model = replace(found.model, totals=found.people[:, 0])
    return model, dict(zip(options, gaps, strict=True)), notes


def _gaps(model: CellModel, past: Results, respondents: float) -> list[float]:
    """How far the recalled vote is from the result, beyond chance, once people are reweighted."""
    people = at_mean(coarse(model)).by_area()[..., 0] * past.listed * (past.place >= 0)[:, None]
    recalled, true = people.sum(axis=0) / people.sum(), people.sum(axis=1) @ past.by_area
    gaps = np.log(divide(recalled, true / people.sum() * (recalled > 0), 1.0))
    chance = divide(1 - recalled, respondents * recalled)
    return list(gaps * (1 - divide(chance, gaps**2)).clip(0))
