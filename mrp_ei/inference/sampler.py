"""Run nutpie on a PyMC model until it has converged, or fail."""

import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.runtime import thread_count
from poststrat.arrays import Floats

CHAINS = 4

Chains = dict[str, Floats]


@dataclass(frozen=True)
class Standard:
    """What counts as converged. Each attempt is a warm-up, the least draws per chain, an
    acceptance rate and a tree depth.
    """

    most_r_hat: float
    fewest_effective: int
    most_divergent: float
    attempts: tuple[tuple[int, int, float, int], ...]

    def met(self, found: dict[str, float]) -> bool:
        return (
            found["r_hat"] <= self.most_r_hat
            and found["ess"] >= self.fewest_effective
            and found["divergences"] <= self.most_divergent * found["iterations"]
        )


def compiled(model: Any, names: Sequence[str]) -> Any:
    import nutpie

    with warnings.catch_warnings(action="ignore"):
        return nutpie.compile_pymc_model(model, var_names=names)


def sample(
    model: Any,
    names: Sequence[str],
    standard: Standard,
    draws: int,
    seed: int,
    watched: Callable[[Chains], list[Floats]] = lambda chains: list(chains.values()),
    subject: str = "the model",
) -> tuple[Chains, dict[str, float]]:
    """`draws` evenly thinned draws (..., draw) of each named variable, and the diagnostics.

    `watched` picks the arrays (chain, draw, ...) that must converge.
    """
    import nutpie

    for tune, fewest, acceptance, depth in standard.attempts:
        running = nutpie.sample(
            model,
            draws=max(fewest, -(-draws // CHAINS)),
            tune=tune,
            chains=CHAINS,
            cores=thread_count(),
            seed=seed + 1,
            target_accept=acceptance,
            maxdepth=depth,
            save_warmup=False,
            progress_bar=sys.stderr.isatty() and subject == "the model",
            blocking=False,
        )
        # Left to wait for itself, nutpie answers an interrupt with a partial trace.
        try:
            trace = running.wait()
        except BaseException:
            running.cancel()
            raise
        chains = {name: trace.posterior[name].values for name in names}
        found = diagnose(watched(chains), trace.sample_stats["diverging"].values)
        if standard.met(found):
            return {
                name: np.moveaxis(thinned(c, draws), 0, -1) for name, c in chains.items()
            }, found
    raise unconverged(found, subject)


def thinned(chains: Floats, draws: int) -> Floats:
    """(draw, ...), evenly from (chain, iteration, ...)."""
    kept = np.linspace(0, len(chains) * chains.shape[1] - 1, draws).astype(int)
    return chains[np.divmod(kept, chains.shape[1])]


def unconverged(found: dict[str, float], subject: str) -> ConvergenceError:
    return ConvergenceError(
        f"Sampling did not converge for {subject} in {found['iterations']:,.0f} iterations: R-hat "
        f"{found['r_hat']:.3f}, smallest ESS {found['ess']:.0f}, {found['divergences']:.0f} "
        "divergences. Merge small options, or simplify the model."
    )


def diagnose(chains: Sequence[Floats], diverged: Floats) -> dict[str, float]:
    # The top-level rhat and ess exist only beside arviz_base, which is not a dependency.
    from arviz_stats.base import array_stats

    values = np.concatenate([chain.reshape(*chain.shape[:2], -1) for chain in chains], axis=2)
    values = values[..., np.ptp(values, axis=(0, 1)) > 0]
    return {
        "r_hat": float(np.max(array_stats.rhat(values, chain_axis=0, draw_axis=1))),
        "ess": float(np.min(array_stats.ess(values, chain_axis=0, draw_axis=1))),
        "divergences": int(diverged.sum()),
        "iterations": diverged.size,
    }
