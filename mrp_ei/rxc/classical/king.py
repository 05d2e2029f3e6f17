"""King's two-by-two model, run for each group against the rest and each option against the rest."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from mrp_ei.inference import sampler
from mrp_ei.rxc.classical.sampling import STANDARD, from_rates, padded, sampled
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat.arrays import Floats, divide

# Priors on the normal before it is truncated: its means, its sds, and atanh of its correlation.
MEAN_SD, SD_SCALE, CORRELATION_SD = 0.5, 0.5, 0.5
# Units that agree exactly would otherwise drive an sd to zero.
LEAST_SD = 0.01
# Closer together than that sd. A gap would hide some of the mass, and reward the fit for it.
QUADRATURE_POINTS = 160
# Five parameters need few draws, but short steps where a mean lies outside the square.
_STANDARD = replace(
    STANDARD, attempts=((300, 200, 0.96, 8), (600, 600, 0.99, 10), (1000, 2000, 0.997, 10))
)


def _on_line(mean: Any, sd: Any, rho: Any, x: Any, t: Any) -> tuple[Any, Any, Any, Any]:
    """The mean and sd of a unit's result t, and of its first group's rate given t.

    Works on arrays and on PyMC's tensors.
    """
    covariance = rho * sd[0] * sd[1]
    centre = mean[0] * x + mean[1] * (1 - x)
    variance = (sd[0] * x) ** 2 + (sd[1] * (1 - x)) ** 2 + 2 * covariance * x * (1 - x)
    pull = (sd[0] ** 2 * x + covariance * (1 - x)) / variance
    given = sd[0] * sd[1] * (1 - x) * ((1 - rho**2) / variance) ** 0.5
    return centre, variance**0.5, mean[0] + pull * (t - centre), given


def _limits(x: Floats, t: Floats) -> Floats:
    return np.stack([(t - (1 - x)) / x, t / x]).clip(0, 1)


@lru_cache(maxsize=32)
def _model(units: int) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    def log_between(low: Any, high: Any, centre: Any, sd: Any) -> Any:
        # Mirrored into the lower tail, where the normal's cdf keeps its precision.
        middle, half = -abs((low + high) / 2 - centre) / sd, (high - low) / 2 / sd
        below, above = (pm.logcdf(pm.Normal.dist(), middle + side) for side in (-half, half))
        return above + pt.log1mexp(below - above)

    with pm.Model() as model:
        x, t = pm.Data("x", np.full(units, 0.5)), pm.Data("t", np.full(units, 0.5))
        limits, real = (
            pm.Data("limits", np.tile([[0.0], [1.0]], units)),
            pm.Data("real", np.ones(units)),
        )
        mean = pm.Normal("mean", 0.5, MEAN_SD, shape=2)
        sd = pm.Deterministic("sd", LEAST_SD + pm.HalfNormal("extra_sd", SD_SCALE, shape=2))
        rho = pm.Deterministic("rho", pt.tanh(pm.Normal("z", 0, CORRELATION_SD)))
        centre, spread, first, first_sd = _on_line(mean, sd, rho, x, t)
        on_lines = -pt.log(spread) - ((t - centre) / spread) ** 2 / 2
        on_lines += log_between(limits[0], limits[1], first, first_sd)

        # The normal's mass in the unit square, by quadrature over the first rate.
        nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_POINTS)
        z = ((nodes + 1) / 2 - mean[0]) / sd[0]
        second = log_between(0, 1, mean[1] + rho * sd[1] * z, sd[1] * pt.sqrt(1 - rho**2))
        mass = pt.logsumexp(np.log(weights) - z**2 / 2 + second) - pt.log(sd[0])
        pm.Potential("units", (real * (on_lines - mass)).sum())
    return sampler.compiled(model, ["mean", "sd", "rho"])


def _two_by_two(task: Task, row: int, column: int) -> tuple[Floats, dict[str, float]]:
    """Draws (unit, 2, draw) of the rates of the row and of everyone else."""
    from scipy.stats import truncnorm

    rng, sizes = task.rng(), np.maximum(task.sizes, 1)
    exact_x, exact_t = task.shares()[0][:, row], task.shares()[1][:, column]
    # The line of a unanimous or uniform unit is a point, which has no density.
    x, t = exact_x.clip(1e-4, 1 - 1e-4), exact_t.clip(0.25 / sizes, 1 - 0.25 / sizes)
    limits = _limits(x, t)

    def rates(found: dict[str, Floats]) -> Floats:
        _, _, centre, sd = _on_line(
            found["mean"], found["sd"], found["rho"], x[:, None], t[:, None]
        )
        low, high = (limits[..., None] - centre) / sd
        return np.asarray(centre + sd * truncnorm.ppf(rng.random(centre.shape), low, high))

    def district_rate(chains: dict[str, Floats]) -> list[Floats]:
        flat = {name: np.concatenate(values).T for name, values in chains.items()}
        return [(task.district.x[:, row] @ rates(flat)).reshape(sampler.CHAINS, -1)]

    data = {"x": padded(x, 0.5), "t": padded(t, 0.5), "real": padded(1.0 * (task.sizes > 0), 0)}
    model = _model(len(data["x"])).with_data(**data, limits=_limits(data["x"], data["t"]))
    names = ["mean", "sd", "rho"]
    subject = f"'{task.district.rows[row]}' in district '{task.district.name}'"
    seed = int(rng.integers(2**31)) + row * len(task.district.columns) + column
    found, report = sampler.sample(
        model, names, _STANDARD, task.draws, seed, district_rate, subject
    )
    first = rates(found).clip(*_limits(np.maximum(exact_x, 1e-300), exact_t)[..., None])
    rest = divide(exact_t[:, None] - exact_x[:, None] * first, 1 - exact_x[:, None]).clip(0, 1)
    return np.stack([first, rest], axis=1), report


@sampled
def fit(task: Task) -> Estimate:
    """With more than two options the runs need not agree, so each row is scaled to sum to one."""
    (units, rows), columns = task.district.x.shape, len(task.district.columns)
    rates, reports = np.zeros((units, rows, columns, task.draws)), []
    for column in range(columns if columns > 2 else 1):
        for row in range(rows if rows > 2 else 1):
            both, report = _two_by_two(task, row, column)
            covered = 1 if rows > 2 else 2
            rates[:, row : row + covered, column] = both[:, :covered]
            reports.append(report)
    if columns == 2:
        rates[:, :, 1] = 1 - rates[:, :, 0]
    report = {name: sum(r[name] for r in reports) for name in reports[0]}
    report |= {"r_hat": max(r["r_hat"] for r in reports), "ess": min(r["ess"] for r in reports)}
    return from_rates(task, divide(rates, rates.sum(axis=2, keepdims=True), 1 / columns), report)
