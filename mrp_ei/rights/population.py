"""Each precinct's people by group: from counts, a census with margins of error, or a voter file."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.columns import BLANK
from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.options import kinds_of
from mrp_ei.rights import precincts, uncertainty
from mrp_ei.rights.assumptions import ASSUMED
from mrp_ei.specs.voting_rights import VotingRightsSpec
from poststrat import labels
from poststrat.arrays import Floats, Ints, divide, normalised, sum_by
from poststrat.choosing import select
from poststrat.errors import listing, plural
from poststrat.people import read_sizes
from poststrat.table import Table

MOST_GROUPS = 20
WRU = {"whi": "white", "bla": "black", "his": "hispanic", "asi": "asian", "oth": "other"}
SURGEO = ["white", "black", "api", "native", "multiple", "hispanic"]
_WRU_COLUMN = re.compile(rf"pred[._]({'|'.join(WRU)})(_total|_prop)?", re.IGNORECASE)
# Rounded probabilities add up to 1 within this.
ROUNDING = 0.03


@dataclass(frozen=True, eq=False)
class Population:
    """`people` is (precinct, group). If they are estimates, they have a `covariance`."""

    places: pd.DataFrame
    groups: list[str]
    people: Floats
    covariance: Floats | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_population(table: Table, spec: VotingRightsSpec) -> Population:
    columns = select(table, spec.group_columns) or _race_columns(table)
    precinct, places = precincts.of_rows(table)
    # A file of counts may repeat a precinct by mistake, but not most of them.
    lists_people = len(precinct) >= 1.5 * len(places) and not table.find("option")
    if lists_people and (columns or table.find("race")):
        found = _of_voters(table, columns or [table.require("race")], precinct, places, spec)
    else:
        found = _of_counts(table, columns, spec)
    named = [_group_name(group) for group in found.groups]
    kinds, _ = kinds_of(named, table.roles)
    kept = kinds.votes(named) & found.people.any(axis=0)
    if not 2 <= kept.sum() <= MOST_GROUPS:
        problem = f"it has {plural(int(kept.sum()), 'group')} ({listing(np.array(named)[kept])})"
        raise table.error(problem, f"Name from 2 to {MOST_GROUPS} columns, with --group-column.")
    if dropped := np.array(named)[~kept].tolist():
        found.warnings.append(f"{table.name}: {listing(dropped)} is no group, and was left out.")
    covariance = None if found.covariance is None else found.covariance[:, kept][:, :, kept]
    groups = np.array(named)[kept].tolist()
    return replace(found, groups=groups, people=found.people[:, kept], covariance=covariance)


def _group_name(column: str) -> str:
    found = _WRU_COLUMN.fullmatch(column)
    return WRU[found[1].lower()] if found else column


def _race_columns(table: Table) -> list[str]:
    """The columns that wru or surgeo wrote, if either did. Sums are preferred to shares."""
    wru = list(filter(_WRU_COLUMN.fullmatch, table.columns))
    if wru or not all(map(table.find, SURGEO)):
        return [name for name in wru if not name.lower().endswith("_prop")] or wru
    return select(table, SURGEO)


def _of_counts(table: Table, columns: list[str], spec: VotingRightsSpec) -> Population:
    if spec.probabilities == "overall":
        problem = "sums of probabilities that ignore where voters live cannot be corrected"
        raise table.error(problem, "Give the voter file, with a row for each voter.")
    margins = [name for name in table.columns if "moe" in re.split(r"[\W_]+", name.lower())]
    margins = list(dict.fromkeys([*margins, *select(table, spec.margins_of_error.values())]))
    chosen = [name for name in columns if name not in margins]
    counts = read_counts(table.only(table.others(*margins)), chosen)
    places, groups, people, _ = counts.stacked()
    found = Population(places, groups, people, None, [*counts.notes], [*counts.warnings])
    if (sds := _census_sds(table, found, margins, spec)) is not None:
        people, covariance = uncertainty.of_sample(people, sds)
        found.notes.append(
            f"{table.name}: {listing(margins)} is read as 90% margins of error. Noisy precincts' "
            "shares are pooled towards the average, and the intervals allow for the rest."
        )
        return replace(found, people=people, covariance=covariance)
    modelled = bool((people % 1).any()) and set(groups) <= set(_race_columns(table))
    if spec.probabilities == "local" or (spec.probabilities == "auto" and modelled):
        found.notes.append(f"{table.name}: the groups are read as sums of probabilities.")
        return replace(found, covariance=uncertainty.of_sums(people))
    return found


def _census_sds(
    table: Table, found: Population, margins: list[str], spec: VotingRightsSpec
) -> Floats | None:
    """The standard error of each count. A group with no column of margins has none."""
    if not margins:
        return None
    row, places = precincts.of_rows(table)
    place, sds = precincts.located(places, found.places, table.name)[row], 0 * found.people
    if table.find("option"):
        group = labels.locate_rows(table.labels("option"), found.groups)
        kept = (place >= 0) & (group >= 0)
        sds[place[kept], group[kept]] = table.counts(margins[0])[kept]
        return sds / ASSUMED.sds_in_margin
    stems = [re.sub(r"(?i)^moe[\W_]|[\W_]moe$", "", name) for name in margins]
    columns = {_stem(stem): name for stem, name in zip(stems, margins, strict=True)}
    for name, column in spec.margins_of_error.items():
        if not labels.among(name, found.groups):
            remedy = f"Choose from {listing(found.groups)}."
            raise table.error(f"'{name}', which has margins of error, is not a group", remedy)
        columns[_stem(name)] = column
    if lacking := [name for name in found.groups if _stem(name) not in columns]:
        found.warnings.append(
            f"{table.name}: {listing(lacking)} has no margins of error, and is taken as exact. "
            "Name their column with --margin-of-error."
        )
    for i, name in enumerate(found.groups):
        if name not in lacking:
            sds[place[place >= 0], i] = table.counts(columns[_stem(name)])[place >= 0]
    return sds / ASSUMED.sds_in_margin if sds.any() else None


def _stem(name: str) -> str:
    return labels.key(re.sub(r"(?i)[\W_]est(imate)?$", "", name))


def _of_voters(
    table: Table, columns: list[str], precinct: Ints, places: pd.DataFrame, spec: VotingRightsSpec
) -> Population:
    counted = read_sizes(table)
    sizes, notes = counted.people, [*table.notes, *counted.notes]
    table.refuse(np.isnan(sizes), "weight", "is blank", "Fill it in, or delete the row.")
    if len(columns) == 1:
        race = table.labels(columns[0], blanks=True)
        groups = [*race.categories, BLANK]
        people = np.zeros((len(places), len(race.categories) + 1))
        np.add.at(people, (precinct, race.codes), sizes)
        kept = len(groups) - (not people[:, -1].any())
        return Population(places, groups[:kept], people[:, :kept], None, notes)
    chances: Floats = np.column_stack([table.counts(name, blanks=True) for name in columns])
    totals = np.nansum(chances, axis=1)
    known = totals > 0
    whole = 100 if np.median(totals[known] if known.any() else 0) > 10 else 1
    remedy = "Name every column of probabilities. If these are counts, give one row a precinct."
    problem = f"and the others of {listing(columns)} do not add up to 1"
    table.refuse(known & (np.abs(totals / whole - 1) > ROUNDING), columns[0], problem, remedy)
    chances = divide(np.nan_to_num(chances), totals[:, None])
    overall = False
    if spec.probabilities in ("auto", "overall") and known.any() and (chances % 1).any():
        _, dense = np.unique(precinct[known], return_inverse=True)
        local, ignores_place = uncertainty.localised(chances[known], sizes[known], dense)
        if overall := ignores_place or spec.probabilities == "overall":
            chances[known] = local
            notes.append(
                f"{table.name}: the probabilities are read as ignoring where voters live, and were "
                "updated by each precinct's mix. To use them as they are: --probabilities local."
            )
        else:
            notes.append(f"{table.name}: the probabilities are read as allowing for precincts.")
    if not known.all():
        # Where nobody in a precinct has any, the whole file's mix stands in.
        mix = sum_by(precinct, chances * sizes[:, None], len(places)) + 1e-9 * (sizes @ chances)
        chances[~known] = normalised(mix)[precinct[~known]]
        blank = plural(round(sizes[~known].sum()), "voter")
        notes.append(f"{table.name}: {blank} with no probabilities took their precinct's average.")
    expected, covariance = uncertainty.of_voters(chances, sizes, precinct)
    if overall:
        covariance = uncertainty.with_unknown_mix(expected, covariance)
    exact = spec.probabilities == "no" or not (chances % 1).any()
    return Population(places, columns, expected, None if exact else covariance, notes)
