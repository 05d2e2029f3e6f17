"""Shares of the vote: turned into counts where each unit's size is given, and otherwise refused."""

import numpy as np

from poststrat import signs, words
from poststrat.arrays import Floats, divide
from poststrat.errors import listing
from poststrat.signs import FEWEST_TO_TELL, ROUNDING
from poststrat.table import Table

REMAINDER = "Remainder"


def size_column(table: Table, others: list[str]) -> str | None:
    """Among the columns that are not options, the one that shares would be of."""
    sizes = words.called(others, words.TOTAL)
    if len(sizes) > 1 and not table.find("total"):
        remedy = f"Say which these shares are of: --column total={sizes[0]}."
        raise table.error(f"it has several totals, {listing(sizes)}", remedy)
    return table.find("total") or next(iter(sizes), None)


def may_be_shares(names: list[str], values: Floats) -> bool:
    """Whether chosen columns (unit, option) need a size beside them."""
    values = np.nan_to_num(values)
    named = all(words.says(words.SHARE, name) for name in names) and values.max() <= 100
    fractions = (values % 1).any() and values.max() <= 1
    return bool(named or fractions or signs.whole(values.sum(axis=1)))


def as_counts(
    table: Table, names: list[str], shares: Floats, size: Floats, warnings: list[str]
) -> tuple[list[str], Floats]:
    """The options and their counts, given their `shares` (unit, option) of each unit's `size`."""
    summed, size = np.nansum(shares, axis=1), np.nan_to_num(size)
    whole = 1 if np.nanmax(shares) <= 1 else 100
    if summed.max() > whole * (1 + ROUNDING):
        raise table.error(
            f"the shares {listing(names)} overlap: they add up to as much as "
            f"{summed.max() / whole:.0%} of a unit",
            "Choose columns in which nobody is counted twice, with --from-column and --to-column: "
            f"'{names[0]}' alone sets it against everyone else.",
        )
    left = (whole - summed).clip(0) * (size > 0)
    if left.max() > whole * ROUNDING:
        warnings.append(
            f"{table.name}: the shares fall short of {whole}. The rest is '{REMAINDER}'."
        )
        names, shares, summed = [*names, REMAINDER], np.column_stack([shares, left]), summed + left
    return names, shares * divide(size, summed)[:, None]


def refuse_shares(table: Table, names: list[str], votes: Floats, warnings: list[str]) -> None:
    """Judge whether `votes` (unit, option) are counts at all."""
    votes = np.nan_to_num(votes)
    summed = votes.sum(axis=1)[votes.any(axis=1)]
    if not len(summed):
        raise table.error("every count is 0", "Give the number of votes for each option.")
    enough, whole = len(summed) >= FEWEST_TO_TELL, signs.whole(summed)
    # Percentages may leave small options out, or be rounded to whole numbers.
    partial = enough and np.median(summed) > 85 and summed.max() < 100 * (1 + ROUNDING)
    hundreds = enough and whole == 100
    named = all(words.says(words.SHARE, name) for name in names) and votes.max() <= 100
    shares = (votes % 1).any() and (whole or partial or votes.max() <= 1 + ROUNDING)
    if named or shares or (hundreds and np.ptp(summed) > 0):
        raise table.error(
            "the values look like shares, not counts",
            "Give numbers of votes, or name the column of each unit's size: --column total=NAME.",
        )
    if hundreds:
        warnings.append(
            f"{table.name}: every unit has 100 votes. If these are percentages, add a column "
            "'total' with each unit's size."
        )
