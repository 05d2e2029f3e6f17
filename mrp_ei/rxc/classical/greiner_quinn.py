"""Greiner and Quinn's model, in PyMC: each unit's logits are one normal vector."""

from functools import lru_cache
from typing import Any

import numpy as np

from mrp_ei.inference import sampler
from mrp_ei.rxc.classical.assumptions import ASSUMED
from mrp_ei.rxc.classical.sampling import STANDARD, from_rates, sampled
from mrp_ei.rxc.classical.task import Task
from mrp_ei.rxc.estimate import Estimate
from poststrat.arrays import Floats
from poststrat.shifting import raked_to


def _padded(units: Floats, fill: float) -> Floats:
    """Add empty units up to one of a few sizes, so that districts share a compiled model."""
    step = max(16, 2 ** (len(units).bit_length() - 2))
    return np.concatenate([units, np.full((-len(units) % step, *units.shape[1:]), fill)])


@lru_cache(maxsize=32)
def _model(units: int, rows: int, columns: int) -> Any:
    """Bartlett's decomposition gives the Wishart precision a root with independent entries."""
    import pymc as pm
    import pytensor.tensor as pt

    size = rows * (columns - 1)
    with pm.Model() as model:
        mean = pm.Normal("mean", 0, ASSUMED.mean_logit_sd, shape=size)
        squares = pm.ChiSquared(
            "squares", size + ASSUMED.spare_freedom - np.arange(size), shape=size
        )
        below = pm.Normal("below", shape=size * (size - 1) // 2)
        root = pt.diag(pt.sqrt(squares))[np.tril_indices(size, -1)].set(below)
        z = pm.Normal("z", shape=(size, units))
        scale = np.sqrt(ASSUMED.mean_variance * (ASSUMED.spare_freedom - 1))
        logits = mean + scale * pt.linalg.solve_triangular(root.T, z, lower=False).T
        odds = pt.exp(logits).reshape((units, rows, columns - 1))
        odds = pt.concatenate([odds, pt.ones((units, rows, 1))], axis=2)
        rates = pm.Deterministic("rates", odds / odds.sum(axis=2, keepdims=True))
        shares = pm.Data("shares", np.full((units, rows), 1 / rows))
        weights = pm.Data("weights", np.zeros((units, rows)))
        votes = pm.Data("votes", np.zeros((units, columns)))
        # A unit's votes are multinomial, on its rows' rates averaged by their shares.
        pm.Potential("results", (votes * pt.log((shares[:, :, None] * rates).sum(axis=1))).sum())
        pm.Deterministic("cells", (weights[:, :, None] * rates).sum(axis=0))
    return sampler.compiled(model, ["cells", "rates"])


@sampled
def fit(task: Task) -> Estimate:
    x, y = task.district.x, task.district.y
    # The last column is the logits' reference, and the largest makes the steadiest one.
    order = np.argsort(y.sum(axis=0), kind="stable")
    shares = np.where(task.sizes[:, None] > 0, task.shares()[0], 1 / x.shape[1])
    model = _model(len(_padded(x, 0)), x.shape[1], y.shape[1]).with_data(
        shares=_padded(shares, 1 / x.shape[1]),
        weights=_padded(x / x.sum(axis=0), 0),
        votes=_padded(y[:, order], 0),
    )
    seed, subject = int(task.rng().integers(2**31)), f"district '{task.district.name}'"
    found, report = sampler.sample(
        model, ["cells", "rates"], STANDARD, task.spec.draws, seed, lambda c: [c["cells"]], subject
    )
    rates = found["rates"][: len(x), :, np.argsort(order)]
    # In this model a unit's table is counts: they vary by chance, and have the unit's totals.
    rng = task.rng()
    for unit in np.flatnonzero(task.sizes):
        seeds = x[unit, :, None, None] * rates[unit]
        variance = 1 / (seeds + 0.5)
        seeds = seeds * np.exp(np.sqrt(variance) * rng.standard_normal(seeds.shape) - variance / 2)
        tables = raked_to(seeds, x[unit], y[unit], 1e-9)
        rates[unit] = tables / np.maximum(x[unit], 1e-300)[:, None, None]
    return from_rates(task, rates, report)
