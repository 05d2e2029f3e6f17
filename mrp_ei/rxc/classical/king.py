"""King's two-by-two model, run for each group against the rest and each option against the rest."""

from dataclasses import dataclass
from functools import cached_property
from math import cosh, erfc, exp, log, sqrt, tanh

import numpy as np
import scipy
from scipy.special import log_ndtr, ndtri_exp

from mrp_ei.inference import metropolis
from mrp_ei.runtime import parallel_map, stream
from mrp_ei.rxc.classical.assumptions import ASSUMED
from mrp_ei.rxc.classical.sampling import STANDARD, from_rates, sampled
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat.arrays import Floats, divide, kernel

# Closer together than the least sd. A gap would hide some of the mass, and reward the fit for it.
QUADRATURE_POINTS = 160
# So would a correlation beyond tanh of this, which is six of its prior's sds.
MOST_TURN = 3.0
# Only the sampler's coordinates depend on this variance.
STIFFNESS = 0.002


def _limits(x: Floats, t: Floats) -> Floats:
    return np.stack([(t - (1 - x)) / x, t / x]).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Tomography:
    """Each unit's share `x` of the first group, and its result `t`, both inside (0, 1).

    A point is in coordinates that straighten the posterior when the first rate is pressed against
    0 or 1. For that rate, and for the second given the first, it has the mean's distance from the
    `anchor` over the variance, then the log of the sd, and last atanh of the correlation.
    """

    x: Floats
    t: Floats

    @cached_property
    def _lines(self) -> Floats:
        return np.vstack([self.x, self.t, _limits(self.x, self.t)])

    @cached_property
    def anchor(self) -> Floats:
        """The two rates by least squares, within 0 and 1."""
        design, overall = np.column_stack([self.x, 1 - self.x]), self.t.mean()
        return np.asarray(
            overall + scipy.optimize.lsq_linear(design, self.t - overall, (-overall, 1 - overall)).x
        )

    @cached_property
    def _quadrature(self) -> Floats:
        nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_POINTS)
        return np.stack([(nodes + 1) / 2, np.log(weights)])

    def _evaluated(self, points: Floats) -> tuple[Floats, Floats]:
        density, given = np.empty(len(points)), np.empty((2, len(points), len(self.x)))
        priors = ASSUMED.mean_rate_sd, ASSUMED.sd_scale, ASSUMED.correlation_sd, ASSUMED.least_sd
        _evaluate(
            priors,
            np.ascontiguousarray(points),
            self.anchor,
            self._lines,
            self._quadrature,
            density,
            given,
        )
        return density, given

    def log_posterior(self, points: Floats) -> Floats:
        return self._evaluated(points)[0]

    def rates(self, points: Floats, rng: np.random.Generator) -> Floats:
        """A draw (unit, point) of the first group's rate, along each unit's line."""
        centre, sd = self._evaluated(points)[1]
        ends = (self._lines[2:, None] - centre) / sd
        # Mirrored into the lower tail, where the normal's cdf keeps its precision.
        side = np.where(ends.sum(axis=0) > 0, -1.0, 1.0)
        low, high = log_ndtr(np.sort(side * ends, axis=0))
        place = high + np.log1p(rng.random(high.shape) * np.expm1(low - high))
        return np.asarray(centre + side * sd * ndtri_exp(place)).T


