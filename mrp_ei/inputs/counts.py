"""A table of votes by unit, long or wide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs import totals
from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints
from poststrat.errors import listing, plural
from poststrat.table import TOTAL_LABELS, Table

ONE_DISTRICT = "all"
# India's longest ballots are shorter. More than this is a column of something else.
MOST_OPTIONS = 250


@dataclass(frozen=True, eq=False)
class Tally:
    """One district's `votes` (unit, option), with both labels in natural order.

    `stated` is false where there was no row or a blank, which counts as 0.
    """

    units: list[str]
    options: list[str]
    votes: Floats
    stated: Bools

    @property
    def unstated(self) -> Iterator[tuple[str, str]]:
        """The (unit, option) pairs that were not stated."""
        return ((self.units[u], self.options[o]) for u, o in np.argwhere(~self.stated).tolist())

    def in_order(self, order: Ints, units: list[str]) -> "Tally":
        return replace(self, units=units, votes=self.votes[order], stated=self.stated[order])


@dataclass(frozen=True, eq=False)
class Counts:
    source: str
    districts: dict[str, Tally]
    notes: list[str]
    warnings: list[str]


def districts_of(table: Table, spellings: Sequence[str] = ()) -> pd.Categorical:
    if table.find("district"):
        return labels.respelt(table.labels("district"), spellings)
    return labels.encode(pd.Series(ONE_DISTRICT, index=table.rows.index))


def rows_for(table: Table, places: pd.DataFrame) -> Table:
    """The table's row for each place, given by `district` and perhaps `unit`, in that order."""
    keys = pd.DataFrame({"district": districts_of(table, list(places["district"].unique()))})
    if "unit" in places:
        keys["unit"] = labels.respelt(table.labels("unit"), list(places["unit"].unique()))
    if (places["district"] != ONE_DISTRICT).any():
        table.require("district")
    table.refuse_repeats(keys)
    ours, theirs = (
        [": ".join(row).removeprefix(f"{ONE_DISTRICT}: ") for row in k[keys.columns].to_numpy()]
        for k in (places, keys)
    )
    row = labels.locate(ours, theirs)
    if missing := np.array(ours)[row < 0].tolist():
        kind = keys.columns[-1]
        raise table.error(f"{kind} {listing(missing)} has no row", f"Give a row for every {kind}.")
    return table.take(row)


def read_counts(table: Table, chosen: Sequence[str] = ()) -> Counts:
    """`chosen` are the columns of a wide table that hold its options, if not all of them do."""
    keys = pd.DataFrame({"district": districts_of(table), "unit": table.labels("unit")})
    if table.find("district"):
        table.refuse_total("district")
    is_long, notes, warnings = bool(table.find("option")), list(table.notes), list[str]()
    if is_long and not chosen:
        keys["option"] = table.labels("option")
    else:
        names = [table.require(name) for name in dict.fromkeys(labels.listed(chosen))]
        names = sorted(names or _vote_columns(table, keys, warnings), key=labels.natural)
    table.refuse_repeats(keys if table.find("district") else keys.drop(columns="district"))
    if "option" in keys:
        option, names = keys["option"].cat.codes.to_numpy(), list(keys["option"].cat.categories)
        votes, row = totals.long_votes(table, keys, notes), np.arange(len(keys))
    else:
        names, grid = totals.wide_votes(table, names, bool(chosen), notes, warnings)
        votes, (row, option) = grid.ravel(), np.divmod(np.arange(grid.size), len(names))

    district = keys["district"].cat.codes.to_numpy()[row]
    unit, unit_names = keys["unit"].cat.codes.to_numpy()[row], keys["unit"].cat.categories.tolist()
    order = np.argsort(district, kind="stable")
    pieces = np.split(order, np.flatnonzero(np.diff(district[order])) + 1)
    tallies, blanks = {}, 0
    for name, piece in zip(keys["district"].cat.categories, pieces, strict=True):
        units, unit_at = np.unique(unit[piece], return_inverse=True)
        options, option_at = np.unique(option[piece], return_inverse=True)
        if "option" in keys and len(options) > MOST_OPTIONS:
            raise _too_many(table, name, len(options))
        grid = np.zeros((len(units), len(options)))
        grid[unit_at, option_at] = votes[piece]
        # A column that is blank throughout a district is not on its ballot.
        standing = ~np.isnan(grid).all(axis=0)
        if standing.sum() > MOST_OPTIONS:
            raise _too_many(table, name, int(standing.sum()))
        blanks += int(np.isnan(grid[:, standing]).sum())
        stated = np.zeros(grid.shape, dtype=bool)
        stated[unit_at, option_at] = ~np.isnan(votes[piece])
        tally = Tally(
            [unit_names[i] for i in units.tolist()],
            [names[i] for i in options[standing]],
            np.nan_to_num(grid[:, standing]),
            stated[:, standing],
        )
        tallies[name] = _without_totals(table, tally, notes)

    sums = np.concatenate([tally.votes.sum(axis=1) for tally in tallies.values()])
    totals.refuse_shares(table, sums, bool((np.nan_to_num(votes) % 1).any()), warnings)
    if blanks:
        warnings.append(f"{table.name}: {plural(blanks, 'blank count')} read as 0.")
    return Counts(table.name, tallies, list(dict.fromkeys(notes)), warnings)


def _vote_columns(table: Table, keys: pd.DataFrame, warnings: list[str]) -> list[str]:
    """A wide table's options. Columns of words, such as addresses, are not among them."""
    names = table.others("district", "unit", "year")
    words = [
        name
        for name in names
        if not np.isfinite(table.parsed(name, counts=True)).any() and not table.blank(name).all()
    ]
    if words and keys.duplicated().any():
        raise table.error(
            f"units repeat, as in a long table, but there is no column 'option' (text is in "
            f"{listing(words)})",
            "Name the columns [district,] unit, option and votes, or say which is which: "
            f"--column option={words[0]}.",
        )
    if words:
        warnings.append(f"{table.name}: column {listing(words)} holds text, and was left out.")
    return [name for name in names if name not in words]


def _too_many(table: Table, district: str, options: int) -> Exception:
    problem = f"district '{district}' has {options:,} options; the limit is {MOST_OPTIONS}"
    return table.error(problem, "Add a 'district' column, or merge small options.")


def _without_totals(table: Table, tally: Tally, notes: list[str]) -> Tally:
    """Check and drop an option or a unit called Total."""
    units, options, votes, stated = (
        list(tally.units),
        list(tally.options),
        tally.votes,
        tally.stated,
    )
    for i in [i for i, name in enumerate(options) if totals.is_total(name)][: len(options) > 1]:
        name, rest = options.pop(i), np.delete(votes, i, axis=1)
        votes = totals.against_total(table, rest, votes[:, i], name, units, notes)
        stated = np.delete(stated, i, axis=1)
    for i in [i for i, unit in enumerate(units) if unit.casefold() in TOTAL_LABELS][:1]:
        total, votes, stated = votes[i], np.delete(votes, i, axis=0), np.delete(stated, i, axis=0)
        # Shares are rounded, so counts made from them add up only roughly.
        slack = 0.006 * total.sum() if (votes % 1).any() else 0
        if not np.allclose(votes.sum(axis=0), total, rtol=1e-3, atol=slack):
            problem = f"unit '{units[i]}' is not the sum of the other units"
            raise table.error(problem, "Correct the counts, or delete or rename that row.")
        notes.append(f"{table.name}: unit '{units.pop(i)}' is a total, and was left out.")
    return Tally(units, options, votes, stated)
