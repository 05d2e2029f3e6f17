"""A table of votes by unit, long or wide, without the rows and columns that are not votes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from mrp_ei.inputs import contests, shares
from mrp_ei.inputs.layouts import Sheet, read_sheet
from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints
from poststrat.errors import listing, plural
from poststrat.roles import Finding, Role, described, total_labels
from poststrat.table import Table

ONE_DISTRICT = "all"
# India's longest ballots are shorter. More than this is a column of something else.
MOST_OPTIONS = 250
# A match in this many options leaves no doubt that a unit is a total.
MOST_COMPARED = 12
PLACE = "place"


@dataclass(frozen=True, eq=False)
class Tally:
    """One district's `votes` (unit, option), with both labels in natural order.

    `stated` is false where there was no row or a blank, which counts as 0. `electors` is NaN where
    the table gives none. `places` has each unit's label in the columns that group units.
    """

    units: list[str]
    options: list[str]
    votes: Floats
    stated: Bools
    electors: Floats
    places: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def unstated(self) -> Iterator[tuple[str, str]]:
        """The (unit, option) pairs that were not stated."""
        return ((self.units[u], self.options[o]) for u, o in np.argwhere(~self.stated).tolist())

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.votes.sum(axis=1))

    def take(self, units: Ints) -> "Tally":
        return Tally(
            [self.units[i] for i in units.tolist()],
            self.options,
            self.votes[units],
            self.stated[units],
            self.electors[units],
            {name: own[units] for name, own in self.places.items()},
        )

    def without(self, option: str) -> "Tally":
        keep = np.array(self.options) != option
        options = list(compress(self.options, keep))
        return replace(
            self, options=options, votes=self.votes[:, keep], stated=self.stated[:, keep]
        )


@dataclass(frozen=True, eq=False)
class Counts:
    """`findings` are the roles of the table's columns and of its rows of totals.

    `stated` are the roles that the user gave, and `chosen` whether they picked the columns. Votes
    are in voters: where each has several `seats` to fill, they are divided by that.
    """

    source: str
    districts: dict[str, Tally]
    notes: list[str]
    warnings: list[str]
    findings: list[Finding]
    stated: Mapping[str, str]
    chosen: bool = False
    seats: int = 1

    @property
    def options(self) -> list[str]:
        return list(dict.fromkeys(o for tally in self.districts.values() for o in tally.options))

    @property
    def roles(self) -> dict[str, str]:
        """What was not taken as an option or a unit, for the record."""
        return {f.name: str(f.role) for f in self.findings if f.role is not Role.OPTION}

    def stacked(
        self, districts: Iterable[str] = ()
    ) -> tuple[pd.DataFrame, list[str], Floats, Bools]:
        """Some districts or all as one: the units, the options, and `votes` and `stated`."""
        tallies = {name: self.districts[name] for name in districts or self.districts}
        options = sorted({o for own in tallies.values() for o in own.options}, key=labels.natural)
        rows = [(name, unit) for name, tally in tallies.items() for unit in tally.units]
        votes = np.zeros((len(rows), len(options)))
        stated = np.ones((len(rows), len(options)), bool)
        first = 0
        for tally in tallies.values():
            here = (
                slice(first, first := first + len(tally.units)),
                [*map(options.index, tally.options)],
            )
            votes[here], stated[here] = tally.votes, tally.stated
        return pd.DataFrame(rows, columns=["district", "unit"]), options, votes, stated


def districts_of(table: Table, spellings: Sequence[str] = ()) -> pd.Categorical:
    """A column that is blank throughout, as for a statewide office, is no column."""
    if table.find("district") and len((own := table.labels("district", blanks=True)).categories):
        return labels.respelt(table.labels("district") if own.isna().any() else own, spellings)
    return labels.encode(pd.Series(ONE_DISTRICT, index=table.rows.index))


def place_names(places: Iterable[Sequence[object]]) -> list[str]:
    """`district: unit`, or the unit alone if there are no districts."""
    return [": ".join(map(str, place)).removeprefix(f"{ONE_DISTRICT}: ") for place in places]


def rows_for(table: Table, places: pd.DataFrame) -> Table:
    """The table's row for each place, given by `district` and perhaps `unit`, in that order."""
    keys = pd.DataFrame({"district": districts_of(table, list(places["district"].unique()))})
    if "unit" in places:
        keys["unit"] = labels.respelt(table.labels("unit"), list(places["unit"].unique()))
    if (places["district"] != ONE_DISTRICT).any():
        table.require("district")
    table.refuse_repeats(keys)
    ours, theirs = (place_names(side[keys.columns].to_numpy()) for side in (places, keys))
    row = labels.locate(ours, theirs)
    if missing := np.array(ours)[row < 0].tolist():
        kind = keys.columns[-1]
        raise table.error(f"{kind} {listing(missing)} has no row", f"Give a row for every {kind}.")
    return table.take(row)


