"""A table of options by place, in any of its layouts, matched to a frame and a survey."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.survey import is_this_or_not
from poststrat import labels
from poststrat.arrays import Bools, Floats
from poststrat.errors import listing
from poststrat.table import TOTAL_LABELS, Table

# A table with one of these columns is not national, even if the frame knows nothing of it.
PLACE_WORDS = ("region", "state", "country", "nation", "county", "constituency", "seat")


@dataclass(frozen=True, eq=False)
class Grid:
    """`values` (place, option), from the column `kind`, and which of them the table `stated`.

    `level` is the column of the frame's areas that `places` come from, or "" for the nation.
    `unknown` are options that the survey lacks, and `others` (place, unknown) their values.
    `sd` is the values' own uncertainty, or zeros.
    """

    level: str
    places: list[str]
    kind: str
    values: Floats
    stated: Bools
    unknown: list[str]
    others: Floats
    sd: Floats
    notes: list[str]


def _by_district(table: Table) -> Table:
    """A table of counts by unit, added up. Its districts are the areas."""
    rows = [
        (district, option, votes)
        for district, tally in read_counts(table).districts.items()
        for option, votes in zip(tally.options, tally.votes.sum(axis=0), strict=True)
    ]
    sums = pd.DataFrame(rows, columns=["area", "option", "votes"], index=range(1, len(rows) + 1))
    return replace(table, rows=sums if table.find("district") else sums.drop(columns="area"))


def _level(table: Table, areas: pd.DataFrame) -> tuple[str, str]:
    """The table's column of places, and the column of `areas` that it speaks of."""
    kinds = list(areas.select_dtypes("category").columns)
    column = next(filter(table.find, ["area", *kinds, "district", *PLACE_WORDS]), "")
    if not column or (column in kinds and column != "area"):
        return column, column
    named = table.labels(column).categories
    matches = {
        kind: (labels.locate(named, areas[kind].cat.categories) >= 0).sum() for kind in kinds
    }
    if not any(matches.values()) and column != "area":
        raise table.error(
            f"it is by {column} ({listing(named, 3)}), which the frame does not have",
            "Give an areas table with that column. For national results, delete the column.",
        )
    return column, max(matches, key=matches.__getitem__)


def _long(table: Table, places: Sequence[str]) -> Table:
    """The table with one row for each place and option."""
    if table.find("option"):
        return table
    options = [
        column
        for column in table.others(*places)
        if labels.key(column) not in TOTAL_LABELS and np.isfinite(table.parsed(column)).any()
    ]
    if not options or table.find("votes") or table.find("share"):
        table.require("option")
    parts = [
        table.rows[[table.require(place) for place in places]].assign(
            option=option, votes=np.nan_to_num(table.counts(option, blanks=True))
        )
        for option in options
    ]
    return replace(table, rows=pd.concat(parts))


def read_grid(
    table: Table, areas: pd.DataFrame, options: Sequence[str], kinds: Sequence[str], strict: bool
) -> Grid:
    """Values come from the first of `kinds` that is a column. A kind of "" gives ones.

    Unless `strict`, the table may have options that the survey lacks.
    """
    table = _by_district(table) if table.find("unit") and not table.find("area") else table
    column, level = _level(table, areas)
    table, keys = _long(table, [column] if column else []), [column] * bool(column) + ["option"]
    kind = next((kind for kind in kinds if not kind or table.find(kind)), kinds[0])
    amounts = table.counts(kind) if kind else np.ones(len(table.rows))
    if kind:
        table.refuse_repeats(table.labelled(keys))
    places = list(areas[level].cat.categories) if column else ["the nation"]
    row = (
        labels.locate_rows(table.labels(column), places) if column else np.zeros(len(amounts), int)
    )
    named = table.labels("option")
    option, is_total = (
        labels.locate_rows(named, options),
        labels.locate_rows(named, TOTAL_LABELS) >= 0,
    )
    if is_this_or_not(options) and (option == 0).any():
        option[(option < 0) & ~is_total] = 1
    stray = (option < 0) & (amounts > 0) & ~is_total & (row >= 0)
    if stray.any() and (strict or not (option >= 0).any()):
        remedy = f"{labels.hint(named[stray][0], options)}Use the survey's labels, "
        remedy += f"{listing(options, 12)}, merging options where it does."
        table.refuse(stray, "option", "was named by no respondent", remedy)
    used, notes = (row >= 0) & (option >= 0), list(table.notes)
    values, variance = np.zeros((2, len(places), len(options)))
    stated = np.zeros(values.shape, bool)
    if table.find("sd"):
        sd = np.nan_to_num(table.counts("sd", blanks=True))
        np.add.at(variance, (row[used], option[used]), sd[used] ** 2)
    unknown = sorted(set(named[stray]))
    others = np.zeros((len(places), len(unknown)))
    np.add.at(others, (row[stray], labels.locate_rows(named, unknown)[stray]), amounts[stray])
    np.add.at(values, (row[used], option[used]), amounts[used])
    stated[row[used], option[used]] = True
    if (row < 0).any():
        where = table.labels(column)
        for name in (strangers := sorted(set(where[row < 0]))):
            # A stranger whose options are just those that a place lacks is that place, misspelt.
            own = option[(where == name) & (option >= 0)]
            suspects = np.array(places)[stated[:, own].sum(axis=1) == 0].tolist()
            if len(own) and suspects:
                remedy = f"{labels.hint(name, suspects)}Use the same labels, or delete the rows."
                raise table.error(f"{column} '{name}' is not in the frame", remedy)
        notes.append(f"{table.name}: {column} {listing(strangers)} is not in the frame.")
    return Grid(level, places, kind, values, stated, unknown, others, np.sqrt(variance), notes)
