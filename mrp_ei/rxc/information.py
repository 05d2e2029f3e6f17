"""What units' totals say about their district's logits."""

import numpy as np

from mrp_ei.rxc.likelihood import ROUNDING_VARIANCE, Observations, choice_variance
from poststrat.arrays import Floats, divide, kernel

# Cells of units' tables worked on at once: 4 MB.
CELLS_AT_ONCE = 500_000
# Units summed together: enough to fill vector registers, few enough to stay in cache.
LANES = 128


def batches(units: int, rows: int, columns: int) -> list[slice]:
    step = max(1, CELLS_AT_ONCE // (max(rows, columns) * columns))
    return [slice(first, first + step) for first in range(0, units, step)]


def add_means(matrix: Floats, tables: Floats, precisions: Floats, design: Floats) -> None:
    """Add the sum of JᵀWJ to the lower triangle of `matrix`.

    J is how a unit's column totals move with the logits (row, column), and then with the effects
    (covariate, column) of a `design` (unit, covariate) on all its rows. It is never formed, which
    saves a factor of the number of columns. `tables` is (unit, row, column), and `precisions`, the
    W, (unit, column, column).
    """
    for first in range(0, len(tables), LANES):
        cells, weights, covariates = (
            np.ascontiguousarray(np.moveaxis(own[first : first + LANES], 0, -1))
            for own in (tables, precisions, design)
        )
        chances = cells / (cells.sum(axis=1, keepdims=True) + 1e-300)
        _add_logits(matrix, cells, chances, weights)
        if len(covariates):
            _add_effects(matrix, cells, chances, weights, covariates)


@kernel
def mirror(matrix: Floats) -> None:
    """Copy the lower triangle to the upper."""
    for row in range(len(matrix)):
        for column in range(row):
            matrix[column, row] = matrix[row, column]


@kernel
def _add_logits(matrix: Floats, cells: Floats, chances: Floats, weights: Floats) -> None:
    """Units are last, so that every innermost loop is vectorised."""
    rows, columns, n = cells.shape
    pulls, overlaps = np.zeros(cells.shape), np.empty((rows, n))
    pulled, centre = np.empty((columns, n)), np.empty(n)
    for r in range(rows):
        overlaps[:] = 0.0
        for a in range(columns):
            for b in range(columns):
                for i in range(n):
                    pulls[r, a, i] += weights[a, b, i] * chances[r, b, i]
            for s in range(r + 1):
                for i in range(n):
                    overlaps[s, i] += pulls[r, a, i] * chances[s, a, i]
        for a in range(columns):
            for b in range(columns):
                for i in range(n):
                    pulled[b, i] = cells[r, a, i] * (weights[a, b, i] - pulls[r, b, i])
            for s in range(r + 1):
                for i in range(n):
                    centre[i] = cells[r, a, i] * (pulls[s, a, i] - overlaps[s, i])
                for b in range(columns):
                    total = 0.0
                    for i in range(n):
                        total += cells[s, b, i] * (pulled[b, i] - centre[i])
                    matrix[r * columns + a, s * columns + b] += total


@kernel
def _add_effects(
    matrix: Floats, cells: Floats, chances: Floats, weights: Floats, covariates: Floats
) -> None:
    rows, columns, n = cells.shape
    moved, pulled, summed = np.empty((columns, n)), np.empty((columns, n)), np.empty((columns, n))
    centre, entry = np.empty(n), np.empty(n)
    for a in range(columns):
        moved[:], pulled[:], summed[:] = 0.0, 0.0, 0.0
        for b in range(columns):
            for r in range(rows):
                for i in range(n):
                    moved[b, i] += cells[r, a, i] * ((a == b) - chances[r, b, i])
            for c in range(columns):
                for i in range(n):
                    pulled[c, i] += weights[c, b, i] * moved[b, i]
        for s in range(rows):
            centre[:] = 0.0
            for b in range(columns):
                for i in range(n):
                    centre[i] += chances[s, b, i] * pulled[b, i]
            for b in range(columns):
                for i in range(n):
                    entry[i] = cells[s, b, i] * (pulled[b, i] - centre[i])
                    summed[b, i] += entry[i]
                for j in range(len(covariates)):
                    total = 0.0
                    for i in range(n):
                        total += covariates[j, i] * entry[i]
                    matrix[(rows + j) * columns + a, s * columns + b] += total
        for j in range(len(covariates)):
            for k in range(j + 1):
                for b in range(columns):
                    total = 0.0
                    for i in range(n):
                        total += covariates[j, i] * covariates[k, i] * summed[b, i]
                    matrix[(rows + j) * columns + a, (rows + k) * columns + b] += total


def in_variance(tables: Floats, seen: Observations, part: slice) -> Floats:
    """Roughly what the sizes of these units' residuals say about the logits: SᵀS, for this S.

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
    return np.asarray(slopes * divide(np.sqrt(worth), choices.sum(axis=0))[:, None])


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
    for part in (tables[batch] for batch in batches(*tables.shape)):
        add_means(matrix, part, -np.linalg.inv(choice_variance(part) + ridge), part[:, 0, :0])
    mirror(matrix)
    return matrix
