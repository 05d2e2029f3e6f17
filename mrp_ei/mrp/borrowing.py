"""Let questions borrow from each other, by estimating their shared factors in every area."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mrp_ei.inference.formula import Formula
from mrp_ei.mrp import factors, fitting
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.design import Plan
from mrp_ei.mrp.past_election import PastElection
from mrp_ei.mrp.planning import Study
from mrp_ei.mrp.structured_terms import Extra
from poststrat import Frame
from poststrat.arrays import Floats
from poststrat.errors import plural


def _of_areas(study: Study) -> Formula:
    """The formula's terms that describe areas alone."""
    plan, areas = study.plan, study.frame.areas
    return plan.formula.without([v for v, own in plan.spelt.items() if own not in areas])


def with_past(study: Study, past: PastElection) -> Study:
    """With the last election's shares as predictors, the more so the more that they vary."""
    counted, roots = past.shares.any(axis=1, keepdims=True), np.sqrt(past.shares)
    values = (roots - roots.mean(axis=0, where=counted)) * counted
    if not (spread := np.sqrt(np.square(values).sum() / counted.sum())):
        return study
    names = [f"option {i + 1}" for i in range(values.shape[1])]
    extra = Extra("past results", "areas", values / spread, names, ASSUMED.past_results_scale)
    return replace(study, plan=replace(study.plan, extras=[*study.plan.extras, extra]))


def together(studies: Sequence[Study]) -> list[Study]:
    """The studies, each with what the others' answers say of its areas.

    One that is anchored to past results lends but does not borrow, for its area terms describe
    only change. Counts from cbind() do neither, having no respondents.
    """
    lenders = [study for study in studies if not study.plan.formula.tallies]
    borrowers = [s for s in lenders if not s.plan.anchored and _of_areas(s).variables]
    found = factors.find([s.survey for s in lenders]) if lenders[1:] and borrowers else None
    if found is None:
        return list(studies)
    effects, borrowed = _in_areas(found, lenders, borrowers), {}
    for study, loadings, explained in zip(lenders, found.loadings, found.explained, strict=True):
        if study in borrowers:
            breadth = 1 - explained
            plan = replace(study.plan, borrowed=(loadings, effects), breadth=breadth)
            note = (
                f"Borrows from {plural(len(lenders) - 1, 'other question')}, through "
                f"{plural(loadings.shape[1], 'shared factor')} behind {explained:.0%} of the "
                "variance in its answers."
            )
            borrowed[study] = replace(study, plan=plan, notes=[*study.notes, note])
    return [borrowed.get(study, study) for study in studies]


def _in_areas(
    found: factors.Factors, lenders: Sequence[Study], borrowers: Sequence[Study]
) -> Floats:
    """Draws of the factors (area, factor, draw), by a linear model with every area term."""
    first = borrowers[0]
    formula, spelt, areas = _of_areas(first), dict(first.plan.spelt), first.frame.areas
    for study in borrowers:
        formula = formula.plus(_of_areas(study))
        spelt |= study.plan.spelt
        areas = areas.assign(
            **{c: study.frame.areas[c] for c in study.plan.spelt.values() if c in areas}
        )
    frame = Frame(areas, first.frame.cells, first.frame.counts)
    extras = [extra for extra in first.plan.extras if extra.of == "areas"]
    plan = Plan(formula, spelt, frame.cells, np.zeros((len(areas), 2)), extras)

    area, weight = np.zeros(len(found.rows), np.int64), found.weights
    for survey in (study.survey for study in lenders):
        area[np.searchsorted(found.rows, survey.row)] = survey.area
    everyone = {"area": area, "choice": 0 * area, "count": weight, "row": found.rows}
    everyone["whole"] = np.ones(len(area), dtype=bool)
    spec, effects = first.settings, []
    for i, (scores, precision) in enumerate(zip(found.scores.T, found.precisions.T, strict=True)):
        survey = replace(
            first.survey,
            **everyone,  # type: ignore[arg-type]
            traits=pd.DataFrame(index=range(len(area))),
            weight=weight * precision / np.average(precision, weights=weight),
            numbers=scores,
            options=["below", "above"],
            ordered=0,
        )
        # A number's priors are in its own sds, of which the factor's is the root of the
        # reliability. And a factor that answers measure poorly varies less between areas.
        breadth = ASSUMED.factor_breadth * float(np.average(precision, weights=weight)) ** 1.5
        # Its own seed, or its draws would move in step with the questions'.
        sampling = spec.replace(seed=spec.seed + 2 + i)
        model = fitting.fit(Study(sampling, frame, survey, replace(plan, breadth=breadth))).model
        values = model.area_design @ model.coefficients[:, 0]
        effects.append(values - np.bincount(area, weight, len(areas)) @ values / weight.sum())
    return np.stack(effects, axis=1)
