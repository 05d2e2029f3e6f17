"""Unflattening: each draw is compared with a swing from the past result."""

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.coarse import NOBODY, solve
from mrp_ei.mrp.survey_error import smallness
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import stream
from poststrat.arrays import Bools, Floats, divide
from poststrat.ipf import fit_tables


def swung(past: Floats, before: Floats, now: Floats) -> Floats:
    """Odds (area, option): an option that falls loses in proportion; one that grows gains evenly.

    `before` and `now` are the options' shares where they stood, and `past` is by area.
    """
    return np.asarray(past + np.maximum(now - before, 0) + ASSUMED.even_share * now)


def unflattening(
    model: CellModel, past: Floats, reported: Bools, error: float, seed: int
) -> Floats:
    """Shifts that keep only as much of the departure from swing as a survey can vouch for."""
    people = model.by_area()
    votes = people[:, reported] + NOBODY**2
    turnout = votes.sum(axis=1, keepdims=True)
    shares, mean = votes / turnout, (votes / turnout).mean(axis=2)
    past = past[:, reported]
    past = divide(past, past.sum(axis=1, keepdims=True))
    tied = (past > 0) & (mean > NOBODY)
    weight = turnout.mean(axis=2) * tied
    weight = divide(weight, weight.sum(axis=0))
    before, now = (weight * past).sum(axis=0), (weight * mean).sum(axis=0)
    growth = divide(now, before, 1.0)
    odds = swung(past, before, now)
    odds = np.where(tied, odds * divide(now, (weight * odds).sum(axis=0)), mean)
    swing = fit_tables(odds[..., None], turnout[:, 0], votes.sum(axis=0), 1e-6)[0]
    swing = np.maximum(divide(swing, turnout), NOBODY**3)

    def centred(values: Floats) -> Floats:
        return np.asarray((values - np.einsum("ao,aod->od", weight, values)) * tied[..., None])

    strength = centred(np.log(swing.mean(axis=2, keepdims=True)))
    apart = centred(np.log(shares / swing))
    slope = divide(
        np.einsum("ao,aod->od", weight, apart * strength),
        (weight[..., None] * strength**2).sum(axis=0),
    )
    rest = apart - slope * strength
    slope_sd = (
        ASSUMED.swing_slope_sd + ASSUMED.swing_slope_sd_per_change * np.abs(np.log(growth))
    )[:, None]
    trust = slope_sd**2 / (slope_sd**2 + ASSUMED.survey_slope_error**2)
    normals = stream(seed, "slope").standard_normal(slope.shape)
    doubt = slope_sd * np.sqrt(1 - trust) * (normals - normals.mean(axis=1, keepdims=True))
    # Log shares move by (1 - share) of the log-odds.
    noise = np.square(ASSUMED.area_error_if_anchored * smallness(now) * (1 - now))
    seen = (weight * np.square(rest).mean(axis=2)).sum(axis=0)
    believed = (1 - divide(noise, seen)).clip(ASSUMED.least_believed, 1)[:, None]
    change = ((trust - 1) * slope + error * doubt) * strength + (believed - 1) * rest.mean(
        axis=2, keepdims=True
    )
    wanted = people.copy()
    raked = fit_tables(votes * np.exp(change), turnout[:, 0], votes.sum(axis=0), 1e-6)[0]
    wanted[:, reported] = raked
    return solve(model, np.arange(len(people)), wanted * (people > NOBODY), 0 * people, 1e-3)
