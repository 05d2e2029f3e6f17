"""The likelihood of a district's unit totals, given each row's choices.

Row r of unit i chooses by softmax(α_r + shift_i), where shift_i = Σ_k lean_ik α_k + Σ_j w_ij β_j.
The totals are multivariate t, with the variance of those choices plus variation between units.
"""

import numpy as np

from poststrat.arrays import Floats, kernel

# Tails heavy enough that one odd unit, such as the postal votes, cannot steer a district.
DEGREES_OF_FREEDOM = 20.0
# Rounding to whole votes; it also keeps the variance of an option with no votes positive.
ROUNDING_VARIANCE = 0.1


@kernel
def unit_terms(
    x: Floats,
    y: Floats,
    odds: Floats,
    tilts: Floats,
    floating: float,
    fixed: Floats,
    by_row: Floats,
    by_shift: Floats,
    whitened: Floats,
) -> float:
    """The log likelihood of `y` (unit, C) given `x` (unit, R), and its derivatives.

    `odds` (R, C) is exp α and `tilts` (unit, C) is exp shift. With M the variance of a unit's
    choices, its totals have the scale M + `floating` M² + `fixed` (unit, C, C).

    Adds the gradient in α to `by_row`, and writes that in the shifts to `by_shift`. Unless it is
    empty, `whitened` (unit, C, R, C) receives the Jacobian of the mean in α, scaled so that its
    cross product is the Fisher information.
    """
    units, rows = x.shape
    options = y.shape[1]
    p, m = np.empty((rows, options)), np.empty((options, options))
    v, root = np.empty((options, options)), np.zeros((options, options))
    gv, gvm = np.empty((options, options)), np.empty((options, options))
    residual, white, pull = np.empty(options), np.empty(options), np.empty(options)
    slope = np.empty(options)
    total = 0.0
    for i in range(units):
        for a in range(options):
            residual[a], by_shift[i, a] = y[i, a], 0.0
            for b in range(options):
                m[a, b] = 0.0
        for r in range(rows):
            if x[i, r] == 0:
                continue
            norm = 1e-300
            for a in range(options):
                p[r, a] = odds[r, a] * tilts[i, a]
                norm += p[r, a]
            for a in range(options):
                p[r, a] /= norm
            for a in range(options):
                expected = x[i, r] * p[r, a]
                residual[a] -= expected
                m[a, a] += expected
                for b in range(options):
                    m[a, b] -= expected * p[r, b]

        # The totals' sum is fixed, so v is singular until the ones are added.
        for a in range(options):
            for b in range(a + 1):
                entry = m[a, b] + fixed[i, a, b] + 1.0 + (ROUNDING_VARIANCE if a == b else 0.0)
                for c in range(options if floating else 0):
                    entry += floating * m[a, c] * m[b, c]
                for c in range(b):
                    entry -= v[a, c] * v[b, c]
                v[a, b] = np.sqrt(entry) if a == b else entry / v[b, b]
        determinant, distance = 1.0, 0.0
        for a in range(options):
            determinant *= v[a, a]
            root[a, a] = 1 / v[a, a]
            white[a] = root[a, a] * residual[a]
            for b in range(a):
                entry = 0.0
                for c in range(b, a):
                    entry -= v[a, c] * root[c, b]
                root[a, b] = entry * root[a, a]
                white[a] += root[a, b] * residual[b]
            distance += white[a] ** 2
        freedom = DEGREES_OF_FREEDOM + options - 1
        total -= np.log(determinant) + freedom / 2 * np.log1p(distance / DEGREES_OF_FREEDOM)
        weight = freedom / (DEGREES_OF_FREEDOM + distance)

        # gv is the gradient in the variance, and then, with the M² term chained in, in m.
        for a in range(options):
            pull[a] = 0.0
            for c in range(a, options):
                pull[a] += root[c, a] * white[c]
            for b in range(a + 1):
                entry = weight * pull[a] * pull[b]
                for c in range(a, options):
                    entry -= root[c, a] * root[c, b]
                gv[a, b] = gv[b, a] = entry / 2
        if floating:
            for a in range(options):
                for b in range(options):
                    entry = 0.0
                    for c in range(options):
                        entry += gv[a, c] * m[b, c]
                    gvm[a, b] = floating * entry
            for a in range(options):
                for b in range(options):
                    gv[a, b] += gvm[a, b] + gvm[b, a]

        for r in range(rows):
            if x[i, r] == 0:
                continue
            mean = 0.0
            for a in range(options):
                entry = weight * pull[a] + gv[a, a]
                for b in range(options):
                    entry -= 2 * gv[a, b] * p[r, b]
                slope[a] = entry
                mean += entry * p[r, a]
            for a in range(options):
                entry = x[i, r] * p[r, a] * (slope[a] - mean)
                by_row[r, a] += entry
                by_shift[i, a] += entry
            if len(whitened):
                scale = x[i, r] * np.sqrt(weight)
                for a in range(options):
                    mean = 0.0
                    for b in range(options):
                        mean += root[a, b] * p[r, b]
                    for b in range(options):
                        whitened[i, a, r, b] = scale * p[r, b] * (root[a, b] - mean)
    return total
