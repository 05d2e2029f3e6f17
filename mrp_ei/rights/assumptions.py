"""Every number that moves a voting-rights analysis, besides those of the transfer model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    # Lists of voters and counts of votes differ by a few percent. Below this ratio of votes to
    # people, the groups are taken to include people who did not vote.
    least_turnout_of_voters: float = 0.9
    # Contests were on one ballot if precincts' log-odds of turnout differ between them with a
    # smaller sd than this, once their groups are allowed for.
    same_ballot_sd: float = 0.1
    # The Census Bureau's margins of error are 90% intervals: this many sds.
    sds_in_margin: float = 1.645
    # Uncertain counts of groups are moved, and the contest refitted, in this many mirrored pairs.
    refit_pairs: int = 4
    # A contest says how a district performs only if it was held among this much of its people.
    least_coverage: float = 0.9


ASSUMED = Assumptions()
