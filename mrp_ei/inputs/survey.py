"""A survey, a frame and area predictors, checked against each other."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.answers import (
    THIS_OR_NOT,
    answered,
    codes_of,
    in_order,
    is_dont_know,
    means_no_answer,
    refuse_codes,
    stored_order,
)
from mrp_ei.inputs.imputation import completed, in_bands
from mrp_ei.specs.estimate import EstimateSpec
from poststrat import Frame, InputError, labels, numerals
from poststrat.arrays import Bools, Floats, Ints, sum_by
from poststrat.errors import listing, plural
from poststrat.people import read_sizes
from poststrat.roles import Role
from poststrat.table import Table

MOST_OPTIONS = 40
MOST_CODES = 12
_STACKS = re.compile(r"(census.)?year|date|time|period|vintage|measures?(.name)?|statistic")


@dataclass(frozen=True, eq=False)
class Survey:
    """Respondents. `area` indexes the frame's areas, and `choice` indexes `options`.

    `traits` holds the formula's person-level variables, with the frame's categories. Each row of
    the table, at position `row`, stands for `count` people. Weights sum to the effective sample
    size. `numbers` is a continuous outcome. `left_out` counts the rest by first blank column.
    A respondent with a blank trait is not `whole`, but is in parts that share a `row`.
    The first `ordered` options lie along a scale.
    """

    area: Ints
    traits: pd.DataFrame
    choice: Ints
    weight: Floats
    count: Floats
    row: Ints
    whole: Bools
    numbers: Floats | None
    options: list[str]
    ordered: int
    left_out: dict[str, int]
    notes: list[str]

    def take(self, rows: Ints | Bools) -> "Survey":
        kept = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, traits=self.traits.iloc[rows].reset_index(drop=True), **kept)  # type: ignore[arg-type]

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
    if missing := labels.absent(frame.areas["area"], names):
        remedy = f"{labels.hint(missing[0], names)}Add a row for every area in the frame."
        raise areas.error(f"the frame's area {listing(missing)} has no row", remedy)
    areas = areas.take(labels.locate(frame.areas["area"], names))
    needed = {labels.key(name) for name in wanted}
    taken = {labels.key(name) for name in (*frame.areas.columns, *frame.variables)}
    joined = {}
    for column in areas.columns:
        if labels.key(column) in taken:
            continue
        used = labels.key(column) in needed
        if used and not labels.among(column, categorical):
            joined[column] = values = areas.predictor(column)
            if isinstance(values, np.ndarray):
                refuse_codes(areas, column, *np.unique(values, return_counts=True))
        else:
            joined[column] = areas.labels(column, blanks=not used)
    return replace(frame, areas=frame.areas.assign(**joined))


def refuse_stacked(frame: Frame, used: Collection[str], source: str) -> None:
    """A frame for several years, or of counts and percentages, must not just be added up."""
    for name in (v for v in frame.variables if v not in used and _STACKS.fullmatch(labels.key(v))):
        if len(kinds := frame.cells[name].unique()) > 1:
            raise InputError(
                source,
                f"it counts people once for each {name} ({listing(kinds)})",
                f"Choose one, as in --where '{name}={kinds[-1]}', or keep all with --by {name}.",
            )


def resolve(
    variables: Sequence[str], known: Sequence[str], survey: Table, sources: str
) -> list[str]:
    """The frame's spelling of each variable in a formula."""
    for variable in labels.absent(variables, known):
        remedy = (
            "Add it to the frame, or to the areas table if it describes areas."
            if survey.find(variable)
            else f"{labels.hint(variable, known)}The columns are {listing(known, 12)}. Put "
            "backticks around a name with spaces."
        )
        raise InputError(sources, f"the formula's '{variable}' is not a column", remedy)
    return [known[found] for found in labels.locate(variables, known)]


def with_area_named(names: Sequence[str], columns: Mapping[str, str]) -> list[str]:
    """With the user's own name for the areas as `area`."""
    return ["area" if name == columns.get("area") else name for name in names]


