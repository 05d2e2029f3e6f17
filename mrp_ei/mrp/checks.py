"""What to tell the reader of an estimate about its survey and its fit."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inputs.survey import looks_coded
from mrp_ei.mrp.fitting import Fitted
from mrp_ei.mrp.planning import Study
from mrp_ei.mrp.predictive import Sampled, composition, explained, predictive
from mrp_ei.mrp.priors import describe
from mrp_ei.storage.record import Record
from poststrat.arrays import divide, sum_by
from poststrat.errors import listing, plural

SMALL_OPTION = 0.02
LEAST_EXPLAINED = 0.01
# With fewer respondents, a level that has its own unpooled coefficient is mostly its prior.
FEW_RESPONDENTS = 5
# The chance that a sound model is called a misfit, and the least gap worth a word, in sds of one
# answer: 3 points between two even options.
FALSE_ALARM, LEAST_MISFIT = 0.01, 0.06
# Two predictors are this near to one when they correlate by 0.9999.
COLLINEAR = 1e-4
# A group of some size is out of proportion when the survey has this many times too few or many.
SIZEABLE, OUT_OF_PROPORTION = 0.05, 2.0


def examine(study: Study, fitted: Fitted, record: Record) -> tuple[Record, dict[str, pd.DataFrame]]:
    """The record with its figures, notes and warnings, and the tables behind them."""
    survey, areas = study.survey, study.frame.areas["area"]
    unsampled = list(areas.array[np.bincount(survey.area, minlength=len(areas)) == 0])
    diagnostics = {
        "respondents": round(float(survey.count.sum())),
        "respondents_left_out": sum(survey.left_out.values()),
        "left_out_by_column": survey.left_out,
        "effective_respondents": round(float(survey.weight.sum()), 1),
        "unsampled_areas": unsampled,
    }
    note = f"No respondents in {plural(len(unsampled), 'area')}: {listing(unsampled)}."
    sampled = Sampled.of(survey, study.frame, fitted)
    tables = {
        "priors": describe(fitted.design.priors),
        "composition": composition(sampled, study.frame, fitted.model.given),
        "predictive": predictive(sampled, fitted.model.options),
    }
    diagnostics["explained"] = share = round(explained(sampled, survey), 4)
    notes = [note] * bool(unsampled) + _imbalance(tables["composition"], sampled.weight.sum())
    notes += _misfit(tables["predictive"], 0.5 if survey.numbers is None else survey.numbers.std())
    warnings = _warnings(study, sampled) + _unpooled_levels(study, sampled)
    warnings += _confounded(study, fitted)
    if survey.numbers is None:
        warnings += _small_options(study, sampled) + _separated(study, sampled)
    if share < LEAST_EXPLAINED:
        warnings.append(
            f"The model explains almost nothing ({max(share, 0):.1%} of the variance in answers), "
            "so it can hardly tell areas apart. Add past results or stronger predictors."
        )
    return record.adding(diagnostics=diagnostics, notes=notes, warnings=warnings), tables


def _warnings(study: Study, sampled: Sampled) -> list[str]:
    found, survey, frame = [], study.survey, study.frame
    if survey.left_out:
        reasons = ", ".join(f"{n:,} for '{column}'" for column, n in survey.left_out.items())
        left_out = plural(sum(survey.left_out.values()), "respondent")
        found.append(f"Left out {left_out} with a blank value or no weight: {reasons}.")
    formula = study.plan.formula
    for name in sorted(set(formula.common_variables) - formula.categorical):
        own = study.plan.spelt[name]
        table = frame.cells if own in frame.cells else frame.areas
        # Where each area has its own value, it is a measurement.
        coded = own in table and looks_coded(table[own])
        if coded and (own in frame.cells or not table[own].is_unique):
            found.append(
                f"'{name}' enters the model as a number, with one slope. If its values are codes "
                f"for categories, write C({name}) or (1|{name})."
            )
    for grouping in (g for g in sampled.groupings if g.variable in survey.traits):
        trait, seen = grouping.variable, set(grouping.code.tolist())
        if unseen := [level for i, level in enumerate(grouping.groups) if i not in seen]:
            found.append(f"No respondent has {trait} {listing(unseen)}, so the model extrapolates.")
    if (empty := ~frame.counts.any(axis=1)).any():
        names = listing(frame.areas["area"].to_numpy()[empty])
        found.append(f"The frame has nobody in area {names}, so it has no estimate.")
    if "area" not in study.plan.spelt.values() and len(frame.areas) > 1:
        found.append("The formula has no (1|area), so the intervals leave out local variation.")
    return found


def _imbalance(table: pd.DataFrame, respondents: float) -> list[str]:
    ours, theirs = table["weighted"].to_numpy(), table["frame"].to_numpy()
    more, less = np.maximum(ours, theirs), np.minimum(ours, theirs)
    beyond_chance = respondents * (more - less) ** 2 > 16 * theirs
    odd = (more > SIZEABLE) & (more > OUT_OF_PROPORTION * less) & beyond_chance
    if not odd.any():
        return []
    row = table.iloc[int(np.argmax(odd * (more - less)))]
    return [
        f"The survey is far from the frame in {plural(int(odd.sum()), 'group')}: "
        f"{row['variable']} '{row['group']}' is {row['weighted']:.0%} of it, against "
        f"{row['frame']:.0%}. Check that both mean the same by it. See composition.csv."
    ]


def _misfit(table: pd.DataFrame, sd: float) -> list[str]:
    gap = np.abs(table["observed"].to_numpy() - table["expected"].to_numpy())
    surprise = np.abs(table["z"].to_numpy()) * (gap > LEAST_MISFIT * sd)
    if surprise.max() < -NormalDist().inv_cdf(FALSE_ALARM / 2 / len(table)):
        return []
    # The two options of a pair are equally surprising, but for rounding.
    row = table.iloc[int(surprise.round(6).argmax())]
    return [
        f"The model misses {row['variable']} '{row['group']}' by more than chance: "
        f"'{row['option']}' is {row['observed']:.2f} in the survey and {row['expected']:.2f} in "
        f"the model. Try adding (1|{row['variable']}). See predictive.csv."
    ]


def _small_options(study: Study, sampled: Sampled) -> list[str]:
    stands = study.plan.fixed[sampled.area] > OFF_BALLOT / 2
    shares = divide(sampled.answers.sum(axis=0), sampled.weight @ stands)
    options = np.array(study.survey.options)
    small = options[(shares < SMALL_OPTION) & ~np.isin(options, study.settings.exclude)]
    warning = (
        f"Under {SMALL_OPTION:.0%} of respondents chose {listing(small)}, so the survey says "
        "little about where that is strong. Merge small options, or give past results."
    )
    return [warning] * bool(small.size)


def _unpooled_levels(study: Study, sampled: Sampled) -> list[str]:
    """Levels whose own coefficient the survey cannot fix."""
    found, plan = [], study.plan
    spelt = {own: name for name, own in plan.spelt.items()}
    common = plan.formula.common_variables
    overall = sampled.answers.sum(axis=0) / sampled.weight.sum()
    for grouping in (g for g in sampled.groupings if spelt.get(g.variable) in common):
        name, levels = grouping.variable, np.array(grouping.groups)
        is_number = np.isfinite(pd.to_numeric(levels, errors="coerce")).all()
        if is_number and spelt[name] not in plan.formula.categorical:
            continue
        code = grouping.code[sampled.area if grouping.of_areas else sampled.kind]
        count = np.bincount(code, sampled.count, len(levels))
        remedy = f"Its effect rests on the prior: merge levels, or write (1|{spelt[name]})."
        if few := levels[(count > 0) & (count < FEW_RESPONDENTS)].tolist():
            problem = f"Fewer than {FEW_RESPONDENTS} respondents have {name} {listing(few)}."
            found.append(f"{problem} {remedy}")
        if study.survey.numbers is None:
            chosen = sum_by(code, sampled.answers, len(levels)) > 0
            by_chance = overall[chosen.argmax(axis=1)] ** count > FALSE_ALARM
            unanimous = (chosen.sum(axis=1) == 1) & ~by_chance & (count >= FEW_RESPONDENTS)
            if unanimous.any():
                found.append(
                    f"Everyone with {name} {listing(levels[unanimous])} gave one answer (perfect "
                    "separation), so only the prior keeps their share from 100%."
                )
    return found


def _separated(study: Study, sampled: Sampled) -> list[str]:
    chose = sampled.answers > 0
    chose_another = chose.sum(axis=1, keepdims=True) > chose
    least = np.where(chose, sampled.expected, np.inf).min(axis=0)
    most = np.where(chose_another, sampled.expected, -np.inf).max(axis=0)
    enough = sampled.count @ chose >= FEW_RESPONDENTS
    separated = np.array(study.survey.options)[(least > most) & enough]
    warning = (
        f"The predictors tell exactly who chose {listing(separated)} (perfect separation). "
        "Check that none of them restates the outcome."
    )
    return [warning] * bool(separated.size)


def _confounded(study: Study, fitted: Fitted) -> list[str]:
    """Common terms that the respondents' rows cannot tell apart."""
    terms, logit = fitted.design.terms, fitted.design.logit
    names, levels = terms["term"].to_numpy(), terms["level"].to_numpy()
    common = np.flatnonzero((levels == "") & (names != "Intercept"))
    if not common.size:
        return []
    names, weight = names[common], logit.totals / logit.totals.sum()
    columns = logit.design[:, common].toarray()
    if study.plan.formula.has_intercept:
        columns -= weight @ columns
    products = (columns.T * weight) @ columns
    size = np.sqrt(np.diag(products))
    varied, found = size > 1e-9, []
    if not varied.all():
        found.append(
            f"{listing(names[~varied])} is the same for every respondent, so its effect is the "
            "prior's, and intervals are wide wherever it differs."
        )
    correlations = products[varied][:, varied] / np.outer(size[varied], size[varied])
    strengths, directions = np.linalg.eigh(correlations)
    lost = directions[:, strengths < COLLINEAR]
    if lost.size:
        tangled = names[varied][np.square(lost).sum(axis=1) > 1e-3]
        found.append(
            f"{listing(tangled)} are collinear: the survey can tell apart only "
            f"{len(tangled) - lost.shape[1]} of these {len(tangled)} coefficients, and the priors "
            "settle the rest. Do not read them singly; drop some, or pool them as in (1|area)."
        )
    return found
