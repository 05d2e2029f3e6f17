"""The logit shift: one offset for each option, at which people's chances add up to known totals."""

from collections.abc import Callable

import numpy as np

from poststrat.arrays import Bools, Floats, divide, kernel

MOST_STEPS = 300
# Tables shifted together: enough to fill vector registers, few enough to stay in cache.
LANES = 64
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
    """Rake two-way tables (row, column, problem) to `rows` and `columns`, each (total, problem).

    Totals with one column serve every problem. Newton's method takes a few steps even where few
    people can move and sweeps would crawl. It stops when the columns are within `tolerance`, as a
    fraction of the problem's total.

    Returns the tables, and each problem's largest miss, which callers must check.
    """
    tables, height = np.array(seeds, dtype=float, order="C"), len(rows)
    totals, misses = np.empty((height + len(columns), seeds.shape[2])), np.empty(seeds.shape[2])
    totals[:height], totals[height:] = rows, columns
    _shift(tables, totals[:height], totals[height:], tolerance, misses)
    return tables, misses


def raked_to(seeds: Floats, rows: Floats, columns: Floats, tolerance: float) -> Floats:
    """One table (row, column), or draws of it (row, column, draw), with these totals."""
    tables = shift_tables(np.atleast_3d(seeds), rows[:, None], columns[:, None], tolerance)[0]
    return tables.reshape(seeds.shape)


@kernel
def _shift(tables: Floats, rows: Floats, columns: Floats, aim: float, misses: Floats) -> None:
    """Every innermost loop runs over problems, so that it is vectorised."""
    height, width, problems = tables.shape
    for start in range(0, problems, LANES):
        # Unsigned indices need no check for wrapping round.
        first, n = np.uint64(start), np.uint64(min(LANES, problems - start))
        cells, factor = np.empty((height, width, np.int64(n))), np.ones((width, np.int64(n)))
        found, part, total = np.empty_like(factor), np.empty(n), np.empty(n)
        for r in range(height):
            for a in range(width):
                for i in range(n):
                    cells[r, a, i] = tables[r, a, first + i] if columns[a, first + i] else 0.0
        for step in range(MOST_STEPS):
            found[:], total[:], misses[start : start + LANES] = 0.0, 0.0, 0.0
            for r in range(height):
                part[:] = 0.0
                for a in range(width):
                    for i in range(n):
                        part[i] += cells[r, a, i] * factor[a, i]
                for i in range(n):
                    people, empty = rows[r, first + i], part[i] < 1e-280
                    total[i] += people
                    misses[first + i] = max(misses[first + i], people if empty else 0.0)
                    part[i] = 0.0 if empty else people / part[i]
                for a in range(width):
                    for i in range(n):
                        cells[r, a, i] *= factor[a, i] * part[i]
                        found[a, i] += cells[r, a, i]
            for a in range(width):
                for i in range(n):
                    wanted = columns[a, first + i]
                    misses[first + i] = max(misses[first + i], abs(wanted - found[a, i]))
                    factor[a, i] = wanted / found[a, i] if found[a, i] > 1e-280 else 0.0
            unsolved = 0
            for i in range(n):
                unsolved += misses[first + i] > aim * total[i]
            if not unsolved:
                break
            # Plain scaling puts a small option right at once, so it comes first and now and then.
            if step % 4:
                _newton_factors(cells, found, total, factor)
        for r in range(height):
            for a in range(width):
                for i in range(n):
                    tables[r, a, first + i] = cells[r, a, i]


@kernel
def _newton_factors(cells: Floats, found: Floats, total: Floats, factor: Floats) -> None:
    """Turn the `factor` by which each column's total is short into that for its odds."""
    height, width, n = cells.shape
    links, shift = np.zeros((width, width, n)), found * factor - found
    scale, part, pivot = np.empty(n), np.empty(n), np.empty((width, n))
    for r in range(height):
        scale[:] = 1e-280
        for a in range(width):
            for i in range(n):
                scale[i] += cells[r, a, i]
        for a in range(1, width):
            for i in range(n):
                part[i] = cells[r, a, i] / scale[i]
            for b in range(a):
                for i in range(n):
                    links[a, b, i] += part[i] * cells[r, b, i]
    # The covariance is a graph's Laplacian, so it is eliminated by sums alone, with no cancelling.
    for k in range(width - 1, -1, -1):
        for i in range(n):
            pivot[k, i] = 1e-13 * total[i] + 1e-280
        for a in range(k):
            for i in range(n):
                pivot[k, i] += links[k, a, i]
        for a in range(k):
            for i in range(n):
                part[i] = links[k, a, i] / pivot[k, i]
                shift[a, i] += part[i] * shift[k, i]
            for b in range(a):
                for i in range(n):
                    links[a, b, i] += part[i] * links[k, b, i]
    shift[0], low, high = 0.0, np.zeros(n), np.zeros(n)
    for k in range(1, width):
        for a in range(k):
            for i in range(n):
                shift[k, i] += links[k, a, i] * shift[a, i]
        for i in range(n):
            shift[k, i] /= pivot[k, i]
            low[i], high[i] = min(low[i], shift[k, i]), max(high[i], shift[k, i])
    for a in range(width):
        for i in range(n):
            step = shift[a, i] - (low[i] + high[i]) / 2
            step /= max((high[i] - low[i]) / LONGEST_STEP, 1)
            # Near enough exp(step), which would not be vectorised.
            factor[a, i] = step + np.sqrt(1 + step * step)
