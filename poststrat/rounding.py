"""Whole numbers of people that keep each area's total, and nearly keep every margin."""

import numpy as np

from poststrat.arrays import Bools, Floats, Ints, kernel

# Exchanges tried for each fractional cell. More barely improve the margins.
TRIES = 4
# Nearer than this to a whole number is that number, and the difference is rounding error.
WHOLE = 1e-6


def round_counts(counts: Floats, rows: Ints, seed: int) -> Floats:
    """Round each of `counts` (area, cell) up or down. `rows` is (cell, variable) of categories.

    Systematic sampling rounds a cell up with a chance equal to its fraction, so rare types of
    people are not lost. Pairs of cells then exchange their roundings where that helps the margins.
    """
    rng, rounded = np.random.default_rng(seed), np.floor(counts + WHOLE)
    for area, people in enumerate(counts):
        cells = np.flatnonzero(people - rounded[area] > WHOLE)
        fractions = (people - rounded[area])[cells]
        wanted = round(people.sum()) - int(rounded[area].sum())
        if not len(cells):
            continue
        up = np.diff(np.floor(np.cumsum(fractions) + rng.random()), prepend=0) > 0
        # A total that is not whole can leave the sample one away from the rounded total.
        if short := wanted - int(up.sum()):
            up[np.argmax(np.where(up == (short < 0), short * fractions, -np.inf))] = short > 0
        _exchange(up, fractions, rows[cells], rng.random((TRIES * len(cells), 2)))
        rounded[area, cells] += up
    return np.asarray(rounded)


@kernel
def _exchange(up: Bools, fractions: Floats, rows: Ints, draws: Floats) -> None:
    """Swap a cell rounded up for one rounded down whenever the margins' squared error falls."""
    errors = np.zeros(rows.max() + 1)
    for cell in range(len(up)):
        for row in rows[cell]:
            errors[row] += up[cell] - fractions[cell]
    raised, lowered = np.flatnonzero(up), np.flatnonzero(up == 0)
    if not len(raised) or not len(lowered):
        return
    for one, other in draws:
        i, j = int(one * len(raised)), int(other * len(lowered))
        down, rise = raised[i], lowered[j]
        # What is left of the draws accepts each cell as often as sampling would have chosen it.
        if one * len(raised) - i < fractions[down] or other * len(lowered) - j > fractions[rise]:
            continue
        change = 0.0
        for variable in range(rows.shape[1]):
            if rows[down, variable] != rows[rise, variable]:
                change += 1 + errors[rows[rise, variable]] - errors[rows[down, variable]]
        if change < 0:
            for variable in range(rows.shape[1]):
                errors[rows[down, variable]] -= 1
                errors[rows[rise, variable]] += 1
            up[down], up[rise], raised[i], lowered[j] = False, True, rise, down
