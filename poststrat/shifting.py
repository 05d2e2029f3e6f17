"""The logit shift: one offset for each option, at which people's chances add up to known totals."""

from collections.abc import Callable

import numpy as np

from poststrat.arrays import Bools, Floats, divide
from poststrat.ipf import fit_tables

MOST_STEPS = 300
# By now, Newton's method is the quicker way to finish raking.
MOST_SWEEPS = 400
# No step changes the log-odds between two options by more than this.
LONGEST_STEP = 2.0

Moments = Callable[[Floats, Bools], tuple[Floats, Floats]]


def logit_shifts(
    moments: Moments, wanted: Floats, shifts: Floats, aim: float | Floats
) -> tuple[Floats, bool]:
    """Newton's method from `shifts` (..., option) until each share is within `aim` of the wanted.

    `moments(shifts, active)` gives the totals (problem, option) of the `active` problems, and
    their covariance. Problems that want nothing stay as they are; an option that wants nothing
    must start closed. Also returns whether every problem was solved.
    """
    share, own = divide(wanted, wanted.sum(axis=-1, keepdims=True)), shifts.copy()
    active = share.sum(axis=-1) > 0
    reach, last = np.full(active.shape, LONGEST_STEP), np.zeros(own.shape)
    for _ in range(MOST_STEPS):
        if not active.any():
            break
        found, covariance = moments(own, active)
        size, target = found.sum(axis=1, keepdims=True), share[active]
        found, covariance = found / size, covariance / size[..., None]
        # On the log scale, a small option is put right in one step.
        miss = found * np.log(divide(target, found * (target > 0), 1.0))
        miss -= found * miss.sum(axis=1, keepdims=True)
        covariance += found[:, None] * found[..., None]
        covariance += (1e-9 * found + (found * target == 0))[..., None] * np.eye(found.shape[1])
        step = np.linalg.solve(covariance, miss[..., None])[..., 0] * (target > 0)
        # Where minds are set the curvature misleads, so a step that turns back is cut short.
        turned = (step * last[active] * target).sum(axis=1) < 0
        reach[active] = np.minimum(reach[active] * np.where(turned, 0.5, 1.2), LONGEST_STEP)
        step /= np.maximum(np.ptp(step, axis=1) / reach[active], 1)[:, None]
        worst, near = np.abs(found - target).max(axis=1), np.broadcast_to(aim, active.shape)[active]
        own[active], last[active] = own[active] + step, step
        # A short step leaves a miss far smaller than the one it corrects.
        active[active] = worst * np.minimum(np.ptp(step, axis=1) + (worst > 100 * near), 1) > near
    return own, not active.any()


def shift_tables(
    seeds: Floats, rows: Floats, columns: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """`fit_tables`, with Newton's method to finish where few people can move and raking crawls."""
    tables, misses = fit_tables(seeds, rows, columns, tolerance, MOST_SWEEPS)
    slow = ~(misses <= 10 * tolerance * rows.sum(axis=0))
    if not slow.any():
        return tables, misses
    left = tables[..., slow].transpose(2, 0, 1)
    people, wanted = (np.broadcast_to(t.T, (len(slow), len(t)))[slow] for t in (rows, columns))

    def chances(shifts: Floats, active: Bools) -> Floats:
        odds = left[active] * np.exp(shifts - shifts.max(axis=1, keepdims=True))[active, None]
        return divide(odds, odds.sum(axis=2, keepdims=True))

    def moments(shifts: Floats, active: Bools) -> tuple[Floats, Floats]:
        chance = chances(shifts, active)
        cells = chance * people[active, :, None]
        return cells.sum(axis=1), cells.sum(1)[..., None] * np.eye(len(columns)) - cells.mT @ chance

    shifts = logit_shifts(moments, wanted, np.zeros(wanted.shape), tolerance)[0]
    cells = chances(shifts, slow[slow]) * people[..., None]
    gaps = np.hstack([cells.sum(axis=1) - wanted, cells.sum(axis=2) - people])
    tables[..., slow], misses[slow] = cells.transpose(1, 2, 0), np.abs(gaps).max(axis=1)
    return tables, misses
