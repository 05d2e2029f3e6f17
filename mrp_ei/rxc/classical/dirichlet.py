"""The multinomial-Dirichlet model: its log density and gradient, for Hamiltonian Monte Carlo.

A row's rates are broken off a stick by Betas, whose logits are written as bent standard normals
`z`. Sampled directly, the rates pin their parameters, and the chain crawls. The bend only has to be
roughly right for each parameter, because the exact density is applied afterwards.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mrp_ei.inference import hamiltonian
from mrp_ei.rxc.classical.assumptions import ASSUMED
from mrp_ei.rxc.classical.sampling import STANDARD, from_rates, sampled
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat.arrays import Floats, kernel


@kernel
def _digamma(x: float) -> float:
    shift = 0.0
    while x < 8:
        shift, x = shift + 1 / x, x + 1
    w = 1 / (x * x)
    return math.log(x) - shift - 0.5 / x - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w / 240)))


@kernel
def _log_gamma_shape(a: float) -> tuple[float, float, float, float, float, float]:
    """Roughly, the mean and variance of the log of a Gamma, and its skew times that variance.

    Then the derivative of each.
    """
    tail, root = 1 / (a * a * (1 + 0.9 * a)), math.sqrt(1 + 1.5 * a)
    variance, slope = 1 / a + tail, -1 / (a * a) - tail * (2 / a + 0.9 / (1 + 0.9 * a))
    skew, skew_slope = 0.42 * variance / root, 0.42 * (slope - 0.75 * variance / root**2) / root
    return (
        math.log(a + 0.56) - 1 / a,
        variance,
        skew,
        1 / (a + 0.56) + 1 / (a * a),
        slope,
        skew_slope,
    )


@kernel
def _breaks(alpha: Floats) -> Floats:
    """For each row's breaks: the Beta's parameters, and its logit's centre, spread and bend."""
    rows, columns = alpha.shape
    found = np.empty((rows, columns - 1, 5))
    for r in range(rows):
        rest = 0.0
        for k in range(columns - 2, -1, -1):
            rest += alpha[r, k + 1]
            first, second = _log_gamma_shape(alpha[r, k]), _log_gamma_shape(rest)
            spread = math.sqrt(first[1] + second[1])
            bend = (first[2] - second[2]) / spread
            found[r, k] = alpha[r, k], rest, first[0] - second[0], spread, bend
    return found


@kernel
def _to_alpha(breaks: Floats, by_break: Floats, units: int, by_alpha: Floats) -> float:
    """Carry the gradient back from `_breaks`. Returns the Betas' constants, and adds theirs too."""
    total = 0.0
    for r in range(breaks.shape[0]):
        later = by_alpha[r, 0] = 0.0
        for k in range(breaks.shape[1]):
            a, b, _, spread, bend = breaks[r, k]
            by_a, by_b, by_centre, by_spread, by_bend = by_break[r, k]
            first, second, both = _log_gamma_shape(a), _log_gamma_shape(b), _digamma(a + b)
            by_skew = by_bend / spread
            by_variance = (by_spread - by_skew * bend) / (2 * spread)
            by_a += by_centre * first[3] + by_variance * first[4] + by_skew * first[5]
            by_b += by_variance * second[4] - by_centre * second[3] - by_skew * second[5]
            by_alpha[r, k] = later + by_a + units * (both - _digamma(a))
            later += by_b + units * (both - _digamma(b))
            total += units * (math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b))
        by_alpha[r, -1] = later
    return total


@kernel
def _density(
    alpha: Floats, z: Floats, shares: Floats, votes: Floats, by_z: Floats, rates: Floats
) -> tuple[float, Floats]:
    """The log density and its gradient by `alpha` (one or unit, row, column). Fills `by_z`
    (unit, row, break) and `rates` (unit, row, column).
    """
    units, rows, last = z.shape
    total, by_alpha, size = 0.0, np.empty_like(alpha), units // len(alpha)
    own, worth = np.empty((rows, last, 4)), np.empty(last + 1)
    for group in range(len(alpha)):
        breaks, by_break = _breaks(alpha[group]), np.zeros((rows, last, 5))
        # Logs are the main cost, so they are taken of products over many units.
        sums, stretches = np.ones((rows, last)), np.ones((rows, last))
        for i in range(group * size, (group + 1) * size):
            worth[:] = 0.0
            for r in range(rows):
                left = 1.0
                for k in range(last):
                    arc = math.sqrt(1 + z[i, r, k] ** 2)
                    logit = breaks[r, k, 2] + breaks[r, k, 3] * z[i, r, k]
                    logit -= breaks[r, k, 4] * (arc - 1.35)
                    odds = math.exp(-abs(logit))
                    large = 1 / (1 + odds)
                    taken, kept = (large, odds * large) if logit > 0 else (odds * large, large)
                    own[r, k, 0], own[r, k, 1], own[r, k, 2], own[r, k, 3] = arc, logit, taken, kept
                    sums[r, k] *= 1 + odds
                    rates[i, r, k], left = left * taken, left * kept
                    worth[k] += shares[i, r] * rates[i, r, k]
                rates[i, r, last] = left
                worth[last] += shares[i, r] * left
            for c in range(last + 1):
                total += votes[i, c] * math.log(worth[c]) if votes[i, c] else 0.0
                worth[c] = votes[i, c] / worth[c] if votes[i, c] else 0.0
            for r in range(rows):
                later = worth[last] * rates[i, r, last]
                for k in range(last - 1, -1, -1):
                    arc, logit, taken, kept = own[r, k, 0], own[r, k, 1], own[r, k, 2], own[r, k, 3]
                    here, bend, over = worth[k] * rates[i, r, k], breaks[r, k, 4], 1 / arc
                    slope = shares[i, r] * (here * kept - later * taken)
                    slope += breaks[r, k, 0] * kept - breaks[r, k, 1] * taken
                    stretch = breaks[r, k, 3] - bend * z[i, r, k] * over
                    shrink, later = 1 / stretch, later + here
                    stretches[r, k] *= stretch
                    by_z[i, r, k] = slope * stretch - bend * shrink * over * over * over
                    by_break[r, k, 0] += min(logit, 0.0)
                    by_break[r, k, 1] -= max(logit, 0.0)
                    by_break[r, k, 2] += slope
                    by_break[r, k, 3] += slope * z[i, r, k] + shrink
                    by_break[r, k, 4] -= slope * (arc - 1.35) + z[i, r, k] * over * shrink
            if i % 32 == 31 or (i + 1) % size == 0:
                for r in range(rows):
                    for k in range(last):
                        by_break[r, k, :2] -= math.log(sums[r, k])
                        total += math.log(stretches[r, k])
                sums[:], stretches[:] = 1.0, 1.0
        total += (breaks[..., :2] * by_break[..., :2]).sum()
        total += _to_alpha(breaks, by_break, size, by_alpha[group])
    return total, by_alpha


