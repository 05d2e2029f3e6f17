"""A variable that the frame lacks, such as past vote: modelled, matched to results, and added."""

from dataclasses import replace

import numpy as np
import pandas as pd
from formulae.terms import Model

from mrp_ei.inference.formula import Formula, parse, variables_of
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inputs.results import Results
from mrp_ei.inputs.survey import Survey, as_predictor
from mrp_ei.mrp.anchor import anchor
from mrp_ei.mrp.design import Plan
from mrp_ei.mrp.fitting import Sampling, fit
from mrp_ei.results.calibration import calibrated
from mrp_ei.results.cells import CellModel
from poststrat import Frame, labels
from poststrat.errors import plural


def with_term(formula: Formula, name: str, options: list[str]) -> Formula:
    """The formula with `name` in it, as categories."""
    if labels.locate([name], formula.variables)[0] >= 0:
        return formula
    is_numbers = as_predictor(pd.Series(options, dtype="category")).dtype == "float"
    return parse(f"{formula.text} + " + (f"C(`{name}`)" if is_numbers else f"`{name}`"))


def _predicting(plan: Plan, name: str) -> Formula:
    """The plan's formula, with `name` as its outcome and in none of its terms."""
    formula, own = plan.formula, {v for v, spelt in plan.spelt.items() if spelt == name}
    terms = [term for term in formula._model.terms if not own & variables_of(term)]
    variables = [variable for variable in formula.variables if variable not in own]
    return replace(formula, outcome=name, variables=variables, _model=Model(*terms))


def past_model(
    plan: Plan, name: str, survey: Survey, frame: Frame, past: Results, sampling: Sampling
) -> tuple[CellModel, list[str]]:
    """Who voted how last time, in every cell and draw, adding up to each area's result."""
    recalled = survey.traits[name].cat
    choice, options = recalled.codes.to_numpy(np.int64), list(recalled.categories)
    traits = survey.traits.drop(columns=name)
    survey = replace(survey, traits=traits, choice=choice, options=options, ordered=False)
    impossible = past.closed[survey.area, choice]
    tied = anchor(past.shares[past.place], frame.counts.sum(axis=1), options, False)
    spelt = {variable: own for variable, own in plan.spelt.items() if own != name}
    extras = [e for e in plan.extras if e.of == "levels"] + tied.slopes
    fixed = tied.logits + OFF_BALLOT * past.closed
    own = Plan(_predicting(plan, name), spelt, frame.cells, fixed, extras, True, True)
    # Its own seed, or its draws would move in step with the main model's.
    fitted = fit(own, survey.where(~impossible), frame, replace(sampling, seed=sampling.seed + 1))
    notes = list(past.notes)
    if impossible.any():
        notes.append(
            f"{plural(int(impossible.sum()), 'respondent')} recalled an option that had no votes "
            "in their area. They still inform the present choice."
        )
    return calibrated(fitted.model, past, closely=True).model, notes
