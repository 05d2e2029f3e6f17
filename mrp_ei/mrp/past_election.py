"""What the last election says of each area: its shares, its turnout and who won."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.inputs.options import kinds_of
from mrp_ei.inputs.places import Results
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.patterns import contests
from mrp_ei.mrp.turnout import FEWEST_ABSENT
from poststrat import words
from poststrat.arrays import Bools, Floats, divide, sum_by

# A frame whose people are within this fraction of the past votes is a frame of voters.
ALL_VOTED = 0.15


def absent_options(options: Sequence[str], roles: Mapping[str, str]) -> Bools:
    """The non-voters who stayed away, rather than spoil a ballot."""
    voting = kinds_of(options, roles)[0].votes(options)
    spoilt: Bools = np.array([words.says(words.SPOILT, option) for option in options])
    return ~voting & ~spoilt


def _ballots(past: Results, options: Sequence[str], roles: Mapping[str, str]) -> pd.DataFrame:
    """Each area's votes, with the options that the survey lacks and without non-voters."""
    votes = pd.DataFrame(dict(zip(options, past.votes.T, strict=True)) | past.others)
    voting = kinds_of(votes.columns, roles)[0].votes(votes.columns)
    return votes.iloc[past.place, voting].mul(past.place >= 0, axis=0).reset_index(drop=True)


def holders_of(past: Results, options: Sequence[str], roles: Mapping[str, str]) -> list[str]:
    """Who won each area, or "" where there was no result."""
    votes = _ballots(past, options, roles)
    return [str(name) for name in votes.idxmax(axis=1).where(votes.any(axis=1), "")]


def _turnout(
    past: Results, options: Sequence[str], people: Floats, roles: Mapping[str, str]
) -> Floats | None:
    """Votes for each of the areas' `people`, unless the results or the frame cannot show them."""
    if not past.counted or past.level != "area":
        return None
    votes = _ballots(past, options, roles).sum(axis=1).to_numpy()
    contested = (votes > 0) & (people > 0) & past.by_area.any(axis=1)
    usual = votes[contested].sum() / people[contested].sum()
    return np.where(contested, divide(votes, people), usual) if abs(usual - 1) > ALL_VOTED else None


def with_non_voters(
    past: Results, options: Sequence[str], people: Floats, roles: Mapping[str, str]
) -> Results:
    """If the results lack the survey's one option for non-voters, it has the rest of the people."""
    absent, turnout = absent_options(options, roles), _turnout(past, options, people, roles)
    if absent.sum() != 1 or past.listed[absent].any() or turnout is None or turnout.mean() > 1:
        return past
    rest = sum_by(
        past.place.clip(0),
        people * (1 - turnout).clip(FEWEST_ABSENT) * (past.place >= 0),
        len(past.votes),
    )
    name = options[int(absent.argmax())]
    note = f"Past '{name}' is taken to be the frame's people less the votes in {past.source}."
    votes = np.where(absent, rest[:, None], past.votes)
    return replace(past, votes=votes, listed=past.listed | absent, notes=[*past.notes, note])


@dataclass(frozen=True, eq=False)
class PastElection:
    """`shares` (area, option) are the past ones, as far as they speak of the present options.

    The `absent` options are non-voters. If there are none, `turnout` may weigh each area's people.
    """

    shares: Floats
    absent: Bools
    turnout: Floats | None
    holders: Sequence[str]

    @classmethod
    def of(
        cls, past: Results, options: Sequence[str], people: Floats, roles: Mapping[str, str]
    ) -> "PastElection":
        kinds, shares = kinds_of(options, roles)[0], past.by_area
        # A catch-all holds different candidates each time, so only part of its share carries over.
        usual = divide(shares.sum(axis=0), (shares > 0).sum(axis=0))
        lasting = usual * divide(shares, usual) ** ASSUMED.catch_all_carry_over
        shares = np.where(np.isin(options, kinds.catch_all), lasting, shares)
        absent = absent_options(options, roles)
        turnout = None if absent.any() else _turnout(past, options, people, roles)
        return cls(shares, absent, turnout, holders_of(past, options, roles))

    @property
    def voting_shares(self) -> Floats:
        """Those that swing: the voters', unless the question is only whether people vote."""
        return self.shares * ~self.absent if (~self.absent).sum() > 1 else self.shares

    @cached_property
    def patterns(self) -> Floats:
        return contests(self.voting_shares)

    def parts(self) -> dict[str, Any]:
        parts = {
            "past": self.shares,
            "holders": pd.DataFrame({"option": self.holders}, dtype="str"),
        }
        return parts | ({} if self.turnout is None else {"past_turnout": self.turnout})

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], absent: Bools) -> "PastElection | None":
        """Earlier formats have no turnout and no holders, and zeros for no shares."""
        if "past" not in parts or not parts["past"].any():
            return None
        holders = list(parts["holders"]["option"]) if "holders" in parts else []
        return cls(parts["past"], absent, parts.get("past_turnout"), holders)
