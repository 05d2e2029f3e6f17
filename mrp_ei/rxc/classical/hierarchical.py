"""Each unit has its own rates: the multinomial-Dirichlet and Greiner–Quinn models, in PyMC."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from mrp_ei.inference import sampler
from mrp_ei.rxc.classical.sampling import STANDARD, from_rates, padded, sampled
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat.arrays import Floats
from poststrat.ipf import fit_tables

# eiPack's Gamma prior on the Dirichlet's parameters: shape and rate.
GAMMA_PRIOR = (4.0, 2.0)
# Prior sd of a covariate's effect on their logs, per sd.
COVARIATE_SD = 1.0
# Greiner–Quinn: the prior sd of the mean logits, and an inverse Wishart whose variances have
# this mean, with this many degrees of freedom beyond its dimension.
MEAN_SD, MEAN_VARIANCE, SPARE_FREEDOM = 3.0, 0.5, 4


def _observe(rates: Any, units: int, rows: int, columns: int) -> None:
    """A unit's votes are multinomial, on its rows' rates averaged by their shares."""
    import pymc as pm
    import pytensor.tensor as pt

    shares = pm.Data("shares", np.full((units, rows), 1 / rows))
    weights = pm.Data("weights", np.zeros((units, rows)))
    votes = pm.Data("votes", np.zeros((units, columns)))
    pm.Potential("results", (votes * pt.log((shares[:, :, None] * rates).sum(axis=1))).sum())
    pm.Deterministic("cells", (weights[:, :, None] * rates).sum(axis=0))
    pm.Deterministic("rates", rates)


def _run(
    task: Task, model: Any, votes: Floats, names: list[str], **data: Floats
) -> tuple[dict[str, Floats], dict[str, float]]:
    x = task.district.x
    shares = np.where(task.sizes[:, None] > 0, task.shares()[0], 1 / x.shape[1])
    data |= {"shares": padded(shares, 1 / x.shape[1]), "weights": padded(x / x.sum(axis=0), 0)}
    found, report = sampler.sample(
        model.with_data(**data, votes=padded(votes, 0)),
        ["cells", "rates", *names],
        STANDARD,
        task.draws,
        int(task.rng().integers(2**31)),
        lambda chains: [chains["cells"]],
        f"district '{task.district.name}'",
    )
    return found | {"rates": found["rates"][: len(x)]}, report


def _log_gamma_shape(alpha: Any) -> tuple[Any, Any, Any]:
    """Roughly, the mean and variance of the log of a Gamma, and its skew times that variance."""
    import pytensor.tensor as pt

    variance = 1 / alpha + 1 / (alpha**2 * (1 + 0.9 * alpha))
    return pt.log(alpha + 0.56) - 1 / alpha, variance, 0.42 * variance / pt.sqrt(1 + 1.5 * alpha)


@lru_cache(maxsize=32)
def _dirichlet_model(units: int, rows: int, columns: int, covariates: int) -> Any:
    """Rates are broken off a stick by Betas, whose logits are written as bent standard normals.

    Sampled directly, the rates pin their parameters, and the chain crawls. The bend only has to
    be roughly right for each parameter, because the exact density is applied afterwards.
    """
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        prior = pm.Data("prior", np.tile(GAMMA_PRIOR, (rows, columns, 1)))
        alpha = pm.Gamma("alpha", prior[..., 0], prior[..., 1], shape=(rows, columns))
        if covariates:
            described = pm.Data("covariates", np.zeros((units, covariates)))
            effects = pm.Normal("effects", 0, COVARIATE_SD, shape=(covariates, rows * columns))
            alpha = alpha * pt.exp(pt.dot(described, effects)).reshape((units, rows, columns))
        taken, rest = alpha[..., :-1], pt.dot(alpha, np.tri(columns, columns - 1, -1))
        first, second = _log_gamma_shape(taken), _log_gamma_shape(rest)
        spread = pt.sqrt(first[1] + second[1])
        bend = (first[2] - second[2]) / spread

        z = pm.Flat("z", shape=(units, rows, columns - 1))
        arc = pt.sqrt(1 + z**2)
        logits = first[0] - second[0] + spread * z - bend * (arc - 1.35)
        log_left = -pt.softplus(logits)
        density = taken * logits + (taken + rest) * log_left + pt.log(spread - bend * z / arc)
        constant = pt.gammaln(taken + rest) - pt.gammaln(taken) - pt.gammaln(rest)
        pm.Potential("betas", density.sum() + constant.sum() * (1 if covariates else units))
        log_rates = pt.dot(logits.reshape((-1, columns - 1)), np.eye(columns - 1, columns))
        log_rates += pt.dot(log_left.reshape((-1, columns - 1)), np.tri(columns, columns - 1).T)
        _observe(pt.exp(log_rates).reshape((units, rows, columns)), units, rows, columns)
    return sampler.compiled(model, ["cells", "rates", "alpha"])


@sampled
def multinomial_dirichlet(task: Task) -> Estimate:
    x, y = task.district.x, task.district.y
    covariates = padded(task.standard_covariates(), 0)
    model = _dirichlet_model(len(covariates), x.shape[1], y.shape[1], covariates.shape[1])
    prior = np.tile(GAMMA_PRIOR, (x.shape[1], y.shape[1], 1)) if task.prior is None else task.prior
    data = {"prior": prior} | ({"covariates": covariates} if covariates.size else {})
    found, report = _run(task, model, y, ["alpha"], **data)
    learnt = np.stack([found["alpha"].mean(axis=2), found["alpha"].std(axis=2)], axis=2)
    return replace(from_rates(task, found["rates"], report), learnt=learnt)


@lru_cache(maxsize=32)
def _logistic_normal_model(units: int, rows: int, columns: int) -> Any:
    """Bartlett's decomposition gives the Wishart precision a root with independent entries."""
    import pymc as pm
    import pytensor.tensor as pt

    size = rows * (columns - 1)
    with pm.Model() as model:
        mean = pm.Normal("mean", 0, MEAN_SD, shape=size)
        squares = pm.ChiSquared("squares", size + SPARE_FREEDOM - np.arange(size), shape=size)
        below = pm.Normal("below", shape=size * (size - 1) // 2)
        root = pt.diag(pt.sqrt(squares))[np.tril_indices(size, -1)].set(below)
        z = pm.Normal("z", shape=(size, units))
        scale = np.sqrt(MEAN_VARIANCE * (SPARE_FREEDOM - 1))
        logits = mean + scale * pt.linalg.solve_triangular(root.T, z, lower=False).T
        odds = pt.exp(logits).reshape((units, rows, columns - 1))
        odds = pt.concatenate([odds, pt.ones((units, rows, 1))], axis=2)
        _observe(odds / odds.sum(axis=2, keepdims=True), units, rows, columns)
    return sampler.compiled(model, ["cells", "rates"])


@sampled
def greiner_quinn(task: Task) -> Estimate:
    x, y = task.district.x, task.district.y
    # The last column is the logits' reference, and the largest makes the steadiest one.
    order = np.argsort(y.sum(axis=0), kind="stable")
    model = _logistic_normal_model(len(padded(x, 0)), x.shape[1], y.shape[1])
    found, report = _run(task, model, y[:, order], [])
    rates = found["rates"][:, :, np.argsort(order)]
    # In this model a unit's table is counts: they vary by chance, and have the unit's totals.
    rng = task.rng()
    for unit in np.flatnonzero(task.sizes):
        seeds = x[unit, :, None, None] * rates[unit]
        variance = 1 / (seeds + 0.5)
        seeds = seeds * np.exp(np.sqrt(variance) * rng.standard_normal(seeds.shape) - variance / 2)
        tables = fit_tables(seeds, x[unit, :, None], y[unit, :, None], 1e-9)[0]
        rates[unit] = tables / np.maximum(x[unit], 1e-300)[:, None, None]
    return from_rates(task, rates, report)
