"""Each contest's votes, on the precincts whose people are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mrp_ei.inputs.counts import Counts, read_counts
from mrp_ei.inputs.options import kinds_of
from mrp_ei.rights import precincts
from mrp_ei.rights.assumptions import ASSUMED
from mrp_ei.rights.population import Population
from mrp_ei.specs.voting_rights import EVERY_CONTEST, FULL_BALLOTS, VotingRightsSpec
from poststrat import InputError, labels
from poststrat.arrays import Bools, Floats, sum_by
from poststrat.choosing import matching, select
from poststrat.errors import listing, plural
from poststrat.labels import choose
from poststrat.table import Table

CONTEST_COLUMNS = ("contest", "contest name", "office")
# With more of its votes than this outside the known precincts, the labels must be at fault.
MOST_UNMATCHED = 0.25
_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class Contest:
    """`votes` is (precinct, candidate), and `ballots` is 0 where the contest was not held.

    `totals` include votes from precincts whose people are unknown. Only `electable` options are
    one candidate. With `abstain`, the groups include people who did not vote in it.
    """

    name: str
    candidates: list[str]
    electable: Bools
    seats: int
    votes: Floats
    totals: Floats
    ballots: Floats
    abstain: bool = False

    @property
    def held(self) -> Bools:
        return self.ballots > 0

    def leaders(self, support: Floats) -> np.ndarray:
        """The candidates (seat, ...) with the most `support` (candidate, ...), the most first."""
        places = np.flatnonzero(self.electable)
        return places[np.argsort(-support[places], axis=0, kind="stable")[: self.seats]]

    def winners(self, votes: Floats) -> Bools:
        """From `votes` (candidate, ...). A tie for the last seat is no win."""
        best_loser = np.sort(votes[self.electable], axis=0)[-self.seats - 1]
        return np.asarray(((votes > best_loser).T & self.electable).T)


@dataclass(frozen=True, eq=False)
class _Reading:
    """`unplaced` has, for each set of unknown precincts, their share of each contest's votes."""

    population: Population
    spec: VotingRightsSpec
    notes: list[str]
    warnings: list[str]
    unplaced: dict[str, dict[str, float]]

    def contests(self, name: str, table: Table, columns: list[str]) -> Iterator[Contest]:
        """A contest with different candidates in different districts is one for each."""
        seats, source = _own(self.spec.seats, name), _own(self.spec.ballots, name)
        column = table.find(source) if source else None
        counts = read_counts(table.without(column) if column else table, columns, seats)
        seats, everyone = counts.seats, counts.options
        self.notes.extend(counts.notes)
        self.warnings.extend(counts.warnings)
        kinds, notes = kinds_of(everyone, table.roles)
        self.notes.extend(notes)
        parts = _separate(counts, np.array(everyone)[kinds.candidates(everyone)])
        for tallies in parts:
            places, options, votes, _ = counts.stacked(tallies)
            title = name if len(parts) == 1 else f"{name} {', '.join(tallies)}"
            kept = kinds.votes(options) & votes.any(axis=0)
            options, votes = np.array(options)[kept].tolist(), seats * votes[:, kept]
            electable = kinds.candidates(options)
            if electable.sum() <= seats:
                self.warnings.append(f"'{title}' was not contested, and is left out.")
                continue
            placed = self._placed(title, table, places, votes)
            ballots = placed.sum(axis=1) / seats
            if column:
                ballots = self._ballots(table, column) * (ballots > 0)
            yield Contest(title, options, electable, seats, placed, votes.sum(0), ballots)

    def _placed(self, name: str, table: Table, places: pd.DataFrame, votes: Floats) -> Floats:
        known = self.population
        row = precincts.located(places, known.places, table.name)
        lost = ((row < 0) | (known.people.sum(axis=1)[row] == 0)) & votes.any(axis=1)
        if lost.any():
            where = (
                f"{plural(int(lost.sum()), 'precinct')} with nobody in the groups "
                f"({listing(places['unit'][lost])})"
            )
            if votes[lost].sum() > MOST_UNMATCHED * votes.sum():
                problem = f"{votes[lost].sum():,.0f} votes in '{name}' are from {where}"
                remedy = f"Use the groups' labels, such as {listing(known.places['unit'], 3)}."
                raise table.error(problem, f"{remedy} Or choose the rows with --where.")
            self.unplaced.setdefault(where, {})[name] = votes[lost].sum() / votes.sum()
        kept = (row >= 0) & ~lost
        return sum_by(row[kept], votes[kept], len(known.people))

    def _ballots(self, table: Table, column: str) -> Floats:
        """A long table repeats its precinct's ballots on every row."""
        row, places = precincts.of_rows(table)
        own = pd.Series(table.counts(column, blanks=True)).groupby(row).max().fillna(0).to_numpy()
        place = precincts.located(places, self.population.places, table.name)
        return sum_by(place[place >= 0], own[place >= 0], len(self.population.people))

    def completed(self, contest: Contest, others: Mapping[str, Contest], stated: bool) -> Contest:
        """With its ballots, unless a column `stated` them, and with `abstain` settled."""
        held, people = contest.held, self.population.people.sum(axis=1)
        if contest.seats > 1 and not stated:
            contest = replace(contest, ballots=self._voters(contest, others) * held)
        # Nobody has more votes than seats, or two for one candidate.
        least = np.maximum(contest.votes.max(axis=1), contest.votes.sum(axis=1) / contest.seats)
        if contest.seats > 1 and (short := int((contest.ballots < least - 0.5).sum())):
            self.warnings.append(
                f"'{contest.name}': in {plural(short, 'precinct')} the ballots are too few for "
                "the votes, and were raised."
            )
        ballots = np.maximum(contest.ballots, least) if contest.seats > 1 else least
        held = ballots > 0
        if (absent := int((~held & (people > 0)).sum())) > 0:
            self.notes.append(
                f"'{contest.name}' has votes in {plural(int(held.sum()), 'precinct')} and none in "
                f"{absent:,}. Its figures are for those where it has."
            )
        contest = replace(contest, ballots=ballots)
        abstain = self._has_non_voters(contest) if self.spec.abstain is None else self.spec.abstain
        return replace(contest, abstain=abstain)

    def _has_non_voters(self, contest: Contest) -> bool:
        people = self.population.people[contest.held].sum()
        return bool(contest.ballots.sum() < ASSUMED.least_turnout_of_voters * people)

    def _voters(self, contest: Contest, others: Mapping[str, Contest]) -> Floats:
        source = _own(self.spec.ballots, contest.name)
        single = {name: other for name, other in others.items() if other.seats == 1}
        if source == FULL_BALLOTS:
            return contest.ballots
        if source:
            return single[choose("ballots", "column or contest", source, list(single))].ballots
        full = not all(map(self._has_non_voters, [contest, *single.values()]))
        if self.spec.abstain is False or (self.spec.abstain is None and full):
            return np.asarray(self.population.people.sum(axis=1))
        raise InputError(
            f"contest '{contest.name}'",
            f"each voter had {contest.seats} votes, so the votes do not say how many people voted",
            "With --ballots, name a column of ballots or a single-seat contest on the same ballot, "
            f"or give '{FULL_BALLOTS}'. If the groups count only voters, give --no-abstain.",
        )


