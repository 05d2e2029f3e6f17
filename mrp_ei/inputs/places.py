"""A table of options by place, in any of its layouts, matched to a frame and a survey."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.comparing import STEADY_TURNOUT, is_special, outnumbers, unclear
from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.layouts import Sheet, read_sheet
from mrp_ei.inputs.shares import REMAINDER
from mrp_ei.inputs.survey import is_this_or_not
from poststrat import labels, signs, words
from poststrat.arrays import Bools, Floats, Ints, divide
from poststrat.errors import listing
from poststrat.roles import Role, stated_roles
from poststrat.table import Table

# A table with one of these columns is not national, even if the frame knows nothing of it.
PLACE_WORDS = ("region", "state", "country", "nation", "county", "constituency", "seat")


@dataclass(frozen=True, eq=False)
class Results:
    """`votes` (place, option) in the nation, regions or areas, which `level` names.

    `place` is each area's row, or -1. Only the `listed` options are known. Their shares are fixed
    among themselves or, if there is one, among the options marked `whole`. `sd` is the
    uncertainty of `votes`. `others` has the votes (place) of each option that the survey lacks.
    The table gave those votes that are `stated`, in the column `kind`.
    """

    source: str
    level: str
    places: list[str]
    place: Ints
    votes: Floats
    listed: Bools
    whole: Bools | None
    sd: Floats
    others: dict[str, Floats]
    notes: list[str]
    kind: str
    stated: Bools

    @property
    def counted(self) -> bool:
        """Whether the votes are people, rather than fractions or percentages."""
        return are_counts(self.votes.sum(axis=1))

    @property
    def shares(self) -> Floats:
        return divide(self.votes, self.votes.sum(1)[:, None]) if self.whole is None else self.votes

    @property
    def by_area(self) -> Floats:
        """Shares (area, option), which are zeros where there is no result."""
        return np.asarray(self.shares[self.place] * (self.place >= 0)[:, None])

    @property
    def closed(self) -> Bools:
        """(area, option): listed, but with no votes here."""
        return np.asarray((self.by_area == 0) & self.listed & (self.place >= 0)[:, None])

    def without(self, unlisted: Bools) -> "Results":
        return replace(self, votes=self.votes * ~unlisted, listed=self.listed & ~unlisted)


def are_counts(totals: Floats) -> bool:
    """Whether places' totals are too large to be percentages, even rounded ones."""
    return bool(totals.max() > 103)


