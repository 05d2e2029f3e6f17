"""Tabulate a model by area, a few draws at a time, shifting its logits to any known results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inputs.places import Results
from mrp_ei.mrp.aims import Aims, raked
from mrp_ei.mrp.coarse import coarse, solve
from mrp_ei.mrp.turnout import matched_turnout
from mrp_ei.results.cells import CellModel
from mrp_ei.runtime import parallel_map
from poststrat.arrays import Floats, divide, empty_draws

# Shifts are found on a coarse model, and corrected until no share of the frame itself misses by
# more than this. Raking removes what is left from the areas' tables.
TOLERANCE, TOLERANCE_IF_LARGE = 1e-8, 2e-4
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


def roughly_calibrated(model: CellModel, known: Sequence[Results]) -> Floats:
    """Shifts (area, option, draw) that bring a coarse model near the results."""
    aims, people = Aims.of(known), model.by_area()
    aims.check(people.sum(axis=2), model.options)
    wanted = aims.wanted(aims.summed(people), 0, None)
    return np.asarray(solve(model, aims.part, wanted, _closing(wanted), 1e-4)[aims.part])


def _closing(wanted: Floats) -> Floats:
    """Shifts that close the options with no votes."""
    return np.asarray(OFF_BALLOT * (wanted == 0) * wanted.any(axis=1, keepdims=True))


def tabulated(
    model: CellModel,
    known: Sequence[Results] = (),
    seed: int = 0,
    shifts_of: Callable[[slice], Floats] | None = None,
) -> Tabulated:
    """The model with the `shifts_of` each batch of draws added, and then calibrated to `known`."""
    for results in sorted(known, key=lambda results: len(results.places)):
        if model.turnout is not None:
            sizes = model.frame.counts.sum(axis=1)
            model = replace(model, turnout=matched_turnout(model.turnout, sizes, results))
    large = len(model.person) * model.offsets.size > LARGE
    if not (known or shifts_of or large):
        return Tabulated(model, model.tables())
    small, batches, aims = coarse(model), model.batches(), Aims.of(known) if known else None
    areas, options, draws = model.offsets.shape
    offsets = empty_draws((areas, options, draws))
    people = empty_draws((areas, model.splits, options, draws))
    tolerance = TOLERANCE_IF_LARGE if large or people.itemsize < 8 else TOLERANCE

    def moved(batch: slice) -> tuple[CellModel, CellModel]:
        own = model.offsets[..., batch] + (shifts_of(batch) if shifts_of else np.zeros(1))
        return model.take(batch).with_offsets(own), small.take(batch).with_offsets(own)

    whole, rough = (own.take(slice(PILOT_DRAWS)) for own in moved(batches[0]))
    start: Floats = np.zeros((1, 1, 1))
    if aims:
        start = roughly_calibrated(rough, known)
        whole, rough = whole.shifted(start), rough.shifted(start)
        # Later draws begin from the pilot's shifts, but close options for themselves.
        start = start[np.unique(aims.part, return_index=True)[1]].mean(axis=2, keepdims=True)
        start *= start > OFF_BALLOT / 2
    exact, near = whole.tables().sum(axis=3), rough.tables().sum(axis=3)
    off = divide(exact, near, 1.0)[..., None]

    def count(whole: CellModel, rough: CellModel) -> Floats:
        if not large:
            return whole.tables()
        tables = rough.tables()
        size = tables.sum(axis=(1, 2), keepdims=True)
        tables *= off
        if whole.given and whole.given.totals is not None:
            tables *= divide(whole.given.totals, tables.sum(axis=2))[:, :, None]
        return np.asarray(tables * divide(size, tables.sum(axis=(1, 2), keepdims=True)))

    def fill(batch: slice) -> None:
        whole, rough = moved(batch)
        if not aims:
            offsets[..., batch], people[..., batch] = whole.offsets, count(whole, rough)
            return
        if aims.settled:
            sizes = model.frame.counts.sum(axis=1)[:, None] * whole.factors.T
            before = np.repeat(sizes[:, None] / options, options, axis=1)
        else:
            before = count(whole, rough).sum(axis=1)
        wanted = aims.wanted(aims.summed(before), seed, batch)
        share = divide(wanted, wanted.sum(axis=1, keepdims=True))
        shifts: Floats = start + _closing(wanted)
        aim = wanted * divide(aims.summed(near.sum(1)), aims.summed(exact.sum(1)))[..., None]
        for _ in range(MOST_CORRECTIONS):
            shifts = solve(rough, aims.part, aim, shifts, tolerance / 4)
            done = whole.shifted(shifts[aims.part])
            tables = count(done, rough.with_offsets(done.offsets))
            ratio = divide(wanted, aims.summed(tables.sum(axis=1)) * (wanted > 0), 1.0)
            if np.abs(share * (ratio - 1)).max() < tolerance:
                offsets[..., batch] = done.offsets
                people[..., batch] = raked(tables, aims.part, wanted)
                return
            aim = aim * ratio
        raise ConvergenceError("The estimates could not be shifted to the results.")

    parallel_map(fill, batches, "Poststratifying" * large)
    return Tabulated(replace(model, offsets=offsets), people)
