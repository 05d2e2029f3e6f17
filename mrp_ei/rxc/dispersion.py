"""How much units vary beyond the chance choices of their voters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.likelihood import Observations
from poststrat.arrays import Bools, Floats

# Beyond these, units are alike or unrelated, and the variance of the totals says no more.
LEAST, MOST = 0.01, 3.0
# A district whose own dispersion is this many times the election's has something wrong with it.
ERRATIC = 5.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each option, the summed `squares` of its units' shifts, and the `units` they are worth.

    `surprise` is each unit's chance of a residual at least as large as its own.
    """

    squares: Floats
    units: Floats
    surprise: Floats


def held_variance(variance: Floats, dispersion: Floats) -> Floats:
    """(column, column, unit): what shifts of these sds add to totals with this choice variance."""
    return np.ascontiguousarray(((variance * dispersion**2) @ variance).transpose(1, 2, 0))


def measure(
    seen: Observations, odds: Floats, tilts: Floats, variance: Floats, dispersion: Floats
) -> Evidence:
    """One step of the fixed-point update for variance components, from this `dispersion`."""
    options = len(dispersion)
    held = held_variance(variance, dispersion)
    at_present = replace(seen, moving=np.zeros(options), held=held)
    precisions, distances = at_present.precisions(odds, tilts)
    residuals = (seen.y - tilts * (odds.T @ (seen.x / (odds @ tilts + 1e-300)))).T
    gains = dispersion[:, None] ** 2 * (variance @ precisions)
    shifts = np.einsum("iab,ib->ia", gains, residuals)
    free = max(options - 1, 1)
    return Evidence(
        seen.robust_weights(distances) @ shifts**2,
        np.einsum("iab,iab->a", gains, variance).clip(0),
        fdtrc(free, seen.freedom, distances.clip(0) / free),
    )


def pooled(evidence: Sequence[Evidence], assumed: Assumptions) -> tuple[list[Floats], Bools]:
    """Each district's dispersion by option, partially pooled, and which districts are erratic."""
    usual, pooling = assumed.usual_dispersion**2, assumed.dispersion_pooling
    squares, units = np.array([(e.squares.sum(), e.units.sum()) for e in evidence]).T
    alone = (squares + usual) / (units + 1)
    # The median, so that a wild district does not sway the others.
    overall = float(np.median(alone))
    found = []
    for own, district in zip(
        evidence, (squares + pooling * overall) / (units + pooling), strict=True
    ):
        variances = (own.squares + pooling * district) / (own.units + pooling)
        found.append(np.sqrt(variances).clip(LEAST, MOST))
    return found, alone > ERRATIC**2 * max(overall, usual)
