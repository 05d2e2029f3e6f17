"""Boxes that share a polling place, whose differences are free of context."""

from dataclasses import replace

import numpy as np

from mrp_ei.rxc.likelihood import Observations, choice_variance, expected_tables
from poststrat.arrays import Floats, Ints, divide, sum_by


def differences(
    x: Floats,
    y: Floats,
    places: Ints,
    odds: Floats,
    tilts: Floats,
    free_context: float,
    freedom: float,
) -> tuple[Observations, Floats] | None:
    """Each box's votes less its share of its place's, and the tilts (column, box) that they have.

    `x` and `y` are (box, option), and `tilts` (column, place). A place's own shift cancels in
    these differences, so they vary by chance alone, times a factor that is measured.
    """
    count, sizes = tilts.shape[1], y.sum(axis=1)
    place_x, place_y = sum_by(places, x, count), sum_by(places, y, count)
    part = divide(sizes, place_y.sum(axis=1)[places])
    boxes = np.flatnonzero((part > 0) & (part < 1 - 1e-9))
    if not len(boxes):
        return None
    tilts = tilts.copy()
    # How much a row's voters move a box depends on how its place votes, so match that first.
    for _ in range(30):
        tilts *= divide(place_y.T + 0.5, tilts * (odds.T @ divide(place_x.T, odds @ tilts)) + 0.5)
    own, part = places[boxes], part[boxes, None]
    gap_x = np.ascontiguousarray((x[boxes] - part * place_x[own]).T)
    gap_y = np.ascontiguousarray((y[boxes] - part * place_y[own]).T)
    variance = choice_variance(expected_tables(place_x.T, odds, tilts))[own] * part[..., None]
    held = np.ascontiguousarray(variance.transpose(1, 2, 0))
    seen = Observations(gap_x, gap_y, np.ones(len(boxes)), 0.0, np.zeros(y.shape[1]), held, freedom)
    tilts = np.ascontiguousarray(tilts[:, own])
    # Measured around a regression, lest wrong odds take their own misfit for noise.
    slopes, _, rank, _ = np.linalg.lstsq(seen.x.T, seen.y.T)
    residuals = replace(seen, x=0 * seen.x, y=seen.y - slopes.T @ seen.x)
    due = max((1 - part).sum() - rank, 1) * max(y.shape[1] - 1, 1)
    excess = max(1.0, residuals.precisions(odds, tilts)[1].sum() / due)
    # Any excess could be context after all, which more boxes would not average away.
    weight = 1 / (1 + (1 - 1 / excess) * free_context**2 * len(boxes))
    return replace(seen, held=excess * held, weight=weight * seen.weight), tilts
