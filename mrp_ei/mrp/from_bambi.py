"""Poststratify a model that was fitted in bambi."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inference.formula import Formula
from mrp_ei.inference.terms import Layout, Term, Terms
from mrp_ei.inputs.options import excluded
from mrp_ei.inputs.survey import resolve, this_or_not, with_area_named, with_area_predictors
from mrp_ei.mrp.adjustment import Adjustment, adjusted
from mrp_ei.mrp.bambi_trace import MODEL, TheirColumns, Trace, factors_of, variables_of
from mrp_ei.mrp.choices import Choices, tabulate
from mrp_ei.mrp.design import levels_of, split
from mrp_ei.mrp.planning import read_frame
from mrp_ei.mrp.result import grouping
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED, single_threaded_blas
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.specs.shared import DEFAULT_DRAWS
from mrp_ei.storage.record import Record, fingerprints, notes_of
from poststrat import Frame, InputError, labels, numerals
from poststrat.arrays import Floats, Ints, sum_by
from poststrat.errors import listing
from poststrat.io import Source, read_table
from poststrat.table import Table

LINKS = {"bernoulli": "logit", "binomial": "logit", "categorical": "softmax"}


def poststratify(
    model: Any,
    idata: Any,
    frame: Source | Frame,
    areas: Source | None = None,
    *,
    exclude: Sequence[str] = (),
    survey_error: float = 1.0,
    by: Sequence[str] = (),
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
    level: float = DEFAULT_LEVEL,
    columns: Mapping[str, str] | None = None,
) -> Choices:
    """Opinion in every area, from a fitted bambi model.

    Each group that the survey lacks gets its own draw of a random effect.

    Parameters
    ----------
    model
        Of the family bernoulli, binomial or categorical.
    idata
        What its `fit` returned.
    frame, areas, exclude, survey_error, by
        As for `estimate`.
    draws
        At most this many are kept.
    seed
        Seed of the random draws.
    level
        The probability that an interval holds.
    columns
        Your names for standard columns, as in `{"unit": "precinct"}`.

    Returns
    -------
    Opinion

    Examples
    --------
    >>> opinion = poststratify(model, model.fit(), "frame.csv")  # doctest: +SKIP
    """
    response, theirs = _parts_of(model)
    given = {"survey_error": survey_error, "draws": draws, "seed": seed, "level": level}
    spec = EstimateSpec.parse(
        formula=model.formula.main, survey=model.data, frame=frame, columns=columns, **given
    )
    columns = spec.columns
    variables = sorted({name for term in theirs for name in variables_of(term.term)})
    data = model.data.dropna(subset=[*variables, *variables_of(response.term)])
    options, answers = _answers(model.family.name, response)
    trace = Trace.of(idata, draws)

    frame, fingerprint, notes = read_frame(frame, columns)
    table = None if areas is None else read_table(areas, "areas", ["area"], columns)
    wanted = with_area_named(variables, columns)
    frame = with_area_predictors(frame, table, wanted, wanted)
    known = [*frame.variables, *frame.areas.columns]
    spelt = dict(
        zip(
            variables,
            resolve(wanted, known, Table(MODEL, data), "the frame and areas"),
            strict=True,
        )
    )
    used = [v for v in frame.variables if v in spelt.values()]
    person, kinds = labels.distinct_rows(frame.cells, used)
    of_areas, persons = (_as_fitted(side, spelt, data) for side in (frame.areas, kinds))
    notes += _matched([of_areas, persons], data, {f.name for t in theirs for f in factors_of(t)})
    notes += notes_of(table)
    sample: Floats = np.zeros((0, 0))
    if column := Table(MODEL, data).find(columns.get("area", "area")):
        area = labels.locate_rows(labels.encode(data[column]), frame.areas["area"])
        _refuse_rescaled(of_areas, area, data)
        sample = sum_by(area[area >= 0], answers[area >= 0], len(frame.areas))

    placed, effects = list[Term](), list[Floats]()
    for term in theirs:
        placed.append(_placed(term, of_areas, persons, data, sum(map(len, effects))))
        effects.append(trace.effects(term, placed[-1], len(options) - 1, seed))
    coefficients = _against_all(np.concatenate(effects), model.family.name)
    size, none = len(coefficients), np.zeros(0)
    formula = Formula(model.formula.main, response.name, (), (), (), (), set())
    terms = Terms(formula, placed, Layout(np.full(size, np.nan), [], size, 0, none, none))
    own, fixed = split(terms, of_areas, persons), np.zeros((len(frame.areas), len(options)))
    design = (person, own.stratum[person], own.person_design, own.area_design)
    offsets = np.zeros((*fixed.shape, coefficients.shape[2]))
    cells = CellModel(frame, options, *design, coefficients, offsets, response.name)

    exclude = excluded(MODEL, exclude, options)
    adjustment = Adjustment(fixed, survey_error, seed)
    with single_threaded_blas():
        tabulated = adjusted(cells, adjustment)[0]
    spec = spec.replace(
        family=model.family.name, engine="bambi", draws=cells.draws, exclude=exclude
    )
    settings = spec.replace(by=grouping(known, by, "the frame")).recorded() | {"calibrated": None}
    diagnostics, doubts = trace.diagnose(theirs)
    diagnostics["respondents"] = round(answers.sum())
    inputs = fingerprints(areas=table) | {"frame": fingerprint}
    record = Record("estimate", settings, seed, inputs, diagnostics, notes, doubts)
    record.warn()
    counts, sds = tabulate(tabulated)[0], trace.sds(theirs, options)
    return Choices(
        counts, record, tabulated.model, terms.describe(), sds, None, sample, {}, adjustment
    )


def _parts_of(model: Any) -> tuple[Any, list[Any]]:
    """bambi's response and its other terms."""
    import bambi

    if not isinstance(model, bambi.Model):
        raise InputError(MODEL, "it is not a bambi.Model", "Give the model, then its fit.")
    family = model.family.name
    if family not in LINKS:
        remedy = f"Fit one of {listing(LINKS)}, or use estimate() for ordered answers and numbers."
        raise InputError(MODEL, f"the family '{family}' cannot be poststratified", remedy)
    if (link := model.family.link["p"].name) != LINKS[family]:
        problem = f"the link '{link}' cannot be poststratified"
        raise InputError(MODEL, problem, f"Fit it with link='{LINKS[family]}'.")
    # Newer releases rename these two, and no other name is in the older ones.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        response, component = model.response_component.term, model.components["p"]
    if component.hsgp_terms:
        problem = f"{listing(component.hsgp_terms)} cannot be poststratified"
        raise InputError(MODEL, problem, "Use a spline, bs(), in its place.")
    return response, list(component.terms.values())


