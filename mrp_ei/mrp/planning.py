"""Read and check the inputs of `estimate`, and turn its settings into a plan."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inference.formula import Formula, parse
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inference.terms import GROUP_SD_SCALE
from mrp_ei.inputs.settings import choose, excluded
from mrp_ei.inputs.survey import (
    Question,
    Survey,
    in_order,
    is_this_or_not,
    read_days,
    read_survey,
    resolve,
    with_area_predictors,
)
from mrp_ei.inputs.targets import Results, read_past_results, read_results, read_standing
from mrp_ei.mrp import structured_terms
from mrp_ei.mrp.design import Plan
from mrp_ei.mrp.past_shares import anchor, lasting
from mrp_ei.mrp.recalled_vote import with_term
from mrp_ei.mrp.result import Opinion, grouping
from mrp_ei.results.cells import option_column
from mrp_ei.results.record import fingerprints, notes_of
from poststrat import Frame, InputError, labels
from poststrat.arrays import Bools, Floats
from poststrat.errors import listing, plural
from poststrat.frame import cross
from poststrat.io import Source, digest, read_table
from poststrat.table import Table

FAMILIES = ("categorical", "ordered", "continuous")
NON_VOTING = {"didnotvote", "didntvote", "dnv", "wouldnotvote", "willnotvote", "wnv", "nonvoter"}
NON_VOTING |= {"abstain", "abstained", "abstention", "novote", "notvoting", "ineligible"}


@dataclass(frozen=True)
class Settings:
    """The settings of `estimate` that shape the model, as run.json records them."""

    formula: str
    weights: str | None
    count: str | None
    family: str
    order: Mapping[str, Sequence[str]]
    past_vote: str | None
    unflatten: bool
    exclude: Sequence[str]
    smooth: Sequence[str]
    poll: str | None
    reference_poll: str | None
    date: str | None
    reference_date: str | None
    priors: Mapping[str, float]
    by: Sequence[str]
    columns: Mapping[str, str]

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Settings":
        """From the arguments of `estimate`, as users may write them."""
        own = {field.name: arguments[field.name] for field in fields(cls)}
        own |= {name: labels.listed(own[name]) for name in ("exclude", "smooth", "by")}
        own |= {name: dict(own[name] or {}) for name in ("priors", "columns")}
        own["order"] = {name: labels.listed(order) for name, order in (own["order"] or {}).items()}
        own["family"] = choose("family", "family", own["family"], FAMILIES)
        own["reference_date"] = own["reference_date"] and str(own["reference_date"])
        return cls(**own)


@dataclass(eq=False)
class Study:
    """Checked inputs. `recalled` is the past results, if the survey has past vote.

    `past` (area, option) has the past shares of the present options.
    """

    settings: Settings
    frame: Frame
    survey: Survey
    plan: Plan
    inputs: dict[str, dict[str, str]]
    notes: list[str]
    recalled: Results | None = None
    past: Floats | None = None
    known: Results | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)


def read_frame(
    frame: Source | Frame, columns: Mapping[str, str]
) -> tuple[Frame, dict[str, str], list[str]]:
    """The frame, its fingerprint, and notes on reading it."""
    if isinstance(frame, Frame):
        return (
            frame,
            {"name": "the frame", "sha256": hashlib.sha256(frame.counts.tobytes()).hexdigest()},
            [],
        )
    table = read_table(frame, "frame", ["area", "count"], columns)
    return Frame.read(table), fingerprints(frame=table)["frame"], notes_of(table)


def _formula(settings: Settings, sources: Mapping[str, Any], given: Opinion | None) -> Formula:
    formula = parse(settings.formula)
    if formula.outcome is None:
        raise formula.error("it names no outcome", "Put the survey's column before a ~.")
    if settings.past_vote and sources["past_results"] is None:
        raise InputError(
            "past-vote", "there are no past results to match it to", "Add --past-results."
        )
    if given and (settings.past_vote or given.model.given):
        problem = "only one variable can be added to the frame"
        raise InputError("given", problem, "Leave past vote out of both questions.")
    of_options = [sources[name] for name in ("past_results", "calibrate", "standing")]
    if settings.family == "continuous" and (
        given or settings.exclude or any(source is not None for source in of_options)
    ):
        problem = "results, ballots and excluded options do not apply to a number"
        raise InputError("family", problem, "Leave them out, or band the outcome into options.")
    return formula


def prepare(
    settings: Settings, frame: Source | Frame, sources: Mapping[str, Any], given: Opinion | None
) -> Study:
    """`sources` has the survey, the optional tables and `spatial`, by name."""
    formula, columns = _formula(settings, sources, given), settings.columns
    expected = {"survey": ["area", str(formula.outcome)], "areas": ["area"]}
    tables = {
        role: read_table(source, role.replace("_", " "), expected.get(role, ["option"]), columns)
        for role, source in sources.items()
        if source is not None and role != "spatial"
    }
    answers = tables["survey"]
    frame, fingerprint, notes = read_frame(frame, columns)
    inputs = fingerprints(**tables) | {"frame": fingerprint}
    notes = notes_of(answers, tables.get("areas")) + notes

    cells, added = frame.cells, given.model.name if given else settings.past_vote
    if added:
        added = answers.require(added)
        if labels.locate([added], [*frame.variables, *frame.areas, str(formula.outcome)])[0] >= 0:
            problem = f"'{added}' is already in the frame, or is the outcome"
            raise InputError("past-vote", problem, "Name the survey's column of past votes.")
        if given and is_this_or_not(given.model.options):
            answers = _this_or_not(answers, added, given.model.options)
        levels = (
            given.model.options if given else list(answers.labels(added, blanks=True).categories)
        )
        cells, formula = (
            cross(cells, option_column(levels, added)),
            with_term(formula, added),
        )

    def ours(names: Sequence[str]) -> list[str]:
        return ["area" if name == columns.get("area") else name for name in names]

    wanted = ours(formula.variables)
    frame = with_area_predictors(frame, tables.get("areas"), wanted, formula.categorical)
    known = [*cells.columns, *frame.areas.columns]
    places = " and ".join(inputs[role]["name"] for role in ("frame", "areas") if role in inputs)
    found = resolve(wanted, known, answers, places)
    spelt = {
        variable: found[name] for variable, name in zip(formula.variables, wanted, strict=True)
    }
    smooth = [
        choose(inputs["frame"]["name"], "variable", v, frame.variables) for v in settings.smooth
    ]
    traits = [variable for variable in cells.columns if variable in (*spelt.values(), *smooth)]
    orders = {
        choose("order", "outcome or smooth variable", name, [str(formula.outcome), *smooth]): order
        for name, order in settings.order.items()
    }
    order = orders.get(str(formula.outcome))
    family = "ordered" if order and settings.family == "categorical" else settings.family
    question = Question(str(formula.outcome), formula.success, family, order)
    needed = list(filter(None, (settings.poll, settings.date)))
    survey = read_survey(
        answers, frame.areas, cells[traits], question, settings.weights, settings.count, needed
    )
    if not settings.count and (survey.count != 1).any():
        notes.append(f"{answers.name}: each row stands for its 'count' of respondents.")
    exclude = excluded(answers.name, settings.exclude, survey.options)
    by = grouping(known, ours(settings.by), places)
    settings = replace(
        settings, family=family, exclude=exclude, by=by, past_vote=settings.past_vote and added
    )
    terms = [
        structured_terms.smooth(
            v, np.argsort(in_order(list(cells[v].cat.categories), orders.get(v), v))
        )
        for v in smooth
    ]
    plan = Plan(formula, spelt, cells, np.zeros((len(frame.areas), len(survey.options))), terms)
    study = Study(settings, frame, survey, replace(plan, priors=settings.priors), inputs, notes)
    if "standing" in tables:
        _close_ballots(study, tables["standing"])
    if "calibrate" in tables:
        study.known = read_results(tables["calibrate"], frame.areas, survey.options, exclude)
    if "past_results" in tables:
        _anchor(study, tables["past_results"])
    if sources["spatial"] is not None:
        _add_space(study, sources["spatial"])
    _add_occasions(study, answers)
    return study


def _this_or_not(answers: Table, column: str, options: list[str]) -> Table:
    named = answers.labels(column, blanks=True)
    recoded = np.array(options, dtype=object)[-labels.locate_rows(named, options[:1])]
    return replace(
        answers, rows=answers.rows.assign(**{column: np.where(named.codes < 0, "", recoded)})
    )


def _add(study: Study, *terms: structured_terms.Extra) -> None:
    study.plan = replace(study.plan, extras=[*study.plan.extras, *terms])


def _close_ballots(study: Study, table: Table) -> None:
    survey = study.survey
    standing, notes = read_standing(
        table, study.frame.areas, survey.options, study.settings.exclude
    )
    absent = ~standing[survey.area, survey.choice]
    if absent.all():
        raise table.error("no respondent's option is on their ballot", "Check the table.")
    if absent.any():
        named = (
            pd.Series(survey.count[absent])
            .groupby(np.array(survey.options)[survey.choice[absent]])
            .sum()
        )
        counts = ", ".join(f"{n:,.0f} for '{option}'" for option, n in sorted(named.items()))
        who = plural(round(survey.count[absent].sum()), "respondent")
        notes.append(f"Left out {who} who named an option that is not on their ballot: {counts}.")
    study.notes += notes
    study.diagnostics["respondents_off_ballot"] = round(survey.count[absent].sum())
    study.survey = survey.where(~absent)
    study.plan = replace(study.plan, fixed=study.plan.fixed + OFF_BALLOT * ~standing)


def _is_non_voting(options: Sequence[str]) -> Bools:
    return np.array([re.sub("[^a-z]", "", option.casefold()) in NON_VOTING for option in options])


def _anchor(study: Study, table: Table) -> None:
    survey, areas, name = study.survey, study.frame.areas, study.settings.past_vote
    if name:
        levels = list(survey.traits[name].cat.categories)
        study.recalled = read_past_results(table, areas, levels, strict=True)
        if (labels.locate(survey.options, levels) >= 0).sum() < 2:
            return
        if not _is_non_voting(survey.options).any():
            # Those asked are this election's voters, among whom past non-voters are far fewer.
            study.recalled = study.recalled.without(_is_non_voting(levels))
    past = read_past_results(table, areas, survey.options, strict=False)
    study.past = lasting(past, survey.options)
    tied = anchor(study.past, study.frame.counts.sum(axis=1), survey.options, bool(name))
    if not name:
        study.notes += past.notes
        if not past.listed.all():
            new = listing(np.array(survey.options)[~past.listed])
            study.notes.append(f"{table.name} has no past share for {new}.")
    fixed = study.plan.fixed + tied.logits
    study.plan = replace(study.plan, fixed=fixed, anchored=True, centred=not name)
    _add(study, *tied.slopes, *tied.newcomers)


def _add_space(study: Study, boundaries: Any) -> None:
    from poststrat.geography import adjacency

    name, area = "the boundaries", study.settings.columns.get("area", "area")
    if isinstance(boundaries, str | Path):
        name = str(boundaries)
        if Path(name).is_file():
            study.inputs["spatial"] = {"name": name, "sha256": digest(Path(name))}
    scale = study.plan.change_scale or GROUP_SD_SCALE
    pairs = adjacency(boundaries, area=area)
    _add(study, structured_terms.spatial(pairs, study.frame.areas["area"], name, scale))


def _add_occasions(study: Study, answers: Table) -> None:
    settings, asked = study.settings, answers.take(study.survey.row)
    for kind in ("poll", "date"):
        if getattr(settings, f"reference_{kind}") and not getattr(settings, kind):
            raise InputError(
                f"reference-{kind}", f"no column of {kind}s is named", f"Add --{kind}."
            )
    if settings.poll:
        poll, reference = asked.labels(settings.poll), None
        if settings.reference_poll:
            name = choose(answers.name, "poll", settings.reference_poll, list(poll.categories))
            reference = list(poll.categories).index(name)
        _add(study, structured_terms.pollsters(poll, reference))
    if settings.date:
        days = read_days(asked, settings.date)
        reference_day = days.max()
        if settings.reference_date:
            cell = Table("reference-date", pd.DataFrame({"date": [settings.reference_date]}))
            reference_day = read_days(cell, "date")[0]
            if np.ptp([*days, reference_day]) > 10 * (np.ptp(days) + 30):
                problem = f"'{settings.reference_date}' is far from the survey's dates"
                raise InputError("reference-date", problem, "Write it as they are written.")
        if np.ptp([*days, reference_day]):
            _add(study, structured_terms.drift(days, reference_day))
