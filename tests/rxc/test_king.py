"""King's model against direct integration."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from mrp_ei.inference import metropolis
from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inference.sampler import Standard
from mrp_ei.rxc.classical import king


def natural(point, anchor):
    """The normal's means, sds and atanh of its correlation."""
    sds = king.ASSUMED.least_sd + np.exp(point[2:4]) * [1, np.cosh(point[4])]
    rho = np.tanh(point[4])
    first = (sds[0] ** 2 + king.STIFFNESS) * point[0]
    second = (sds[1] ** 2 * (1 - rho**2) + king.STIFFNESS) * point[1]
    means = anchor + np.array([first, second + rho * sds[1] / sds[0] * first])
    return np.array([*means, *sds, point[4]])


def test_the_posterior_matches_integration_along_the_lines():
    rng = np.random.default_rng(0)
    lines = king.Tomography(*rng.uniform(0.1, 0.9, (2, 6)))
    points = rng.normal([0, 0, -1.5, -1.5, 0], [3, 3, 0.3, 0.3, 0.5], (4, 5))
    naive = []
    for point in points:
        *means, sd, other, turn = natural(point, lines.anchor)
        both = np.tanh(turn) * sd * other
        normal = multivariate_normal(means, [[sd**2, both], [both, other**2]])
        total = -6 * np.log(normal.cdf([1, 1], lower_limit=[0, 0]))
        for x, t in zip(lines.x, lines.t, strict=True):
            first = np.linspace(max(0, (t - 1 + x) / x), min(1, t / x), 2000)
            density = normal.pdf(np.column_stack([first, (t - x * first) / (1 - x)]))
            total += np.log(np.trapezoid(density, first) / (1 - x))
        centred = [means[0] - 0.5, means[1] - 0.5, sd - 0.01, other - 0.01, turn]
        moves = [natural(point + 1e-6 * step, lines.anchor) for step in np.eye(5)]
        jacobian = np.linalg.slogdet((moves - natural(point, lines.anchor)) / 1e-6)[1]
        naive.append(total - 2 * np.square(centred).sum() + jacobian)
    assert np.ptp(lines.log_posterior(points) - naive) < 2e-3


def skewed(points):
    return (3 * points - np.exp(points)).sum(axis=1)


def drawn(standard):
    rng = np.random.default_rng(0)
    return metropolis.sample(skewed, np.zeros(2), standard, 2000, rng, lambda p: p[:, 0], "it")[0]


def test_metropolis_draws_a_known_distribution():
    gammas = np.exp(drawn(Standard(1.05, 100, 0, ())))
    np.testing.assert_allclose([gammas.mean(), gammas.var()], 3, rtol=0.1)


def test_metropolis_refuses_to_return_an_unconverged_run(monkeypatch):
    monkeypatch.setattr(metropolis, "LONGEST_RUN", 0)
    with pytest.raises(ConvergenceError, match="R-hat"):
        drawn(Standard(1.05, 10**6, 0, ()))
