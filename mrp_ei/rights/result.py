"""The result of a voting-rights analysis."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import permutations
from typing import Any, Self

import numpy as np
import pandas as pd

from mrp_ei.results.draws import Draws
from mrp_ei.results.limits import impossible
from mrp_ei.results.result import Result, draws_from, parts_of, settings_as
from mrp_ei.rights.assumptions import ASSUMED
from mrp_ei.rights.contests import Contest
from mrp_ei.rights.performance import Voting
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.storage.record import Record
from poststrat.arrays import Floats
from poststrat.labels import choose

# A table's row: its other columns, and a quantity's estimate followed by its draws.
Row = tuple[Sequence[object], Floats]
COMPARED = ["contest", "method", "group", "candidate", "share", "sd", "lower", "upper"]
_ARRAYS = ("electable", "votes", "totals", "ballots")


@dataclass(frozen=True, eq=False, repr=False)
class VotingRights(Result):
    """How groups voted in each contest, and how their preferred candidates fare.

    `counts` are votes by contest, group and candidate, and `voters` are ballots by contest and
    group. `people` is (precinct, group), for the precincts in `units`. `pieces` has the share of
    each precinct in each plan's districts, and `compared` the support by other methods.

    Examples
    --------
    >>> years = {"groups": {"where": "year=1850"}, "results": {"where": "year=1854"}}
    >>> found = mrp_ei.voting_rights("towns/census.csv", "towns/votes.csv", read=years)
    >>> table = found.preferred()
    """

    voters: Draws
    returns: list[Contest]
    units: pd.DataFrame
    people: Floats
    pieces: pd.DataFrame
    compared: pd.DataFrame
    kind, settings = "voting-rights", settings_as(VotingRightsSpec)

    @property
    def contests(self) -> list[str]:
        return [contest.name for contest in self.returns]

    @property
    def groups(self) -> list[str]:
        return list(map(str, self.voters.labels["group"].iloc[: self.people.shape[1]]))

    @property
    def plans(self) -> list[str]:
        return list(map(str, self.pieces["plan"].unique()))

    def _voting(self) -> Iterator[Voting]:
        votes, ballots = (np.column_stack([d.point, d.values]) for d in (self.counts, self.voters))
        groups, start = self.people.shape[1], 0
        averaged = self.settings.methods[0] == "auto"
        for contest, own in zip(self.returns, np.split(ballots, len(self.returns)), strict=True):
            cells = votes[start : (start := start + groups * len(contest.candidates))]
            people = self.people[contest.held].sum(axis=0)
            yield Voting(contest, cells.reshape(groups, -1, cells.shape[1]), own, people, averaged)

    def _each_group(self) -> Iterator[tuple[Voting, int, list[object]]]:
        groups = self.groups
        for voting in self._voting():
            for group in voting.present.tolist():
                yield voting, group, [voting.contest.name, groups[group]]

    def _table(
        self, rows: Iterable[Row], columns: Sequence[str], name: str, level: float | None
    ) -> pd.DataFrame:
        return Draws.of_rows(list(rows), columns).summary(self._level(level), name)

    def turnout(self, level: float | None = None) -> pd.DataFrame:
        """The share of each group who voted, in the contests whose groups include non-voters."""
        rows = (
            ([*names, own.people[group]], (own.ballots[group] / own.people[group]).clip(max=1))
            for own, group, names in self._each_group()
            if own.contest.abstain
        )
        return self._table(rows, ["contest", "group", "people"], "turnout", level)

    def support(self, level: float | None = None) -> pd.DataFrame:
        """Each candidate's votes from each group, and their share of the group's ballots."""
        rows = (
            ([*names, candidate, own.votes[group, i, 0]], own.support[group, i])
            for own, group, names in self._each_group()
            for i, candidate in enumerate(own.contest.candidates)
        )
        return self._table(rows, ["contest", "group", "candidate", "votes"], "share", level)

    def preferred(self, level: float | None = None) -> pd.DataFrame:
        """Each group's preferred candidate for each seat, whether they won, and its cohesion.

        `p_preferred` is the chance that the group does prefer them. `cohesion` is their share of
        its ballots, and `p_cohesive` the chance that this reaches the setting `cohesion`. `p_won`
        is the chance that whoever it prefers won.
        """
        rows: list[Row] = []
        for own, group, names in self._each_group():
            won, drawn = own.contest.winners(own.contest.totals), own.preferred[group, :, 1:]
            for seat, i in enumerate(own.preferred[group, :, 0]):
                support = own.support[group, i]
                chances = (drawn == i).any(axis=0), support[1:] >= self.settings.cohesion
                facts = [*np.mean(chances, axis=1), bool(won[i]), won[drawn[seat]].mean()]
                rows.append(([*names, own.contest.candidates[i], *facts], support))
        columns = ["contest", "group", "preferred", "p_preferred", "p_cohesive", "won", "p_won"]
        return self._table(rows, columns, "cohesion", level)

    def polarisation(self, level: float | None = None) -> pd.DataFrame:
        """For each pair of groups, the `gap` in their support for those whom the first prefers.

        `p_polarised` is the chance that the second group does not prefer the first's choice.
        """
        rows: list[Row] = []
        groups = self.groups
        for own in self._voting():
            named, best = own.contest.candidates, own.preferred
            for a, b in permutations(own.present.tolist(), 2):
                for seat, i in enumerate(best[a, :, 0]):
                    differ = (best[b, :, 1:] != best[a, seat, 1:]).all(axis=0).mean()
                    row = [own.contest.name, groups[a], named[i], own.support[a, i, 0], groups[b]]
                    row += [named[best[b, seat, 0]], own.support[b, i, 0], differ]
                    rows.append((row, own.support[a, i] - own.support[b, i]))
        columns = ["contest", "group", "preferred", "support", "versus", "versus_preferred"]
        return self._table(rows, [*columns, "versus_support", "p_polarised"], "gap", level)

    def methods(self) -> pd.DataFrame:
        """Support by every method, the principal one first. Bounds have no share."""
        first = self.support().assign(method=self.settings.methods[0])
        others = self.compared.astype(dict.fromkeys(COMPARED[:4], "str"))
        table = pd.concat([first[COMPARED], *([others] if len(others) else [])], ignore_index=True)
        return table.assign(impossible=impossible(table["share"].to_numpy()))

    def _even_share(self, voting: Voting, group: int, weights: Floats) -> Floats:
        people = (weights * voting.contest.held) @ self.people
        votes = weights @ voting.contest.votes
        return voting.even_share(group, people[group] / people.sum(), votes / people.sum())

    def even_chance(self, level: float | None = None) -> pd.DataFrame:
        """The share of the people that a group needs for its first choice to win each contest."""
        everywhere = np.ones(len(self.people))
        rows = (
            (names, _with_median(self._even_share(own, group, everywhere)))
            for own, group, names in self._each_group()
        )
        return self._table(rows, ["contest", "group"], "even_share", level)

    def _districts(self) -> Iterator[tuple[list[str], Floats]]:
        """Each plan's districts, with the share of every precinct that is in them."""
        for names, own in self.pieces.groupby(["plan", "district"], sort=False, observed=True):
            weights = np.bincount(own["precinct"], own["weight"], len(self.people))
            yield list(map(str, names)), weights.astype(float)

    def _coverage(self, contest: Contest, weights: Floats) -> float:
        people = weights * self.people.sum(axis=1)
        return float(people[contest.held].sum() / people.sum()) if people.any() else 0.0

    def district_results(self) -> pd.DataFrame:
        """Each contest's result in each district, with the `coverage` of its people."""
        rows = []
        for names, weights in self._districts():
            for contest in self.returns:
                if coverage := self._coverage(contest, weights):
                    votes = weights @ contest.votes
                    shares, won = votes / (weights @ contest.ballots), contest.winners(votes)
                    found = zip(contest.candidates, votes, shares, won, strict=True)
                    rows += [[*names, contest.name, *row, coverage] for row in found]
        columns = ["plan", "district", "contest", "candidate", "votes", "share", "won", "coverage"]
        return pd.DataFrame(rows, columns=columns)

    def _fortunes(
        self,
        places: Iterable[tuple[list[str], Floats | None]],
        keys: list[str],
        level: float | None,
    ) -> pd.DataFrame:
        """How each group's preferred candidates fare in places. No weights is everywhere."""
        wins: list[Row] = []
        shares: list[Row] = []
        every, groups = list(self._voting()), self.groups
        for names, given in places:
            weights = np.ones(len(self.people)) if given is None else given
            least, people = ASSUMED.least_coverage * (given is not None), weights @ self.people
            held = [own for own in every if self._coverage(own.contest, weights) >= least]
            won = [own.successes(given) for own in held]
            for group, name in enumerate(groups):
                if mine := [i for i, own in enumerate(held) if own.people[group] > 0]:
                    seats = sum(held[i].contest.seats for i in mine)
                    count = np.sum([won[i][group] for i in mine], axis=0)
                    row = [*names, name, people[group] / people.sum(), len(mine), seats]
                    wins.append(([*row, int(count[0])], count / seats))
                    needed = [self._even_share(held[i], group, weights) for i in mine]
                    shares.append(([], _with_median(np.median(needed, axis=0))))
        columns = [*keys, "group", "population_share", "contests", "seats", "wins"]
        table = self._table(wins, columns, "win_rate", level).drop(columns="sd")
        even = self._table(shares, [], "share", level).drop(columns="sd")
        return table.join(even.add_prefix("even_"))

    def performance(self, level: float | None = None) -> pd.DataFrame:
        """How often each group's preferred candidates win in each district, and its `even_share`:
        the share of the district's people at which its first choice would win half the contests.
        """
        return self._fortunes(self._districts(), ["plan", "district"], level)

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """One row for each group: how often it was cohesive, and how often its choice won."""
        first = self.preferred().drop_duplicates(["contest", "group"])
        each = first.assign(cohesive=first["cohesion"] >= self.settings.cohesion).groupby("group")
        table = self._fortunes([([], None)], [], level).rename(columns={"wins": "won"})
        return table.join(each.agg({"cohesive": "sum", "cohesion": "mean"}), on="group")

    def precincts(self, contest: str) -> pd.DataFrame:
        """Where a contest was held: ballots, then shares under `group` and `candidate`."""
        own = self.returns[self.contests.index(choose("result", "contest", contest, self.contests))]
        people, ballots = self.people[own.held], own.ballots[own.held, None]
        parts = {
            "ballots": pd.DataFrame(ballots, columns=[""]),
            "group": pd.DataFrame(people / people.sum(axis=1)[:, None], columns=self.groups),
            "candidate": pd.DataFrame(own.votes[own.held] / ballots, columns=own.candidates),
        }
        return pd.concat(parts, axis=1).set_axis(self.units["unit"][own.held].astype("str"))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "summary.csv": self.summary(),
            "turnout.csv": self.turnout(),
            "support.csv": self.support(),
            "preferred.csv": self.preferred(),
            "polarisation.csv": self.polarisation(),
            "even_chance.csv": self.even_chance(),
            "district_results.csv": self.district_results(),
            "performance.csv": self.performance(),
        }
        tables |= {"methods.csv": self.methods()} if self.settings.methods[1:] else {}
        return {name: table for name, table in tables.items() if len(table)}

    def _parts(self) -> dict[str, Any]:
        parts = parts_of("voters", self.voters)
        parts |= {name: getattr(self, name) for name in ("units", "people", "pieces", "compared")}
        facts = [(own.name, own.seats, own.abstain) for own in self.returns]
        parts["contests"] = pd.DataFrame(facts, columns=["name", "seats", "abstain"])
        for i, own in enumerate(self.returns):
            parts[f"contest{i}_candidates"] = pd.DataFrame({"name": own.candidates})
            parts |= {f"contest{i}_{name}": getattr(own, name) for name in _ARRAYS}
        return parts

    @classmethod
    def _from_parts(cls, counts: Draws, record: Record, parts: dict[str, Any]) -> Self:
        returns = [
            Contest(
                **facts,
                candidates=parts[f"contest{i}_candidates"]["name"].tolist(),
                **{name: parts[f"contest{i}_{name}"] for name in _ARRAYS},
            )
            for i, facts in enumerate(parts["contests"].to_dict("records"))
        ]
        rest = (parts[field.name] for field in fields(cls)[4:])
        return cls(counts, record, draws_from("voters", parts), returns, *rest)

    def __repr__(self) -> str:
        table = self.preferred()[
            ["contest", "group", "preferred", "cohesion", "lower", "upper", "won"]
        ]
        heading = f"Preferred candidates in {len(self.returns):,} contest(s):"
        return f"{heading}\n{table.round(3).to_string(index=False, max_rows=40)}"


def _with_median(values: Floats) -> Floats:
    """An even chance is the median of the draws, so that replaces the estimate."""
    return np.append(np.median(values[1:]), values[1:])
