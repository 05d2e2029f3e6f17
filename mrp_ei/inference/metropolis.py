"""Metropolis sampling for a handful of parameters, where compiling for NUTS would cost more."""

from collections.abc import Callable

import numpy as np

from mrp_ei.inference.sampler import CHAINS, Standard, diagnose, thinned, unconverged
from poststrat.arrays import Floats

# Steps of each chain. A run that has not converged tunes the next, which is twice as long.
TUNING, FIRST_RUN, LONGEST_RUN = (50, 100), 200, 20_000
# Independent proposals are Student's t, so that their tails cover the posterior's.
DEGREES = 4

Density = Callable[[Floats], Floats]


def sample(
    log_density: Density,
    start: Floats,
    standard: Standard,
    draws: int,
    rng: np.random.Generator,
    watched: Callable[[Floats], Floats],
    subject: str,
) -> tuple[Floats, dict[str, float]]:
    """Evenly thinned draws (draw, parameter), and the diagnostics.

    `log_density` takes several points (point, parameter) at once, as does `watched`, which gives
    the quantity that must converge.
    """
    from scipy.optimize import minimize

    def finite(points: Floats) -> Floats:
        values = log_density(points)
        return np.where(np.isfinite(values), values, -1e12)

    def loss(point: Floats) -> float:
        return -float(finite(point[None])[0])

    mode = minimize(loss, start, method="BFGS")
    centre, spread = mode.x, _covariance(finite, mode.x)
    chains: Floats = np.tile(centre, (CHAINS, 1, 1))
    lengths, longest = list(TUNING), (first_run := max(FIRST_RUN, -(-draws // CHAINS)))
    while True:
        steps = lengths.pop(0) if lengths else longest
        chains = _run(finite, chains[:, -1], centre, spread, steps, rng)
        points = chains.reshape(-1, len(start))
        # A little of the last covariance is kept, in case the chains have hardly moved.
        centre, spread = points.mean(axis=0), np.cov(points.T) + spread / 10
        if steps < longest:
            continue
        some = chains[:, :: steps // first_run].reshape(-1, len(start))
        found = diagnose([watched(some).reshape(CHAINS, -1)], np.zeros(chains.shape[:2]))
        if standard.met(found):
            return thinned(chains, draws), found
        if (longest := 2 * longest) > max(LONGEST_RUN, 4 * first_run):
            raise unconverged(found, subject)


def _covariance(log_density: Density, mode: Floats) -> Floats:
    """Laplace's, by central differences. No direction is taken to be flatter than sd 3."""
    steps = 1e-3 * np.eye(len(mode))
    curvature = np.zeros(steps.shape)
    for one, other in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        points = mode + one * steps[:, None] + other * steps
        curvature -= one * other * log_density(points.reshape(-1, len(mode))).reshape(steps.shape)
    values, axes = np.linalg.eigh(curvature / 4e-6)
    return np.asarray((axes / np.abs(values).clip(0.1)) @ axes.T)


def _run(
    log_density: Density,
    points: Floats,
    centre: Floats,
    spread: Floats,
    steps: int,
    rng: np.random.Generator,
) -> Floats:
    """(chain, step, parameter). Each step is an independent proposal, then a random walk."""
    size = len(centre)
    values, axes = np.linalg.eigh(spread)
    root = axes * np.sqrt(values.clip(1e-12))
    whiten = np.linalg.inv(root).T

    def log_proposal(at: Floats) -> Floats:
        distance = np.square((at - centre) @ whiten).sum(axis=-1)
        return np.asarray(-(DEGREES + size) / 2 * np.log1p(distance / DEGREES))

    jumps, walks = rng.standard_normal((2, steps, CHAINS, size)) @ root.T
    jumps = centre + jumps * np.sqrt(DEGREES / rng.chisquare(DEGREES, (steps, CHAINS, 1)))
    walks *= rng.uniform(0.3, 2.4, (steps, CHAINS, 1)) / np.sqrt(size)
    at_jumps = log_density(jumps.reshape(-1, size)).reshape(steps, CHAINS)
    weights, luck = at_jumps - log_proposal(jumps), rng.exponential(size=(2, steps, CHAINS))
    points, here, chains = points.copy(), log_density(points), np.empty((CHAINS, steps, size))
    for step in range(steps):
        taken = weights[step] + luck[0, step] > here - log_proposal(points)
        points[taken], here[taken] = jumps[step, taken], at_jumps[step, taken]
        there = log_density(moved := points + walks[step])
        taken = there + luck[1, step] > here
        points[taken], here[taken] = moved[taken], there[taken]
        chains[:, step] = points
    return chains
