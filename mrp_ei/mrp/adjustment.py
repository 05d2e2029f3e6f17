"""From a fitted model to an estimate: undo flattening, add unseen error, and calibrate."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inputs.targets import Results
from mrp_ei.mrp.calibration import Tabulated, calibrated, roughly_calibrated
from mrp_ei.mrp.shifting import NOBODY, coarse, responses, solve
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import stream
from poststrat.arrays import Bools, Floats, divide
from poststrat.ipf import fit_tables

# Sds, in log-odds between two even options' totals, of the survey error that all areas share and
# of each area's own. Near 50%, 0.1 is 2.5 points; polls' shared bias has been put at about 2.
SHARED_ERROR, AREA_ERROR = 0.1, 0.1
# Past results leave less for a survey to get wrong about one area.
AREA_ERROR_IF_ANCHORED = 0.06
# Small options are measured worse, for their size: errors grow as this power of 1 / share.
SMALLNESS = 0.25
# This much of an option's vote is drawn evenly from everywhere, besides all that it has gained.
EVEN_SHARE = 0.03
# Respondents are more alike than their areas, so surveys err by about this in the slope of
# present on past log shares. The true slope strays this far from swing's, and further for each
# log unit by which the option has grown or shrunk.
SURVEY_SLOPE_ERROR, SLOPE_SD, SLOPE_SD_PER_CHANGE = 0.15, 0.04, 0.25
# However small the survey's departures from swing, at least this much of them is believed.
LEAST_BELIEVED = 0.3


def swung(past: Floats, before: Floats, now: Floats) -> Floats:
    """Odds (area, option): an option that falls loses in proportion; one that grows gains evenly.

    `before` and `now` are the options' shares where they stood, and `past` is by area.
    """
    return np.asarray(past + np.maximum(now - before, 0) + EVEN_SHARE * now)


def smallness(share: Floats) -> Floats:
    return np.asarray((0.5 / share.clip(0.01, 0.5)) ** SMALLNESS)


def survey_error(shape: tuple[int, ...], local: float, seed: int, name: str) -> Floats:
    """Draws (area, option, draw), in opposite pairs so that they leave the means alone."""
    areas, options, draws = shape
    normals = stream(seed, "survey error", name).normal(size=(areas + 1, options, -(-draws // 2)))
    normals = np.concatenate([normals, -normals], axis=2)[..., :draws]
    return np.asarray(SHARED_ERROR * normals[:1] + local * normals[1:])


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`fixed` (area, option) are the model's offsets as fitted. `past` has the past shares of the
    options that are tied to them, and otherwise zeros. `error` multiplies the unseen error.
    """

    fixed: Floats
    past: Floats
    reported: Bools
    error: float
    seed: int

    def apply(self, model: CellModel, known: Results | None) -> Tabulated:
        shifts: Floats = np.zeros(model.offsets.shape)
        model = model.with_offsets(self.fixed[..., None] + shifts)
        anchored = self.past.any()
        small = coarse(model)
        if anchored and len(self.past) > 2:
            if known and known.level != "area":
                shifts = roughly_calibrated(small, known)
            shifts += self._unflattening(small.shifted(shifts))
        local = AREA_ERROR_IF_ANCHORED if anchored or model.given else AREA_ERROR
        sizes = self.error * _logits_per_error(small.shifted(shifts).take(slice(1)))
        shifts += sizes[:, None] * survey_error(shifts.shape, local, self.seed, model.name)
        model = model.shifted(shifts)
        return calibrated(model, known) if known else Tabulated.of(model)

    def _unflattening(self, model: CellModel) -> Floats:
        """Shifts that keep only as much of the departure from swing as a survey can vouch for."""
        people = model.by_area()
        votes = people[:, self.reported] + NOBODY**2
        turnout = votes.sum(axis=1, keepdims=True)
        shares, mean = votes / turnout, (votes / turnout).mean(axis=2)
        past = self.past[:, self.reported]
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
        slope_sd = (SLOPE_SD + SLOPE_SD_PER_CHANGE * np.abs(np.log(growth)))[:, None]
        trust = slope_sd**2 / (slope_sd**2 + SURVEY_SLOPE_ERROR**2)
        normals = stream(self.seed, "slope").standard_normal(slope.shape)
        doubt = slope_sd * np.sqrt(1 - trust) * (normals - normals.mean(axis=1, keepdims=True))
        # Log shares move by (1 - share) of the log-odds.
        noise = np.square(AREA_ERROR_IF_ANCHORED * smallness(now) * (1 - now))
        seen = (weight * np.square(rest).mean(axis=2)).sum(axis=0)
        believed = (1 - divide(noise, seen)).clip(LEAST_BELIEVED, 1)[:, None]
        change = ((trust - 1) * slope + self.error * doubt) * strength + (believed - 1) * rest.mean(
            axis=2, keepdims=True
        )
        wanted = people.copy()
        raked = fit_tables(votes * np.exp(change), turnout[:, 0], votes.sum(axis=0), 1e-6)[0]
        wanted[:, self.reported] = raked
        return solve(model, np.arange(len(people)), wanted * (people > NOBODY), 0 * people, 1e-3)


def _logits_per_error(model: CellModel) -> Floats:
    """Each option's logit shift for one unit of error. Set minds need more to move their total."""
    people = model.by_area()[..., 0]
    shares = divide(people, people.sum(axis=1, keepdims=True))
    usual = divide((people * shares).sum(axis=0), people.sum(axis=0))
    return np.asarray(smallness(usual) / responses(model).clip(0.2, 1) / np.sqrt(2))
