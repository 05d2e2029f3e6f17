"""A contest as tables of groups by choices, each of which `transfers` estimates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import ABSTAINED
from mrp_ei.results.transfers import Transfers
from mrp_ei.rights import precincts
from mrp_ei.rights.contests import Contest
from mrp_ei.rights.population import Population
from mrp_ei.rxc import api, planning
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.specs.voting_rights import VotingRightsSpec
from poststrat import InputError, labels
from poststrat.arrays import Floats

DEFAULT, BOUNDS, EXTREME_CASES = "auto", "bounds", "extreme-cases"
# Sums of probabilities can be too small for their logs to be of any use.
DECIMALS = 6
UNMARKED = "Did not mark the candidate"


@dataclass(frozen=True, eq=False)
class Question:
    """`people` (precinct, group) and `votes` (precinct, choice), where the contest was held."""

    contest: Contest
    units: list[str]
    groups: list[str]
    choices: list[str]
    people: Floats
    votes: Floats

    @property
    def columns(self) -> list[str]:
        return [*self.choices, ABSTAINED] if self.contest.abstain else self.choices

    def moved(self, errors: Floats) -> "Question":
        """With `errors` (any precinct, group) added to its people."""
        people = np.maximum(self.people + errors[self.contest.held], 0.01 * self.people)
        return replace(self, people=people)

    def prepared(self, method: str, given: VotingRightsSpec) -> planning.Prepared:
        before, after = (
            pd.DataFrame(counts, columns=names).assign(unit=self.units)
            for counts, names in (
                (self.people.round(DECIMALS), self.groups),
                (self.votes, self.choices),
            )
        )
        spec = TransfersSpec.parse(
            before=before,
            after=after,
            from_columns=self.groups,
            to_columns=self.choices,
            method=BOUNDS if method == EXTREME_CASES else method,
            abstain=self.contest.abstain,
            unequal="scale",
            draws=given.draws,
            seed=given.seed,
            level=given.level,
        )
        try:
            return api.prepare(
                spec.replace(context=given.context, kind="groups") if method == DEFAULT else spec
            )
        except InputError as error:
            source = f"contest '{self.contest.name}'"
            raise InputError(source, error.problem, error.remedy) from None

    def cells(self, flows: Transfers) -> tuple[Floats, Floats]:
        """The estimate (group, column), and its draws (group, column, draw)."""
        counts = flows.counts
        places = (
            labels.locate_rows(pd.Categorical(counts.labels["from"]), self.groups),
            labels.locate_rows(pd.Categorical(counts.labels["to"]), self.columns),
        )
        point = np.zeros((len(self.groups), len(self.columns)))
        values = np.zeros((*point.shape, counts.values.shape[1]))
        point[places], values[places] = counts.point, counts.values
        return point, values


def questions(contest: Contest, population: Population) -> list[Question]:
    """With several seats a ballot can name any candidate or not, so each has a table."""
    held = contest.held
    units = np.array(precincts.names(population.places))[held].tolist()
    votes, ballots = contest.votes[held], contest.ballots[held]
    whole = Question(
        contest, units, population.groups, contest.candidates, population.people[held], votes
    )
    if contest.seats == 1:
        return [whole]
    return [
        replace(whole, choices=[name, UNMARKED], votes=np.column_stack([own, ballots - own]))
        for name, own in zip(contest.candidates, votes.T, strict=True)
    ]
