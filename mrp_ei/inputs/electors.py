"""A table of each unit's electors, put beside its votes."""

from dataclasses import replace
from itertools import compress

import numpy as np

from mrp_ei.inputs.aligning import SIDES
from mrp_ei.inputs.comparing import positions
from mrp_ei.inputs.counts import ONE_DISTRICT, Counts, read_counts
from poststrat import InputError, labels, words
from poststrat.errors import listing
from poststrat.roles import Role, with_role
from poststrat.table import Table


def read_electorate(table: Table) -> Counts:
    """The columns `from` and `to`, or one column for both."""
    names = list(filter(None, map(table.find, SIDES)))
    if len(names) < 2:
        names = [n for n in table.others("district", "unit") if np.isfinite(table.parsed(n)).any()]
        names = (
            with_role(table.roles, names, Role.ELECTORATE)
            or words.called(names, words.ELECTORATE)
            or names
        )
        if len(names) != 1 and not table.find("option"):
            remedy = (
                "Give unit and either one column of electorates, or the columns 'from' and 'to'."
            )
            raise table.error(f"its columns are {listing(names)}", remedy)
    return read_counts(table, () if table.find("option") else names, known=[*SIDES, *names])


def with_electorate(before: Counts, after: Counts, electorate: Counts) -> tuple[Counts, Counts]:
    first, second = (
        _with_electors(counts, electorate, side)
        for counts, side in zip((before, after), SIDES, strict=True)
    )
    return replace(first, notes=[*first.notes, *electorate.notes]), second


def _with_electors(counts: Counts, electorate: Counts, side: str) -> Counts:
    if (ONE_DISTRICT in counts.districts) != (ONE_DISTRICT in electorate.districts):
        problem = "only one of them has a 'district' column"
        raise InputError(f"{counts.source} and {electorate.source}", problem, "Give it in both.")
    theirs, districts, missing = list(electorate.districts.values()), {}, list[str]()
    found = positions(list(counts.districts), list(electorate.districts))
    for (name, tally), i in zip(counts.districts.items(), found, strict=True):
        row = positions(tally.units, theirs[i].units if i >= 0 else [])
        column = theirs[i].votes[:, labels.locate([side], theirs[i].options)[0]]
        districts[name] = replace(tally, electors=np.append(column, 0)[row])
        absent = list(compress(tally.units, (row < 0) & (tally.sizes > 0)))
        postal = with_role(counts.stated, absent, Role.POSTAL) + words.called(absent, words.POSTAL)
        missing += [unit for unit in absent if unit not in postal]
    if missing:
        problem = f"unit {listing(missing)} is missing, but is in {counts.source}"
        raise InputError(electorate.source, problem, "Give each a row, with 0 for a postal unit.")
    return replace(counts, districts=districts)
