"""The likelihood of a district's unit totals, given each row's choices.

Row r of unit i chooses by softmax(α_r + shift_i). The totals are multivariate t, with the variance
of those choices plus overdispersion.
"""

from dataclasses import dataclass

import numpy as np

from poststrat.arrays import Floats, divide, kernel

# Rounding to whole votes; it also keeps the variance of an option with no votes positive.
ROUNDING_VARIANCE = 0.1
# Units worked on together: enough to fill vector registers, few enough to stay in cache.
LANES = 96


@dataclass(frozen=True, eq=False)
class Observations:
    """Totals `y` (C, unit) given `x` (R, unit), whose log likelihoods each have a `weight`.

    With M the variance of a unit's choices, its totals have the scale `chance` M +
    M diag(`moving`) M + `held` (C, C, unit), and these degrees of `freedom`.
    """

    x: Floats
    y: Floats
    weight: Floats
    chance: float
    moving: Floats
    held: Floats
    freedom: float

    def terms(self, odds: Floats, tilts: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, and its gradients in α (R, C) and in the shifts (C, unit).

        `odds` is exp α, and `tilts` exp shift.
        """
        return self._run(odds, tilts, np.empty((0, 0, 0)), np.empty(0))

    def precisions(self, odds: Floats, tilts: Floats) -> tuple[Floats, Floats]:
        """The inverse of each unit's scale (unit, C, C), and its residual's squared length."""
        inverse, distance = np.empty((len(self.weight), *self.held.shape[:2])), self.weight * 0
        self._run(odds, tilts, inverse, distance)
        return inverse, distance

    def robust_weights(self, distances: Floats) -> Floats:
        """What the heavy tails leave of each unit's weight."""
        return (self.freedom + len(self.y) - 1) / (self.freedom + distances)

    def _run(self, odds: Floats, tilts: Floats, *wanted: Floats) -> tuple[float, Floats, Floats]:
        by_row, by_shift = np.zeros(odds.shape), np.zeros(tilts.shape)
        scale = self.chance, self.moving, self.held, float(self.freedom)
        value = _terms(self.x, self.y, self.weight, odds, tilts, *scale, by_row, by_shift, *wanted)
        return value, by_row, by_shift


def expected_tables(x: Floats, odds: Floats, tilts: Floats) -> Floats:
    """(unit, R, C)."""
    return np.asarray(divide(x, odds @ tilts).T[..., None] * odds * tilts.T[:, None])


def choice_variance(tables: Floats) -> Floats:
    """The variance (table, column, column) of the column totals, if rows choose independently."""
    chances = tables * divide(np.ones(1), tables @ np.ones((tables.shape[2], 1)))
    variance, each = -(tables.mT @ chances), np.arange(tables.shape[2])
    variance[:, each, each] += np.ones(tables.shape[1]) @ tables
    return np.asarray(variance)


@kernel
def _terms(
    x: Floats,
    y: Floats,
    weights: Floats,
    odds: Floats,
    tilts: Floats,
    chance: float,
    moving: Floats,
    held: Floats,
    freedom: float,
    by_row: Floats,
    by_shift: Floats,
    inverses: Floats,
    distances: Floats,
) -> float:
    """Every innermost loop runs over units, so that it is vectorised. Matrices are symmetric."""
    rows, options = odds.shape
    p, cells = np.empty((rows, options, LANES)), np.empty((rows, options, LANES))
    m, v = np.empty((options, options, LANES)), np.empty((options, options, LANES))
    g, pull = np.empty((options, options, LANES)), np.empty((options, LANES))
    residual, slope = np.empty((options, LANES)), np.empty((options, LANES))
    one, other, weight = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    moves, power, total = moving.any(), freedom + options - 1, 0.0
    for start in range(0, len(weights), LANES):
        # Unsigned indices need no check for wrapping round.
        first, n = np.uint64(start), np.uint64(min(LANES, len(weights) - start))
        for a in range(options):
            for i in range(n):
                residual[a, i] = y[a, first + i]
        for r in range(rows):
            one[:] = 1e-300
            for a in range(options):
                for i in range(n):
                    p[r, a, i] = odds[r, a] * tilts[a, first + i]
                    one[i] += p[r, a, i]
            for i in range(n):
                one[i] = 1 / one[i]
            for a in range(options):
                for i in range(n):
                    p[r, a, i] *= one[i]
                    cells[r, a, i] = x[r, first + i] * p[r, a, i]
                    residual[a, i] -= cells[r, a, i]
        for a in range(options):
            for b in range(a + 1):
                for i in range(n):
                    one[i] = y[a, first + i] - residual[a, i] if a == b else 0.0
                for r in range(rows):
                    for i in range(n):
                        one[i] -= cells[r, a, i] * p[r, b, i]
                for i in range(n):
                    m[a, b, i] = one[i]
                for i in range(n):
                    m[b, a, i] = one[i]

        # The totals' sum is fixed, so the scale is singular until the ones are added.
        for a in range(options):
            for b in range(a + 1):
                base = 1.0 + (ROUNDING_VARIANCE if a == b else 0.0)
                for i in range(n):
                    one[i] = chance * m[a, b, i] + held[a, b, first + i] + base
                for c in range(options if moves else 0):
                    for i in range(n):
                        one[i] += moving[c] * m[a, c, i] * m[b, c, i]
                for i in range(n):
                    v[a, b, i] = one[i]
        # Sweeping every pivot leaves minus the inverse in the lower triangle.
        other[:] = 1.0
        for k in range(options):
            for i in range(n):
                other[i] *= np.sqrt(v[k, k, i])
                one[i] = 1 / v[k, k, i]
            for a in range(options):
                high, low = max(a, k), min(a, k)
                for i in range(n):
                    pull[a, i] = v[high, low, i]
                    slope[a, i] = pull[a, i] * one[i]
            for a in range(options):
                for b in range(a + 1):
                    if a == k or b == k:
                        for i in range(n):
                            v[a, b, i] = -one[i] if a == b else slope[a + b - k, i]
                    else:
                        for i in range(n):
                            v[a, b, i] -= pull[a, i] * slope[b, i]
        one[:] = 0.0
        for a in range(options):
            pull[a] = 0.0
            for b in range(options):
                high, low = max(a, b), min(a, b)
                for i in range(n):
                    pull[a, i] -= v[high, low, i] * residual[b, i]
            for i in range(n):
                one[i] += pull[a, i] * residual[a, i]
        for i in range(n):
            tail = power / 2 * np.log1p(one[i] / freedom)
            total -= weights[first + i] * (np.log(other[i]) + tail)
            weight[i] = power / (freedom + one[i])
        if len(distances):
            for i in range(n):
                distances[first + i] = one[i]
                for a in range(options):
                    for b in range(a + 1):
                        inverses[first + i, a, b] = inverses[first + i, b, a] = -v[a, b, i]
            continue

        # g is the gradient in the scale, and v then that in m.
        for a in range(options):
            for b in range(options):
                high, low = max(a, b), min(a, b)
                for i in range(n):
                    g[a, b, i] = (weight[i] * pull[a, i] * pull[b, i] + v[high, low, i]) / 2
        for a in range(options):
            for b in range(a + 1):
                for i in range(n):
                    one[i] = chance * g[a, b, i]
                for c in range(options if moves else 0):
                    for i in range(n):
                        one[i] += moving[b] * g[a, c, i] * m[b, c, i]
                        one[i] += moving[a] * g[b, c, i] * m[a, c, i]
                for i in range(n):
                    v[a, b, i] = one[i]
        for r in range(rows):
            other[:] = 0.0
            for a in range(options):
                for i in range(n):
                    one[i] = weight[i] * pull[a, i] + v[a, a, i]
                for b in range(options):
                    high, low = max(a, b), min(a, b)
                    for i in range(n):
                        one[i] -= 2 * v[high, low, i] * p[r, b, i]
                for i in range(n):
                    slope[a, i] = one[i]
                    other[i] += one[i] * p[r, a, i]
            for a in range(options):
                summed = 0.0
                for i in range(n):
                    entry = weights[first + i] * cells[r, a, i] * (slope[a, i] - other[i])
                    summed += entry
                    by_shift[a, first + i] += entry
                by_row[r, a] += summed
    return total
