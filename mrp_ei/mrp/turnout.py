"""Each area's voters, as a fraction of its people: as last time, give or take, or as counted."""

import numpy as np

from mrp_ei.inputs.places import Results
from mrp_ei.mrp.aims import raked
from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import paired_normals
from poststrat.arrays import Floats, divide, empty_draws, sum_by

# Votes further than this from those expected, in logs, count some other set of people.
MOST_TURNOUT_CHANGE = 0.5
FEWEST_ABSENT = 0.02


def turnout_changes(
    patterns: Floats, votes: Floats, gap: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The mean (area) and loadings (area, pattern) of the change in log turnout.

    The estimate's `votes` (area, option) miss each option's national total by a log `gap`, which
    is survey error of this `variance`, or else turnout. That matters most to a regional party.
    """
    loadings = ASSUMED.turnout_error * patterns
    weights = divide(votes, votes.sum(axis=0)) - votes.sum(axis=1)[:, None] / votes.sum()
    effect = weights.T @ loadings / np.sqrt(variance)[:, None]
    covariance = np.linalg.inv(np.eye(patterns.shape[1]) + effect.T @ effect)
    mean = covariance @ effect.T @ (gap / np.sqrt(variance))
    return loadings @ mean, loadings @ np.linalg.cholesky(covariance)


def turnout_draws(
    past: Floats, mean: Floats, loadings: Floats, model: CellModel, seed: int
) -> Floats:
    """(area, draw), each with as many voters in all as in the `past`."""
    found, people = empty_draws((len(past), model.draws)), model.frame.counts.sum(axis=1)
    for batch in model.batches():
        change = loadings @ paired_normals(loadings.shape[1:], batch, seed, "turnout")
        own = past[:, None] * np.exp(mean[:, None] + change)
        found[:, batch] = own * (people @ past) / (people @ own)
    return found


def matched_turnout(turnout: Floats, people: Floats, results: Results) -> Floats:
    """`turnout` (area, draw) with each place's counted votes, if they can be the frame's.

    It is a logit shift: when fewer vote, turnout falls furthest where it was low.
    """
    if not (results.counted and results.listed.all()) or results.sd.any():
        return turnout
    inside, rate = (results.place >= 0) & (people > 0), turnout.mean(axis=1, dtype=float)
    place, rate = results.place[inside], rate[inside]
    sides = people[inside, None] * np.column_stack([rate, (1 - rate).clip(FEWEST_ABSENT)])
    before, votes = sum_by(place, sides, len(results.places)), results.votes.sum(axis=1)
    votes = votes * before.any(axis=1)
    if abs(np.log(ratio := votes.sum() / before[:, 0].sum())) > MOST_TURNOUT_CHANGE:
        votes = votes / ratio
    rest = np.maximum(before.sum(axis=1) - votes, FEWEST_ABSENT * votes)
    wanted = np.column_stack([votes, rest]) * divide(before.sum(axis=1), votes + rest)[:, None]
    shifted = raked(sides[:, None, :, None], place, wanted[..., None])[:, 0, 0]
    voters = turnout[inside] * (shifted / rate[:, None]).astype(turnout.dtype)
    voters *= divide(votes[:, None], sum_by(place, voters, len(votes))).astype(turnout.dtype)[place]
    matched = turnout.copy()
    matched[inside] = voters / people[inside, None]
    return matched
