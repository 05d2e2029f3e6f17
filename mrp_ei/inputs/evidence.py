"""What is known about a transfer table besides its totals, laid out on each district's cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mrp_ei.inputs.answers import means_no_answer
from mrp_ei.inputs.counts import ONE_DISTRICT, districts_of, rows_for
from mrp_ei.inputs.districts import District, Election, stations_of
from mrp_ei.inputs.survey import effective_weights
from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints, sum_by
from poststrat.errors import listing, plural
from poststrat.people import read_sizes
from poststrat.reshaping import blanked
from poststrat.table import Table

MOST_COVARIATES = 50

Parties = list[list[str | None]]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Weighted from/to pairs.

    `cells[d]` (row, column) gives the pair that each cell of district d belongs to, or -1. A
    national pair spans districts.
    """

    cells: list[Ints]
    weight: Floats

    def on_cells(self, district: int, absent: float) -> Floats:
        return np.append(self.weight, absent)[self.cells[district]]


def _swapped(names: Iterable[str], other_side: Iterable[str]) -> str:
    """A question to add to a remedy, if most of the names belong to the other side."""
    belong = labels.locate(set(names), other_side) >= 0
    return " Are FROM and TO swapped?" if belong.sum() > len(belong) / 2 else ""


def read_parties(table: Table, election: Election) -> Parties:
    """Each district's party for each to-option, or None."""
    districts, warnings = election.districts, election.warnings
    table = table.where(table.labels("party", blanks=True).codes >= 0)
    local = ["district"] if table.find("district") else []
    rows = table.labelled([*local, "option", "party"])
    district = districts_of(table, [d.name for d in districts])
    rows = rows.assign(**dict.fromkeys(local, district)).drop_duplicates()
    table.take(rows.index.to_numpy()).refuse_repeats(rows.iloc[:, :-1])
    from_options = {labels.key(row): row for district in districts for row in district.rows}
    given = {
        tuple(map(labels.key, row[:-1])): from_options.get(labels.key(row[-1]), row[-1])
        for row in rows.to_numpy().tolist()
    }
    keys = [
        [(*map(labels.key, [d.name] * len(local)), labels.key(c)) for c in d.columns]
        for d in districts
    ]
    parties = [[given.get(key) for key in district] for district in keys]
    found = {party for district in parties for party in district if party}
    if found.isdisjoint(from_options.values()):
        raise table.error(
            "none of its rows ties a to-option to a from-option",
            "Give to-options in 'option' and from-options in 'party', spelt as in the counts."
            + _swapped(rows["option"], from_options.values()),
        )
    present = {key for district in keys for key in district}
    fitted = {key[:-1] for key in present}
    if unused := [key[-1] for key in given if key not in present and key[:-1] in fitted]:
        warnings.append(f"{table.name}: option {listing(unused)} is not in the counts.")
    if strangers := sorted(found - set(from_options.values())):
        hint = labels.hint(strangers[0], from_options.values())
        warnings.append(f"{table.name}: party {listing(strangers)} is not a from-option. {hint}")
    return parties


def read_survey(table: Table, election: Election, parties: Parties) -> Pairs:
    districts, warnings = election.districts, election.warnings
    options = {o for d in districts for o in (*d.rows, *d.columns)}
    sizes = read_sizes(table)
    complete = sizes.people > 0
    for column in filter(table.find, ("district", "from", "to")):
        names = table.labels(column, blanks=True).categories
        strangers = names[labels.locate(names, [*options, *(d.name for d in districts)]) < 0]
        for code in filter(means_no_answer, strangers):
            table = blanked(table, column, code).noted(f"'{code}' was taken to mean no answer")
        complete &= table.labels(column, blanks=True).codes >= 0
    election.notes.extend(dict.fromkeys([*table.notes, *sizes.notes]))
    if not complete.any():
        raise table.error("no respondent has both answers", "Fill in 'from' and 'to'.")
    if lost := round(sizes.count[~complete].sum()):
        left_out = plural(lost, "respondent")
        warnings.append(f"{table.name}: left out {left_out} with a blank value or no weight.")
    table, count = table.where(complete), sizes.count[complete]
    weight = effective_weights(sizes.weight[complete], count)
    pairs, placed = _pairs(table, weight, districts, parties, strict=True)
    if not placed.all():
        warnings.append(
            f"{table.name}: left out {plural(round(count[~placed].sum()), 'respondent')} whose "
            f"district or choice has no votes in the counts "
            f"(first in row {table.rows.index[~placed][0]})."
        )
    return pairs


