"""Two tables of votes, joined unit by unit and brought to the same totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from mrp_ei.inputs.aligning import CHANGES, Aligned, align
from mrp_ei.inputs.comparing import cross_checked
from mrp_ei.inputs.counts import PLACE, Counts, Tally, place_names
from mrp_ei.inputs.electors import with_electorate
from mrp_ei.inputs.options import OptionKinds, kinds_of
from mrp_ei.specs.transfers import TransfersSpec
from poststrat import InputError, labels, signs
from poststrat.arrays import Floats, Ints, divide, membership
from poststrat.errors import listing, plural
from poststrat.table import Table

ABSTAINED, ENTERED, LEFT, OTHER = "Did not vote", "Entered", "Left", "Other"
UNEQUAL = ("auto", "options", "scale")
# Gaps under this fraction of all votes are miscounts, not a change in who votes.
MISCOUNT = 0.005
# A unit is named when its totals differ by this fraction and by this many people.
LARGE_FRACTION, LARGE_PEOPLE = 0.2, 10
# A second side that is steadily this many times the first does not count the same voters once.
MANY_TIMES = 1.7

Merge = tuple[Ints, list[str]]


@dataclass(frozen=True, eq=False)
class District:
    """`x` (unit, row) and `y` (unit, column), whose units have equal totals.

    `places` numbers each unit's place, across all districts, if a table names places. `stations`
    gives the stations of each unit that pools several, or has two labels.
    """

    name: str
    units: list[str]
    rows: list[str]
    columns: list[str]
    x: Floats
    y: Floats
    places: Ints | None = None
    stations: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def unit_name(self, unit: int) -> str:
        return place_names([(self.name, self.units[unit])])[0]


@dataclass(frozen=True, eq=False)
class Election:
    """`added` are the options made to balance the totals. `mismatched` counts unequal units,
    and three in four differ by no more than the fraction `usual_gap`.

    `left_out` says why a district can have no table. `stations` lists those that were pooled,
    allocated or left out, and `roles` has each table's columns and rows that are not options.
    `differences` says how the totals were balanced, and then names the units that differ most.
    """

    districts: list[District]
    added: list[str]
    mismatched: int
    usual_gap: float
    left_out: dict[str, str]
    notes: list[str]
    warnings: list[str]
    kinds: OptionKinds
    stations: pd.DataFrame
    roles: dict[str, dict[str, str]]
    differences: list[str]


def join(
    before: Counts,
    after: Counts,
    spec: TransfersSpec,
    electorate: Counts | None,
    lookup: Table | None,
) -> Election:
    """Non-voters come from `electorate`, or with `turnout` from each table's own electors."""
    abstain, unequal = spec.abstain, spec.unequal
    before, after = cross_checked(before, after, abstain)
    if electorate is not None:
        before, after = with_electorate(before, after, electorate)
    turnout = spec.turnout or electorate is not None
    aligned = align(before, after, abstain, turnout, lookup, spec.postal)
    options = [*before.options, *after.options]
    kinds, guesses = kinds_of(options, {**before.stated, **after.stated})
    notes = [*aligned.notes, *guesses]
    warnings = [*before.warnings, *after.warnings, *aligned.warnings]
    real = [option for option in options if option not in kinds.non_voting]
    absent = _unused(ABSTAINED, real, "at all")
    entered, left = (_unused(name, options, "the electorate") for name in (ENTERED, LEFT))
    districts, added, left_out = _districts(aligned), [], dict(aligned.left_out)
    if turnout:
        sources = [(electorate or counts).source for counts in (before, after)]
        districts = _with_non_voters(districts, aligned, sources, absent, warnings)
        added.append(absent)
    for d in districts:
        if not (d.x.any() or d.y.any()):
            left_out[d.name] = "It has no votes."
        elif not (d.x.any() and (abstain or d.y.any())) and (abstain or unequal != "options"):
            left_out[d.name] = f"It has no votes in {(after if d.x.any() else before).source}."
    districts = [d for d in districts if d.name not in left_out]
    if not districts:
        problem, both = "no district has votes in both", " and ".join(aligned.sources)
        raise InputError(both, problem, "Check the districts' labels.")
    if all(d.rows == d.columns and np.array_equal(d.x, d.y) for d in districts):
        warnings.append(f"{before.source} and {after.source} hold the same counts.")

    gaps, differences = np.concatenate([_gap(d) for d in districts]), list[str]()
    sizes = np.concatenate([d.y.sum(axis=1) for d in districts])
    usual = float(np.quantile(np.abs(gaps) / np.maximum(sizes, 1), 0.75))
    if abstain:
        gaps = np.maximum(gaps, 0)
        districts = _within_population(districts, gaps, aligned.sources, warnings)
        districts = [_topped_up(d, absent, absent) for d in districts]
        added.append(absent)
    elif gaps.any():
        if unequal == "auto":
            _refuse_many_times(districts, aligned.sources)
        small = np.abs(gaps).sum() < MISCOUNT * sum(d.y.sum() for d in districts)
        if unequal == "scale" or (unequal == "auto" and small):
            remedy = f"{before.source} was scaled to the totals of {after.source}"
            balanced = [_scaled(d, d.y.sum(axis=1)) for d in districts]
        else:
            remedy = f"a unit's net gain is the from-option '{entered}', its net loss '{left}'"
            balanced = [_topped_up(d, entered, left) for d in districts]
            added += [entered, left]
            kinds = replace(kinds, bookkeeping=(entered, left))
        differences = _differences(districts, gaps, remedy)
        districts = balanced
    if absent in added:
        kinds = replace(kinds, non_voting=tuple(dict.fromkeys([*kinds.non_voting, absent])))

    unused = {row for d in districts for row in np.array(d.rows)[~d.x.any(axis=0)]}
    if unused:
        notes.append(f"Where a from-option has no votes it has no row: {listing(sorted(unused))}.")
    districts = [_without_empty_rows(d) for d in districts]
    stations = pd.DataFrame(aligned.changes, columns=CHANGES)
    roles, totals = {"from": before.roles, "to": after.roles}, (int((gaps != 0).sum()), usual)
    remarks = list(dict.fromkeys(notes)), list(dict.fromkeys(warnings))
    return Election(
        districts, added, *totals, left_out, *remarks, kinds, stations, roles, differences
    )