def _answers(family: str, response: Any) -> tuple[list[str], Floats]:
    """The options, and each row's answers (row, option). A success comes first."""
    values = np.asarray(response.data, dtype=float)
    if family == "categorical":
        options = [labels.tidy(level) for level in response.levels]
        return options, np.eye(len(options))[values.astype(int)]
    if family == "binomial":
        name = str(response.term.components[0].call.args[0])
        return this_or_not(name), np.column_stack([values[:, 0], np.diff(values)])
    success, levels = labels.tidy(response.success), [*map(labels.tidy, response.levels or [])]
    other = "0" if success == "1" and not response.categorical else f"not {success}"
    if len(levels) == 2:
        other = levels[1 - levels.index(success)]
    return [success, other], np.column_stack([values, 1 - values])


def _against_all(effects: Floats, family: str) -> Floats:
    """Effects (coefficient, option, draw) that sum to zero, from those against a reference."""
    parts = [0 * effects[:, :1], effects]
    every = np.concatenate(parts if family == "categorical" else parts[::-1], axis=1)
    return np.asarray(every - every.mean(axis=1, keepdims=True))


def _as_fitted(table: pd.DataFrame, spelt: Mapping[str, str], data: pd.DataFrame) -> pd.DataFrame:
    """The model's variables in `table`, with the types and spellings of its own data."""
    found = pd.DataFrame(index=range(len(table)))
    for name, own in ((name, own) for name, own in spelt.items() if own in table):
        text, seen = table[own].astype("str"), np.array(data[name].unique(), dtype=object)
        if data[name].dtype.kind in "iuf":
            found[name] = numerals.parse(text)
            if bad := text[~np.isfinite(found[name])].tolist():
                problem = f"{own} '{bad[0]}' is not a number, as it is in the model's data"
                raise InputError("the frame and areas", problem, "Code it alike in both.")
            continue
        if len({labels.key(value) for value in seen}) < len(seen):
            problem = f"some labels of '{name}' differ only in case or spacing"
            raise InputError(MODEL, problem, "Merge them, and fit it again.")
        place = labels.locate(text, seen)
        found[name] = pd.Series(np.where(place < 0, text, seen[place]), dtype=object)
    return found