@kernel
def evaluate(
    point: Floats, shares: Floats, votes: Floats, covariates: Floats, prior: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """The log density, its gradient, the rates and the parameters.

    A point holds the parameters' logs, the covariates' effects on those, and then `z`. `prior` is
    (row, column, 2): Gamma shapes and rates.
    """
    (units, count), (rows, columns, _) = covariates.shape, prior.shape
    cells, gradient = rows * columns, np.empty_like(point)
    end, shape = (1 + count) * cells, (units, rows, columns - 1)
    logs, effects = point[:cells], point[cells:end].reshape(count, cells)
    base, rates = np.exp(logs), np.empty((units, rows, columns))
    alpha = base * np.exp(covariates @ effects) if count else base.reshape(1, cells)
    z, by_z = point[end:].reshape(shape), gradient[end:].reshape(shape)
    total, by_alpha = _density(alpha.reshape(-1, rows, columns), z, shares, votes, by_z, rates)
    by_logs, gamma = alpha * by_alpha.reshape(-1, cells), prior.reshape(cells, 2)
    total += (gamma[:, 0] * logs - gamma[:, 1] * base).sum()
    gradient[:cells] = by_logs.sum(axis=0) + gamma[:, 0] - gamma[:, 1] * base
    if count:
        total -= np.square(effects).sum() / 2
        gradient[cells:end] = (covariates.T @ by_logs - effects).ravel()
    return total, gradient, rates, base.reshape(rows, columns)


@kernel
def _leapfrog(
    shares: Floats,
    votes: Floats,
    covariates: Floats,
    prior: Floats,
    point: Floats,
    gradient: Floats,
    momentum: Floats,
    steps: Floats,
    most: int,
    turning: bool,
) -> tuple[float, int]:
    """See `hamiltonian.Leapfrog`."""
    density, taken, onward, gone = 0.0, 0, 1.0, np.zeros(len(point))
    while taken < most and math.isfinite(density) and (onward > 0 or not turning):
        for i in range(len(point)):
            momentum[i] += steps[i] * gradient[i] / 2
            point[i] += steps[i] * momentum[i]
            gone[i] += momentum[i]
        density, found, _, _ = evaluate(point, shares, votes, covariates, prior)
        taken, onward = taken + 1, 0.0
        for i in range(len(point)):
            gradient[i] = found[i]
            momentum[i] += steps[i] * found[i] / 2
            onward += gone[i] * momentum[i]
    return density, taken


@sampled
def fit(task: Task) -> Estimate:
    x, y = task.district.x, task.district.y
    shape = x.shape[1], y.shape[1]
    covariates = ASSUMED.covariate_sd * task.standard_covariates()
    gamma = ASSUMED.gamma_shape, ASSUMED.gamma_rate
    prior = np.tile(gamma, (*shape, 1)) if task.prior is None else task.prior
    laid, weights = partial(np.array, dtype=float, order="C"), x / x.sum(axis=0)
    data = laid(task.shares()[0]), laid(y), laid(covariates), laid(prior)
    size = (1 + data[2].shape[1]) * math.prod(shape) + x.size * (shape[1] - 1)

    def expanded(point: Floats) -> dict[str, Floats]:
        *_, rates, alpha = evaluate(point, *data)
        return {"cells": np.einsum("ur,urc->rc", weights, rates), "rates": rates, "alpha": alpha}

    leapfrog, subject = partial(_leapfrog, *data), f"district '{task.district.name}'"
    found, report = hamiltonian.sample(
        leapfrog, size, expanded, STANDARD, task.spec.draws, task.rng(), "cells", subject
    )
    learnt = np.stack([found["alpha"].mean(axis=2), found["alpha"].std(axis=2)], axis=2)
    return replace(from_rates(task, found["rates"], report), learnt=learnt)
