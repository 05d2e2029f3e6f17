"""Finish what sweeps cannot: margins that converge slowly, force cells to zero, or conflict.

The table is the seed times a factor for each category, as in raking. Each round finds the factors
by Newton's method, with a penalty that lets every margin give a little, and the next round starts
from there with less give. The limit is the raked table if there is one. If not, it is the seed
raked to the feasible margins that minimise the sum of miss² / target.
"""

from collections.abc import Sequence

import numpy as np

from poststrat.arrays import Bools, Floats, Ints, kernel

# In the sum of miss² / target, this share of the population is added to each target.
LEAST_TARGET = 1e-4
FIRST_GIVE, GIVE_FACTOR = 0.1, 0.01
# Once margins conflict, less give than this adds rounding error and nothing else.
GIVE_IN_CONFLICT = 1e-5
# Firm margins give this much less than the others. Sums are not known more finely than `NOISE`.
FIRMNESS, NOISE = 1e-8, 1e-13
MOST_ROUNDS, MOST_STEPS = 12, 100


def nearest_table(
    seed: Floats, codes: Sequence[Ints], targets: Sequence[Floats], firm: int, aim: float
) -> tuple[Floats, int]:
    """One area's table (cell), and the steps taken.

    The total and the first `firm` margins are met, and the others as nearly as they allow.
    """
    total, live = targets[0].sum(), seed > 0
    # The largest margin goes first, where its equations are eliminated cheaply.
    order = sorted(range(len(codes)), key=lambda margin: -len(targets[margin]))
    sizes = [*(len(targets[margin]) for margin in order), 1]
    rows = np.zeros((int(live.sum()), len(sizes)), dtype=np.uint32)
    rows[:] = np.cumsum([0, *sizes[:-1]])
    for column, margin in enumerate(order):
        rows[:, column] += codes[margin][live].astype(np.uint32)
    target = np.concatenate([*(targets[margin] / total for margin in order), [1.0]])
    is_firm: Bools = np.repeat([*(margin < firm for margin in order), True], sizes)

    log = np.log(seed[live]) - np.log(seed.sum())
    give, steps, before = FIRST_GIVE, 0, np.full(len(target), np.inf)
    for _ in range(MOST_ROUNDS):
        ridge = (target + LEAST_TARGET) * np.maximum(np.where(is_firm, FIRMNESS, 1) * give, NOISE)
        misses, taken = _round(log, rows, sizes[0], target, ridge, max(give**2, NOISE))
        steps, worst = steps + taken, np.abs(misses).max()
        in_conflict = give < 2 * GIVE_IN_CONFLICT and worst > np.abs(before).max() / 2
        if worst < aim or (in_conflict and np.abs(misses - before).max() < 10 * aim):
            break
        give, before = give * (1 if in_conflict else GIVE_FACTOR), misses
    table = np.zeros(len(seed))
    table[live] = np.exp(log)
    table[table < NOISE * aim] = 0
    return table * (total / table.sum()), steps


def _round(
    log: Floats, rows: Ints, first: int, target: Floats, ridge: Floats, tolerance: float
) -> tuple[Floats, int]:
    """Minimise the penalised dual, changing `log` in place. Returns the misses and the steps."""
    factors = np.zeros(len(target))
    for step in range(MOST_STEPS + 1):
        table = np.exp(log)
        sums, pairs = _moments(table, rows, first, len(target))
        slope = target - sums - ridge * factors
        if step == MOST_STEPS or np.abs(slope).max() < tolerance:
            break
        diagonal, border = (sums + ridge)[:first], pairs[:first]
        corner = pairs[first:] + pairs[first:].T + np.diag((sums + ridge)[first:])
        scaled = border.T / diagonal
        rest = np.linalg.solve(corner - scaled @ border, slope[first:] - scaled @ slope[:first])
        move = np.append((slope[:first] - border @ rest) / diagonal, rest)
        change = _gathered(move, rows)
        # A step that multiplies no cell by more than e always helps. Longer ones are checked.
        while change.max() > 1:
            grown = (np.exp(np.minimum(log + change, 50)) - table * (1 + change)).sum()
            if grown + ridge @ move**2 / 2 < 0.9 * slope @ move + NOISE / 100:
                break
            move, change = move / 2, change / 2
        log += change
        factors += move
    return sums - target, step


@kernel
def _moments(table: Floats, rows: Ints, first: int, size: int) -> tuple[Floats, Floats]:
    """The people in each category, and in each pair (any, later and past the `first`)."""
    sums, pairs = np.zeros(size), np.zeros((size, size - first))
    cells, margins = rows.shape
    # The last margin is the total, whose pairs are the sums themselves.
    for cell in range(cells):
        people = table[cell]
        for one in range(margins - 1):
            row = rows[cell, one]
            sums[row] += people
            for other in range(one + 1, margins - 1):
                pairs[row, np.uint32(rows[cell, other] - first)] += people
    pairs[:, -1] = sums
    sums[-1] = sums[:first].sum()
    return sums, pairs


@kernel
def _gathered(values: Floats, rows: Ints) -> Floats:
    """The sum of `values` over each cell's categories."""
    sums = np.zeros(len(rows))
    for cell in range(len(rows)):
        for margin in range(rows.shape[1]):
            sums[cell] += values[rows[cell, margin]]
    return sums