def _matched(sides: Sequence[pd.DataFrame], data: pd.DataFrame, factors: set[str]) -> list[str]:
    """Notes on labels that the frame lacks. If each has some of its own, they are misspelt."""
    notes = []
    for name, ours in (column for side in sides for column in side.items()):
        absent = data[name][~data[name].isin(ours)].unique().tolist()
        if absent and (ours.dtype == object or name in factors):
            problem = f"{name} {listing(absent)} is not in the frame"
            if unseen := ours[~ours.isin(data[name])].tolist():
                remedy = f"{labels.hint(absent[0], unseen)}Use the same labels in both."
                raise InputError(MODEL, problem, remedy)
            notes.append(f"The model's {problem}.")
    return notes


def _refuse_rescaled(areas: pd.DataFrame, area: Ints, data: pd.DataFrame) -> None:
    """`area` is the row in `areas` of each row of `data`, or -1."""
    for name in areas.select_dtypes("float"):
        ours, theirs = areas[name].to_numpy()[area[area >= 0]], data[name].to_numpy()[area >= 0]
        # A hundredth of an sd allows for rounding in a file.
        if not np.allclose(ours, theirs, atol=data[name].std() / 100):
            problem = f"'{name}' differs from its values in the model's data"
            raise InputError("the frame and areas", problem, "Rescale it as you did for the fit.")


def _placed(
    theirs: Any, areas: pd.DataFrame, persons: pd.DataFrame, data: pd.DataFrame, first: int
) -> Term:
    """One of bambi's terms, with its own coding and knots, for every group in the frame."""
    term, factors = theirs.term, [str(part.name) for part in factors_of(theirs)]
    expression = term.expr if factors else term
    for part in (p for p in getattr(expression, "components", []) if p.kind == "categoric"):
        for name in variables_of(part):
            values = (areas if name in areas else persons)[name]
            is_label = values.dtype == object or str(part.name).startswith(("C(", "S(", "T("))
            if is_label and (unseen := values[~values.isin(data[name])].unique().tolist()):
                problem = f"no respondent has {name} {listing(unseen)}, so it has no coefficient"
                raise InputError(MODEL, problem, f"Merge levels, or fit (1|{name}) instead.")
    if unusable := [name for name in factors if name not in data]:
        problem = f"{listing(unusable)} cannot define groups"
        raise InputError(MODEL, problem, "Name a column after the bar, as in (1|area).")
    levels, names = levels_of(factors, areas, persons), list(expression.labels)
    places: Ints = first + np.arange(len(levels) * len(names)).reshape(len(levels), -1)
    zero, variables = np.zeros(len(names)), frozenset(variables_of(term))
    columns = TheirColumns.of(expression, data)
    return Term(theirs.name, variables, columns, names, zero, zero + 1, zero, levels, places)