def as_predictor(values: pd.Series) -> pd.Series:
    """Labels that are all numbers enter a formula as numbers, as they would in R."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return values
    parsed = numerals.parse(pd.Series(values.cat.categories, dtype="str"))
    if np.isfinite(parsed).all() and len(np.unique(parsed)) == len(parsed):
        return pd.Series(parsed[values.cat.codes], index=values.index)
    return values.cat.as_ordered()


def looks_coded(values: pd.Series) -> bool:
    """Whether a predictor is a few whole numbers, as the codes of categories are."""
    numbers = as_predictor(values.drop_duplicates())
    if isinstance(numbers.dtype, pd.CategoricalDtype) or (numbers % 1).any():
        return False
    return 2 < len(numbers) <= MOST_CODES


def read_survey(
    table: Table,
    areas: pd.DataFrame,
    cells: pd.DataFrame,
    spec: EstimateSpec,
    outcome: str,
    success: str | None,
) -> Survey:
    """Code respondents by the labels of `areas` and `cells`. A `success` is 'this or not'."""
    needed, earlier = list(filter(None, (spec.poll, spec.date))), len(table.notes)
    placed = dict.fromkeys(filter(None, [*spec.order.get(outcome, ()), success]), Role.OPTION)
    family = THIS_OR_NOT if success else spec.family
    asked = answered(replace(table, roles={**placed, **table.roles}), outcome, family)
    table = replace(asked, roles=table.roles)
    numbers = table.numbers(outcome, blanks=True) if spec.family == "continuous" else None
    columns = {name: table.labels(name, blanks=True) for name in (outcome, *needed)}
    known = {"area": areas["area"], **{str(trait): cells[trait] for trait in cells}}
    sizes = read_sizes(table, [*columns, *known], spec.weights, spec.count)
    count, notes = sizes.count, [*table.notes[earlier:], *sizes.notes]
    used = (sizes.people > 0) & (columns[outcome].codes >= 0)
    coded = {
        name: _in_frame(table, name, v.cat.categories, used, notes) for name, v in known.items()
    }
    blanks = {name: (coded | columns)[name].codes < 0 for name in (outcome, "area", *needed)}
    if numbers is not None:
        blanks[outcome] = np.isnan(numbers)
    complete, left_out = count > 0, {}
    for column, blank in {**blanks, sizes.columns.get("weight", ""): ~(sizes.weight > 0)}.items():
        if (blank & complete).any():
            left_out[column] = round(float(count[blank & complete].sum()))
        complete &= ~blank
    unasked = [name for name in cells if (coded[str(name)].codes[complete] < 0).all()]
    if not complete.any() or unasked:
        problem = (
            f"every respondent has a blank in {listing(unasked if complete.any() else left_out)}"
        )
        raise table.error(problem, "Fill the column in, or take it out of the formula.")

    coded = {name: values[complete] for name, values in coded.items()}
    area = labels.locate_rows(coded.pop("area"), areas["area"])
    if numbers is None:
        choice, options, ordered = _choices(table, spec, outcome, success, complete)
    else:
        numbers, choice, options, ordered = numbers[complete], 0 * area, ["below", "above"], 0
        if not np.ptp(numbers):
            raise table.error(f"everyone's '{outcome}' is the same", "Choose another outcome.")
    count = count[complete]
    weight, row = effective_weights(sizes.weight[complete], count), np.flatnonzero(complete)
    traits, whole = pd.DataFrame(coded, range(len(area))), np.ones(len(area), dtype=bool)
    survey = Survey(
        area, traits, choice, weight, count, row, whole, numbers, options, ordered, left_out, notes
    )
    return _with_blanks_shared(survey, table.name) if traits.isna().any(axis=None) else survey


def _with_blanks_shared(survey: Survey, source: str) -> Survey:
    traits, blank = survey.traits, survey.traits.isna()
    outcome = survey.choice if survey.numbers is None else in_bands(survey.numbers)
    given = np.column_stack([traits[name].cat.codes for name in traits]).astype(np.int64)
    whose, codes, size = completed(given, survey.area, outcome, survey.weight)
    each = ", ".join(
        f"{survey.count[rows].sum():,.0f} for '{name}'"
        for name, rows in blank.items()
        if rows.any()
    )
    note = (
        f"{source}: respondents with a blank predictor ({each}) were kept, and shared among its "
        "categories as like respondents are."
    )
    parts = replace(survey, whole=~blank.any(axis=1).to_numpy()).take(whose)
    filled = {
        name: pd.Categorical.from_codes(own, traits[name].cat.categories)
        for name, own in zip(traits, codes.T, strict=True)
    }
    return replace(
        parts,
        traits=pd.DataFrame(filled),
        weight=parts.weight * size,
        count=parts.count * size,
        notes=[*survey.notes, note],
    )


def effective_weights(weight: Floats, count: Floats | float = 1.0) -> Floats:
    """Scale weights to Kish's effective sample size, so that unequal weights widen intervals."""
    return count * weight * float((count * weight).sum() / (count * np.square(weight)).sum())


