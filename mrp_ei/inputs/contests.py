"""A table of votes must hold one contest, in which each voter has one vote."""

import re

import numpy as np
import pandas as pd

from poststrat import labels, signs, words
from poststrat.arrays import Floats, Ints
from poststrat.errors import listing
from poststrat.roles import Role, spread, stated_roles
from poststrat.table import Table

_VOTE_FOR = re.compile(r"vote for (?:up to |not more than )?(\d+)", re.IGNORECASE)
# A column with more labels than this does not name contests, unless its header says so.
MOST_CONTESTS = 200


def _open(table: Table, columns: list[str]) -> list[str]:
    roles = stated_roles(table.roles, columns)
    return [name for name, role in zip(columns, roles, strict=True) if role is not Role.UNUSED]


def refuse_mixed(table: Table, others: list[str], unit: Ints, votes: Floats) -> None:
    """Refuse a long table if one of its `others` columns parts a unit's rows into contests."""
    for name in _open(table, others):
        code, distinct = pd.factorize(table.rows[name], use_na_sentinel=False)
        named = words.says(words.CONTEST, name)
        if len(distinct) < 2 or not (named or len(distinct) <= MOST_CONTESTS):
            continue
        pairs = np.unique(unit.astype(np.int64) * len(distinct) + code)
        if len(pairs) == unit.max() + 1:
            continue
        largest = np.argsort(-np.bincount(code, votes), kind="stable")
        if not named:
            # Parties also part the rows, but one to an option, and not into equal totals.
            two = np.isin(code, largest[:2])
            sides = spread(unit[two], 1 * (code[two] == largest[0]), votes[two], 2)
            both = sides[(sides > 0).all(axis=1)]
            if two.sum() < 2 * (sides >= 0).sum() or len(both) < 2:
                continue
            if not signs.count_the_same(*both.T):
                continue
        shown = [labels.tidy(distinct[i]) for i in largest]
        raise table.error(
            f"it mixes contests: column '{name}' has {listing(shown)} for the same units",
            f'Keep one, as in --where "{name}={shown[0]}". If they are one contest, give '
            f'--role "{name}=unused".',
        )


def votes_each(table: Table, others: list[str], stated: int | None) -> int:
    """How many votes each voter has. More than one must be `stated`, if the table says so."""
    found: dict[int, str] = {}
    for name in _open(table, others):
        if words.says(words.SEATS, name):
            numbers = table.parsed(name)
            found |= dict.fromkeys(numbers[numbers >= 1].astype(int).tolist(), name)
        elif words.says(words.CONTEST, name):
            said = map(_VOTE_FOR.search, map(str, table.rows[name].unique()))
            found |= {int(match[1]): name for match in said if match}
    most = max(found, default=1)
    if len(found) > 1:
        raise table.error(
            f"column '{found[most]}' gives voters {listing(sorted(found))} votes",
            f'Keep the contests of one size, as in --where "{found[most]}={most}".',
        )
    if most > 1 and stated is None:
        raise table.error(
            f"it is a multi-seat contest: column '{found[most]}' gives each voter {most} votes",
            f"Choose another contest with --where. As the second table of transfers, give --seats "
            f"{most} to count each vote as 1/{most} of a voter.",
        )
    if found and stated not in (None, most):
        problem = f"column '{found[most]}' says {most}, but seats is {stated}"
        raise table.error(problem, f'Correct seats, or give --role "{found[most]}=unused".')
    return stated or 1
