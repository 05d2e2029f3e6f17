"""Read and check the inputs of `estimate`, and turn its settings into a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from mrp_ei.inference.formula import Formula, parse
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inference.terms import GROUP_SD_SCALE
from mrp_ei.inputs.answers import answered, in_order, with_known_options
from mrp_ei.inputs.options import excluded, kinds_of
from mrp_ei.inputs.places import Results
from mrp_ei.inputs.survey import (
    Survey,
    is_this_or_not,
    read_survey,
    refuse_stacked,
    resolve,
    with_area_named,
    with_area_predictors,
)
from mrp_ei.inputs.targets import read_past_results, read_results, read_standing
from mrp_ei.mrp import outcomes, structured_terms
from mrp_ei.mrp.choices import calibration_inputs
from mrp_ei.mrp.dates import Calendar, Periods, split_by_date
from mrp_ei.mrp.design import Design, Plan, build
from mrp_ei.mrp.past_election import PastElection, absent_options, with_non_voters
from mrp_ei.mrp.past_shares import anchor, changes
from mrp_ei.mrp.result import grouping
from mrp_ei.mrp.seats import Chamber
from mrp_ei.results.cells import check_size, option_column
from mrp_ei.runtime import single_threaded_blas
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.specs.shared import ENGINES
from mrp_ei.storage.record import fingerprints, notes_of
from poststrat import Frame, InputError, labels
from poststrat.cells import cross
from poststrat.errors import listing, plural
from poststrat.io import Reader, Settings, Source, digest, read_table
from poststrat.labels import choose, choose_each
from poststrat.table import Table

TABLES = ("survey", "areas", "past_results", "standing")
_Spec = TypeVar("_Spec", bound=EstimateSpec)
FAMILIES = ("categorical", "ordered", "continuous")


@dataclass(frozen=True, eq=False)
class Study:
    """Checked inputs. `recalled` is the past results, if the survey has past vote."""

    settings: EstimateSpec
    frame: Frame
    survey: Survey
    plan: Plan
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    recalled: Results | None = None
    past: PastElection | None = None
    known: Sequence[Results] = ()
    diagnostics: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def design(self) -> Design:
        with single_threaded_blas():
            return build(self.plan, self.survey, self.frame)


def opened(settings: _Spec, formula: Formula) -> _Spec:
    """The settings with their tables read and shaped, so that several models can share them."""
    reader, frame = Reader(settings), settings.frame
    asked = ["area", *outcomes.columns_of(formula)]
    expected = {"survey": asked, "areas": ["area"], "frame": ["area", "count"]}
    sources = {role: getattr(settings, role, None) for role in (*TABLES, "frame")}
    if isinstance(frame, Frame):
        changes = reader.touches("frame", [*frame.areas, *frame.cells])
        sources["frame"] = frame.to_pandas() if changes else None
    tables = {
        role: reader.table(source, role.replace("_", " "), expected.get(role, ["option"]))
        for role, source in sources.items()
        if source is not None
    }
    if settings.spatial is not None:
        reader.opening(settings.spatial, "spatial")
    known = {
        f"calibrate {i}": reader.table(source, "calibrate", ["option"])
        for i, source in enumerate(settings.calibrate or ())
    }
    tables = reader.checked(tables | known)
    results = [table for role, table in tables.items() if role not in expected]
    tables["survey"] = with_known_options(tables["survey"], results)
    calibrate = [tables.pop(role) for role in known] or None
    return settings.replace(calibrate=calibrate, **tables)


def read_frame(frame: Source | Frame, columns: Settings) -> tuple[Frame, dict[str, str], list[str]]:
    """The frame, its fingerprint, and notes on reading it."""
    if isinstance(frame, Frame):
        sha256 = digest(frame.areas, frame.cells, frame.counts)
        return frame, {"name": "the frame", "sha256": sha256}, []
    table = read_table(frame, "frame", ["area", "count"], columns)
    found = Frame.read(table)
    return found, fingerprints(frame=table)["frame"], list(found.notes)


def _formula(settings: EstimateSpec) -> Formula:
    formula, given = parse(settings.formula), settings.given
    if formula.outcome is None:
        raise formula.error("it names no outcome", "Put the survey's column before a ~.")
    if settings.past_vote and settings.past_results is None:
        raise InputError(
            "past-vote", "there are no past results to match it to", "Add --past-results."
        )
    if given and (settings.past_vote or given.model.given):
        problem = "only one variable can be added to the frame"
        raise InputError("given", problem, "Leave past vote out of both questions.")
    if given and given.model.moves is not None:
        raise InputError("given", "it is a scenario in which voters move", "Give the estimate.")
    if settings.track and not settings.date:
        raise InputError("track", "no column of dates is named", "Add --date.")
    if formula.tallies and (settings.count or settings.family == "continuous"):
        remedy = "Leave out --count, and the continuous family."
        raise formula.error("cbind() already counts each option's respondents", remedy)
    of_options = [settings.past_results, settings.calibrate, settings.standing]
    if settings.family == "continuous" and (
        given or settings.exclude or any(source is not None for source in of_options)
    ):
        problem = "results, ballots and excluded options do not apply to a number"
        raise InputError("family", problem, "Leave them out, or band the outcome into options.")
    return formula


def read(settings: EstimateSpec) -> Study:
    settings = settings.replace(
        family=choose("family", "family", settings.family, FAMILIES),
        engine=choose("engine", "engine", settings.engine, ENGINES),
        track=settings.track or bool(settings.trend),
    )
    formula, columns, given = _formula(settings), settings.columns, settings.given
    sources = opened(settings, formula)
    tables = {role: table for role in TABLES if (table := getattr(sources, role)) is not None}
    answers, success = outcomes.with_outcome(tables["survey"], formula)
    frame, fingerprint, notes = read_frame(sources.frame, None)
    inputs = fingerprints(**tables) | {"frame": fingerprint}
    notes = notes_of(answers, tables.get("areas")) + notes

    cells, added = frame.cells, given.model.name if given else settings.past_vote
    if added:
        added = answers.require(added)
        if labels.among(added, [*frame.variables, *frame.areas, str(formula.outcome)]):
            problem = f"'{added}' is already in the frame, or is the outcome"
            raise InputError("past-vote", problem, "Name the survey's column of past votes.")
        earlier, answers = len(answers.notes), answered(answers, added)
        notes += answers.notes[earlier:]
        if given and is_this_or_not(given.model.options):
            answers = _this_or_not(answers, added, given.model.options)
        levels = given.model.options if given else answers.labels(added, blanks=True).categories
        cells = cross(cells, option_column(list(levels), added))
        if not labels.among(added, formula.variables):
            formula = parse(f"{formula.text} + `{added}`")

    wanted = with_area_named(formula.variables, columns)
    areas, periods = split_by_date(tables.get("areas"), settings.date, frame.areas["area"], wanted)
    frame = with_area_predictors(frame, areas, wanted, formula.categorical)
    known = [*cells.columns, *frame.areas.columns]
    places = " and ".join(inputs[role]["name"] for role in ("frame", "areas") if role in inputs)
    spelt = dict(zip(formula.variables, resolve(wanted, known, answers, places), strict=True))
    smooth = choose_each(inputs["frame"]["name"], "variable", settings.smooth, frame.variables)
    traits = [variable for variable in cells.columns if variable in (*spelt.values(), *smooth)]
    orders = {
        choose("order", "outcome or smooth variable", name, [str(formula.outcome), *smooth]): order
        for name, order in settings.order.items()
    }
    outcome, family = str(formula.outcome), settings.family
    if (orders.get(outcome) or settings.off_scale) and family == "categorical":
        family = "ordered"
    asked = settings.replace(family=family, order=orders)
    survey = read_survey(answers, frame.areas, cells[traits], asked, outcome, success)
    notes += survey.notes
    choose_each(answers.name, "option", settings.off_scale, survey.options)
    exclude = excluded(answers.name, settings.exclude, survey.options)
    by = grouping(known, with_area_named(settings.by, columns), places)
    refuse_stacked(frame, [*traits, *by], inputs["frame"]["name"])
    settings = settings.replace(
        family=family, exclude=exclude, by=by, past_vote=settings.past_vote and added
    )
    ranks = {v: in_order(list(cells[v].cat.categories), orders.get(v), v) for v in smooth}
    terms = [structured_terms.smooth(v, np.argsort(ranks[v])) for v in smooth]
    plan = Plan(formula, spelt, cells, np.zeros((len(frame.areas), len(survey.options))), terms)
    study = Study(settings, frame, survey, replace(plan, priors=settings.priors), inputs, notes)
    if "standing" in tables:
        study = _with_ballots(study, tables["standing"])
    if survey.numbers is None:
        study = _with_results(study, cast("list[Table]", sources.calibrate or []))
    options = 1 if survey.numbers is not None else len(survey.options)
    check_size(len(frame.areas) * len(cells) // len(frame.cells) * options, settings.draws, "draws")
    if "past_results" in tables:
        study = _anchored(study, tables["past_results"])
    if settings.spatial is not None:
        study = _with_space(study, settings.spatial)
    trending = choose_each(
        "trend", "variable", with_area_named(settings.trend, columns), spelt.values()
    )
    return _with_occasions(study, answers, periods, trending)


def _this_or_not(answers: Table, column: str, options: list[str]) -> Table:
    named = answers.labels(column, blanks=True)
    recoded = np.array(options, dtype=object)[-labels.locate_rows(named, options[:1])]
    return answers.assigned({column: np.where(named.codes < 0, "", recoded)})


def _with(study: Study, *terms: structured_terms.Extra) -> Study:
    return replace(study, plan=replace(study.plan, extras=[*study.plan.extras, *terms]))


def _with_ballots(study: Study, table: Table) -> Study:
    survey = study.survey
    standing, notes = read_standing(
        table, study.frame.areas, survey.options, study.settings.exclude
    )
    absent = ~standing[survey.area, survey.choice]
    if absent.all():
        raise table.error("no respondent's option is on their ballot", "Check the table.")
    if absent.any():
        named = pd.Series(survey.count, np.array(survey.options)[survey.choice])[absent]
        counts = ", ".join(
            f"{n:,.0f} for '{option}'" for option, n in named.groupby(level=0).sum().items()
        )
        who = plural(round(survey.count[absent].sum()), "respondent")
        notes.append(f"Left out {who} who named an option that is not on their ballot: {counts}.")
    return replace(
        study,
        survey=survey.take(~absent),
        plan=replace(study.plan, fixed=study.plan.fixed + OFF_BALLOT * ~standing),
        notes=study.notes + notes,
        diagnostics={"respondents_off_ballot": round(survey.count[absent].sum())},
    )


def _with_results(study: Study, tables: Sequence[Table]) -> Study:
    spec, areas, options = study.settings, study.frame.areas, study.survey.options
    Chamber.of(areas, options, spec)
    known = [read_results(table, areas, options, spec.exclude) for table in tables]
    notes = study.notes + kinds_of(options, spec.roles)[1]
    inputs = study.inputs | calibration_inputs(tables)
    return replace(study, known=known, inputs=inputs, notes=notes)


def _anchored(study: Study, table: Table) -> Study:
    survey, areas, name = study.survey, study.frame.areas, study.settings.past_vote
    people, roles = study.frame.counts.sum(axis=1), study.settings.roles
    if name:
        levels = list(survey.traits[name].cat.categories)
        recalled = read_past_results(table, areas, levels, strict=True)
        if (labels.locate(survey.options, levels) >= 0).sum() < 2:
            return replace(study, recalled=recalled)
        if absent_options(survey.options, roles).any():
            recalled = with_non_voters(recalled, levels, people, roles)
        else:
            # Those asked are this election's voters, among whom past non-voters are far fewer.
            recalled = recalled.without(absent_options(levels, roles))
        study = replace(study, recalled=recalled)
    results = read_past_results(table, areas, survey.options, strict=False)
    results, notes = with_non_voters(results, survey.options, people, roles), [*study.notes]
    past = PastElection.of(results, survey.options, people, roles)
    logits, slopes, newcomers = anchor(past.shares, people, survey.options, bool(name))
    if not name:
        notes += results.notes
        if not results.listed.all():
            new = listing(np.array(survey.options)[~results.listed])
            notes.append(f"{table.name} has no past share for {new}.")
    if past.turnout is not None:
        notes.append(f"Areas are weighed by their votes in {table.name}, so counts are of voters.")
    plan = replace(study.plan, fixed=study.plan.fixed + logits, anchored=True, centred=not name)
    terms = (*slopes, *newcomers, *changes(past, survey.options))
    return _with(replace(study, plan=plan, past=past, notes=notes), *terms)


def _with_space(study: Study, boundaries: Any) -> Study:
    from poststrat.geography import adjacency, read_boundaries

    is_file, area = isinstance(boundaries, str | Path), study.settings.columns.get("area", "area")
    name = str(boundaries) if is_file else "the boundaries"
    if is_file and Path(name).is_file():
        study = replace(study, inputs=study.inputs | fingerprints(spatial=Path(name)))
    scale = study.plan.change_scale or GROUP_SD_SCALE
    layer = Reader(study.settings).opening(boundaries, "spatial").sheet
    pairs = adjacency(read_boundaries(boundaries, area=area, layer=layer))
    return _with(study, *structured_terms.spatial(pairs, study.frame.areas["area"], name, scale))


def _with_occasions(study: Study, answers: Table, periods: Periods, trending: list[str]) -> Study:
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
        study = _with(study, structured_terms.pollsters(poll, reference))
    if not settings.date:
        return study
    trending = trending or [*study.plan.spelt.values()] * settings.track
    calendar = Calendar.read(asked, settings.date, settings.reference_date, periods, trending)
    if len(calendar.dates) < 2 and settings.track:
        problem = f"everyone's '{settings.date}' is the same, so there is nothing to track"
        raise answers.error(problem, "Add the other waves.")
    # The nation's trend acts on the intercept.
    formula = study.plan.formula.plus(study.plan.formula)
    return replace(study, plan=replace(study.plan, formula=formula, calendar=calendar))