def read_counts(
    table: Table, chosen: Sequence[str] = (), seats: int | None = None, known: Sequence[str] = ()
) -> Counts:
    """Each district's votes.

    `chosen` are the columns of a wide table that hold its options, if not all of them do. `known`
    labels are options, whatever they look like. Each voter has `seats` votes.
    """
    table.require("unit")
    contests.refuse_named(table)
    keys = pd.DataFrame({"district": districts_of(table), "unit": table.labels("unit")})
    sheet = read_sheet(table, keys, known, chosen, seats or 1)
    others = table.others("district", "unit", "option", "votes")
    others = [name for name in others if name not in sheet.options]
    seats = contests.votes_each(table, others, seats)
    names, grid = sheet.grid()
    shares.refuse_shares(table, names, grid, sheet.warnings)
    places = _places(table, keys, sheet, others)
    totals = _total_rows(table, sheet, grid, places)
    sheet.keep(~totals[sheet.unit])
    sheet.votes = sheet.votes / seats
    tallies = _tallies(table, sheet, places)
    notes = list(dict.fromkeys([*table.notes, *sheet.notes]))
    return Counts(
        table.name, tallies, notes, sheet.warnings, sheet.findings, table.roles, bool(chosen), seats
    )


def _places(
    table: Table, keys: pd.DataFrame, sheet: Sheet, others: list[str]
) -> dict[str, np.ndarray]:
    """Each unit's label in `place`, and in other columns of names that group the units."""
    unit, places = labels.distinct_rows(keys, list(keys.columns))[0], {}
    for name in others:
        column, is_place = table.rows[name], labels.key(name) == PLACE
        code = pd.factorize(column)[0]
        if not (code[sheet.first][unit] == code).all():
            if is_place and name in table.chosen:
                raise table.error("a unit is in two places", "Give each unit one 'place'.")
        elif is_place or (
            0 < code.max() < len(sheet.first) - 1 and np.isnan(table.parsed(name)).mean() > 0.5
        ):
            own = labels.encode(column.iloc[sheet.first])
            places[labels.key(name)] = np.append(own.categories.to_numpy(object), "")[own.codes]
    return places


def _largest(grid: Floats) -> Floats:
    """The largest options' votes, and the rest as one. A total is a total of these too."""
    grid = np.nan_to_num(grid)
    order = np.argsort(-grid.sum(axis=0), kind="stable")
    rest = grid[:, order[MOST_COMPARED:]].sum(axis=1)
    return np.column_stack([grid[:, order[:MOST_COMPARED]], rest])


def _total_rows(
    table: Table, sheet: Sheet, grid: Floats, places: Mapping[str, np.ndarray]
) -> Bools:
    """The units that are totals: by themselves, or as part of a district that totals the rest."""
    grid = _largest(grid)
    order, found = np.argsort(sheet.first), np.zeros(len(grid), dtype=bool)
    district, unit = sheet.keys["district"].array, np.asarray(sheet.keys["unit"])
    groups = [district.codes, *(pd.factorize(own)[0] for own in places.values())]
    found[order] = total_labels(
        table.name, unit[order].tolist(), grid[order], table.roles, [g[order] for g in groups]
    )
    findings = [Finding(name, Role.TOTAL, "is a total") for name in dict.fromkeys(unit[found])]
    summed = pd.DataFrame(grid[order][~found[order]])
    summed = summed.groupby(np.asarray(district)[order][~found[order]], sort=False).sum()
    names = summed.index.tolist()
    for name in compress(names, total_labels(table.name, names, summed.to_numpy(), table.roles)):
        found |= np.asarray(district == name)
        findings.append(Finding(name, Role.TOTAL, "is a total"))
    sheet.findings += findings
    sheet.notes += described(table.name, findings)
    return found


def _tallies(table: Table, sheet: Sheet, places: Mapping[str, np.ndarray]) -> dict[str, Tally]:
    district, unit_names = sheet.keys["district"].array, np.asarray(sheet.keys["unit"])
    electors = np.full(len(unit_names), np.nan) if sheet.electors is None else sheet.electors
    order = np.argsort(sheet.unit, kind="stable")
    tallies, blanks = {}, 0
    for piece in np.split(order, np.flatnonzero(np.diff(district.codes[sheet.unit[order]])) + 1):
        units, unit_at = np.unique(sheet.unit[piece], return_inverse=True)
        name, piece_votes = str(district[units[0]]), sheet.votes[piece]
        # A column that is blank throughout a district is not on its ballot.
        options = np.unique(sheet.option[piece][~np.isnan(piece_votes)])
        if len(options) > MOST_OPTIONS:
            problem = f"district '{name}' has {len(options):,} options; the limit is {MOST_OPTIONS}"
            raise table.error(problem, "Add a 'district' column, or merge small options.")
        standing = np.isin(sheet.option[piece], options)
        grid = np.full((len(units), len(options)), np.nan)
        columns = np.searchsorted(options, sheet.option[piece][standing])
        grid[unit_at[standing], columns] = piece_votes[standing]
        stated = ~np.isnan(grid)
        blanks += int((np.isnan(piece_votes) & standing & stated.any(axis=1)[unit_at]).sum())
        tallies[name] = Tally(
            unit_names[units].tolist(),
            [sheet.options[i] for i in options.tolist()],
            np.nan_to_num(grid),
            stated,
            electors[units],
            {column: own[units] for column, own in places.items()},
        )
    if blanks:
        sheet.warnings.append(f"{table.name}: {plural(blanks, 'blank count')} read as 0.")
    return tallies