def _unused(name: str, options: Sequence[str], ending: str) -> str:
    """A label for an added option that no party has: `Left` may be one."""
    while labels.among(name, options):
        name = f"{name} {ending}"
    return name


def _districts(aligned: Aligned) -> list[District]:
    stations: dict[str, dict[str, list[str]]] = {name: {} for name in aligned.districts}
    for district, _, station, _, _, unit in aligned.changes:
        stations[district].setdefault(unit, []).append(station)
    districts, numbers = [], dict[tuple[str, str], int]()
    for name, (x, y) in aligned.districts.items():
        named = [tally.places[PLACE] for tally in (x, y) if PLACE in tally.places]
        places = None
        if named:
            own = np.where(named[0] == "", named[-1], named[0])
            places = np.array([numbers.setdefault((name, place), len(numbers)) for place in own])
        districts.append(
            District(name, x.units, x.options, y.options, x.votes, y.votes, places, stations[name])
        )
    return districts


def _within_population(
    districts: list[District], excess: Floats, sources: tuple[str, str], warnings: list[str]
) -> list[District]:
    people, votes = sum(d.x.sum() for d in districts), sum(d.y.sum() for d in districts)
    if votes > people:
        raise InputError(
            sources[0],
            f"it counts {people:,.0f} people, fewer than the {votes:,.0f} votes in {sources[1]}",
            "With --abstain, give the eligible population first. Are the files swapped? If each "
            "voter has several votes, give --seats.",
        )
    if excess.any():
        warnings.append(
            f"There are more votes than people in {plural(int((excess > 0).sum()), 'unit')}, whose "
            f"population was scaled up to the votes: {_worst(districts, excess, excess > 0)}."
        )
    return [_scaled(d, np.maximum(d.x.sum(axis=1), d.y.sum(axis=1))) for d in districts]


def _refuse_many_times(districts: list[District], sources: tuple[str, str]) -> None:
    sizes = np.vstack([np.column_stack([d.x.sum(axis=1), d.y.sum(axis=1)]) for d in districts])
    logs = np.diff(np.log(sizes[(sizes > 0).all(axis=1)]))[:, 0]
    usual = np.median(logs) if len(logs) >= signs.FEWEST_TO_TELL else 0.0
    if usual > np.log(MANY_TIMES) and signs.scatter(logs) < 0.1 * usual:
        raise InputError(
            sources[1],
            f"in unit after unit it has about {np.exp(usual):.1f} times the votes of {sources[0]}, "
            "as a multi-seat contest or several contests together would",
            "Give --seats if each voter has several votes, or keep one contest with --where. If so "
            "many more did vote, give --unequal options.",
        )


def _differences(districts: list[District], gaps: Floats, remedy: str) -> list[str]:
    first = np.concatenate([d.x.sum(axis=1) for d in districts])
    gap, votes = np.abs(gaps).sum(), max(first.sum(), (first + gaps).sum())
    warnings = [
        f"The totals differ in {plural(int((gaps != 0).sum()), 'unit')}, by {gap:,.0f} votes in "
        f"all ({gap / votes:.2%}): {remedy}."
    ]
    if (large := np.abs(gaps) >= np.maximum(LARGE_FRACTION * first, LARGE_PEOPLE)).any():
        warnings.append(
            f"The totals differ by over {LARGE_FRACTION:.0%} in "
            f"{plural(int(large.sum()), 'unit')}: {_worst(districts, gaps, large)}."
        )
    return warnings


