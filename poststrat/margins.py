"""Margins: what the census says about each area, region or nation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from poststrat import labels, words
from poststrat.arrays import Bools, Floats, Ints
from poststrat.cells import area_columns, left_out, refuse_oversize, spare_columns, without_sums
from poststrat.errors import InputError, listing, plural
from poststrat.io import Reader, Settings, Source, read_table
from poststrat.matching import describe
from poststrat.table import Table, is_long

# A margin whose areas total no more than this is in fractions or percentages.
MOST_IN_SHARES = 101.0
# The level of a table that names no places. A column `nation` is a level like any other.
NATION = "national"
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


def margins_table(source: Source, reader: Reader, levels: Sequence[str]) -> Table:
    table = reader.table(source, "margins", ["area", *levels, *_VALUES])
    if not any(map(table.find, _VALUES)):
        numbers = [c for c in table.others("area", *levels) if np.isfinite(table.parsed(c)).all()]
        if len(numbers) > 1 and not is_long(table):
            raise table.error(
                f"there is no column 'count'; numbers are in {listing(numbers)}",
                f"Say which holds the counts (--column 'count={numbers[-1]}'), or if each is a "
                f"category, of what: --read 'stack.VARIABLE={numbers[0]}..{numbers[-1]}'.",
            )
        table.require("count")
    return table


def variables_in(table: Table) -> list[str]:
    """The names that a table of margins may share with a seed."""
    return list(table.labels("variable").categories) if is_long(table) else table.others(*_VALUES)


def read_margins(table: Table, levels: Sequence[str], seed: Table | None) -> list[Margin]:
    """Read a long table of several margins, in their order of appearance, or one cross-table.

    The places are in `area`, or in one of `levels`; with neither, the table is national.
    """
    value = next(filter(table.find, _VALUES))
    own = [level for level in ("area", *levels) if table.find(level)]
    level = max(own, key=lambda name: table.rows[table.require(name)].nunique(), default=NATION)
    sized = level == "area" and value != "count" and table.find("population")
    found = [read_populations(table)] if sized else []
    if is_long(table):
        if level == NATION and (unknown := table.others("variable", "category", *_VALUES)):
            problem = f"there is no column 'area', and '{unknown[0]}' is not a level of geography"
            raise table.error(problem, "Rename it 'area', or say which areas are in it (--areas).")
        variable = table.labels("variable")
        for code in pd.unique(variable.codes):
            name = variable.categories[code]
            part = table.where(variable.codes == code).renamed({name: "category"})
            # A variable such as 'Total', with one category, only counts the people.
            kinds = part.labels(name).categories
            whole = len(kinds) == 1 and words.says_any(kinds[0], words.TOTAL, words.ALL)
            found.append(_margin(part, level, value, [] if whole and level == "area" else [name]))
        return found
    variables = table.others(*own, *_VALUES, "population")
    rows, about = table.labelled([level] * (level != NATION) + variables), pd.DataFrame()
    wanted = seed.columns if seed else None
    if level == "area":
        described = [v for v in area_columns(rows, variables) if not (seed and seed.find(v))]
        about = labels.distinct_rows(rows, ["area", *described])[1]
        variables = [variable for variable in variables if variable not in described]
        rows = rows.drop(columns=described)
    spare = spare_columns(rows, variables, wanted)
    if not (variables := [variable for variable in variables if variable not in spare]):
        remedy = "Add the columns 'variable' and 'category', or one column for each variable."
        raise table.error("there is nothing to rake to", remedy)
    return [*found, replace(_margin(left_out(table, spare), level, value, variables), about=about)]


def read_populations(source: Source, columns: Settings = None) -> Margin:
    """Each area's `population` (or `count`), as a margin of no variable."""
    table = read_table(source, "populations", ["area", "population", "count"], columns)
    value = table.either("population", "count")
    repeated = table.labelled(["area"]).assign(people=table.counts(value)).duplicated().to_numpy()
    return _margin(table.where(~repeated) if value == "population" else table, "area", value, [])


def _margin(table: Table, level: str, value: str, variables: list[str]) -> Margin:
    keys = [level] * (level != NATION) + variables
    if (rows := table.labelled(keys)).duplicated().any():
        # Categories that repeat are most likely those of areas that go unnamed.
        table.require(keys[0] if level != NATION else "area")
        table.refuse_repeats(rows)
    table = without_sums(table, keys, value)
    category, categories = labels.distinct_rows(table.labelled(variables), variables)
    places = (table.assigned({level: NATION}) if level == NATION else table).labels(level)
    refuse_oversize(table.name, len(places.categories), len(categories))
    counts = np.zeros((len(categories), len(places.categories)))
    counts[category, places.codes] = table.counts(value)
    names = list(places.categories)
    return Margin(table.name, level, categories, names, counts, counts, table.notes)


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
