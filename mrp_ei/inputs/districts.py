"""Two tables of votes, joined unit by unit and brought to the same totals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.counts import ONE_DISTRICT, Counts, Tally
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.errors import listing, plural

ABSTAINED, ENTERED, LEFT, OTHER = "Did not vote", "Entered", "Left", "Other"
UNEQUAL = ("auto", "options", "scale")
# Gaps under this fraction of all votes are miscounts, not a change in who votes.
MISCOUNT = 0.005
# A unit is named when its totals differ by this fraction and by this many people.
LARGE_FRACTION, LARGE_PEOPLE = 0.2, 10

Merge = tuple[Ints, list[str]]


@dataclass(frozen=True, eq=False)
class District:
    """`x` (unit, row) and `y` (unit, column), whose units have equal totals."""

    name: str
    units: list[str]
    rows: list[str]
    columns: list[str]
    x: Floats
    y: Floats

    def unit_name(self, unit: int) -> str:
        return self.units[unit] if self.name == ONE_DISTRICT else f"{self.name}: {self.units[unit]}"


@dataclass(frozen=True, eq=False)
class Election:
    """`added` are the options made to balance the totals. `mismatched` counts unequal units.

    `left_out` says why a district can have no table.
    """

    districts: list[District]
    added: list[str]
    mismatched: int
    left_out: dict[str, str]
    notes: list[str]
    warnings: list[str]


def join(
    before: Counts, after: Counts, abstain: bool, unequal: str, electorate: Counts | None = None
) -> Election:
    """`electorate` has the options `from` and `to`: how many could vote each time."""
    notes, warnings = [*before.notes, *after.notes], [*before.warnings, *after.warnings]
    districts = []
    for (name, x), y in zip(before.districts.items(), _aligned(before, after), strict=True):
        districts.append(District(name, x.units, x.options, y.options, x.votes, y.votes))
    added = []
    if electorate is not None:
        sizes = _aligned(before, electorate)
        districts = [
            _with_non_voters(d, size, electorate.source)
            for d, size in zip(districts, sizes, strict=True)
        ]
        added.append(ABSTAINED)
    left_out = {}
    for d in districts:
        if not (d.x.any() or d.y.any()):
            left_out[d.name] = "It has no votes."
        elif not (d.x.any() and (abstain or d.y.any())) and (abstain or unequal != "options"):
            left_out[d.name] = f"It has no votes in {(after if d.x.any() else before).source}."
    districts = [d for d in districts if d.name not in left_out]
    if not districts:
        problem, sources = "no district has votes in both", f"{before.source} and {after.source}"
        raise InputError(sources, problem, "Check the districts' labels.")
    if all(d.rows == d.columns and np.array_equal(d.x, d.y) for d in districts):
        warnings.append(f"{before.source} and {after.source} hold the same counts.")

    x_totals = np.concatenate([d.x.sum(axis=1) for d in districts])
    y_totals = np.concatenate([d.y.sum(axis=1) for d in districts])
    gaps = np.concatenate([_gap(d) for d in districts])
    if abstain:
        if y_totals.sum() > x_totals.sum():
            raise InputError(
                before.source,
                f"it counts {x_totals.sum():,.0f} people, fewer than the {y_totals.sum():,.0f} "
                f"votes in {after.source}",
                "With --abstain, give the eligible population first. Are the files swapped?",
            )
        gaps = np.maximum(gaps, 0)
        if gaps.any():
            warnings.append(
                f"There are more votes than people in {plural(int((gaps > 0).sum()), 'unit')}, "
                f"whose population was scaled up to the votes: {_worst(districts, gaps, gaps > 0)}."
            )
        districts = [_scaled(d, np.maximum(d.x.sum(axis=1), d.y.sum(axis=1))) for d in districts]
        districts = [_topped_up(d, ABSTAINED, ABSTAINED) for d in districts]
        added.append(ABSTAINED)
    elif gaps.any():
        small = np.abs(gaps).sum() < MISCOUNT * y_totals.sum()
        if unequal == "scale" or (unequal == "auto" and small):
            remedy = f"{before.source} was scaled to the totals of {after.source}"
            balanced = [_scaled(d, d.y.sum(axis=1)) for d in districts]
        else:
            remedy = f"a unit's net gain is the from-option '{ENTERED}', its net loss '{LEFT}'"
            balanced = [_topped_up(d, ENTERED, LEFT) for d in districts]
            added += [ENTERED, LEFT]
        warnings.append(
            f"The totals differ in {plural(int((gaps != 0).sum()), 'unit')}, by "
            f"{np.abs(gaps).sum():,.0f} votes in all ({np.abs(gaps).sum() / y_totals.sum():.2%}): "
            f"{remedy}."
        )
        large = np.abs(gaps) >= np.maximum(LARGE_FRACTION * x_totals, LARGE_PEOPLE)
        if large.any():
            warnings.append(
                f"The totals differ by over {LARGE_FRACTION:.0%} in "
                f"{plural(int(large.sum()), 'unit')}: {_worst(districts, gaps, large)}."
            )
        districts = balanced

    unused = {row for d in districts for row in np.array(d.rows)[~d.x.any(axis=0)]}
    if unused:
        notes.append(f"Where a from-option has no votes it has no row: {listing(sorted(unused))}.")
    districts = [_without_empty_rows(d) for d in districts]
    return Election(districts, added, int((gaps != 0).sum()), left_out, notes, warnings)


def _aligned(first: Counts, second: Counts) -> list[Tally]:
    """The second table's tallies, in the first's order of districts and units."""
    if (ONE_DISTRICT in first.districts) != (ONE_DISTRICT in second.districts):
        problem = "only one of them has a 'district' column"
        raise InputError(f"{first.source} and {second.source}", problem, "Give it in both.")
    theirs, aligned = list(second.districts.values()), []
    found = _same_labels("district", list(first.districts), list(second.districts), first, second)
    for (name, ours), i in zip(first.districts.items(), found, strict=True):
        kind = "unit" if name == ONE_DISTRICT else f"in district '{name}', unit"
        order = _same_labels(kind, ours.units, theirs[i].units, first, second)
        aligned.append(theirs[i].in_order(order, ours.units))
    return aligned


def _same_labels(
    kind: str, ours: list[str], theirs: list[str], first: Counts, second: Counts
) -> Ints:
    if ours == theirs:
        return np.arange(len(ours))
    for have, lack, holder, lacker in (
        (ours, theirs, first, second),
        (theirs, ours, second, first),
    ):
        if missing := np.array(have)[labels.locate(have, lack) < 0].tolist():
            spare = np.array(lack)[labels.locate(lack, have) < 0].tolist()
            raise InputError(
                lacker.source,
                f"{kind} {listing(missing)} is missing, but is in {holder.source}",
                f"{labels.hint(missing[0], spare)}Both tables need the same units: correct the "
                "labels, merge units that were split, or delete them from both.",
            )
    return labels.locate(ours, theirs)


def _gap(district: District) -> Floats:
    """Each unit's second total less its first."""
    before, after = district.x.sum(axis=1), district.y.sum(axis=1)
    return np.where(np.isclose(before, after, rtol=1e-9, atol=1e-9), 0.0, after - before)


