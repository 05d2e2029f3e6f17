"""Shift each draw's logits until the frame adds up to known results."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inputs.results import Results
from mrp_ei.results.cells import CellModel
from poststrat import Frame, InputError
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.ipf import fit_tables
from poststrat.labels import distinct_rows

# Shifts are found on about this many clusters of cell types, then corrected on the frame itself.
CLUSTERS = 32
# The largest relative miss to accept. Raking removes what is left from the areas' tables.
TOLERANCE, TOLERANCE_IF_LARGE = 1e-7, 2e-3
# Areas × cell types × options × draws that take about a second.
LARGE = 2e9
MOST_STEPS, MOST_CORRECTIONS = 200, 20
NOBODY = 1e-9


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A model, and its people (area, given option, option, draw)."""

    model: CellModel
    people: Floats

    @classmethod
    def of(cls, model: CellModel) -> "Tabulated":
        areas, cells = model.frame.counts.shape
        return cls(model, model.sums(np.arange(areas), np.zeros(cells, dtype=int), True)[:, 0])


def coarse(model: CellModel) -> CellModel:
    """A quick stand-in, in which cell types with like logits are one."""
    frame, models = model.frame, [model, *filter(None, [model.given])]
    cells, weight = len(frame.cells), frame.counts.sum(axis=0) + NOBODY
    strata = pd.DataFrame(np.hstack([m.stratum.reshape(cells, -1) for m in models])).rename(
        columns=str
    )
    cluster = distinct_rows(strata, list(strata.columns))[0]
    logits = [(m.person_design @ m.coefficients.mean(axis=2))[m.person] for m in models]
    features = np.hstack([own.reshape(cells, -1, own.shape[1]).mean(axis=1) for own in logits])
    while (count := cluster.max() + 1) < CLUSTERS:
        # Halve every cluster along the logit in which it varies most.
        size = np.bincount(cluster, weight)[:, None]
        apart = features - (sum_by(cluster, weight[:, None] * features, count) / size)[cluster]
        widest = sum_by(cluster, weight[:, None] * apart**2, count).argmax(axis=1)
        above = apart[np.arange(cells), widest[cluster]] > 1e-9
        cluster = np.unique(2 * cluster + above, return_inverse=True)[1]
        if cluster.max() + 1 == count:
            break
    count, example = cluster.max() + 1, np.unique(cluster, return_index=True)[1]
    people = np.ascontiguousarray(sum_by(cluster, frame.counts.T, count).T)
    small = Frame(frame.areas, pd.DataFrame(index=range(count)), people)
    mean = sparse.csr_array(
        (weight / np.bincount(cluster, weight)[cluster], (cluster, range(cells)))
    )

    def merged(own: CellModel) -> CellModel:
        splits = len(own.person) // cells
        design = sparse.kron(mean, sparse.eye_array(splits)) @ own.person_design[own.person]
        return replace(
            own,
            frame=small,
            person=np.arange(count * splits),
            stratum=own.stratum.reshape(cells, -1)[example].ravel(),
            person_design=sparse.csr_array(design),
            given=own.given and merged(own.given),
        )

    return merged(model)


def responses(model: CellModel, place: Ints, places: int) -> Floats:
    """How the log of each option's people moves with each option's shift (place, option, shift)."""
    options, nudge = len(model.options), 1e-4
    copies = model.take(np.zeros(options + 1, dtype=int))
    people = copies.shifted(nudge * np.eye(options, options + 1, 1)).by_area()
    logs = np.log(sum_by(place, people, places) + NOBODY)
    return np.asarray((logs[..., 1:] - logs[..., :1]) / nudge)


def solve(model: CellModel, place: Ints, wanted: Floats, shifts: Floats, aim: float) -> Floats:
    """Shifts (place, option, draw) at which the model's people are in the `wanted` proportions.

    One draw's Jacobian serves all the draws.
    """
    length, last = np.ones(wanted[:, :1].shape), np.inf
    share = divide(wanted, wanted.sum(axis=1, keepdims=True))
    for _ in range(MOST_STEPS):
        moved = model.shifted(shifts[place])
        found = sum_by(place, moved.by_area(), len(wanted))
        found = divide(found, found.sum(axis=1, keepdims=True))
        miss = np.log(divide(share, found * (share > 0), 1.0))
        if (worst := np.abs(miss).max(axis=1, keepdims=True)).max() < aim:
            return shifts
        length = np.where(worst > last, length / 2, 1.3 * length).clip(0.05, 1)
        jacobian = responses(moved, place, len(wanted)) * (share[..., :1] > 0)
        step, last = np.linalg.pinv(jacobian, 1e-3) @ miss, worst
        shifts = shifts + length * step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / 2, 1)
    raise ConvergenceError("The estimates could not be shifted to the results.")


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
    if results.of_everyone:
        whole, rest = before.sum(axis=1, keepdims=True), before * ~listed
        left = whole * (1 - shares.sum(axis=1, keepdims=True))
        wanted = shares * whole + rest * divide(left, rest.sum(axis=1, keepdims=True))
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
    """Shifts (area, option, draw) that bring a coarse model within 1% of the results."""
    place, wanted, shifts = _aims(model, results)
    return np.asarray(solve(model, place, wanted, shifts, 0.01)[place])


def calibrated(model: CellModel, results: Results) -> Tabulated:
    """The model with one shift for each place, option and draw."""
    small, work = coarse(model), len(model.person) * model.offsets.size
    tolerance = TOLERANCE_IF_LARGE if work > LARGE else TOLERANCE
    # What the results leave open must come from the frame itself, and not from the stand-in.
    whole = results.listed.all() and (results.place >= 0).all()
    place, wanted, shifts = _aims(small if whole else model, results)
    aim = wanted
    for _ in range(MOST_CORRECTIONS):
        shifts = solve(small, place, aim, shifts, tolerance / 4)
        exact = Tabulated.of(model.shifted(shifts[place]))
        found = sum_by(place, exact.people.sum(axis=1), len(wanted))
        ratio = divide(wanted, found * (wanted > 0), 1.0)
        if np.abs(ratio - 1).max() < tolerance:
            return Tabulated(exact.model, _raked(exact.people, place, wanted))
        aim = aim * ratio
    raise ConvergenceError("The estimates could not be shifted to the results.")


def _raked(people: Floats, place: Ints, wanted: Floats) -> Floats:
    """Meet each place's totals exactly, and keep each area's people by given option."""
    for own in np.unique(place):
        inside = place == own
        seeds = people[inside].reshape(-1, *people.shape[2:])
        tables = fit_tables(seeds, seeds.sum(axis=1), wanted[own], 1e-10)[0]
        people[inside] = tables.reshape(-1, *people.shape[1:])
    return people
