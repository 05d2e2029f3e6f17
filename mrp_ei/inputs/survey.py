"""A survey, a frame and area predictors, checked against each other."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poststrat import Frame, InputError, labels, numerals
from poststrat.arrays import Bools, Floats, Ints, sum_by
from poststrat.errors import listing, plural
from poststrat.table import Table

MOST_OPTIONS = 40


@dataclass(frozen=True)
class Question:
    """The outcome's column. `success` makes it 'this or not', and `order` lists its labels."""

    column: str
    success: str | None = None
    family: str = "categorical"
    order: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    """Complete respondents. `area` indexes the frame's areas, and `choice` indexes `options`.

    `traits` holds the formula's person-level variables, with the frame's categories. Each row of
    the table, at position `row`, stands for `count` people. Weights sum to the effective sample
    size. `numbers` is a continuous outcome. `left_out` counts the rest by first blank column.
    """

    area: Ints
    traits: pd.DataFrame
    choice: Ints
    weight: Floats
    count: Floats
    row: Ints
    numbers: Floats | None
    options: list[str]
    ordered: bool
    left_out: dict[str, int]

    def where(self, keep: Bools) -> "Survey":
        kept = {k: v[keep] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, traits=self.traits[keep].reset_index(drop=True), **kept)  # type: ignore[arg-type]

    def by_area(self, areas: int) -> Floats:
        """Respondents (area, option); or, for a number, each area's respondents and their total."""
        if self.numbers is None:
            each = np.eye(len(self.options))[self.choice]
        else:
            each = np.column_stack([np.ones(len(self.area)), self.numbers])
        return sum_by(self.area, self.count[:, None] * each, areas)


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


def resolve(
    variables: Sequence[str], known: Sequence[str], survey: Table, sources: str
) -> dict[str, str]:
    """The frame's spelling of each variable in a formula."""
    spelt = {}
    for variable, found in zip(variables, labels.locate(variables, known), strict=True):
        if found < 0:
            remedy = (
                "Add it to the frame, or to the areas table if it describes areas."
                if survey.find(variable)
                else f"{labels.hint(variable, known)}The columns are {listing(known, 12)}. Put "
                "backticks around a name with spaces."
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
    areas: pd.DataFrame,
    cells: pd.DataFrame,
    question: Question,
    weights: str | None,
    counts: str | None,
    needed: Sequence[str],
) -> Survey:
    """Code respondents by the labels of `areas` and `cells`. They must also have the `needed`."""
    outcome, everyone = question.column, np.ones(len(table.rows))
    numbers = table.numbers(outcome, blanks=True) if question.family == "continuous" else None
    columns = {outcome: _outcome(table, outcome)}
    known = {"area": areas["area"], **{str(trait): cells[trait] for trait in cells}}
    for column in (*known, *needed):
        columns[column] = table.labels(column, blanks=True)
    weight = table.counts(weights, blanks=True) if weights else everyone
    count = table.counts(counts) if counts else everyone
    unexplained = labels.locate(["count"], [*columns, weights, counts])[0] < 0
    if unexplained and table.find("count") and _is_tabulation(table.without("count").rows):
        count = table.counts("count")

    complete = count > 0
    blanks = {column: values.codes < 0 for column, values in columns.items()}
    if numbers is not None:
        blanks[outcome] = np.isnan(numbers)
    left_out = {}
    for column, blank in {**blanks, weights or "": ~(weight > 0)}.items():
        if (blank & complete).any():
            left_out[column] = round(float(count[blank & complete].sum()))
        complete &= ~blank
    if not complete.any():
        problem = f"every respondent has a blank in {listing(left_out)}"
        raise table.error(problem, "Fill the column in, or take it out of the formula.")

    coded = {
        column: _in_frame(table, column, columns[column][complete], values.cat.categories)
        for column, values in known.items()
    }
    area = labels.locate_rows(coded.pop("area"), areas["area"])
    if numbers is None:
        choice, options = _choices(table, question, columns[outcome][complete])
    else:
        numbers, choice, options = numbers[complete], 0 * area, ["below", "above"]
        if not np.ptp(numbers):
            raise table.error(f"everyone's '{outcome}' is the same", "Choose another outcome.")
    count, ordered = count[complete], question.family == "ordered" and len(options) > 2
    weight, traits = (
        effective_weights(weight[complete], count),
        pd.DataFrame(coded, range(len(area))),
    )
    row = np.flatnonzero(complete)
    return Survey(area, traits, choice, weight, count, row, numbers, options, ordered, left_out)


def _is_tabulation(rows: pd.DataFrame) -> bool:
    """People repeat each other's answers, unless they have ids. Rows of counts do neither."""
    return not rows.duplicated().any() and not any(rows[column].is_unique for column in rows)


def effective_weights(weight: Floats, count: Floats | float = 1.0) -> Floats:
    """Scale weights to Kish's effective sample size, so that unequal weights widen intervals."""
    return count * weight * float((count * weight).sum() / (count * np.square(weight)).sum())


def in_order(levels: list[str], order: Sequence[str] | None, name: str) -> Ints:
    """The positions of `levels`, lowest first. Unless told, labels go by their numbers."""
    if order is None:
        found = [re.search(r"(?<![\w.])-?[0-9.]*[0-9]|[0-9]+", level) for level in levels]
        numbers = [float(match[0]) for match in found if match and match[0].count(".") < 2]
        if len(set(numbers)) == len(levels):
            return np.argsort(numbers)
        problem = f"the order of {listing(levels, 8)} is not plain"
        raise InputError(name, problem, f"Give it, as in --order '{name}=low,middle,high'.")
    positions = labels.locate(order, levels)
    if missing := [level for i, level in enumerate(levels) if i not in positions]:
        raise InputError("order", f"{name} {listing(missing)} is not in it", "List every label.")
    return pd.unique(positions[positions >= 0])


def read_days(table: Table, column: str) -> Floats:
    """Dates written as 2024-07-04, or any numbers that count time."""
    numbers = table.parsed(column)
    if np.isfinite(numbers).all() and not ((numbers > 19_000_101) & (numbers < 22_000_101)).all():
        return numbers
    text = table.rows[table.require(column)].astype("str").str.strip()
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    table.refuse(dates.isna().to_numpy(), column, "is not a date", "Write dates as 2024-07-04.")
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")).dt.days, dtype=float)


def this_or_not(option: str) -> list[str]:
    """The options of an outcome written `vote['option']`."""
    return [option, f"not {option}"]


def is_this_or_not(options: Sequence[str]) -> bool:
    return list(options) == this_or_not(options[0])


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


def _choices(table: Table, question: Question, values: pd.Categorical) -> tuple[Ints, list[str]]:
    values, outcome, success = values.remove_unused_categories(), question.column, question.success
    options = list(values.categories)
    if not 2 <= len(options) <= MOST_OPTIONS:
        raise table.error(
            f"the outcome '{outcome}' has {plural(len(options), 'option')}: {listing(options)}",
            f"Give 2 to {MOST_OPTIONS} options. For a number, set the family to continuous.",
        )
    if success is None:
        if question.family == "ordered":
            options = [options[i] for i in in_order(options, question.order, outcome)]
            values = values.reorder_categories(options)
        return values.codes.astype(np.int64), options
    (chosen,) = labels.locate([success], options)
    if chosen < 0:
        remedy = f"{labels.hint(success, options)}Choose from {listing(options, 12)}."
        raise table.error(f"nobody's '{outcome}' is '{success}'", remedy)
    return (values.codes != chosen).astype(np.int64), this_or_not(options[chosen])