def this_or_not(option: str) -> list[str]:
    """The options of an outcome written `vote['option']`."""
    return [option, f"not {option}"]


def is_this_or_not(options: Sequence[str]) -> bool:
    return list(options) == this_or_not(options[0])


def _in_frame(
    table: Table, column: str, known: pd.Index, used: Bools, notes: list[str]
) -> pd.Categorical:
    """A column in the frame's labels, or by its codes if those are what the frame has."""
    values = table.labels(column, blanks=True)
    names = np.array(values.categories, dtype=object)
    found = labels.locate(names, known)
    if table.require(column) in table.codes:
        by_code = labels.locate(codes_of(table, column, list(names)), known)
        found = by_code if (by_code >= 0).sum() > (found >= 0).sum() else found
    uses = np.bincount(values.codes[used] + 1, minlength=len(names) + 1)[1:]
    stray = (found < 0) & (uses > 0)
    absent = stray & np.array([means_no_answer(name) for name in names], dtype=bool)
    if unknown := names[stray & ~absent].tolist():
        raise table.error(
            f"{column} {listing(unknown)} ({plural(uses[stray & ~absent].sum(), 'respondent')}) is "
            f"not in the frame, which has {listing(known, 8)}",
            f"{labels.hint(unknown[0], known)}Give both the same labels (--recode, --band), say "
            "that it means no answer (--missing), or leave those respondents out (--where).",
        )
    if absent.any():
        said = f"{listing(names[absent])} in column '{column}' was taken to mean no answer"
        notes.append(f"{table.name}: {said}.")
    return pd.Categorical.from_codes(np.append(found, -1)[values.codes], known)


def _choices(
    table: Table, spec: EstimateSpec, outcome: str, success: str | None, used: Bools
) -> tuple[Ints, list[str], int]:
    """Each respondent's option, the options, and how many of them are in order."""
    values = table.encoded(outcome)[used].remove_unused_categories()
    options, order = list(values.categories), spec.order.get(outcome)
    if not 2 <= len(options) <= MOST_OPTIONS:
        raise table.error(
            f"the outcome '{outcome}' has {plural(len(options), 'option')}: {listing(options)}",
            f"Give 2 to {MOST_OPTIONS} options. For a number, set the family to continuous.",
        )
    if success is None and spec.family != "ordered":
        return values.codes.astype(np.int64), options, 0
    if success is None:
        named = labels.locate(options, spec.off_scale) >= 0
        unsure = np.array([*map(is_dont_know, options)])
        apart = named | unsure & (labels.locate(options, order or ()) < 0)
        scale, beside = (np.array(options)[which].tolist() for which in (~apart, apart))
        ranks = in_order(scale, order, outcome, stored_order(table, outcome))
        options, ordered = [*(scale[i] for i in ranks), *beside], len(scale) * (len(scale) > 2)
        return values.reorder_categories(options).codes.astype(np.int64), options, ordered
    (chosen,) = labels.locate([success], options)
    if chosen < 0:
        remedy = f"{labels.hint(success, options)}Choose from {listing(options, 12)}."
        raise table.error(f"nobody's '{outcome}' is '{success}'", remedy)
    return (values.codes != chosen).astype(np.int64), this_or_not(options[chosen]), 0
