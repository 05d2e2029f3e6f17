"""Margins: what the census says about each area, region or nation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints
from poststrat.errors import InputError, listing, plural
from poststrat.frame import area_columns, refuse_oversize
from poststrat.io import Source, read_table
from poststrat.matching import describe
from poststrat.recoding import Recoding, is_long
from poststrat.table import TOTAL_LABELS, Table

# A margin whose areas total no more than this is in fractions or percentages.
MOST_IN_SHARES = 101.0
# The level of a table that names no places. A column `nation` is a level like any other.
NATION = "national"
_SUBTOTAL = re.compile(r"(all|total|totals|grand total|sum)\b", re.IGNORECASE)
_VALUES = ("count", "share", "proportion")


@dataclass(frozen=True, eq=False)
class Margin:
    """Counts (category, place) of one variable or one cross-table, at one `level` of geography.

    `given` are the counts before any scaling. `about` has columns that describe the places. Once
    the frame's shape is known, `place_of` has each area's place and `category_of` each cell's row.
    """

    source: str
    level: str
    categories: pd.DataFrame
    places: list[str]
    counts: Floats
    given: Floats
    notes: tuple[str, ...] = ()
    about: pd.DataFrame = field(default_factory=pd.DataFrame)
    place_of: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    category_of: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    @property
    def variables(self) -> list[str]:
        return list(self.categories.columns)

    @property
    def name(self) -> str:
        """`age`, `age:sex`, or above the areas, `region:age`."""
        level = [] if self.level == "area" else [self.level]
        return ":".join([*level, *self.variables]) or "population"

    @property
    def totals(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    @property
    def in_shares(self) -> bool:
        return bool(self.variables and self.given.sum(axis=0).max() <= MOST_IN_SHARES)

    def describe(self, category: int | np.integer) -> str:
        return describe(self.categories, category) or "the population"

    def where(self, place: int | np.integer) -> str:
        return "the nation" if self.level == NATION else f"{self.level} '{self.places[place]}'"

    def among(self, chosen: Bools) -> str:
        """`3 areas`, `2 places` at a wider level, or `the nation`."""
        noun = "area" if self.level == "area" else "place"
        return self.where(0) if self.level == NATION else plural(int(chosen.sum()), noun)

    def recoded(self, recoding: Recoding) -> "Margin":
        if not (recoding.rules or recoding.bands):
            return self
        codes, categories = labels.distinct_rows(recoding.apply(self.categories), self.variables)
        counts = np.zeros((len(categories), len(self.places)))
        np.add.at(counts, codes, self.counts)
        return replace(self, categories=categories, counts=counts, given=counts)


def read_margins(
    source: Source,
    columns: Mapping[str, str] | None = None,
    levels: Sequence[str] = (),
    seeded: bool = True,
) -> list[Margin]:
    """Read a long table of several margins, in their order of appearance, or one cross-table.

    The places are in `area`, or in one of `levels`; with neither, the table is national.
    """
    table = read_table(source, "margins", ["area", *levels, *_VALUES], columns)
    value = next(filter(table.find, _VALUES), "count")
    table.require(value)
    own = [level for level in ("area", *levels) if table.find(level)]
    level = max(own, key=lambda name: table.rows[table.require(name)].nunique(), default=NATION)
    places = _places(table, level)
    sized = level == "area" and value != "count" and table.find("population")
    found = [read_populations(table)] if sized else []
    if is_long(table):
        if level == NATION and (unknown := table.others("variable", "category", *_VALUES)):
            problem = f"there is no column 'area', and '{unknown[0]}' is not a level of geography"
            raise table.error(problem, "Rename it 'area', or say which areas are in it (--areas).")
        variable = table.labels("variable")
        for code in pd.unique(variable.codes):
            rows, names = variable.codes == code, {variable.categories[code]: "category"}
            found.append(_margin(table.where(rows), places[rows], value, names))
        return found
    variables = table.others(*own, *_VALUES, "population")
    about = pd.DataFrame()
    if level == "area" and not seeded:
        rows = table.labelled(["area", *variables])
        about = labels.distinct_rows(rows, ["area", *area_columns(rows, variables)])[1]
        variables = [variable for variable in variables if variable not in about]
    if not variables:
        remedy = "Add the columns 'variable' and 'category', or one column for each variable."
        raise table.error("there is nothing to rake to", remedy)
    return [*found, replace(_margin(table, places, value, {v: v for v in variables}), about=about)]


def read_populations(source: Source, columns: Mapping[str, str] | None = None) -> Margin:
    """Each area's `population` (or `count`), as a margin of no variable."""
    table = read_table(source, "populations", ["area", "population", "count"], columns)
    value = "count" if table.find("count") and not table.find("population") else "population"
    repeated = table.labelled(["area"]).assign(people=table.counts(value)).duplicated().to_numpy()
    table = table.where(~repeated) if value == "population" else table
    return _margin(table, _places(table, "area"), value, {})


def _places(table: Table, level: str) -> pd.Series:
    """Each row's place, under the name of its level."""
    if level == NATION:
        return pd.Series(NATION, index=range(len(table.rows)), name=level, dtype="category")
    places = table.labels(level)
    if (labels.locate(TOTAL_LABELS, places.categories) >= 0).any():
        table.refuse_total(level)
    return pd.Series(places, name=level)


def _margin(table: Table, places: pd.Series, value: str, variables: dict[str, str]) -> Margin:
    rows = table.labelled(list(variables.values())).set_axis(list(variables), axis=1)
    category, categories = labels.distinct_rows(rows, list(variables))
    used, place = np.unique_inverse(places.cat.codes)
    refuse_oversize(table.name, len(used), len(categories))
    if np.bincount(category * len(used) + place).max() > 1:
        if places.name == NATION:
            # Categories that repeat are most likely those of areas that go unnamed.
            table.require("area")
        table.refuse_repeats(pd.concat([places.reset_index(drop=True), rows], axis=1))
    counts = np.zeros((len(categories), len(used)))
    counts[category, place] = table.counts(value)
    _refuse_subtotals(table, categories, counts.sum(axis=1))
    names = places.cat.categories[used].tolist()
    return Margin(table.name, str(places.name), categories, names, counts, counts, table.notes)


def _refuse_subtotals(table: Table, categories: pd.DataFrame, people: Floats) -> None:
    """A category such as `All ages`, which equals the others together, would count people twice."""
    for variable, values in categories.items():
        for label in filter(_SUBTOTAL.match, values.cat.categories):
            if np.isclose(2 * people[values == label].sum(), people.sum(), rtol=0.02):
                problem = f"{variable} '{label}' is the total of the other categories"
                raise table.error(problem, "Delete those rows.")


def choose(margins: Sequence[Margin], names: Sequence[str]) -> list[Margin]:
    """The margins with these names, in this order. A cross-table is named `age:sex`."""

    def parts(name: str) -> set[str]:
        return set(map(labels.key, name.split(":")))

    chosen, known = [], [margin.name for margin in margins]
    for name in names:
        if not (named := [margin for margin in margins if parts(margin.name) == parts(name)]):
            remedy = f"{labels.hint(name, known)}Choose from {listing(known, 12)}."
            raise InputError(margins[0].source, f"there is no margin '{name}'", remedy)
        chosen += named
    return list(dict.fromkeys(chosen))
