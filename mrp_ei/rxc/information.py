"""What units' totals say about their district's logits."""

import numpy as np

from mrp_ei.inference.arrow import inverse_cholesky
from mrp_ei.rxc.likelihood import ROUNDING_VARIANCE, Observations, choice_variance
from poststrat.arrays import Floats, divide

# Cells of units' tables worked on at once: 4 MB.
CELLS_AT_ONCE = 500_000


def batches(units: int, rows: int, columns: int) -> list[slice]:
    step = max(1, CELLS_AT_ONCE // (max(rows, columns) * columns))
    return [slice(first, first + step) for first in range(0, units, step)]


def about_logits(tables: Floats, precisions: Floats) -> Floats:
    """(cell, cell): the sum of JᵀWJ, where J is how a unit's column totals move with the logits.

    `tables` is (unit, row, column) and `precisions`, the W, (unit, column, column). J is never
    formed, which saves a factor of the number of columns.
    """
    units, rows, columns = tables.shape
    chances = divide(tables, tables.sum(axis=2, keepdims=True))
    pulled = chances @ precisions
    overlaps = np.ascontiguousarray((pulled @ chances.mT).transpose(1, 2, 0))
    cells, pulls, precisions = (
        np.ascontiguousarray(part.transpose(1, 2, 0)) for part in (tables, pulled, precisions)
    )
    half, scaled = np.empty((rows, columns, rows * columns)), np.empty(cells.shape)
    for column in range(columns):
        np.subtract(precisions[column] / 2, pulls[:, column, None], out=scaled)
        scaled *= cells
        half[:, column] = cells[:, column] @ scaled.reshape(-1, units).T
    for row in range(rows):
        np.multiply(cells, overlaps[row, :, None] / 2, out=scaled)
        half[row] += cells[row] @ scaled.reshape(-1, units).T
    flat = half.reshape(rows * columns, -1)
    return np.asarray(flat + flat.T)


def about_shifts(tables: Floats, precisions: Floats, design: Floats) -> tuple[Floats, Floats]:
    """The like sums for effects (covariate, column) of a `design` (unit, covariate) on all rows.

    Returns them against the logits (effect, cell), and against themselves (effect, effect).
    """
    units, rows, columns = tables.shape
    count, variance = design.shape[1], choice_variance(tables)
    weighted = variance @ precisions
    centres = weighted @ divide(tables, tables.sum(axis=2, keepdims=True)).mT
    across = np.empty((count, columns, rows * columns))
    for column in range(columns):
        moved = (weighted[:, column, None] - centres[:, column, :, None]) * tables
        across[:, column] = design.T @ moved.reshape(units, -1)
    pairs = (design[:, :, None] * design[:, None]).reshape(units, -1)
    own = (pairs.T @ (weighted @ variance).reshape(units, -1)).reshape(
        count, count, columns, columns
    )
    size = count * columns
    return across.reshape(size, rows * columns), own.transpose(0, 2, 1, 3).reshape(size, size)


def in_variance(tables: Floats, seen: Observations, part: slice) -> Floats:
    """(cell, cell): roughly what the sizes of these units' residuals say about the logits.

    Each column is taken by itself, and its variance to change by one factor in all the units.
    """
    columns = tables.shape[2]
    chances = divide(tables, tables @ np.ones((columns, 1)))
    squares = tables * chances
    choices = (tables - squares).sum(axis=1)
    moving = seen.moving * choices**2
    scales = choices + moving + seen.held[..., part].diagonal() + ROUNDING_VARIANCE
    worth = seen.weight[part] @ ((choices + 2 * moving) / scales) ** 2 * (columns - 1) / columns / 2
    # (row, column, logit): how each column's variance, summed over units, moves with a logit.
    levers = (tables - 2 * squares).transpose(1, 2, 0)
    slopes = levers.sum(axis=2)[..., None] * np.eye(columns) - levers @ chances.transpose(1, 0, 2)
    slopes = slopes.transpose(1, 0, 2).reshape(columns, -1)
    slopes *= divide(np.sqrt(worth), choices.sum(axis=0))[:, None]
    return np.asarray(slopes.T @ slopes)


def of_choices(counts: Floats) -> Floats:
    """(cell, cell): the information in seeing each of these people (unit, row, column) choose."""
    _, rows, columns = counts.shape
    matrix, each = np.zeros((rows, columns, rows, columns)), np.arange(rows)
    matrix[each, :, each] = choice_variance(counts.transpose(1, 0, 2))
    return matrix.reshape(rows * columns, -1)


def response(tables: Floats) -> Floats:
    """(cell, cell): how the sum of unit tables moves with its logits, if unit totals are kept.

    A unit that is nearly all one row fixes that row's choices, whatever the logits say. This is
    also the covariance of the summed table, given the logits and the totals.
    """
    matrix, ridge = of_choices(tables), 1 + 1e-6 * np.eye(tables.shape[2])
    for batch in batches(*tables.shape):
        root = inverse_cholesky(choice_variance(tables[batch]) + ridge)
        matrix -= about_logits(tables[batch], root.mT @ root)
    return matrix