def _worst(districts: Sequence[District], gaps: Floats, named: np.ndarray) -> str:
    units = [(district, i) for district in districts for i in range(len(district.units))]
    order = [i for i in np.argsort(-np.abs(gaps), kind="stable") if named[i]]
    return listing((f"{units[i][0].unit_name(units[i][1])} ({gaps[i]:+,.0f})" for i in order), 10)


def _scaled(district: District, totals: Floats) -> District:
    """Scale `x` to `totals`. A unit with nobody in it takes the district's mix."""
    x = np.where(district.x.any(axis=1, keepdims=True), district.x, district.x.sum(axis=0))
    return replace(district, x=x * divide(totals, x.sum(axis=1))[:, None])


def _with_option(
    options: list[str], votes: Floats, name: str, extra: Floats
) -> tuple[list[str], Floats]:
    if not extra.any():
        return options, votes
    (found,) = labels.locate([name], options)
    if found < 0:
        return [*options, name], np.column_stack([votes, extra])
    return options, votes + np.outer(extra, np.arange(len(options)) == found)


def _topped_up(district: District, row: str, column: str) -> District:
    gap = _gap(district)
    rows, x = _with_option(district.rows, district.x, row, np.maximum(gap, 0))
    columns, y = _with_option(district.columns, district.y, column, np.maximum(-gap, 0))
    return replace(district, rows=rows, columns=columns, x=x, y=y)


def _with_non_voters(district: District, size: Tally, source: str) -> District:
    sides = labels.locate(["from", "to"], size.options)
    if (sides < 0).any() and len(size.options) != 1:
        remedy = "Give unit and either one column of electorates, or the columns 'from' and 'to'."
        raise InputError(source, f"its columns are {listing(size.options)}", remedy)
    absent = size.votes[:, sides] - np.column_stack([district.x.sum(1), district.y.sum(1)])
    if over := [district.unit_name(int(i)) for i in np.flatnonzero((absent < -1e-6).any(axis=1))]:
        problem = f"unit {listing(over)} has more votes than electors"
        raise InputError(source, problem, "Correct the electorate, or merge the unit with others.")
    rows, x = _with_option(district.rows, district.x, ABSTAINED, absent[:, 0].clip(0))
    columns, y = _with_option(district.columns, district.y, ABSTAINED, absent[:, 1].clip(0))
    return replace(district, rows=rows, columns=columns, x=x, y=y)


def _without_empty_rows(district: District) -> District:
    used = district.x.sum(axis=0) > 0
    rows = [row for row, keep in zip(district.rows, used, strict=True) if keep]
    # Totals that agree to rounding error must agree exactly for raking to converge.
    return _scaled(replace(district, rows=rows, x=district.x[:, used]), district.y.sum(axis=1))


def unit_labels(districts: Sequence[District]) -> pd.DataFrame:
    units = [(district.name, unit) for district in districts for unit in district.units]
    return labels.encode_columns(pd.DataFrame(units, columns=["district", "unit"]))


def regrouped(district: District, rows: Merge, columns: Merge) -> District:
    """The district in its reported options."""
    if (rows[1], columns[1]) == (district.rows, district.columns):
        return district
    x, y = (
        sum_by(codes, votes.T, len(names)).T
        for (codes, names), votes in ((rows, district.x), (columns, district.y))
    )
    return replace(district, rows=rows[1], columns=columns[1], x=x, y=y)


def merged(
    options: Sequence[str], totals: Floats, below: float, added: Sequence[str], kept: Sequence[str]
) -> Merge:
    """Report options under a share of the votes as one: each option's code, and the new labels.

    Options in `added` are not votes. They, and those in `kept`, are never merged.
    """
    votes = labels.locate(options, added) < 0
    small = votes & (totals < below * totals[votes].sum()) & (labels.locate(options, kept) < 0)
    if not small.any():
        return np.arange(len(options)), list(options)
    if labels.locate([OTHER], kept)[0] >= 0:
        problem = f"'{OTHER}' is excluded, and small options would be merged into it"
        raise InputError("exclude", problem, "Rename that option, or do not merge.")
    small |= labels.locate(options, [OTHER]) >= 0
    names = [option for option, merge in zip(options, small, strict=True) if not merge]
    return np.where(small, len(names), np.cumsum(~small) - 1), [*names, OTHER]
