"""How much units vary beyond the chance choices of their voters."""

import numpy as np
from scipy.special import fdtrc

from mrp_ei.rxc.likelihood import DEGREES_OF_FREEDOM, ROUNDING_VARIANCE
from mrp_ei.rxc.model import choice_variance
from poststrat.arrays import Bools, Floats

GRID = np.geomspace(0.01, 2.5, 32)
# The sd of a unit's logits is about 0.15 for split tickets, and 0.3 to 0.7 for race.
TYPICAL, LOG_SD = 0.15, 0.7
# How far a district's log dispersion strays from its election's.
LOCAL_LOG_SD = 0.3
# A district whose own dispersion is this many times the median has something wrong with it.
ERRATIC = 5.0


class Residuals:
    """A district's residuals, along the axes of each unit's choice variance M.

    M and M² share those axes, so every dispersion can be tried at once.
    """

    def __init__(self, expected: Floats, y: Floats) -> None:
        self.variance = choice_variance(expected)
        self._sizes, axes = np.linalg.eigh(self.variance)
        self._squares = np.einsum("iab,ia->ib", axes, y - expected.sum(axis=1)) ** 2
        self._free = y.shape[1] - 1
        scales = self._scales(GRID[:, None, None])
        tails = np.log1p((self._squares / scales).sum(axis=2) / DEGREES_OF_FREEDOM).sum(axis=1)
        volumes = np.log(scales).sum(axis=(1, 2))
        self.log_likelihood = -(volumes + (DEGREES_OF_FREEDOM + self._free) * tails) / 2

    def _scales(self, dispersion: float | Floats) -> Floats:
        return np.asarray(self._sizes + ROUNDING_VARIANCE + (dispersion * self._sizes) ** 2)

    def surprise(self, dispersion: float) -> Floats:
        """Each unit's chance of a residual at least as large as its own."""
        free = max(self._free, 1)
        distances = (self._squares / self._scales(dispersion)).sum(axis=1)
        return np.asarray(fdtrc(free, DEGREES_OF_FREEDOM, distances / free))


def erratic(log_likelihoods: Floats) -> Bools:
    """Which districts (district, GRID) vary far more than the rest."""
    curves = log_likelihoods - (np.log(GRID / TYPICAL) / LOG_SD) ** 2 / 2
    own = GRID[curves.argmax(axis=1)]
    return np.asarray(own > ERRATIC * max(float(np.median(own)), TYPICAL))


def estimate(log_likelihood: Floats, centre: float = TYPICAL, log_sd: float = LOG_SD) -> float:
    """The posterior geometric mean, from a log likelihood on GRID."""
    fine = np.linspace(np.log(GRID[0]), np.log(GRID[-1]), 1000)
    # Many units make the peak narrower than the grid, so interpolate smoothly.
    curve = np.polynomial.Chebyshev.fit(np.log(GRID), log_likelihood, 12)(fine)
    curve -= ((fine - np.log(centre)) / log_sd) ** 2 / 2
    weight = np.exp(curve - curve.max())
    return float(np.exp(weight @ fine / weight.sum()))
