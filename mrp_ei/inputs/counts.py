"""A table of votes by unit, long or wide."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats
from poststrat.errors import listing, plural
from poststrat.table import TOTAL_LABELS, Table

ONE_DISTRICT = "all"
# India's longest ballots are shorter. More than this is a column of something else.
MOST_OPTIONS = 250
_TOTAL_NAMES = (*TOTAL_LABELS, "total votes", "total_votes")


@dataclass(frozen=True, eq=False)
class Tally:
    """One district's `votes` (unit, option), with both labels in natural order.

    `unstated` are the (unit, option) pairs that had no row or a blank, and count as 0.
    """

    units: list[str]
    options: list[str]
    votes: Floats
    unstated: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Counts:
    source: str
    districts: dict[str, Tally]
    notes: list[str]
    warnings: list[str]


def districts_of(table: Table) -> pd.Categorical:
    if table.find("district"):
        return table.labels("district")
    return labels.encode(pd.Series(ONE_DISTRICT, index=table.rows.index))


def rows_for(table: Table, places: pd.DataFrame) -> Table:
    """The table's row for each place, given by `district` and perhaps `unit`, in that order."""
    keys = pd.DataFrame({"district": districts_of(table)})
    if "unit" in places:
        keys["unit"] = table.labels("unit")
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


def read_counts(table: Table) -> Counts:
    keys = pd.DataFrame({"district": districts_of(table), "unit": table.labels("unit")})
    if table.find("district"):
        table.refuse_total("district")
    is_long, warnings = bool(table.find("option")), list[str]()
    if is_long:
        keys["option"] = table.labels("option")
        option, names = keys["option"].cat.codes.to_numpy(), list(keys["option"].cat.categories)
        votes, row = table.counts("votes"), np.arange(len(keys))
    else:
        names = _vote_columns(table, keys, warnings)
        votes, row, option = _wide(table, names)
    table.refuse_repeats(keys if table.find("district") else keys.drop(columns="district"))

    district = keys["district"].cat.codes.to_numpy()[row]
    unit, unit_names = keys["unit"].cat.codes.to_numpy()[row], keys["unit"].cat.categories.tolist()
    order = np.argsort(district, kind="stable")
    pieces = np.split(order, np.flatnonzero(np.diff(district[order])) + 1)
    tallies, notes, blanks = {}, list(table.notes), 0
    for name, piece in zip(keys["district"].cat.categories, pieces, strict=True):
        units, unit_at = np.unique(unit[piece], return_inverse=True)
        options, option_at = np.unique(option[piece], return_inverse=True)
        if is_long and len(options) > MOST_OPTIONS:
            raise _too_many(table, name, len(options))
        grid = np.zeros((len(units), len(options)))
        grid[unit_at, option_at] = votes[piece]
        # A column that is blank throughout a district is not on its ballot.
        standing = ~np.isnan(grid).all(axis=0)
        if standing.sum() > MOST_OPTIONS:
            raise _too_many(table, name, int(standing.sum()))
        blanks += int(np.isnan(grid[:, standing]).sum())
        options_here = [names[i] for i in options[standing]]
        tally = Tally(
            [unit_names[i] for i in units], options_here, np.nan_to_num(grid[:, standing])
        )
        stated = np.zeros(grid.shape, dtype=bool)
        stated[unit_at, option_at] = ~np.isnan(votes[piece])
        gaps = ((tally.units[u], options_here[o]) for u, o in np.argwhere(~stated[:, standing]))
        tallies[name] = replace(_without_totals(table, tally, notes), unstated=tuple(gaps))

    totals = np.concatenate([tally.votes.sum(axis=1) for tally in tallies.values()])
    if not totals.any():
        raise table.error("every count is 0", "Give the number of votes for each option.")
    if (np.nan_to_num(votes) % 1).any() and _sum_to(totals, totals > 0):
        raise table.error(
            "the values look like shares, not counts",
            "Give numbers of votes, or add each unit's size as an option called 'total'.",
        )
    if blanks:
        warnings.append(f"{table.name}: {plural(blanks, 'blank count')} read as 0.")
    return Counts(table.name, tallies, list(dict.fromkeys(notes)), warnings)


def _vote_columns(table: Table, keys: pd.DataFrame, warnings: list[str]) -> list[str]:
    """A wide table's options. Columns of words, such as addresses, are not among them."""
    names = sorted(table.others("district", "unit"), key=labels.natural)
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


def _wide(table: Table, names: list[str]) -> tuple[Floats, np.ndarray, np.ndarray]:
    if not names:
        raise table.error("there are no votes", "Add one column for each option.")
    grid = np.column_stack([table.counts(name, blanks=True) for name in names])
    row, option = np.divmod(np.arange(grid.size), len(names))
    return grid.ravel(), row, option


def _too_many(table: Table, district: str, options: int) -> Exception:
    problem = f"district '{district}' has {options:,} options; the limit is {MOST_OPTIONS}"
    return table.error(problem, "Add a 'district' column, or merge small options.")


def _sum_to(totals: Floats, counted: np.ndarray) -> float:
    """1 or 100 if the counted units all sum to about that, and otherwise 0."""
    wholes = (whole for whole in (1, 100) if np.allclose(totals[counted], whole, rtol=0.025))
    return next(wholes, 0)


def _without_totals(table: Table, tally: Tally, notes: list[str]) -> Tally:
    """Check and drop a unit or an option called Total. With one, shares become counts."""
    units, options, votes = list(tally.units), list(tally.options), tally.votes
    for i in [i for i, unit in enumerate(units) if unit.casefold() in TOTAL_LABELS][:1]:
        total, votes = votes[i], np.delete(votes, i, axis=0)
        if not np.allclose(votes.sum(axis=0), total, rtol=1e-3):
            problem = f"unit '{units[i]}' is not the sum of the other units"
            raise table.error(problem, "Correct the counts, or delete or rename that row.")
        notes.append(f"{table.name}: unit '{units.pop(i)}' is a total, and was left out.")
    for i in [i for i, option in enumerate(options) if option.casefold() in _TOTAL_NAMES][
        : len(options) > 1
    ]:
        name, total, votes = options.pop(i), votes[:, i], np.delete(votes, i, axis=1)
        sums = votes.sum(axis=1)
        if (wrong := ~np.isclose(sums, total, rtol=1e-3)).any():
            if not _sum_to(sums, total > 0):
                raise table.error(
                    f"'{name}' is not the sum of the options in unit "
                    f"{listing(np.array(units)[wrong])}",
                    "Correct the counts, add an option for the remainder, or delete the total.",
                )
            votes = votes * (total / np.maximum(sums, 1e-300))[:, None]
            notes.append(f"{table.name}: shares were turned into counts with '{name}'.")
        else:
            notes.append(f"{table.name}: '{name}' is a total, and was left out.")
    return Tally(units, options, votes)
