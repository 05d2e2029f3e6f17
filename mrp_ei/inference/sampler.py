"""Run nutpie on a compiled PyMC model until it has converged, or fail."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.runtime import thread_count
from poststrat.arrays import Floats

CHAINS = 4
MOST_R_HAT = 1.02
FEWEST_EFFECTIVE = 200
MOST_DIVERGENT = 0.005
# Each attempt's warm-up, least draws per chain, and acceptance rate.
ATTEMPTS = ((600, 500, 0.9), (1000, 1500, 0.97), (2000, 5000, 0.99))


def sample(
    model: Any, names: Sequence[str], draws: int, seed: int
) -> tuple[dict[str, Floats], dict[str, float]]:
    """`draws` evenly thinned draws (..., draw) of each named variable, and the diagnostics."""
    import nutpie

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compiled = nutpie.compile_pymc_model(model)
    for tune, fewest, acceptance in ATTEMPTS:
        trace = nutpie.sample(
            compiled,
            draws=max(fewest, -(-draws // CHAINS)),
            tune=tune,
            chains=CHAINS,
            cores=thread_count(),
            seed=seed + 1,
            target_accept=acceptance,
            save_warmup=False,
            progress_bar=sys.stderr.isatty(),
        )
        chains = {name: trace.posterior[name].values for name in names}
        found = diagnose(list(chains.values()), trace.sample_stats["diverging"].values)
        if (
            found["r_hat"] <= MOST_R_HAT
            and found["ess"] >= FEWEST_EFFECTIVE
            and found["divergences"] <= MOST_DIVERGENT * found["iterations"]
        ):
            kept = np.linspace(0, found["iterations"] - 1, draws).astype(int)
            flat = {name: np.concatenate(values)[kept] for name, values in chains.items()}
            return {name: np.moveaxis(values, 0, -1) for name, values in flat.items()}, found
    raise ConvergenceError(
        f"NUTS did not converge in {found['iterations']:,.0f} iterations: R-hat "
        f"{found['r_hat']:.3f}, smallest ESS {found['ess']:.0f}, {found['divergences']:.0f} "
        "divergences. Simplify the model."
    )


def diagnose(chains: Sequence[Floats], diverged: Floats) -> dict[str, float]:
    """The worst R-hat and ESS among arrays of shape (chain, draw, ...)."""
    import arviz_stats

    values = np.concatenate([chain.reshape(*chain.shape[:2], -1) for chain in chains], axis=2)
    values = values[..., np.ptp(values, axis=(0, 1)) > 0]
    return {
        "r_hat": float(np.max(arviz_stats.rhat(values))),
        "ess": float(np.min(arviz_stats.ess(values))),
        "divergences": int(diverged.sum()),
        "iterations": diverged.size,
    }
