"""Who could vote, where there was no register."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import ABSTAINED
from poststrat import InputError, labels
from poststrat.errors import listing
from poststrat.io import Source, read_table
from poststrat.table import Table


def _places(table: Table) -> list[str]:
    return ["district", "unit"] if table.find("district") else ["unit"]


def _keys(table: Table) -> pd.DataFrame:
    return table.labelled(_places(table)).astype("str").assign(year=table.numbers("year"))


def _named(keys: pd.DataFrame) -> list[str]:
    return [f"{': '.join(row[:-1])} in {labels.tidy(row[-1])}" for row in keys.to_numpy().tolist()]


def eligible_voters(
    census: Source, years: Sequence[float], naturalised: float | None = None
) -> pd.DataFrame:
    """Each unit's eligible voters at each election, on a straight line between its censuses.

    Parameters
    ----------
    census
        [`district`,] `unit`, `year`, `native` and optionally `foreign`, counting people who qualify
        by age and sex.
    years
        The elections.
    naturalised
        The fraction of the foreign-born who could vote.

    Returns
    -------
    DataFrame
        [`district`,] `unit`, `year` and `eligible`.

    Examples
    --------
    >>> from mrp_ei import history
    >>> eligible = history.eligible_voters("towns/census.csv", [1852, 1854, 1856], naturalised=0.3)
    """
    table = read_table(census, "census", ["unit", "year"])
    rows, people = _keys(table), table.counts("native")
    table.refuse_repeats(rows)
    if table.find("foreign") or naturalised is not None:
        if naturalised is None or not 0 <= naturalised <= 1:
            remedy = "Give the fraction of the foreign-born who could vote, from 0 to 1."
            raise InputError("naturalised", f"it is {naturalised}", remedy)
        people = people + naturalised * table.counts("foreign")
    found = []
    for place, own in rows.assign(people=people).sort_values("year").groupby(_places(table)):
        first, last = own["year"].iloc[[0, -1]]
        if outside := [year for year in years if not first <= year <= last]:
            raise table.error(
                f"the censuses of {listing(place)} run from {first:g} to {last:g}, which leaves "
                f"out {listing(outside)}",
                "Add a census, or your own estimate, on each side of every election.",
            )
        counts = np.interp(years, own["year"], own["people"])
        found += [(*place, year, count) for year, count in zip(years, counts, strict=True)]
    return pd.DataFrame(found, columns=[*_places(table), "year", "eligible"])


def with_abstention(votes: Source, eligible: Source) -> pd.DataFrame:
    """Add `Did not vote` to a series of elections.

    Parameters
    ----------
    votes
        [`district`,] `unit`, `year`, `option` and `votes`.
    eligible
        What `eligible_voters` returns, or your own table like it.

    Returns
    -------
    DataFrame
        The votes, with one more option in each unit and year.

    Examples
    --------
    >>> from mrp_ei import history
    >>> eligible = history.eligible_voters("towns/census.csv", [1852, 1854, 1856], naturalised=0.3)
    >>> votes = history.with_abstention("towns/votes.csv", eligible)
    """
    table = read_table(votes, "votes", ["unit", "year"])
    electors = read_table(eligible, "eligible", ["unit", "year"])
    keys = _keys(table)
    electors.refuse_repeats(_keys(electors))
    cast = keys.assign(option=np.asarray(table.labels("option")), votes=table.counts("votes"))
    totals = cast.groupby(list(keys.columns))["votes"].sum().reset_index()
    names = np.array(_named(totals[keys.columns]))
    row = labels.locate(names, _named(_keys(electors)))
    if (row < 0).any():
        raise electors.error(f"{listing(names[row < 0])} is missing", "Give every unit and year.")
    absent = electors.counts("eligible")[row] - totals["votes"].to_numpy()
    if (over := absent < -1e-9).any():
        excess = [
            f"{name} ({-n:,.1f} over)" for name, n in zip(names[over], absent[over], strict=True)
        ]
        raise table.error(
            f"there are more votes than eligible voters in {listing(excess)}",
            "Check that town's census, raise the naturalisation rate, or use another estimate.",
        )
    rows = pd.concat([cast, totals.assign(option=ABSTAINED, votes=absent.clip(0))])
    return rows.groupby([*keys.columns, "option"])["votes"].sum().reset_index()
