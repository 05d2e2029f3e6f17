"""What groups prefer, and how their preferred candidates fare in a place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mrp_ei.rights.contests import Contest
from poststrat.arrays import Floats, Ints, divide


@dataclass(frozen=True, eq=False)
class Voting:
    """One contest's `votes` (group, candidate, draw), `ballots` (group, draw) and `people`.

    The first "draw" of each is the estimate, so that one calculation serves both. If `averaged`,
    support is the mean of its draws: a ratio of means would heed only draws of high turnout.
    """

    contest: Contest
    votes: Floats
    ballots: Floats
    people: Floats
    averaged: bool

    @property
    def present(self) -> Ints:
        """The groups that live where it was held."""
        return np.flatnonzero(self.people > 0)

    @cached_property
    def support(self) -> Floats:
        support = divide(self.votes, self.ballots[:, None])
        if self.averaged:
            support[..., 0] = support[..., 1:].mean(axis=2)
        return support

    @cached_property
    def preferred(self) -> Ints:
        """(group, seat, draw): each group's candidates, in its order."""
        return np.stack([self.contest.leaders(own) for own in self.support])

    def successes(self, weights: Floats | None) -> Floats:
        """(group, draw): how many of its preferred candidates win, in these precincts or in all."""
        votes = self.contest.totals if weights is None else weights @ self.contest.votes
        return np.asarray(self.contest.winners(votes)[self.preferred].sum(axis=1), dtype=float)

    def even_share(self, group: int, share: float, votes: Floats) -> Floats:
        """Draws of the group's share of the people at which its first choice just wins.

        The place now has `share`, and `votes` (candidate) for each of its people. Members of the
        group replace others, and both turn out and vote as they do overall.
        """
        rest = self.people.sum() - self.people[group]
        others = divide(self.votes.sum(axis=0) - self.votes[group], np.asarray(rest))
        gain = self.votes[group] / self.people[group] - others
        first, draws = self.preferred[group, 0], np.arange(gain.shape[1])
        lead, slope = votes[first] - votes[:, None], gain[first, draws] - gain
        never = np.where(lead > 0, 0.0, 1.0)
        needed = np.where(slope > 0, share - divide(lead, slope), never).clip(0, 1)
        needed[first, draws], needed[~self.contest.electable] = 0, 0
        # It may lose to one fewer rivals than there are seats.
        return np.asarray(np.sort(needed, axis=0)[-self.contest.seats])