@kernel
def _evaluate(
    priors: tuple[float, float, float, float],
    points: Floats,
    anchor: Floats,
    lines: Floats,
    quadrature: Floats,
    density: Floats,
    given: Floats,
) -> None:
    """Fill in the log posterior, and the mean and sd of each first rate `given` its result."""
    mean_sd, sd_scale, correlation_sd, least_sd = priors

    def log_between(low: float, high: float, centre: float, sd: float) -> float:
        middle, half = abs((low + high) / 2 - centre) / sd, (high - low) / 2 / sd
        near, far = middle - half, middle + half
        if near < 30:
            return log((erfc(near / sqrt(2)) - erfc(far / sqrt(2))) / 2)
        return log((1 - exp(-2 * middle * half)) / near / sqrt(2 * np.pi)) - near**2 / 2

    terms = np.empty(quadrature.shape[1])
    for i in range(len(points)):
        tilt, other_tilt, turn = points[i, 0], points[i, 1], points[i, 4]
        extra, other_extra, rho = exp(points[i, 2]), exp(points[i, 3]) * cosh(turn), tanh(turn)
        sd, other_sd, apart = least_sd + extra, least_sd + other_extra, sqrt(1 - rho**2)
        if abs(turn) > MOST_TURN:
            density[i] = -np.inf
            continue
        covariance, own = rho * sd * other_sd, sd**2 + STIFFNESS
        other = (other_sd * apart) ** 2 + STIFFNESS
        first = anchor[0] + own * tilt
        second = anchor[1] + other * other_tilt + covariance / sd**2 * own * tilt
        total = log(extra * other_extra * own * other)
        total -= (extra**2 + other_extra**2) / (2 * sd_scale**2)
        total -= ((first - 0.5) ** 2 + (second - 0.5) ** 2) / (2 * mean_sd**2)
        total -= turn**2 / (2 * correlation_sd**2)
        for unit in range(lines.shape[1]):
            x = lines[0, unit]
            miss = lines[1, unit] - first * x - second * (1 - x)
            variance = (sd * x) ** 2 + (other_sd * (1 - x)) ** 2 + 2 * covariance * x * (1 - x)
            centre = first + miss * (sd**2 * x + covariance * (1 - x)) / variance
            spread = sd * other_sd * (1 - x) * apart / sqrt(variance)
            given[0, i, unit], given[1, i, unit] = centre, spread
            total += log_between(lines[2, unit], lines[3, unit], centre, spread)
            total -= (log(variance) + miss**2 / variance) / 2
        # The normal's mass in the unit square, by quadrature over the rate that varies more.
        if sd < other_sd:
            first, second, sd, other_sd = second, first, other_sd, sd
        for node in range(len(terms)):
            z = (quadrature[0, node] - first) / sd
            inside = log_between(0.0, 1.0, second + rho * other_sd * z, other_sd * apart)
            terms[node] = quadrature[1, node] - z**2 / 2 + inside
        most = terms.max()
        density[i] = total - lines.shape[1] * (most + log(np.exp(terms - most).sum() / sd))


def _two_by_two(task: Task, row: int, column: int) -> tuple[Floats, dict[str, float]]:
    """Draws (unit, 2, draw) of the rates of the row and of everyone else."""
    district, used = task.district, task.sizes > 0
    rng = stream(task.spec.seed, "district", district.name, f"{row} {column}")
    x, t = task.shares()[0][used, row], task.shares()[1][used, column]
    # The line of a unanimous or uniform unit is a point, which has no density.
    least = 0.25 / np.maximum(task.sizes[used], 1)
    lines = Tomography(x.clip(1e-4, 1 - 1e-4), t.clip(least, 1 - least))
    swapped = bool(np.abs(lines.anchor - 0.5).argmax())
    if swapped:
        x, lines = 1 - x, Tomography(1 - lines.x, lines.t)
    start = np.array([0.0, 0.0, -2.0, -2.0, 0.0])
    subject = f"'{district.rows[row]}' in district '{district.name}'"

    def voters(points: Floats) -> Floats:
        return np.asarray((task.sizes[used] * lines.x) @ lines.rates(points, rng))

    points, report = metropolis.sample(
        lines.log_posterior, start, STANDARD, task.spec.draws, rng, voters, subject
    )
    first = lines.rates(points, rng).clip(*_limits(np.maximum(x, 1e-300), t)[..., None])
    both = np.zeros((len(used), 2, task.spec.draws))
    both[used, 0] = first
    both[used, 1] = divide(t[:, None] - x[:, None] * first, 1 - x[:, None]).clip(0, 1)
    return both[:, ::-1] if swapped else both, report


@sampled
def fit(task: Task) -> Estimate:
    """With more than two options the runs need not agree, so each row is scaled to sum to one."""
    (units, rows), columns = task.district.x.shape, len(task.district.columns)
    rates = np.zeros((units, rows, columns, task.spec.draws))
    pairs = list(np.ndindex(rows if rows > 2 else 1, columns if columns > 2 else 1))
    covered = 1 if rows > 2 else 2

    def run(pair: tuple[int, ...]) -> dict[str, float]:
        row, column = pair
        both, report = _two_by_two(task, row, column)
        rates[:, row : row + covered, column] = both[:, :covered]
        return report

    reports = parallel_map(run, pairs)
    if columns == 2:
        rates[:, :, 1] = 1 - rates[:, :, 0]
    report = {name: sum(r[name] for r in reports) for name in reports[0]}
    report |= {"r_hat": max(r["r_hat"] for r in reports), "ess": min(r["ess"] for r in reports)}
    return from_rates(task, divide(rates, rates.sum(axis=2, keepdims=True), 1 / columns), report)
