"""Hamiltonian Monte Carlo for a model that brings its own compiled leapfrog.

A sampler that calls back into Python at each step cannot use threads. Here Python only starts and
judges trajectories. The chains share one warm-up, which learns the scales, the step, and how long
trajectories go before they turn back; sampling then draws its lengths from those.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np

from mrp_ei.inference.sampler import CHAINS, Chains, Standard, diagnose, thinned, unconverged
from mrp_ei.runtime import parallel_map
from poststrat.arrays import Floats

# An error in energy beyond this is a divergence, as in Stan.
DIVERGENT = 1000.0
# Each stage of the warm-up: its moves, as a share of an attempt's, and its longest trajectory. The
# first are short, or the fall from the start would fling a chain far into the tails.
STAGES = ((0.1, 2), (0.1, 8), (0.05, 32), (0.05, 128), (0.1, 1024), (0.06, 1024))

# From a point, its gradient, a momentum, each coordinate's step, the most steps, and whether to
# stop on turning back: moves the first three in place, and returns the log density and the steps.
Leapfrog = Callable[[Floats, Floats, Floats, Floats, int, bool], tuple[float, int]]


@dataclass(eq=False)
class _Chain:
    leapfrog: Leapfrog
    rng: np.random.Generator
    point: Floats
    gradient: Floats = field(init=False)
    density: float = field(init=False)

    def __post_init__(self) -> None:
        self.gradient, still = np.zeros_like(self.point), np.zeros_like(self.point)
        self.density = self.leapfrog(self.point, self.gradient, still, still, 1, False)[0]

    def move(self, steps: Floats, most: int, turning: bool) -> tuple[float, int]:
        """The error in energy, and the number of steps."""
        point, gradient = self.point.copy(), self.gradient.copy()
        momentum = self.rng.standard_normal(len(point))
        before = momentum @ momentum / 2 - self.density
        density, taken = self.leapfrog(point, gradient, momentum, steps, most, turning)
        with np.errstate(all="ignore"):
            error = float(momentum @ momentum / 2 - density - before)
        error = error if np.isfinite(error) else np.inf
        if error < self.rng.exponential():
            self.point, self.gradient, self.density = point, gradient, density
        return error, taken


def _warmed(
    chains: list[_Chain], moves: int, acceptance: float, most: int
) -> tuple[Floats, list[int]]:
    """Each coordinate's step, and a sample of trajectories' lengths."""
    step, seen = 0.1, np.empty(0)
    scales = np.mean([np.abs(chain.gradient) + 1 for chain in chains], axis=0) ** -0.5
    for share, longest in STAGES:
        if len(seen):
            # The scales under which points and gradients vary alike, as in nutpie.
            of_points, of_gradients = seen[len(seen) // 4 :].std(axis=(0, 1)) + 1e-9
            scales = np.sqrt(of_points / of_gradients)
        length = int(share * moves) + 2
        seen, made = np.empty((length, CHAINS, 2, len(scales))), np.empty((length, CHAINS, 2))
        for move in range(length):
            advance = partial(
                _Chain.move, steps=step * scales, most=min(most, longest), turning=True
            )
            made[move] = parallel_map(advance, chains)
            seen[move] = [(chain.point, chain.gradient) for chain in chains]
            accepted = np.exp(-made[: move + 1, :, 0].clip(0))
            step *= np.exp((accepted[-1].mean() - acceptance) * 1.5 / np.sqrt(1 + move))
        # A chain that is stuck would hold back the others' step. It starts again beside one.
        rates = accepted.mean(axis=0)
        best = chains[rates.argmax()]
        for stuck in compress(chains, rates < 0.6 * rates.max()):
            stuck.point, stuck.gradient, stuck.density = best.point, best.gradient, best.density
    return step * scales, made[len(made) // 3 :, :, 1].astype(int).ravel().tolist()


def sample(
    leapfrog: Leapfrog,
    size: int,
    expanded: Callable[[Floats], Chains],
    standard: Standard,
    draws: int,
    rng: np.random.Generator,
    watched: str,
    subject: str,
) -> tuple[Chains, dict[str, float]]:
    """As `sampler.sample`. The variables are those `expanded` from a point."""
    chains = [_Chain(leapfrog, own, own.uniform(-1, 1, size)) for own in rng.spawn(CHAINS)]
    for tune, fewest, acceptance, depth in standard.attempts:
        steps, lengths = _warmed(chains, tune, acceptance, 2**depth)
        run = partial(_run, steps=steps, lengths=lengths, moves=max(fewest, -(-draws // CHAINS)))
        points, errors = (np.array(part) for part in zip(*parallel_map(run, chains), strict=True))
        values = np.array([[expanded(point)[watched] for point in chain] for chain in points])
        if standard.met(found := diagnose([values], 1.0 * (errors > DIVERGENT))):
            kept = [expanded(point) for point in thinned(points, draws)]
            return {name: np.stack([one[name] for one in kept], -1) for name in kept[0]}, found
    raise unconverged(found, subject)


def _run(chain: _Chain, steps: Floats, lengths: list[int], moves: int) -> tuple[Floats, Floats]:
    points, errors = np.empty((moves, len(steps))), np.empty(moves)
    for move in range(moves):
        # Some shorter steps get a chain out of places where the usual one is too long.
        shrink = chain.rng.choice([1.0, 1.0, 1.0, 0.5])
        length = int(chain.rng.choice(lengths) * chain.rng.uniform(0.5, 1.7)) + 1
        errors[move], points[move] = chain.move(shrink * steps, length, False)[0], chain.point
    return points, errors
