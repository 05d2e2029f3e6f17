"""The default estimator's pieces, against naive versions."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from scipy.stats import multivariate_t
from simulated import election

from mrp_ei.inputs.counts import read_counts
from mrp_ei.inputs.districts import join
from mrp_ei.rxc import dispersion, likelihood
from mrp_ei.rxc.constants import Constants
from mrp_ei.rxc.fit import Joint
from mrp_ei.rxc.model import Regime
from mrp_ei.rxc.problem import Problem
from mrp_ei.rxc.tables import response
from poststrat.io import read_table
from poststrat.ipf import fit_tables


@pytest.fixture
def joint():
    rng = np.random.default_rng(0)
    counts = [read_counts(read_table(t, "counts")) for t in election(districts=2, units=12)[:2]]
    problems = [
        Problem(
            d, d.columns, np.ones((3, 3), bool), np.full((3, 3), np.nan), rng.normal(size=(12, 1))
        )
        for d in join(*counts, False, "auto").districts
    ]
    joint = Joint(problems, Constants())
    for model in joint.models:
        model.set_regime(
            Regime(0.5, 0.6, 1.0, 0.9, 0.4, 0.2, np.tile(3 * np.eye(3) - 1, (12, 1, 1)))
        )
    return joint


def test_the_gradient_matches_finite_differences(joint):
    joint.models[0].survey = np.arange(9.0).reshape(3, 3)
    point = joint.start() + np.random.default_rng(1).normal(0, 0.2, len(joint.start()))
    numeric = approx_fprime(point, lambda p: joint.evaluate(p)[0], 1e-7)
    np.testing.assert_allclose(joint.evaluate(point)[1], numeric, atol=1e-3)


def test_the_likelihood_is_a_multivariate_t(joint):
    model = joint.models[0]

    def both(point):
        naive = 0.0
        for table, y, fixed in zip(model.expected(point), model.y, model.regime.fixed, strict=True):
            m = sum(np.diag(row) - np.outer(row, row) / row.sum() for row in table)
            scale = m + model._floating * m @ m + fixed + likelihood.ROUNDING_VARIANCE * np.eye(3)
            plane = np.linalg.svd(np.eye(3) - 1 / 3)[0][:, :2]
            t = multivariate_t(
                table.sum(0) @ plane, plane.T @ scale @ plane, likelihood.DEGREES_OF_FREEDOM
            )
            naive += t.logpdf(y @ plane)
        return naive, model._units(*model.odds(point), slice(None), np.empty((0, 0, 0, 0)))[0]

    moved = model.start() + np.random.default_rng(2).normal(0, 0.3, model.size)
    naive, ours = np.subtract(both(moved), both(model.start()))
    assert ours == pytest.approx(naive)


def test_the_response_is_the_derivative_of_raking():
    rng = np.random.default_rng(3)
    tables = rng.lognormal(2, 1, (3, 4, 6))
    tables[1, :, 0] = tables[:, 2, 1] = 0

    def raked(logits):
        seeds = tables * np.exp(logits).reshape(3, 4, 1)
        return (
            fit_tables(seeds, tables.sum(axis=1), tables.sum(axis=0), 1e-14)[0].sum(axis=2).ravel()
        )

    np.testing.assert_allclose(
        response(tables), approx_fprime(np.zeros(12), raked, 1e-6), atol=1e-3
    )


@pytest.mark.parametrize("true", [0.08, 0.3, 0.7])
def test_dispersion_is_recovered(true):
    rng = np.random.default_rng(4)
    logits = np.log([[0.7, 0.2, 0.1], [0.2, 0.4, 0.4]])
    chances = softmax(logits + true * rng.normal(size=(800, 1, 3)), axis=2)
    y = rng.multinomial([1000, 1000], chances).sum(axis=1)
    residuals = dispersion.Residuals(1000 * np.tile(chances.mean(axis=0), (800, 1, 1)), y)
    assert dispersion.estimate(residuals.log_likelihood) == pytest.approx(true, rel=0.2)
