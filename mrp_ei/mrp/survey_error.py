"""The error that a survey cannot see in itself, and the bias that its inputs reveal."""

import numpy as np

from mrp_ei.mrp.assumptions import ASSUMED
from mrp_ei.mrp.coarse import responses
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import paired_normals
from poststrat.arrays import Bools, Floats, divide, normalised


def smallness(share: Floats) -> Floats:
    return np.asarray((0.5 / share.clip(0.01, 0.5)) ** ASSUMED.smallness)


def logits_per_error(centre: CellModel) -> tuple[Floats, Floats]:
    """The logit shift for one unit of error, at each option's usual share and at each area's.

    Set minds need more to move their total.
    """
    people = centre.by_area()[..., 0]
    shares = normalised(people)
    usual = divide((people * shares).sum(axis=0), people.sum(axis=0))
    unit = 1 / responses(centre).clip(0.2, 1) / np.sqrt(2)
    return unit * smallness(usual), unit * smallness(shares)


def area_errors(centre: CellModel) -> Floats:
    """Each option's error by area, without past results. It is less where areas hardly differ."""
    people = centre.by_area()[..., 0]
    shares = normalised(people)[people.any(axis=1)]
    usual = shares.mean(axis=0)
    wanted = ASSUMED.area_error_per_spread * divide(shares.std(axis=0), usual * (1 - usual))
    return np.asarray(wanted.clip(ASSUMED.area_error_if_anchored, ASSUMED.area_error))


def unseen_errors(
    shared: Floats, local: Floats, patterns: Floats, draws: slice, seed: int, name: str
) -> Floats:
    """Draws (area, option, draw), from `shared` (option) and `local` (area, option) sds.

    Part of the local error follows the `patterns` (area, pattern), so that like areas err alike.
    """
    (areas, count), options = patterns.shape, len(shared)
    normals = paired_normals((1 + areas + count, options), draws, seed, "survey error", name)
    alike = ASSUMED.alike_error * bool(count)
    errors = np.sqrt(1 - alike) * normals[1 : 1 + areas]
    errors += np.sqrt(alike) * np.tensordot(patterns, normals[1 + areas :], 1)
    return np.asarray(shared[:, None] * normals[:1] + local[..., None] * errors)


def _share_of_bias(change: Floats, bias: Floats, usual: Floats) -> Floats:
    """The part of an apparent change to put down to bias. A large one is mostly real."""
    return divide(bias**2, np.maximum(bias**2 + usual**2, change**2))


def turnout_bias(people: Floats, past: Floats, absent: Bools) -> tuple[float, float]:
    """The survey's excess of non-voters over last time that is bias, in log-odds, and its sd.

    `people` and `past` are by option. Turnout changes little, so a large gap is mostly bias.
    """
    now, before = (np.log(own[absent].sum() / own[~absent].sum()) for own in (people, past))
    share = 1 - ASSUMED.turnout_change**2 / max((now - before) ** 2, ASSUMED.turnout_change**2)
    return float(share * (now - before)), float(ASSUMED.turnout_change * np.sqrt(share))


def revealed_bias(growth: Floats, now: Floats, size: float) -> tuple[Floats, Floats]:
    """The part of each option's log `growth` that is bias, and the sd that is left of the bias.

    `size` is the sd of the bias, as far as the survey's faults reveal it, and `now` the shares.
    """
    unit, change = smallness(now) / np.sqrt(2), growth - divide(now @ growth, now.sum())
    share = _share_of_bias(change, size * unit, ASSUMED.national_change * unit) * (now > 0)
    return share * change, size * np.sqrt(1 - share)
