"""A contest as tables of groups by choices, each of which `transfers` estimates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs.districts import ABSTAINED
from mrp_ei.rights import precincts
from mrp_ei.rights.contests import Contest
from mrp_ei.rights.population import Population
from mrp_ei.rxc import api, planning
from mrp_ei.specs.voting_rights import VotingRightsSpec
from poststrat import InputError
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
        units, people = pd.DataFrame({"unit": self.units}), self.people.round(DECIMALS)
        spec = api.of_counts(units, people, self.votes, self.groups, self.choices).replace(
            method=BOUNDS if method == EXTREME_CASES else method,
            abstain=self.contest.abstain,
            draws=given.draws,
            seed=given.seed,
            level=given.level,
        )
        try:
            own = {"context": given.context, "kind": "groups"} if method == DEFAULT else {}
            return api.prepare(spec.replace(**own))
        except InputError as error:
            source = f"contest '{self.contest.name}'"
            raise InputError(source, error.problem, error.remedy) from None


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