def _by_district(table: Table, options: Sequence[str]) -> Table:
    """A table of counts by unit, added up. Its districts are the areas."""
    counts = read_counts(table, known=options)
    table = replace(table, notes=(*counts.notes, *counts.warnings))
    rows = [
        (district, option, votes)
        for district, tally in counts.districts.items()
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
    if named.isin(areas["area"].cat.categories).all():
        return column, "area"
    matches = {
        kind: (labels.locate(named, areas[kind].cat.categories) >= 0).sum() for kind in kinds
    }
    if not any(matches.values()) and column != "area":
        raise table.error(
            f"it is by {column} ({listing(named, 3)}), which the frame does not have",
            "Give an areas table with that column. For national results, delete the column.",
        )
    return column, max(matches, key=matches.__getitem__)


def _long(table: Table, places: list[str], options: Sequence[str], strict: bool) -> Table:
    """The table with one row for each place and option, and none for totals or electorates."""
    is_long, has_values = table.find("option"), table.find("votes") or table.find("share")
    if is_long and not has_values:
        return table
    if not is_long:
        numeric = [c for c in table.others(*places) if np.isfinite(table.parsed(c)).any()]
        if has_values or not numeric or not (places or len(table.rows) == 1):
            table.require("option")
        if not (strict or is_this_or_not(options)):
            # Columns that the survey lacks will not count, so they need no role.
            sizes = [c for c in numeric if words.says(words.TOTAL, c) and c not in options]
            options = [column for column in numeric if column not in sizes]
            table = replace(table, roles={**dict.fromkeys(sizes, Role.UNUSED), **table.roles})
    keys = table.labelled(places) if places else pd.DataFrame({"": [""] * len(table.rows)})
    sheet = read_sheet(table, keys, known=options)
    if is_this_or_not(options):
        _refuse_outsiders(table, sheet, options[0])
    table = replace(table, notes=(*table.notes, *sheet.notes, *sheet.warnings))
    if is_long:
        used = [sheet.options[i] for i in np.unique(sheet.option)]
        return table.where(labels.locate_rows(table.labels("option"), used) >= 0)
    rows = table.rows[[table.require(place) for place in places]].iloc[sheet.first[sheet.unit]]
    rows = rows.assign(
        option=np.array(sheet.options)[sheet.option], votes=np.nan_to_num(sheet.votes)
    )
    if not is_this_or_not(options) and not table.find(REMAINDER):
        rows = rows[rows["option"] != REMAINDER]
    return replace(table, rows=rows)


def _refuse_outsiders(table: Table, sheet: Sheet, chosen: str) -> None:
    """Every other label counts against the `chosen` option, so each must be votes."""
    names, grid = sheet.grid()
    grid, roles = np.nan_to_num(grid), stated_roles({chosen: Role.OPTION, **table.roles}, names)
    for i in (i for i, role in enumerate(roles) if role is None):
        column, rest = grid[:, i], np.delete(grid, i, axis=1)
        usual = np.median(column)
        unlike_votes = usual > 20 * np.median(rest.sum(axis=1)) and np.ptp(column) < usual / 10
        suspect = unlike_votes or signs.follows(column, rest, STEADY_TURNOUT)
        if suspect and outnumbers(column, rest) and not is_special(names[i]):
            raise unclear(table.name, names[i], "outnumbers all the other options, as electors do")
    if against := [name for name in names if labels.key(name) != labels.key(chosen)]:
        sheet.notes.append(f"{table.name}: {listing(against, 12)} counts as not '{chosen}'.")


def read_grid(
    table: Table, areas: pd.DataFrame, options: Sequence[str], kinds: Sequence[str], strict: bool
) -> Results:
    """Values come from the first of `kinds` that is a column. A kind of "" gives ones.

    Unless `strict`, the table may have options that the survey lacks.
    """
    if table.find("unit") and not table.find("area"):
        table = _by_district(table, options)
    column, level = _level(table, areas)
    keys = [column] if column else []
    table, keys = _long(table, keys, options, strict), [*keys, "option"]
    kind = next((kind for kind in kinds if not kind or table.find(kind)), kinds[0])
    amounts = table.counts(kind) if kind else np.ones(len(table.rows))
    if kind:
        table.refuse_repeats(table.labelled(keys))
    places = list(areas[level].cat.categories) if column else ["the nation"]
    named = table.labels("option")
    option = labels.locate_rows(named, options)
    row = labels.locate_rows(table.labels(column), places) if column else 0 * option
    if is_this_or_not(options) and (option == 0).any():
        option[option < 0] = 1
    stray = (option < 0) & (amounts > 0) & (row >= 0)
    if stray.any() and (strict or not (option >= 0).any()):
        remedy = f"{labels.hint(named[stray][0], options)}Use the survey's labels, "
        remedy += f"{listing(options, 12)}, merging options where it does."
        table.refuse(stray, "option", "was named by no respondent", remedy)
    used, notes = (row >= 0) & (option >= 0), list(dict.fromkeys(table.notes))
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
    place = areas[level].cat.codes.to_numpy(np.int64) if level else np.zeros(len(areas), np.int64)
    found = values, stated.sum(axis=0) > 0, None, np.sqrt(variance)
    unasked: dict[str, Floats] = dict(zip(unknown, others.T, strict=True))
    return Results(table.name, level, places, place, *found, unasked, notes, kind, stated)
