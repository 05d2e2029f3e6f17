"""Iterative proportional fitting: raking to any number of margins."""

from collections.abc import Sequence

import numpy as np

from poststrat.arrays import Floats, Ints, kernel

# Give up when this many sweeps fail to cut the largest miss by this factor.
STALL_SWEEPS, STALL_FACTOR = 200, 0.995
# Frames aim at this fraction of an area's population: a hundredth of a person in 100 million.
AIM = 1e-10
# They fail if they miss by half a person, or by this fraction, whichever is less. The slack lets
# through cross-tables that were rounded separately.
MOST_MISSED_PEOPLE, MOST_MISSED_FRACTION = 0.5, 1e-4


def allowed_miss(population: Floats) -> Floats:
    """The largest miss that a frame may have, in people."""
    return np.asarray(np.minimum(MOST_MISSED_PEOPLE, MOST_MISSED_FRACTION * population))


def sweep_margins(
    seeds: Floats, codes: Sequence[Ints], targets: Sequence[Floats], tolerance: float, most: int
) -> tuple[Floats, list[Floats], Ints]:
    """Scale a few tables of one shape to their margins, together, in at `most` so many sweeps.

    `seeds` is (cell, problem). For each margin, `codes` gives every cell's category and `targets`
    is (category, problem). Raking stops when every margin is within `tolerance`, as a fraction of
    the problem's total, or stalls.

    Returns the tables, each margin's misses (category, problem), which callers must check, and
    each problem's sweeps.
    """
    (cells, problems), starts = seeds.shape, np.cumsum([0, *map(len, targets)])
    rows = np.array([code + start for code, start in zip(codes, starts, strict=False)], np.uint32)
    work = _aligned((cells + 3 * starts[-1]) * problems).reshape(-1, problems)
    tables, (wanted, sums, factor) = work[:cells], work[cells:].reshape(3, -1, problems)
    tables[:], wanted[:], sums[:] = seeds, np.vstack(targets), 0.0
    allowed = tolerance * np.maximum(targets[0].sum(axis=0), 1e-300)
    sweeps = _sweep(tables, rows, starts, wanted, allowed, sums, factor, most)
    return tables, np.split(sums - wanted, starts[1:-1]), np.full(problems, sweeps)


def _aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, where vector loads are a third faster."""
    space = np.empty(size + 8)
    return space[-space.ctypes.data % 64 // 8 :][:size]


@kernel
def _sweep(
    block: Floats,
    rows: Ints,
    starts: Ints,
    wanted: Floats,
    allowed: Floats,
    sums: Floats,
    factor: Floats,
    most: int,
) -> int:
    """Rake `block` (cell, lane) in place, leaving its margins in `sums`. Returns the sweeps."""
    margins, cells = rows.shape
    lanes = block.shape[1]
    for cell in range(cells):
        for lane in range(lanes):
            sums[rows[0, cell], lane] += block[cell, lane]
    # In small tables, measuring the misses costs as much as scaling the cells.
    checkpoint, every = np.inf, 1 if cells > 32 * len(wanted) else 4
    for sweep in range(1, most + 1):
        worst = 0.0
        for margin in range(margins):
            measure = sweep % every == 0
            for row in range(starts[margin], starts[margin + 1]):
                if measure:
                    for lane in range(lanes):
                        worst = max(worst, abs(sums[row, lane] - wanted[row, lane]) / allowed[lane])
                for lane in range(lanes):
                    found = sums[row, lane]
                    factor[row, lane] = wanted[row, lane] / found if found > 1e-280 else 0.0
                    sums[row, lane] = 0.0
            # Scaling to this margin and summing for the next share one pass over the cells.
            for cell in range(cells):
                row, following = rows[margin, cell], rows[(margin + 1) % margins, cell]
                for lane in range(lanes):
                    block[cell, lane] *= factor[row, lane]
                    sums[following, lane] += block[cell, lane]
        if sweep % every == 0 and worst < 0.5:
            break
        if sweep % STALL_SWEEPS == 0:
            if worst > STALL_FACTOR * checkpoint:
                break
            checkpoint = worst
    for margin in range(1, margins):
        for cell in range(cells):
            for lane in range(lanes):
                sums[rows[margin, cell], lane] += block[cell, lane]
    return sweep
