"""Known results and ballots, matched to a frame's areas and a survey's options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import read_counts
from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints, divide
from poststrat.errors import listing, plural
from poststrat.table import TOTAL_LABELS, Table


@dataclass(frozen=True, eq=False)
class Results:
    """`votes` (place, option) in the nation, regions or areas, which `level` names.

    `place` is each area's row, or -1. Only the `listed` options are known. Their shares are fixed
    among themselves, unless `of_everyone`.
    """

    source: str
    level: str
    places: list[str]
    place: Ints
    votes: Floats
    listed: Bools
    of_everyone: bool
    notes: list[str]

    @property
    def shares(self) -> Floats:
        return self.votes if self.of_everyone else divide(self.votes, self.votes.sum(1)[:, None])

    @property
    def closed(self) -> Bools:
        """(area, option): listed, but with no votes here."""
        return np.asarray((self.votes == 0)[self.place] & self.listed & (self.place >= 0)[:, None])


def _long(table: Table, places: Sequence[str]) -> tuple[Table, str]:
    """The table with one row for each place and option, and the name of its column of values."""
    if table.find("option"):
        return table, "share" if table.find("share") and not table.find("votes") else "votes"
    options = [c for c in table.others(*places) if labels.key(c) not in TOTAL_LABELS]
    if not options or not all(np.isfinite(table.parsed(c)).any() for c in options):
        table.require("option")
    parts = [
        table.rows[[table.require(p) for p in places]].assign(
            option=option, votes=np.nan_to_num(table.counts(option, blanks=True))
        )
        for option in options
    ]
    return Table(table.name, pd.concat(parts), table.sha256), "votes"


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
    column = next(filter(table.find, ["area", *kinds]), "")
    if column != "area":
        return column, column
    named = table.labels("area").categories
    return column, max(
        kinds, key=lambda k: (labels.locate(named, areas[k].cat.categories) >= 0).sum()
    )


def _known_options(table: Table, options: Sequence[str], counted: Bools, strict: bool) -> Ints:
    named = table.labels("option")
    option = labels.locate_rows(named, options)
    stray = (option < 0) & counted & (labels.locate_rows(named, TOTAL_LABELS) < 0)
    if stray.any() and (strict or not (option >= 0).any()):
        remedy = f"{labels.hint(named[stray][0], options)}Use the survey's labels, "
        remedy += f"{listing(options, 12)}, merging options where it does."
        table.refuse(stray, "option", "was named by no respondent", remedy)
    return option


def read_results(
    table: Table, areas: pd.DataFrame, options: Sequence[str], *, strict: bool = True
) -> Results:
    """Unless `strict`, the table may also have options that the survey lacks."""
    table = _by_district(table) if table.find("unit") and not table.find("area") else table
    column, level = _level(table, areas)
    table, value = _long(table, [column] if column else [])
    amounts = table.counts(value)
    table.refuse_repeats(table.labelled([column, "option"] if column else ["option"]))
    option = _known_options(table, options, amounts > 0, strict)
    known = list(areas[level].cat.categories) if column else ["the nation"]
    row = labels.locate_rows(table.labels(column), known) if column else np.zeros_like(option)
    used, notes = (row >= 0) & (option >= 0), list(table.notes)
    votes = np.zeros((len(known), len(options)))
    votes[row[used], option[used]] = amounts[used]
    listed = np.isin(np.arange(len(options)), option)
    of_everyone = listed.sum() == 1
    if of_everyone and (value != "share" or votes.max() > 1):
        remedy = "List the other options too, or give its 'share' as a fraction."
        raise table.error(f"it lists only {listing(np.array(options)[listed])}", remedy)
    given = np.isin(np.arange(len(known)), row) & (of_everyone | (votes.sum(axis=1) > 0))
    missing = np.array(known)[~given].tolist()
    if unknown := sorted(set(table.labels(column)[row < 0])) if column else []:
        named = table.labels(column)
        stated = np.zeros(votes.shape, dtype=bool)
        stated[row[used], option[used]] = True
        # A stranger whose options are just those that a place lacks is that place, misspelt.
        for name in unknown:
            own = option[(named == name) & (option >= 0)]
            if suspects := missing or np.array(known)[stated[:, own].sum(axis=1) == 0].tolist():
                remedy = f"{labels.hint(name, suspects)}Use the same labels, or delete the rows."
                raise table.error(f"{column} '{name}' is not in the frame", remedy)
        notes.append(f"{table.name}: {column} {listing(unknown)} is not in the frame.")
    if not given.any():
        raise table.error("every count is 0", "Give each option's votes or share.")
    if dropped := sorted(set(table.labels("option")[(option < 0) & (amounts > 0)])):
        notes.append(f"{table.name}: {listing(dropped)} is not among the survey's options.")
    if missing:
        notes.append(
            f"{table.name}: no result for {plural(len(missing), level)}: {listing(missing)}."
        )
    place = areas[level].cat.codes.to_numpy(np.int64) if column else np.zeros(len(areas), np.int64)
    place = np.where(given[place] & (place >= 0), place, -1)
    return Results(table.name, level, known, place, votes, listed, bool(of_everyone), notes)


def read_past_results(
    table: Table, areas: pd.DataFrame, options: Sequence[str], *, strict: bool
) -> Results:
    results = read_results(table, areas, options, strict=strict)
    if not results.level:
        table.require("area")
    if missing := areas["area"][results.place < 0].tolist():
        raise table.error(f"area {listing(missing)} has no result", "Give one for every area.")
    return results


def read_standing(
    table: Table, areas: pd.DataFrame, options: Sequence[str], everywhere: Sequence[str]
) -> tuple[Bools, list[str]]:
    """(area, option): whether it is on the ballot. Also notes."""
    named, places = table.labels("option"), table.labels("area")
    option = _known_options(table, options, np.ones(len(named), dtype=bool), strict=False)
    area = labels.locate_rows(places, areas["area"])
    # A results table serves too, and its zeros did not stand.
    stood = table.counts("votes", blanks=True) > 0 if table.find("votes") else True
    used = (area >= 0) & (option >= 0) & stood
    standing = np.zeros((len(areas), len(options)), dtype=bool)
    standing[area[used], option[used]] = True
    if missing := areas["area"][standing.sum(axis=1) == 0].tolist():
        remedy = f"{labels.hint(missing[0], places.categories)}List the options in every area."
        raise table.error(f"area {listing(missing)} has none of the survey's options", remedy)
    standing[:, labels.locate(everywhere, options)] = True
    unknown = sorted(set(named[option < 0]))
    if nowhere := np.array(options)[~standing.any(axis=0)].tolist():
        remedy = "List it where it stands, exclude it if it is no candidate, or make it blank."
        problem = f"the survey's option {listing(nowhere)} stands nowhere"
        raise table.error(problem, labels.hint(nowhere[0], unknown) + remedy)
    note = f"{table.name}: no respondent named {listing(unknown)}, so it has no estimate."
    return standing, [note] * bool(unknown)
