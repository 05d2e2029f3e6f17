"""Shift each draw's logits until the frame adds up to known results."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inputs.targets import Results
from mrp_ei.mrp.coarse import NOBODY, coarse, solve
from mrp_ei.results.cells import CellModel
from poststrat import InputError
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.ipf import fit_tables

# Shifts are found on a coarse model, and corrected until no share of the frame itself misses by
# more than this. Raking removes what is left from the areas' tables.
TOLERANCE, TOLERANCE_IF_LARGE = 1e-8, 5e-4
# Areas × cell types × options × draws that take about a second.
LARGE = 2e9
MOST_CORRECTIONS = 40
# The coarse model is off by much the same in every draw, so a few show by how much.
PILOT_DRAWS = 20


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A model, and its people (area, given option, option, draw)."""

    model: CellModel
    people: Floats

    @classmethod
    def of(cls, model: CellModel) -> "Tabulated":
        areas, cells = model.frame.counts.shape
        return cls(model, model.sums(np.arange(areas), np.zeros(cells, dtype=int), True)[:, 0])


def _targets(before: Floats, results: Results, options: list[str]) -> Floats:
    """People (place, option, draw). Options and places with no result stay as they were."""
    listed, shares = results.listed[:, None], results.shares[..., None]
    known = np.isin(np.arange(len(shares)), results.place)[:, None, None]
    for place, option in np.argwhere((shares * before.sum(axis=1, keepdims=True) > 0)[..., 0]):
        if before[place, option].max() < NOBODY * before[place].sum(axis=0).max() * 1e-6:
            where = results.places[place]
            problem = f"'{options[option]}' has votes in '{where}', but is on no ballot there"
            raise InputError(
                results.source, problem, "Correct the results, or the options standing."
            )
    if results.whole is not None:
        among = before * results.whole[:, None]
        whole, rest = among.sum(axis=1, keepdims=True), among * ~listed
        left = whole * (1 - shares.sum(axis=1, keepdims=True))
        wanted = before - among + shares * whole + rest * divide(left, rest.sum(1, keepdims=True))
    else:
        wanted = np.where(listed, shares * (before * listed).sum(axis=1, keepdims=True), before)
    return np.where(known, wanted, before)


def _aims(model: CellModel, results: Results) -> tuple[Ints, Floats, Floats]:
    """Each area's place, the places' targets, and shifts that close the options with no votes.

    The last place holds the areas that have no result.
    """
    place = results.place % (len(results.places) + 1)
    before = sum_by(place, model.by_area(), len(results.places) + 1)
    wanted = np.concatenate([_targets(before[:-1], results, model.options), before[-1:]])
    wanted *= wanted > 1e-15 * wanted.sum(axis=1, keepdims=True)
    return place, wanted, OFF_BALLOT * (wanted == 0) * wanted.any(axis=1, keepdims=True)


def roughly_calibrated(model: CellModel, results: Results) -> Floats:
    """Shifts (area, option, draw) that bring a coarse model near the results."""
    place, wanted, shifts = _aims(model, results)
    return np.asarray(solve(model, place, wanted, shifts, 1e-3)[place])


def calibrated(model: CellModel, results: Results, *, closely: bool = False) -> Tabulated:
    """The model with one shift for each place, option and draw."""
    small, work = coarse(model), len(model.person) * model.offsets.size
    tolerance = TOLERANCE_IF_LARGE / (10 if closely else 1) if work > LARGE else TOLERANCE
    # What the results leave open must come from the frame itself, and not from the stand-in.
    whole = results.listed.all() and (results.place >= 0).all()
    place, wanted, shifts = _aims(small if whole else model, results)

    def ratio(people: Floats, draws: slice) -> Floats:
        found = sum_by(place, people, len(wanted))
        return divide(wanted[..., draws], found * (wanted[..., draws] > 0), 1.0)

    few = slice(PILOT_DRAWS)
    pilot = solve(small.take(few), place, wanted[..., few], shifts[..., few], tolerance / 4)
    off = ratio(model.take(few).shifted(pilot[place]).by_area(), few)
    aim = wanted * off.mean(axis=2, keepdims=True)
    shifts = shifts + (pilot - shifts[..., few]).mean(axis=2, keepdims=True)
    share = divide(wanted, wanted.sum(axis=1, keepdims=True))
    for _ in range(MOST_CORRECTIONS):
        shifts = solve(small, place, aim, shifts, tolerance / 4)
        exact = Tabulated.of(model.shifted(shifts[place]))
        off = ratio(exact.people.sum(axis=1), slice(None))
        if np.abs(share * (off - 1)).max() < tolerance:
            return Tabulated(exact.model, _raked(exact.people, place, wanted))
        aim = aim * off
        del exact
    raise ConvergenceError("The estimates could not be shifted to the results.")


def _raked(people: Floats, place: Ints, wanted: Floats) -> Floats:
    """Meet each place's totals exactly, and keep each area's people by given option."""
    for own in np.unique(place):
        inside = place == own
        seeds = people[inside].reshape(-1, *people.shape[2:])
        tables = fit_tables(seeds, seeds.sum(axis=1), wanted[own], 1e-10)[0]
        people[inside] = tables.reshape(-1, *people.shape[1:])
    return people
