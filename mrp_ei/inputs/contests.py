"""A table of votes must hold one contest, in which each voter has one vote."""

import re

import numpy as np
import pandas as pd

from poststrat import labels, signs, words
from poststrat.arrays import Floats, Ints
from poststrat.errors import InputError, listing
from poststrat.roles import Role, spread, stated_roles
from poststrat.table import Table

_VOTE_FOR = re.compile(r"vote for (?:up to |not more than )?(\d+)", re.IGNORECASE)
# A column with more labels than this does not name contests.
MOST_CONTESTS = 200


def _open(table: Table, columns: list[str]) -> list[str]:
    roles = stated_roles(table.roles, columns)
    return [name for name, role in zip(columns, roles, strict=True) if role is not Role.UNUSED]


def _mixed(table: Table, name: str, contests: list[str]) -> InputError:
    return table.error(
        f"it mixes contests: column '{name}' has {listing(contests)}",
        f'Keep one, as in --where "{name}={contests[0]}". If they are one contest, give '
        f'--role "{name}=unused".',
    )


def refuse_named(table: Table) -> None:
    """Refuse a table in which a column such as `office` or `year` varies within a district."""
    columns = table.others("district", "unit", "option", "votes", "place")
    for name in _open(table, words.called(columns, words.CONTEST)):
        own = table.labels(name, blanks=True)
        district = table.labels("district", blanks=True).codes if table.find("district") else 0
        pairs = pd.DataFrame({"district": district, "contest": own.codes}).drop_duplicates()
        pairs = pairs[pairs["contest"] >= 0]
        # Statewide offices have no district, so they overlap all the others.
        mixed = pairs["district"].duplicated().any() or (
            (pairs["district"] < 0).any() and len(pairs) > 1
        )
        numbers = np.isfinite(table.parsed(name)).all()
        if (
            mixed
            and pairs["contest"].nunique() > 1
            and (not numbers or table.repeats("district", "unit"))
        ):
            raise _mixed(table, name, pd.Series(own).value_counts().index.tolist())


def refuse_unnamed(table: Table, others: list[str], unit: Ints, votes: Floats) -> None:
    """Refuse a long table if one of its `others` columns parts each unit's votes into equal sums.

    Parties also part them, but one to an option, and not equally.
    """
    for name in _open(table, others):
        code, distinct = pd.factorize(table.rows[name], use_na_sentinel=False)
        if not 2 <= len(distinct) <= MOST_CONTESTS:
            continue
        largest = np.argsort(-np.bincount(code, votes), kind="stable")
        two = np.isin(code, largest[:2])
        sides = spread(unit[two], 1 * (code[two] == largest[0]), votes[two], 2)
        both = sides[(sides > 0).all(axis=1)]
        several = two.sum() >= 2 * (sides >= 0).sum()
        if several and len(both) > max(len(sides) / 2, 1) and signs.count_the_same(*both.T):
            raise _mixed(table, name, [labels.tidy(distinct[i]) for i in largest])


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
