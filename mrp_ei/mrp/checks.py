"""What to tell the reader of an estimate about its survey and its fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.mrp.fitting import Fitted
from mrp_ei.mrp.planning import Study
from poststrat.errors import listing, plural
from poststrat.numerals import MISSING


@dataclass(frozen=True, eq=False)
class Findings:
    diagnostics: dict[str, Any]
    notes: list[str]
    warnings: list[str]
    tables: dict[str, pd.DataFrame]


def examine(study: Study, fitted: Fitted) -> Findings:
    survey, areas = study.survey, study.frame.areas["area"]
    unsampled = areas[np.bincount(survey.area, minlength=len(areas)) == 0].tolist()
    diagnostics = {
        "respondents": round(float(survey.count.sum())),
        "respondents_left_out": sum(survey.left_out.values()),
        "left_out_by_column": survey.left_out,
        "effective_respondents": round(float(survey.weight.sum()), 1),
        "unsampled_areas": unsampled,
    }
    note = f"No respondents in {plural(len(unsampled), 'area')}: {listing(unsampled)}."
    return Findings(diagnostics, [note] * bool(unsampled), _warnings(study), {})


def _warnings(study: Study) -> list[str]:
    found, survey, frame = [], study.survey, study.frame
    if survey.left_out:
        reasons = ", ".join(f"{n:,} for '{column}'" for column, n in survey.left_out.items())
        left_out = plural(sum(survey.left_out.values()), "respondent")
        found.append(f"Left out {left_out} with a blank value or no weight: {reasons}.")
    for option in (option for option in survey.options if option.casefold() in MISSING):
        found.append(f"'{option}' is counted as an option. If it means no answer, make it blank.")
    for trait in survey.traits:
        if unseen := [level for level, n in survey.traits[trait].value_counts().items() if n == 0]:
            found.append(f"No respondent has {trait} {listing(unseen)}, so the model extrapolates.")
    if empty := frame.areas["area"][frame.counts.sum(axis=1) == 0].tolist():
        found.append(f"The frame has nobody in area {listing(empty)}, so it has no estimate.")
    if "area" not in study.plan.spelt.values() and len(frame.areas) > 1:
        found.append("The formula has no (1|area), so the intervals leave out local variation.")
    return found