def _gap(district: District) -> Floats:
    """Each unit's second total less its first."""
    before, after = district.x.sum(axis=1), district.y.sum(axis=1)
    return np.where(np.isclose(before, after, rtol=1e-9, atol=1e-9), 0.0, after - before)


def _worst(districts: Sequence[District], gaps: Floats, named: np.ndarray) -> str:
    units = place_names((d.name, unit) for d in districts for unit in d.units)
    order = [i for i in np.argsort(-np.abs(gaps), kind="stable") if named[i]]
    return listing((f"{units[i]} ({gaps[i]:+,.0f})" for i in order), 10)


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


def _with_non_voters(
    districts: list[District], aligned: Aligned, sources: list[str], name: str, warnings: list[str]
) -> list[District]:
    absent = []
    for side, source in enumerate(sources):
        tallies: list[Tally] = [own[side] for own in aligned.districts.values()]
        electors = np.concatenate([tally.electors for tally in tallies])
        if np.isnan(electors).all():
            remedy = "Name it, as in --column electorate=Registered, or give --electorate FILE."
            raise InputError(source, "no column is known to hold the electors", remedy)
        votes = np.concatenate([tally.sizes for tally in tallies])
        excess = votes - np.nan_to_num(electors)
        if (over := excess > 1e-6).any():
            problem = f"there are more votes than electors in {_worst(districts, excess, over)}"
            if excess[over].sum() > MISCOUNT * votes.sum():
                remedy = 'Correct the electorate. Mark postal units with --role "UNIT=postal".'
                raise InputError(source, problem, remedy)
            warnings.append(f"{source}: {problem}. Everyone there is taken to have voted.")
        ends = np.cumsum([len(tally.units) for tally in tallies])[:-1]
        absent.append(np.split(np.where(excess < -1e-6, -excess, 0), ends))
    found = []
    for district, first, second in zip(districts, *absent, strict=True):
        rows, x = _with_option(district.rows, district.x, name, first)
        columns, y = _with_option(district.columns, district.y, name, second)
        found.append(replace(district, rows=rows, columns=columns, x=x, y=y))
    return found


def _without_empty_rows(district: District) -> District:
    used = district.x.sum(axis=0) > 0
    rows = [row for row, keep in zip(district.rows, used, strict=True) if keep]
    # Totals that agree to rounding error must agree exactly for raking to converge.
    return _scaled(replace(district, rows=rows, x=district.x[:, used]), district.y.sum(axis=1))


def unit_labels(districts: Sequence[District]) -> pd.DataFrame:
    units = [(district.name, unit) for district in districts for unit in district.units]
    return labels.encode_columns(pd.DataFrame(units, columns=["district", "unit"]))


def stations_of(districts: Sequence[District], table: Table) -> tuple[pd.DataFrame, Ints]:
    """The labels by which `table` may describe the units, and the unit of each."""
    listed, rows, count = table.labels("unit").categories, [], 0
    for district in districts:
        pooled = {station for own in district.stations.values() for station in own}
        known = set(compress(pooled, labels.locate(pooled, listed) >= 0)) if pooled else set()
        for number, unit in enumerate(district.units, count):
            own = [s for s in dict.fromkeys(district.stations.get(unit, ())) if s in known]
            rows += [(district.name, station, number) for station in own or [unit]]
        count += len(district.units)
    found = pd.DataFrame(rows, columns=["district", "unit", "number"])
    return labels.encode_columns(found[["district", "unit"]]), found["number"].to_numpy()


def regrouped(district: District, rows: Merge, columns: Merge) -> District:
    """The district in its reported options."""
    if (rows[1], columns[1]) == (district.rows, district.columns):
        return district
    x, y = district.x @ membership(rows[0]), district.y @ membership(columns[0])
    return replace(district, rows=rows[1], columns=columns[1], x=x, y=y)


def merged(
    options: Sequence[str], totals: Floats, below: float, added: Sequence[str], kept: Sequence[str]
) -> Merge:
    """Report options under a share of the votes as one: each option's code, and the new labels.

    Options in `added`, such as non-voters, are not votes. Neither they nor `kept` are merged.
    """
    if not below:
        return np.arange(len(options)), list(options)
    votes = labels.locate(options, added) < 0
    small = votes & (totals < below * totals[votes].sum()) & (labels.locate(options, kept) < 0)
    if not small.any():
        return np.arange(len(options)), list(options)
    if labels.among(OTHER, kept):
        problem = f"'{OTHER}' is excluded, and small options would be merged into it"
        raise InputError("exclude", problem, "Rename that option, or do not merge.")
    small |= labels.locate(options, [OTHER]) >= 0
    names = [option for option, merge in zip(options, small, strict=True) if not merge]
    return np.where(small, len(names), np.cumsum(~small) - 1), [*names, OTHER]
