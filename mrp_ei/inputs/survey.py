"""A survey, a frame and area predictors, checked against each other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poststrat import Frame, InputError, labels, numerals
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing, plural
from poststrat.table import Table

MOST_OPTIONS = 40


@dataclass(frozen=True, eq=False)
class Survey:
    """Complete respondents. `area` indexes the frame's areas, and `choice` indexes `options`.

    `traits` holds the formula's person-level variables, with the frame's categories. Weights sum
    to the effective sample size. `left_out` counts incomplete respondents by first blank column.
    """

    area: Ints
    traits: pd.DataFrame
    choice: Ints
    weight: Floats
    options: list[str]
    left_out: dict[str, int]


def with_area_predictors(
    frame: Frame, areas: Table | None, wanted: Sequence[str], categorical: Collection[str]
) -> Frame:
    """Join an areas table to the frame. Columns in `wanted` must be complete; the rest may not."""
    if areas is None:
        return frame
    names = areas.labels("area")
    areas.refuse_repeats(pd.DataFrame({"area": names}))
    row = labels.locate(frame.areas["area"], names)
    if missing := frame.areas["area"][row < 0].tolist():
        remedy = f"{labels.hint(missing[0], names)}Add a row for every area in the frame."
        raise areas.error(f"the frame's area {listing(missing)} has no row", remedy)
    areas = areas.take(row)
    needed = {labels.key(name) for name in wanted}
    taken = {labels.key(name) for name in (*frame.areas.columns, *frame.variables)}
    joined = {}
    for column in areas.columns:
        if labels.key(column) in taken:
            continue
        used = labels.key(column) in needed
        if used and labels.locate([column], categorical)[0] < 0:
            joined[column] = areas.predictor(column)
        else:
            joined[column] = areas.labels(column, blanks=not used)
    return replace(frame, areas=frame.areas.assign(**joined))


def resolve(variables: Sequence[str], frame: Frame, survey: Table, sources: str) -> dict[str, str]:
    """The frame's spelling of each variable in a formula."""
    known = [*frame.variables, *frame.areas.columns]
    spelt = {}
    for variable, found in zip(variables, labels.locate(variables, known), strict=True):
        if found < 0:
            remedy = (
                "Add it to the frame, or to the areas table if it describes areas."
                if survey.find(variable)
                else f"{labels.hint(variable, known)}The columns are {listing(known, 12)}."
            )
            raise InputError(sources, f"the formula's '{variable}' is not a column", remedy)
        spelt[variable] = known[found]
    return spelt


def as_predictor(values: pd.Series) -> pd.Series:
    """Labels that are all numbers enter a formula as numbers, as they would in R."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return values
    parsed = numerals.parse(pd.Series(values.cat.categories, dtype="str"))
    if np.isfinite(parsed).all() and len(np.unique(parsed)) == len(parsed):
        return pd.Series(parsed[values.cat.codes], index=values.index)
    return values.cat.as_ordered()


def read_survey(
    table: Table,
    frame: Frame,
    outcome: str,
    success: str | None,
    traits: Sequence[str],
    weights: str | None,
) -> Survey:
    """Code respondents by the frame's labels. `success` makes the outcome 'this or not'."""
    columns = {outcome: _outcome(table, outcome)}
    known = {"area": frame.areas["area"], **{trait: frame.cells[trait] for trait in traits}}
    for column in known:
        columns[column] = table.labels(column, blanks=True)
    weight = table.counts(weights, blanks=True) if weights else np.ones(len(table.rows))

    complete = np.ones(len(table.rows), dtype=bool)
    blanks = {column: values.codes < 0 for column, values in columns.items()}
    left_out = {}
    for column, blank in {**blanks, weights or "": ~(weight > 0)}.items():
        if (blank & complete).any():
            left_out[column] = int((blank & complete).sum())
        complete &= ~blank
    if not complete.any():
        problem = f"every respondent has a blank in {listing(left_out)}"
        raise table.error(problem, "Fill the column in, or take it out of the formula.")

    coded = {
        column: _in_frame(table, column, columns[column][complete], values.cat.categories)
        for column, values in known.items()
    }
    choice, options = _choices(table, outcome, columns[outcome][complete], success)
    area = labels.locate_rows(coded.pop("area"), frame.areas["area"])
    traits_held = pd.DataFrame(coded, index=range(len(area)))
    return Survey(area, traits_held, choice, effective_weights(weight[complete]), options, left_out)


def effective_weights(weight: Floats) -> Floats:
    """Scale weights to Kish's effective sample size, so that unequal weights widen intervals."""
    return weight * float(weight.sum() / np.square(weight).sum())


def _outcome(table: Table, column: str) -> pd.Categorical:
    values = table.labels(column, blanks=True)
    # Beside numbers, NA can only mean missing. Beside words it may be an option.
    missing = [label for label in values.categories if labels.key(label) in numerals.MISSING]
    rest = values.remove_categories(missing)
    return rest if all(label.lstrip("-").isdigit() for label in rest.categories) else values


def _in_frame(table: Table, column: str, values: pd.Categorical, known: pd.Index) -> pd.Categorical:
    codes = labels.locate_rows(values, known)
    if unknown := sorted(set(values[codes < 0])):
        raise table.error(
            f"{column} {listing(unknown)} ({plural(int((codes < 0).sum()), 'respondent')}) is not "
            f"in the frame, which has {listing(known, 8)}",
            f"{labels.hint(unknown[0], known)}Recode the survey to the frame's labels, or leave "
            "the value blank to leave those respondents out.",
        )
    return pd.Categorical.from_codes(codes, known)


def _choices(
    table: Table, outcome: str, values: pd.Categorical, success: str | None
) -> tuple[Ints, list[str]]:
    values = values.remove_unused_categories()
    options = list(values.categories)
    if not 2 <= len(options) <= MOST_OPTIONS:
        raise table.error(
            f"the outcome '{outcome}' has {plural(len(options), 'option')}: {listing(options)}",
            f"Give a choice among 2 to {MOST_OPTIONS} options; band it if it is a number.",
        )
    if success is None:
        return values.codes.astype(np.int64), options
    (chosen,) = labels.locate([success], options)
    if chosen < 0:
        remedy = f"{labels.hint(success, options)}Choose from {listing(options, 12)}."
        raise table.error(f"nobody's '{outcome}' is '{success}'", remedy)
    return (values.codes != chosen).astype(np.int64), [options[chosen], f"not {options[chosen]}"]
