"""Unflattening: the survey's map is compared with a swing from the past result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.coarse import NOBODY, responses, solve
from mrp_ei.mrp.survey_error import smallness
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import paired_normals
from poststrat.arrays import Bools, Floats, divide
from poststrat.shifting import raked_to

REWEIGHTINGS = 20


def swung(past: Floats, before: Floats, now: Floats) -> Floats:
    """Odds (area, option): an option that falls loses in proportion; one that grows gains where
    the others lose.

    `before` and `now` are the options' shares where they stood, and `past` is by area.
    """
    lost = (past * divide(before - now, before).clip(0)).sum(axis=1, keepdims=True)
    lost = divide(lost, divide((lost * (past > 0)).sum(axis=0), (past > 0).sum(axis=0)), 1.0)
    spread = divide(past, before) ** ASSUMED.gain_power * lost**ASSUMED.gain_from_losses
    gain = np.maximum(now - before, 0) * spread
    return np.asarray(past + gain + ASSUMED.even_share * now)


def _raked(seeds: Floats, like: Floats) -> Floats:
    """`seeds` (area, option) with the totals of `like`."""
    return raked_to(seeds, like.sum(axis=1), like.sum(axis=0), 1e-6)


@dataclass(frozen=True, eq=False)
class Swing:
    """The past result, swung to the totals of the estimate's `votes` (area, option).

    Options are `tied` where they stood both times, and there each area has a `weight`. `before`
    and `now` are their mean shares in those areas.
    """

    votes: Floats
    shares: Floats
    tied: Bools
    weight: Floats
    before: Floats
    now: Floats

    @classmethod
    def to(cls, people: Floats, past: Floats) -> "Swing":
        """Only options with a `past` share somewhere take part."""
        votes = (people + NOBODY**2) * past.any(axis=0)
        size = votes.sum(axis=1, keepdims=True)
        mean, past = votes / size, divide(past, past.sum(axis=1, keepdims=True))
        tied = (past > 0) & (mean > NOBODY)
        weight = divide(size * tied, (size * tied).sum(axis=0))
        before, now = (weight * past).sum(axis=0), (weight * mean).sum(axis=0)
        odds = swung(past, before, now)
        odds = np.where(tied, odds * divide(now, (weight * odds).sum(axis=0)), mean)
        shares = np.maximum(_raked(odds, votes) / size, NOBODY**3)
        return cls(votes, shares, tied, weight, before, now)

    @property
    def growth(self) -> Floats:
        return np.log(divide(self.now, self.before, 1.0))

    @property
    def slope_sd(self) -> Floats:
        """How far each option's true slope may stray from swing's."""
        return ASSUMED.swing_slope_sd + ASSUMED.swing_slope_sd_per_change * np.abs(self.growth)

    @property
    def strength(self) -> Floats:
        return self._centred(np.log(self.shares))

    def _centred(self, values: Floats) -> Floats:
        return np.asarray((values - (self.weight * values).sum(axis=0)) * self.tied)

    def slopes(self, people: Floats) -> Floats:
        """(option, draw): how much more than swing's the log shares of `people` follow strength."""
        votes = people * self.tied.any(axis=0, keepdims=True).T + NOBODY**2
        logs, along = np.log(votes / votes.sum(axis=1, keepdims=True)), self.weight * self.strength
        spread = (along * self.strength).sum(axis=0)[:, None]
        return divide(np.einsum("ao,aod->od", along, logs), spread * (spread > NOBODY), 1.0) - 1

    @property
    def slope(self) -> Floats:
        return self.slopes(self.votes[..., None])[:, 0]

    def flatness(self, sampling: Floats) -> float:
        """The part of their strongholds that a survey takes from all options alike.

        `sampling` is the variance of each option's slope.
        """
        variance = self.slope_sd**2 + ASSUMED.survey_slope_error**2 + sampling
        slope, used, common = self.slope, self.strength.any(axis=0), 0.0
        # Student's t, since one option's map may really have changed.
        for _ in range(REWEIGHTINGS):
            tail = ASSUMED.slope_degrees
            precision = used * (tail + 1) / (tail * variance + (slope + common) ** 2)
            doubt = 1 / (precision.sum() + ASSUMED.flatness_sd**-2)
            common = max(-float(precision @ slope * doubt), 0.0)
        # What chance could explain is hardly counted.
        return float(common**3 / (common**2 + doubt))


def unflattening(
    model: CellModel, centre: CellModel, swing: Swing, sampling: Floats, error: float, seed: int
) -> tuple[Floats, Callable[[slice], Floats]]:
    """Shifts that keep only as much of the departure from swing as the survey can vouch for.

    The first are for the `model`'s `centre`; the second add doubt about each draw's slopes.
    """
    flatness, slope, strength = swing.flatness(sampling), swing.slope, swing.strength
    misleads = ASSUMED.survey_slope_error**2 + (ASSUMED.slope_error_per_flatness * flatness) ** 2
    # The true slopes have a heavy tail: one far beyond the survey's error is mostly real.
    real = np.maximum(
        swing.slope_sd**2, (slope + flatness) ** 2 - ASSUMED.plain_slope * (misleads + sampling)
    )
    trust = real / (real + misleads + sampling)
    shares = swing.votes / swing.votes.sum(axis=1, keepdims=True)
    rest = swing._centred(np.log(np.maximum(shares, NOBODY**3) / swing.shares)) - slope * strength
    # Log shares move by (1 - share) of the log-odds.
    noise = np.hypot(ASSUMED.local_bias, ASSUMED.local_bias_per_flatness * flatness)
    noise = np.square(noise * smallness(swing.now) * (1 - swing.now))
    believed = 1 - divide(noise, (swing.weight * rest**2).sum(axis=0))
    change = (trust * (slope + flatness) - slope) * strength
    change += (believed.clip(ASSUMED.least_believed, 1) - 1) * rest
    people = centre.by_area()[..., 0]
    wanted = np.where(swing.votes > 0, _raked(swing.votes * np.exp(change), swing.votes), people)
    wanted = (wanted * (people > NOBODY))[..., None]
    shifts = solve(centre, np.arange(len(people)), wanted, 0 * wanted, 1e-4)
    per_slope = strength / responses(centre).clip(0.2, 1)

    def doubts(draws: slice) -> Floats:
        normals = paired_normals(slope.shape, draws, seed, "slope")
        doubt = error * np.sqrt(real * (1 - trust))[:, None] * normals
        # The doubt takes the place of each draw's own error in the slopes.
        own = swing.slopes(model.take(draws).by_area()) - slope[:, None]
        return np.asarray(per_slope[..., None] * (doubt - min(error, 1) * own))

    return shifts, doubts
