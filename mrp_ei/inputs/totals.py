"""Tell votes from the columns that total them, and from shares of them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from poststrat import labels
from poststrat.arrays import Floats, divide
from poststrat.errors import listing
from poststrat.table import TOTAL_LABELS, Table

REMAINDER = "Remainder"
# Rounded shares miss their whole by up to this fraction.
ROUNDING = 0.025
# With fewer units, a column can equal the sum of the others by chance.
FEWEST_TO_TELL = 5
_TOTAL = re.compile(r"tot(al)?[ _.]?(valid[ _.])?(votes?|ballots|pop|population)?([ _.]cast)?\d?")
_RATE = re.compile(r".*(%|pct|percent|share|turnout).*")
_ELECTORATE = re.compile(r"electorate|electors|(registered|eligible)[ _.]voters")


def is_total(name: str) -> bool:
    return name.casefold() in TOTAL_LABELS or bool(_TOTAL.fullmatch(name.casefold()))


def _whole(sums: Floats) -> int:
    """1 or 100 if every sum but 0 is about that, and otherwise 0."""
    sums = sums[sums > 0]
    return next((w for w in (1, 100) if len(sums) and np.allclose(sums, w, rtol=ROUNDING)), 0)


def _are_fractions(values: Floats) -> bool:
    return bool((values % 1).any() and values.sum(axis=1).max() <= 1 + ROUNDING)


def against_total(
    table: Table, votes: Floats, total: Floats, name: str, units: Sequence[str], notes: list[str]
) -> Floats:
    """`votes` (unit, option) if they add up to `total`, or counts if they are shares of it."""
    sums = np.nansum(votes, axis=1)
    # Fractional counts are rounded one by one.
    slack = 0.5 * votes.shape[1] ** 0.5 if (np.nan_to_num(votes) % 1).any() else 0
    wrong = ~np.isclose(sums, total, rtol=1e-3, atol=slack * (sums > 1 + ROUNDING))
    if not wrong.any():
        notes.append(f"{table.name}: '{name}' is a total, and was left out.")
        return votes
    if not _whole(sums[total > 0]) or not sums[total > 0].all():
        raise table.error(
            f"'{name}' is not the sum of the options in unit {listing(np.array(units)[wrong])}",
            "Correct the counts, add an option for the remainder, or delete the total. If the "
            "file holds both sides, pick their columns with --from-column and --to-column.",
        )
    notes.append(f"{table.name}: shares were turned into counts with '{name}'.")
    return votes * divide(total, sums)[:, None]


def long_votes(table: Table, keys: pd.DataFrame, notes: list[str]) -> Floats:
    """Each row's votes. Shares need a column that gives each unit's total."""
    size = next(filter(is_total, table.columns), None)
    shares = size and table.find("share") and not table.find("votes")
    votes = table.counts("share" if shares else "votes")
    sums = pd.Series(votes).groupby([keys["district"], keys["unit"]]).transform("sum").to_numpy()
    if not size or not (shares or _whole(sums)):
        return votes
    total = table.counts(size)
    if not _whole(sums):
        raise table.error("the shares in a unit do not add up to 1", "Give every option a row.")
    notes.append(f"{table.name}: shares were turned into counts with '{size}'.")
    return votes * divide(total, sums)


def wide_votes(
    table: Table, names: list[str], chosen: bool, notes: list[str], warnings: list[str]
) -> tuple[list[str], Floats]:
    """The options among `names`, and their counts (unit, option), which are NaN where blank."""
    if not names:
        raise table.error("there are no votes", "Add one column for each option.")
    grid = np.column_stack([table.counts(name, blanks=True) for name in names])
    if not chosen and (aside := _not_options(names, grid)):
        warnings.append(f"{table.name}: column {listing(aside)} holds no votes, and was left out.")
        names, grid = [n for n in names if n not in aside], grid[:, [n not in aside for n in names]]
    size = _size_column(table, names, np.nan_to_num(grid), chosen)
    if size is None:
        return names, grid
    total = np.nan_to_num(table.counts(size, blanks=True))
    names, grid = [n for n in names if n != size], grid[:, [n != size for n in names]]
    left = (1 - np.nansum(grid, axis=1)).clip(0) * (total > 0)
    if _are_fractions(np.nan_to_num(grid)) and left.max() > ROUNDING:
        warnings.append(f"{table.name}: the shares fall short of 1. The rest is '{REMAINDER}'.")
        names, grid = [*names, REMAINDER], np.column_stack([grid, left])
    units = np.asarray(table.labels("unit")).tolist()
    return names, against_total(table, grid, total, size, units, notes)


def _not_options(names: list[str], grid: Floats) -> list[str]:
    """Electorates and percentages that stand beside at least two columns of votes."""
    aside = [
        name
        for name, values in zip(names, np.nan_to_num(grid).T, strict=True)
        if _ELECTORATE.fullmatch(labels.key(name))
        or (_RATE.fullmatch(labels.key(name)) and values.max() <= 100 and (values % 1).any())
    ]
    votes = [name not in aside and not is_total(name) for name in names]
    return aside if sum(votes) > 1 and np.nanmax(grid[:, votes], initial=0) > 1 else []


def _size_column(table: Table, names: list[str], grid: Floats, chosen: bool) -> str | None:
    """The column of units' sizes, known by its name or by what the other columns add up to."""
    if len(names) > 1 and (named := next(filter(is_total, names), None)):
        return named
    sums = grid.sum(axis=1)
    if chosen and (_whole(sums) or _are_fractions(grid)):
        sizes = [name for name in table.others(*names) if is_total(name)]
        if len(sizes) > 1 and not table.find("total"):
            remedy = f"Say which these shares are of: --column total={sizes[0]}."
            raise table.error(f"it has several totals, {listing(sizes)}", remedy)
        return table.find("total") or next(iter(sizes), None)
    largest = int(grid.sum(axis=0).argmax())
    size, rest = grid[:, largest], np.delete(grid, largest, axis=1)
    if (
        len(names) < 2
        or _whole(sums)
        or (size % 1).any()
        or len(np.unique(rest[:1000], axis=0)) < FEWEST_TO_TELL
    ):
        return None
    others = (sums - size)[size > 0]
    is_sum = np.allclose(sums - size, size, rtol=1e-3) or np.allclose(others, 100, rtol=ROUNDING)
    is_sum = is_sum and rest.any(axis=0).sum() > 1
    return names[largest] if is_sum or _are_fractions(rest) else None


def refuse_shares(table: Table, sums: Floats, fractional: bool, warnings: list[str]) -> None:
    """Judge by each unit's sum whether the values are counts at all."""
    sums = sums[sums > 0]
    if not len(sums):
        raise table.error("every count is 0", "Give the number of votes for each option.")
    # Percentages may leave small options out, or be rounded to whole numbers.
    partial = (
        len(sums) >= FEWEST_TO_TELL and np.median(sums) > 85 and sums.max() < 100 * (1 + ROUNDING)
    )
    hundreds = len(sums) >= FEWEST_TO_TELL and _whole(sums) == 100
    shares = fractional and (_whole(sums) or partial or sums.max() <= 1 + ROUNDING)
    if shares or (hundreds and np.ptp(sums) > 0):
        raise table.error(
            "the values look like shares, not counts",
            "Give numbers of votes, or add a column 'total' with each unit's size.",
        )
    if hundreds:
        warnings.append(
            f"{table.name}: every unit has 100 votes. If these are percentages, add a column "
            "'total' with each unit's size."
        )
