"""`estimate`: from a survey and a frame to opinion in every area."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mrp_ei.inference import laplace, nuts
from mrp_ei.inference.formula import parse
from mrp_ei.inputs.settings import DEFAULT_DRAWS, ENGINES, check_sampling, choose
from mrp_ei.inputs.survey import Survey, read_survey, resolve, with_area_predictors
from mrp_ei.mrp.design import build
from mrp_ei.results.cells import CellModel
from mrp_ei.results.draws import Draws
from mrp_ei.results.opinion import Opinion, grouping
from mrp_ei.results.record import Record, fingerprints, notes_of
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from poststrat import Frame
from poststrat.errors import listing, plural
from poststrat.frame import cross
from poststrat.io import Source, read_table
from poststrat.labels import listed
from poststrat.numerals import MISSING


def estimate(
    formula: str,
    survey: Source,
    frame: Source | Frame,
    *,
    areas: Source | None = None,
    weights: str | None = None,
    by: Sequence[str] = (),
    engine: str = "laplace",
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    columns: Mapping[str, str] | None = None,
) -> Opinion:
    """Estimate each option's share in every area of the frame.

    `formula` is in the language of lme4 and bambi, such as `vote ~ sex + (1|age) + (1|area)`.
    `areas` holds area-level predictors, and `weights` names a survey column. `by` lists the
    variables that `save` tabulates in groups.csv. `engine` is `laplace` or `nuts`. `columns`
    maps standard column names to your own, such as `{"area": "state"}`.
    """
    check_sampling(draws, seed, level)
    engine = choose("engine", "engine", engine, ENGINES)
    parsed = parse(formula)
    if parsed.outcome is None:
        raise parsed.error("it names no outcome", "Put the survey's column before a ~.")
    answers = read_table(survey, "survey", ["area", parsed.outcome], columns)
    predictors = None if areas is None else read_table(areas, "areas", ["area"], columns)
    inputs = fingerprints(survey=answers, areas=predictors)
    if isinstance(frame, Frame):
        digest = hashlib.sha256(frame.counts.tobytes()).hexdigest()
        inputs["frame"], notes = {"name": "the frame", "sha256": digest}, []
    else:
        table = read_table(frame, "frame", ["area", "count"], columns)
        inputs, notes, frame = (
            inputs | fingerprints(frame=table),
            notes_of(table),
            Frame.read(table),
        )

    own_area = (columns or {}).get("area")
    wanted = ["area" if variable == own_area else variable for variable in parsed.variables]
    frame = with_area_predictors(frame, predictors, wanted, parsed.categorical)
    sources = " and ".join(inputs[role]["name"] for role in ("frame", "areas") if role in inputs)
    found = resolve(wanted, frame, answers, sources)
    spelt = {variable: found[name] for variable, name in zip(parsed.variables, wanted, strict=True)}
    by = grouping(frame, ["area" if name == own_area else name for name in listed(by)], sources)
    traits = [variable for variable in frame.variables if variable in spelt.values()]
    respondents = read_survey(answers, frame, parsed.outcome, parsed.success, traits, weights)

    with single_threaded_blas():
        design = build(parsed, spelt, respondents, frame)
        posterior = (nuts.fit if engine == "nuts" else laplace.fit)(design.logit, draws, seed)
        model = CellModel(
            frame,
            respondents.options,
            design.person,
            design.stratum,
            design.person_design,
            design.area_design,
            posterior.coefficients,
        )
        counts = model.poststratify(["area"])

    unsampled = frame.areas["area"][np.bincount(respondents.area, minlength=len(frame.areas)) == 0]
    if len(unsampled):
        notes.append(f"No respondents in {plural(len(unsampled), 'area')}: {listing(unsampled)}.")
    settings = {"formula": formula, "weights": weights, "by": by, "engine": engine}
    record = Record(
        "estimate",
        settings | {"draws": draws, "level": level, "columns": dict(columns or {})},
        seed,
        inputs,
        {
            "respondents": len(respondents.area),
            "respondents_left_out": sum(respondents.left_out.values()),
            "left_out_by_column": respondents.left_out,
            "effective_respondents": round(float(respondents.weight.sum()), 1),
            "unsampled_areas": unsampled.tolist(),
            **posterior.diagnostics,
        },
        notes_of(answers, predictors) + notes,
        _warnings(respondents, frame, "area" in spelt.values()),
    )
    record.warn()
    of_options = respondents.options if len(respondents.options) > 2 else ["both"]
    sd_labels = cross(
        pd.DataFrame({"term": design.terms.batch_names}, dtype="str"),
        pd.DataFrame({"option": of_options}),
    )
    sds = Draws.around_mean(sd_labels, posterior.sds.reshape(len(sd_labels), draws))
    return Opinion(counts, record, model, design.terms.describe(), sds)


def _warnings(survey: Survey, frame: Frame, has_area_term: bool) -> list[str]:
    found = []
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
    if not has_area_term and len(frame.areas) > 1:
        found.append("The formula has no (1|area), so the intervals leave out local variation.")
    return found
