"""Finish what sweeps cannot: margins that converge slowly, force cells to zero, or conflict.

The table is the seed times a factor for each category, as in raking. Each round finds the factors
by Newton's method, with a penalty that lets every margin give a little, and the next round starts
from there with less give. The limit is the raked table if there is one. If not, it is the seed
raked to the feasible margins that minimise the sum of miss² / target.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poststrat.arrays import Floats, Ints, divide, kernel
from poststrat.matching import tally

# In the sum of miss² / target, this share of the place's people is added to each target.
LEAST_TARGET = 1e-4
FIRST_GIVE, GIVE_FACTOR = 0.1, 0.01
# Once margins conflict, less give than this adds rounding error and nothing else.
GIVE_IN_CONFLICT = 1e-5
# Firm margins give this much less than the others. Sums are not known more finely than `NOISE`.
FIRMNESS, NOISE = 1e-8, 1e-13
MOST_ROUNDS, MOST_STEPS = 12, 100


class Target(NamedTuple):
    """Each cell's category, each area's place, and the people wanted (category, place)."""

    category_of: Ints
    place_of: Ints
    counts: Floats

    def found_in(self, tables: Floats) -> Floats:
        """The people (category, place) in `tables` (area, cell)."""
        found = np.zeros(self.counts.shape)
        for place, table in zip(self.place_of, tables, strict=True):
            found[:, place] += tally(self.category_of, table, len(found))
        return found


class _Layout(NamedTuple):
    """`rows` (cell, margin) index one area's categories, and `ids` (area, category) everyone's.

    An area's `first` categories are those of its own largest margin, and its last is its total.
    """

    rows: Ints
    ids: Ints
    first: int


def nearest_tables(
    seeds: Floats, people: Floats, targets: Sequence[Target], firm: int, aim: float
) -> tuple[Floats, int]:
    """Tables (area, cell) for areas that may share margins, and the steps taken.

    Each area's `people` and the first `firm` targets are met, and the others as nearly as can be.
    """
    areas, live = len(seeds), seeds.any(axis=0)
    total = Target(np.zeros(seeds.shape[1], dtype=np.int64), np.arange(areas), people[None])
    marked = [(target, i < firm) for i, target in enumerate(targets)]
    marked += [] if any(t.counts.shape[1] == areas for t in targets) else [(total, True)]
    marked.sort(key=lambda pair: (-pair[0].counts.shape[1], -len(pair[0].counts)))
    margins, is_firm = zip(*marked, (total, True), strict=True)
    layout = _laid_out(margins, np.flatnonzero(live))
    wanted = np.concatenate([m.counts.T.ravel() for m in margins]) / people.mean()
    scale = np.concatenate([np.repeat(m.counts.sum(axis=0), len(m.counts)) for m in margins])
    scale = np.where(scale > 0, scale / people.mean(), 1.0)
    gives = np.repeat(np.where(is_firm, FIRMNESS, 1.0), [m.counts.size for m in margins])

    with np.errstate(divide="ignore"):
        log = np.log(_scaled(seeds[:, live], people / people.mean()), order="C")
    give, steps, before = FIRST_GIVE, 0, np.full(len(wanted), np.inf)
    for _ in range(MOST_ROUNDS):
        ridge = (wanted + LEAST_TARGET * scale) * np.maximum(gives * give, NOISE)
        misses, taken = _round(log, layout, wanted, ridge, max(give**2, 10 * NOISE) * scale)
        steps, misses = steps + taken, misses / scale
        worst = np.abs(misses).max()
        in_conflict = give < 2 * GIVE_IN_CONFLICT and worst > np.abs(before).max() / 2
        if worst < aim or (in_conflict and np.abs(misses - before).max() < 10 * aim):
            break
        give, before = give * (1 if in_conflict else GIVE_FACTOR), misses
    tables = np.zeros(seeds.shape)
    tables[:, live] = np.where(log > np.log(NOISE * aim), np.exp(log), 0)
    return _scaled(tables, people), steps


def _scaled(tables: Floats, people: Floats) -> Floats:
    return tables * divide(people, tables.sum(axis=1))[:, None]


def _laid_out(margins: Sequence[Target], cells: Ints) -> _Layout:
    rows, ids, own, everyone = [], [], 0, 0
    for category_of, place_of, counts in margins:
        rows.append((own + category_of[cells]).astype(np.uint32))
        ids.append(everyone + place_of[:, None] * len(counts) + np.arange(len(counts)))
        own, everyone = own + len(counts), everyone + counts.size
    return _Layout(np.column_stack(rows), np.hstack(ids), len(margins[0].counts))


def _round(
    log: Floats, layout: _Layout, wanted: Floats, ridge: Floats, tolerance: Floats
) -> tuple[Floats, int]:
    """Minimise the penalised dual, changing `log` in place. Returns the misses and the steps."""
    factors, (rows, ids, first) = np.zeros(len(wanted)), layout
    for step in range(MOST_STEPS + 1):
        tables = np.exp(log)
        sums, pairs = _moments(tables, rows, first, ids.shape[1])
        found = tally(ids.ravel(), sums.ravel())
        slope = wanted - found - ridge * factors
        if step == MOST_STEPS or (np.abs(slope) < tolerance).all():
            break
        move = _solve(pairs, found + ridge, slope, layout)
        change = _gathered(move[ids], rows)
        # A step that multiplies no cell by more than e always helps. Longer ones are checked.
        while change.max() > 1:
            grown = (np.exp(np.minimum(log + change, 50)) - tables * (1 + change)).sum()
            if grown + (ridge * move**2).sum() / 2 < 0.9 * (slope * move).sum() + NOISE / 100:
                break
            move, change = move / 2, change / 2
        log += change
        factors += move
    return found - wanted, step


def _solve(pairs: Floats, diagonal: Floats, slope: Floats, layout: _Layout) -> Floats:
    """The Newton step. Each area's first margin, whose block is diagonal, is eliminated."""
    from scipy.sparse import coo_array, diags_array
    from scipy.sparse.linalg import splu

    areas, first = len(pairs), layout.first
    own, shared = layout.ids[:, :first], layout.ids[:, first:] - areas * first
    border = pairs[:, :first]
    scaled = border.mT / diagonal[own][:, None]
    corners = pairs[:, first:] + pairs[:, first:].mT - scaled @ border
    right = slope[own.size :] - tally(shared.ravel(), (scaled @ slope[own][..., None]).ravel())
    if areas == 1:
        rest = np.linalg.solve(corners[0] + np.diag(diagonal[first:]), right)
    else:
        at = [side.ravel() for side in np.broadcast_arrays(shared[..., None], shared[:, None])]
        matrix = coo_array((corners.ravel(), (at[0], at[1]))) + diags_array(diagonal[own.size :])
        order = np.argsort(np.bincount(shared.ravel()), kind="stable")
        # With the widest places last and no pivoting, the factors stay as sparse as the matrix.
        lu = splu(matrix.tocsc()[order][:, order], "NATURAL", diag_pivot_thresh=0)
        rest = lu.solve(right[order])[np.argsort(order)]
    return np.append(
        (slope[own] - (border @ rest[shared][..., None])[..., 0]) / diagonal[own], rest
    )


@kernel
def _moments(tables: Floats, rows: Ints, first: int, size: int) -> tuple[Floats, Floats]:
    """Each area's people in each category, and in each pair (any, later and past the `first`)."""
    sums, pairs = np.zeros((len(tables), size)), np.zeros((len(tables), size, size - first))
    cells, margins = rows.shape
    for area in range(len(tables)):
        table, alone, together = tables[area], sums[area], pairs[area]
        for cell in range(cells):
            people = table[cell]
            for one in range(margins - 1):
                row = rows[cell, one]
                alone[row] += people
                for other in range(one + 1, margins - 1):
                    together[row, np.uint32(rows[cell, other] - first)] += people
        # The last margin is the total, whose pairs are the sums themselves.
        together[:, -1] = alone
        alone[-1] = alone[:first].sum()
    return sums, pairs


@kernel
def _gathered(values: Floats, rows: Ints) -> Floats:
    """The sum of `values` (area, category) over each cell's categories."""
    sums = np.zeros((len(values), len(rows)))
    for area in range(len(values)):
        own, summed = values[area], sums[area]
        for cell in range(len(rows)):
            for margin in range(rows.shape[1]):
                summed[cell] += own[rows[cell, margin]]
    return sums
