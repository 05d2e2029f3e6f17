"""The default estimator's pieces, against naive versions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from scipy.stats import multivariate_t
from simulated import election

import mrp_ei
from mrp_ei.rxc import api, auto, information, likelihood, prior
from mrp_ei.rxc.assumptions import Assumptions
from mrp_ei.rxc.fit import Joint, fit
from mrp_ei.specs.transfers import TransfersSpec
from poststrat.shifting import shift_tables


def problems(before, after, **settings):
    prepared = api.prepare(TransfersSpec.parse(before=before, after=after, **settings))
    return auto.problems_of(prepared.districts, prepared.evidence, Assumptions())


@pytest.fixture
def joint():
    """Every term of the posterior at once: covariates, places, and both kinds of overdispersion."""
    before, after, _ = election(districts=2, units=60, noise=0.2)
    units = before[["district", "unit"]].assign(z=np.random.default_rng(0).normal(size=120))
    found = problems(before.assign(hall=before["unit"] % 55), after, covariates=units, place="hall")
    found = [replace(p, priors=replace(p.priors, moving=0.5, main_context=1)) for p in found]
    joint = Joint(found)
    for model in joint.models:
        model.dispersion = np.array([0.1, 0.2, 0.3])
        model.hold(model.start(), model.choice_variance(model.start()), 0.6, fitted=True)
        model.set_context(1.0)
    return joint


def test_the_gradient_matches_finite_differences(joint):
    joint.models[0].survey = np.arange(9.0).reshape(3, 3), np.arange(1.0, 10).reshape(3, 3)
    point = joint.start() + np.random.default_rng(1).normal(0, 0.2, len(joint.start()))
    numeric = approx_fprime(point, lambda p: joint.evaluate(p)[0], 1e-7)
    np.testing.assert_allclose(joint.evaluate(point)[1], numeric, atol=1e-3)


def test_the_likelihood_is_a_multivariate_t(joint):
    model, seen = joint.models[0], joint.models[0].seen
    plane = np.linalg.svd(np.eye(3) - 1 / 3)[0][:, :2]

    def both(point):
        naive = 0.0
        for table, y, held in zip(model.expected(point), seen.y.T, seen.held.T, strict=True):
            m = sum(np.diag(row) - np.outer(row, row) / row.sum() for row in table)
            scale = m + m @ np.diag(seen.moving) @ m + held
            scale += likelihood.ROUNDING_VARIANCE * np.eye(3)
            t = multivariate_t(table.sum(0) @ plane, plane.T @ scale @ plane, seen.freedom)
            naive += 0.6 * t.logpdf(y @ plane)
        return naive, seen.terms(*model.odds(point))[0]

    moved = model.start() + np.random.default_rng(2).normal(0, 0.3, model.size)
    naive, ours = np.subtract(both(moved), both(model.start()))
    assert ours == pytest.approx(naive)


def test_the_information_is_that_of_the_explicit_jacobian():
    rng = np.random.default_rng(5)
    x, design, roots = (
        rng.uniform(5, 50, (7, 2)),
        rng.normal(size=(7, 3)),
        rng.normal(size=(7, 4, 4)),
    )
    point = rng.normal(0, 0.5, 5 * 4)

    def tables(point):
        alpha, effects = np.split(point.reshape(5, 4), [2])
        return x[..., None] * softmax(alpha + (design @ effects)[:, None], axis=2)

    jacobian = approx_fprime(point, lambda p: tables(p).sum(axis=1).ravel(), 1e-7).reshape(7, 4, -1)
    whitened, precisions = (roots @ jacobian).reshape(28, -1), roots.mT @ roots
    ours = np.zeros((20, 20))
    information.add_means(ours, tables(point), precisions, design)
    information.mirror(ours)
    np.testing.assert_allclose(ours, whitened.T @ whitened, atol=0.01)


def test_the_curvature_is_the_expected_hessian():
    """Totals that are just as expected leave only the information in their means."""
    (problem,) = problems(*election(districts=1, units=30, size=10**6)[:2])
    joint = Joint([problem])
    (model,), point = joint.models, joint.start()
    model.hold(model.start(), model.choice_variance(model.start()), 1.0, fitted=False)
    model.set_context(1.0)
    model.seen = replace(model.seen, y=model.expected(model.start()).sum(axis=1).T.copy())
    hessian = -approx_fprime(point, lambda p: joint.evaluate(p)[1], 1e-6)
    solved = joint.curvature(point).solve(hessian)
    np.testing.assert_allclose(solved, np.eye(len(point)), atol=0.01)


def test_the_prior_is_that_of_its_random_effects(joint):
    model = joint.models[0]
    priors = replace(model.priors, pair_sd=0.3, mutual_sd=0.5, likeness=0)
    effects, unknown = model.options.effects(priors), np.full(model.shape, np.nan)
    loadings = np.array([[own.get(cell, 0) for own in effects.values()] for cell in range(9)])
    for shared in ([], list(effects)[::2], effects):
        built = prior.build(model.options, effects, shared, unknown, priors)
        ours = np.linalg.inv(built.precision.toarray()) + built.loadings @ built.loadings.T
        naive = loadings @ loadings.T + priors.local_sd**2 * np.eye(9)
        np.testing.assert_allclose(ours, naive, atol=1e-12)


def test_the_response_is_the_derivative_of_raking():
    rng = np.random.default_rng(3)
    tables = rng.lognormal(2, 1, (3, 4, 6))
    tables[1, :, 0] = tables[:, 2, 1] = 0

    def raked(logits):
        seeds = tables * np.exp(logits).reshape(3, 4, 1)
        found, _ = shift_tables(seeds, tables.sum(axis=1), tables.sum(axis=0), 1e-14)
        return found.sum(axis=2).ravel()

    numeric = approx_fprime(np.zeros(12), raked, 1e-6)
    np.testing.assert_allclose(information.response(tables.transpose(2, 0, 1)), numeric, atol=1e-3)


@pytest.mark.parametrize("true", [0.08, 0.3, 0.7])
def test_dispersion_is_recovered(true):
    chances = np.array([[0.7, 0.2, 0.1], [0.2, 0.4, 0.4]])
    before, after, _ = election(4, 1, 400, 2000, chances, noise=true, to=list("xyz"))
    found = mrp_ei.transfers(before, after, kind="groups", draws=100)
    # The scale of a t, in a linearised model, is a little under the sd of large shifts.
    assert 0.75 * true < found.record.diagnostics["dispersion"] < 1.15 * true


def test_intervals_of_a_small_cell_match_the_posterior_on_a_grid():
    """Only the totals limit how many cross over, which is where normal logits fail."""
    chances = np.array([[0.985, 0.015], [0.3, 0.7]])
    before, after, _ = election(1, 1, 40, 400, chances, mixing=4, to=list("xy"))
    plain = dict.fromkeys(["context", "free_context", "discrepancy", "shared_discrepancy"], 0.0)
    groups = replace(
        Assumptions().kinds["groups"], pair_sd=2.0, small_cell_discrepancy=0.0, **plain
    )
    assumed = Assumptions({"groups": groups, "mixed-groups": groups})
    (problem,) = problems(before, after, kind="groups")
    (model,) = fit([replace(problem, priors=groups)], None, 1.0).models

    # Only the odds ratio and the level of one column enter the likelihood.
    contrast = np.array([-1, 1, 1, -1])
    variance = contrast @ np.linalg.inv(model.prior.precision.toarray()) @ contrast
    grid = [(ratio, level) for ratio in np.linspace(-10, -3, 90) for level in np.r_[-1:1:41j]]
    found = [model.odds(np.array([0, ratio, 0, 0, 0, level / 30])) for ratio, level in grid]
    gaps = np.array(grid)[:, 0] - contrast @ model.prior.mean.ravel()
    weights = softmax([model.seen.terms(*own)[0] for own in found] - gaps**2 / variance / 2)
    seeds = (likelihood.expected_tables(model.seen.x, *own).transpose(1, 2, 0) for own in found)
    shares = [shift_tables(own, model.seen.x, model.seen.y, 1e-6)[0][0, 1].sum() for own in seeds]
    shares /= model.seen.x[0].sum()
    upper = np.quantile(shares, 0.975, weights=weights, method="inverted_cdf")

    flows = mrp_ei.transfers(before, after, kind="groups", assumptions=assumed, draws=2000)
    cell = flows.summary().iloc[1]
    assert cell["share"] == pytest.approx(weights @ shares, abs=0.004)
    assert cell["upper"] == pytest.approx(upper, rel=0.3)