def read_contests(
    tables: Mapping[str, Table], population: Population, spec: VotingRightsSpec
) -> tuple[list[Contest], list[str], list[str]]:
    """The contests, with notes and warnings."""
    reading, sheets = _Reading(population, spec, [], [], {}), list(_sheets(tables, spec))
    names = [name for name, _, _ in sheets]
    for setting, given in (("seats", spec.seats), ("ballots", spec.ballots)):
        for name in (name for name in given if name != EVERY_CONTEST):
            choose(setting, "contest", name, names)
    found, stated = {}, set()
    for name, table, columns in sheets:
        for contest in reading.contests(name, table, columns):
            if contest.name in found:
                raise table.error(f"another contest is also called '{name}'", "Rename one.")
            found[contest.name], source = contest, _own(spec.ballots, name)
            stated |= {contest.name} if source and table.find(source) else set()
    if not found:
        problem = "no contest has more candidates than seats"
        raise InputError(listing(t.name for t in tables.values()), problem, "Check the columns.")
    contests = [reading.completed(own, found, name in stated) for name, own in found.items()]
    if spec.abstain is None:
        for abstain, meaning in ((True, "include non-voters"), (False, "count only voters")):
            if these := [contest.name for contest in contests if contest.abstain is abstain]:
                reading.notes.append(
                    f"By their totals, the groups {meaning} in {listing(these)}. If they do not, "
                    f"give --{'no-' * abstain}abstain."
                )
    lost = [
        f"{listing(shares)}: up to {max(shares.values()):.1%} of the votes are from {where}. They "
        "count only towards who won."
        for where, shares in reading.unplaced.items()
    ]
    return contests, reading.notes, reading.warnings + lost


def _own(given: Mapping[str, _Value], contest: str) -> _Value | None:
    """A contest's setting. Its districts' contests, whose names extend it, have it too."""
    names = sorted(given, key=len, reverse=True)
    own = (n for n in names if f"{labels.key(contest)} ".startswith(f"{labels.key(n)} "))
    return given.get(next(own, EVERY_CONTEST))


def _sheets(
    tables: Mapping[str, Table], spec: VotingRightsSpec
) -> Iterator[tuple[str, Table, list[str]]]:
    """Each contest's name, its rows, and its columns if the user chose them."""
    for name, patterns in spec.contests.items():
        fits = (t for t in tables.values() if all(matching(t, p) or t.find(p) for p in patterns))
        table = next(fits, next(iter(tables.values())))
        yield name, table, select(table, patterns)
    for name, table in () if spec.contests else tables.items():
        column = next(filter(None, map(table.find, CONTEST_COLUMNS)), None)
        if column is None:
            yield name, table, []
            continue
        contest = table.labels(column)
        for code, title in enumerate(contest.categories):
            title = title if len(tables) == 1 else f"{name} {title}"
            yield title, table.where(contest.codes == code).without(column), []


def _separate(counts: Counts, options: np.ndarray) -> list[list[str]]:
    """The sets of districts that have a candidate in common."""
    stands = np.array(
        [np.isin(options, np.array(t.options)[t.votes.any(0)]) for t in counts.districts.values()]
    )
    # Districts with no candidate's votes make no contest of their own.
    stands[~stands.any(axis=1)] = stands[stands.sum(axis=1).argmax()]
    part = connected_components(stands @ stands.T)[1]
    return [list(compress(counts.districts, part == own)) for own in np.unique(part)]