def read_known(table: Table, election: Election, parties: Parties) -> Pairs:
    """A table from another election. Options that have since come or gone are expected."""
    counts, districts = table.counts("count"), election.districts
    pairs, placed = _pairs(table, counts, districts, parties, strict=False)
    share = counts[placed].sum() / max(counts.sum(), 1e-300)
    if share < 0.5:
        raise table.error(
            f"only {share:.0%} of its votes are in cells that the counts have (first outside "
            f"them: row {table.rows.index[~placed][0]})",
            "Label it with this election's districts and options, or with their parties."
            + _swapped(table.labels("to").categories, {r for d in districts for r in d.rows}),
        )
    election.notes.append(f"{table.name}: {share:.1%} of its votes are in this election's cells.")
    return pairs


def read_zeros(table: Table, districts: Sequence[District], parties: Parties) -> list[Bools]:
    """Each district's cells that are allowed."""
    pairs, _ = _pairs(table, np.ones(len(table.rows)), districts, parties, strict=True)
    return [cells < 0 for cells in pairs.cells]


def read_gamma_priors(table: Table | None, districts: Sequence[District]) -> list[Floats | None]:
    """Each district's (row, column, 2) of shapes and rates."""
    if table is None:
        return [None] * len(districts)
    table.refuse_repeats(table.labelled(list(filter(table.find, ("district", "from", "to")))))
    unlabelled: Parties = [[None] * len(district.columns) for district in districts]
    parts = []
    for column in ("shape", "rate"):
        values = table.counts(column)
        table.refuse(values == 0, column, "is not above 0", "Give a positive number.")
        pairs, _ = _pairs(table, values, districts, unlabelled, strict=True)
        parts.append([pairs.on_cells(i, np.nan) for i in range(len(districts))])
    for district, shapes in zip(districts, parts[0], strict=True):
        for r, c in np.argwhere(np.isnan(shapes)):
            cell = listing([district.name, district.rows[r], district.columns[c]])
            raise table.error(f"there is no row for the cell {cell}", "Give one for every cell.")
    return [np.stack(pair, axis=2) for pair in zip(*parts, strict=True)]


def _pairs(
    table: Table, weight: Floats, districts: Sequence[District], parties: Parties, strict: bool
) -> tuple[Pairs, Bools]:
    """Sum rows by pair, and say which rows have a cell. `to` is an option or its party."""
    local = bool(table.find("district"))
    rows = table.labelled(["from", "to"]).assign(
        district=districts_of(table, [d.name for d in districts])
    )
    if strict:
        known = {
            "from": {row for d in districts for row in d.rows},
            "to": {c for d in districts for c in d.columns} | {p for d in parties for p in d if p},
            "district": {d.name for d in districts} if local else {ONE_DISTRICT},
        }
        for column, among in known.items():
            unknown = labels.locate_rows(pd.Categorical(rows[column]), among) < 0
            if len(names := rows[column][unknown]):
                remedy = f"{labels.hint(names.iloc[0], among)}Use the labels of the counts, or of "
                remedy += "their parties." + _swapped(
                    names, known["to" if column == "from" else "from"]
                )
                table.refuse(unknown, column, "is not in the counts", remedy)
    code, distinct = labels.distinct_rows(rows, ["district", "from", "to"])
    index = {tuple(map(labels.key, row)): i for i, row in enumerate(distinct.to_numpy().tolist())}

    def lookups(district: District, of_columns: list[str | None]) -> Iterator[int]:
        place = labels.key(district.name) if local else ONE_DISTRICT
        names = [
            (labels.key(c), labels.key(p or c))
            for c, p in zip(district.columns, of_columns, strict=True)
        ]
        for row in map(labels.key, district.rows):
            for own, party in names:
                yield index.get((place, row, own), index.get((place, row, party), -1))

    cells = [
        np.array(list(lookups(d, p))).reshape(len(d.rows), -1)
        for d, p in zip(districts, parties, strict=True)
    ]
    placed = np.isin(code, np.concatenate([c.ravel() for c in cells]))
    order = np.lexsort((weight, code))
    return Pairs(cells, sum_by(code[order], weight[order], len(distinct))), placed


def read_covariates(table: Table, districts: Sequence[District]) -> list[Floats]:
    """Each district's (unit, covariate): numbers in sds, and an indicator for each category."""
    places, unit = stations_of(districts, table)
    table = rows_for(table, places)
    columns = []
    for name in sorted(table.others("district", "unit")):
        values = table.predictor(name)
        if not isinstance(values, pd.Categorical):
            columns.append(values[:, None] / (values.std() or 1.0))
        elif len(values.categories) <= MOST_COVARIATES:
            columns.append(1.0 * (values.codes[:, None] == np.arange(len(values.categories))))
        else:
            problem = f"column '{name}' has {len(values.categories):,} categories"
            raise table.error(problem, f"Delete it, or merge them to {MOST_COVARIATES} at most.")
    if not columns:
        raise table.error("there are no covariates", "Add a column for each, beside 'unit'.")
    # A unit that pools stations takes their mean.
    means = sum_by(unit, np.hstack(columns), unit.max() + 1) / np.bincount(unit)[:, None]
    return np.split(means, np.cumsum([len(d.units) for d in districts])[:-1])
