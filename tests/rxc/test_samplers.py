"""The sampled methods recover tables simulated from their own models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import invwishart

import mrp_ei
from mrp_ei import ConvergenceError, InputError
from mrp_ei.inference.sampler import Standard
from mrp_ei.rxc.classical import dirichlet as dirichlet_model

DISTRICTS, UNITS, SIZE = 12, 30, 150


def dirichlet(rng):
    return np.stack([rng.dirichlet(alpha, UNITS) for alpha in rng.gamma(4, 0.5, (2, 2))], axis=1)


def logistic_normal(rng):
    covariance = invwishart.rvs(6, 1.5 * np.eye(2), random_state=rng)
    logits = rng.multivariate_normal(rng.normal(0, 1.2, 2), covariance, UNITS)
    return softmax(np.stack([logits, 0 * logits], axis=2), axis=2)


def truncated_normal(rng):
    rates = rng.normal(rng.uniform(0.2, 0.8, 2), rng.uniform(0.05, 0.25, 2), (20 * UNITS, 2))
    rates = rates[((rates > 0) & (rates < 1)).all(axis=1)][:UNITS]
    return np.stack([rates, 1 - rates], axis=2)


def simulate(model, districts=DISTRICTS):
    """Inputs, and each district's true rates for the first option."""
    rng = np.random.default_rng(0)
    x = rng.multinomial(SIZE, rng.dirichlet([1, 1], (districts, UNITS)))
    rates = np.array([model(rng) for _ in range(districts)])
    tables = x[..., None] * rates
    if model is dirichlet:
        y = rng.multinomial(SIZE, tables.sum(axis=2) / SIZE)
    else:
        tables = rng.multinomial(x, rates) if model is logistic_normal else tables
        y = tables.sum(axis=2)
    units = pd.MultiIndex.from_product([range(districts), range(UNITS)], names=["district", "unit"])
    before = pd.DataFrame(x.reshape(-1, 2), units, ["A", "B"])
    after = pd.DataFrame(y.reshape(-1, 2), units, ["x", "y"])
    return before, after, (tables.sum(axis=1)[..., 0] / x.sum(axis=1)).ravel()


MODELS = {
    "greiner-quinn": logistic_normal,
    "king": truncated_normal,
    "multinomial-dirichlet": dirichlet,
}


@pytest.mark.parametrize("method", MODELS)
def test_recovery(method, tmp_path):
    before, after, truth = simulate(MODELS[method])
    flows = mrp_ei.transfers(before, after, method=method)
    table = flows.summary().query("to == 'x'")
    z = (table["share"] - truth) / table["sd"]
    assert 0.55 < np.sqrt(np.square(z).mean()) < 1.4
    assert table["sd"].mean() < 0.05
    assert flows.checks["convergence"]["r_hat"].max() <= 1.05
    flows.save(tmp_path)
    units = mrp_ei.load(tmp_path).unit_summary()
    np.testing.assert_allclose(units.groupby("from")["count"].sum(), before.sum())


def test_the_dirichlet_model_equals_importance_sampling():
    before, after, _ = simulate(dirichlet, districts=1)
    before, after = before[:3] // 10, after[:3] // 10
    before["A"] += after.sum(axis=1) - before.sum(axis=1)
    x, y, rng = before.to_numpy(), after.to_numpy(), np.random.default_rng(1)
    gammas = rng.gamma(rng.gamma(4, 0.5, (400_000, 1, 2, 2)), size=(400_000, 3, 2, 2))
    cells = x[..., None] * gammas / gammas.sum(axis=3, keepdims=True)
    weights = softmax((y * np.log(cells.sum(axis=2))).sum(axis=(1, 2)))
    rates = cells.sum(axis=1)[..., 0] / x.sum(axis=0)
    mean, sd = weights @ rates, np.sqrt(weights @ rates**2 - (weights @ rates) ** 2)
    # Empty units must change nothing.
    everyone = pd.MultiIndex.from_product([[0], range(UNITS)], names=["district", "unit"])
    inputs = [table.reindex(everyone, fill_value=0) for table in (before, after)]
    table = mrp_ei.transfers(
        inputs[0], inputs[1].assign(z=0), method="multinomial-dirichlet", draws=4000
    )
    table = table.summary().query("to == 'x'")
    assert ((table["share"] - mean).abs() / sd).max() < 0.12
    np.testing.assert_allclose(table["sd"], sd, rtol=0.08)


@pytest.mark.parametrize("covariates", [0, 2])
def test_the_dirichlet_gradient_equals_finite_differences(covariates):
    rng, (units, rows, columns) = np.random.default_rng(0), (40, 3, 4)
    data = rng.dirichlet(np.ones(rows), units), rng.poisson(2, (units, columns)).astype(float)
    data += rng.normal(0, 0.3, (units, covariates)), rng.uniform(1, 4, (rows, columns, 2))
    point = rng.normal(size=(1 + covariates) * rows * columns + units * rows * (columns - 1))
    steps = 1e-6 * np.eye(len(point))
    up, down = ([dirichlet_model.evaluate(p, *data)[0] for p in point + s] for s in (steps, -steps))
    gradient = dirichlet_model.evaluate(point, *data)[1]
    np.testing.assert_allclose(gradient, np.subtract(up, down) / 2e-6, rtol=1e-5, atol=1e-5)


def test_a_covariate_removes_confounding_from_the_dirichlet_model():
    rng = np.random.default_rng(2)
    z = rng.normal(size=60)
    x = rng.multinomial(
        SIZE, softmax(np.outer(z, [0.7, -0.7]) + rng.normal(0, 0.7, (60, 2)), axis=1)
    )
    gammas = rng.gamma(4 * np.exp(z[:, None, None] * [[0.5, -0.5], [0.5, -0.5]]))
    tables = x[..., None] * gammas / gammas.sum(axis=2, keepdims=True)
    y = rng.multinomial(SIZE, tables.sum(axis=1) / SIZE)
    before, after = (pd.DataFrame(t, columns=list("AB")).rename_axis("unit") for t in (x, y))
    truth = (tables.sum(axis=0) / x.sum(axis=0)[:, None]).ravel()
    plain, informed = (
        mrp_ei.transfers(before, after, method="multinomial-dirichlet", covariates=c).summary()
        for c in (None, pd.DataFrame({"unit": range(60), "z": z}))
    )
    assert ((informed["share"] - truth).abs() / informed["sd"]).max() < 3
    assert (informed["share"] - truth).abs().max() < (plain["share"] - truth).abs().max() / 2


def test_a_table_that_its_totals_determine_needs_no_sampling():
    before, after, _ = simulate(dirichlet, districts=1)
    flows = mrp_ei.transfers(before.sum(axis=1).to_frame("all"), after, method="king")
    np.testing.assert_allclose(flows.counts.point, after.sum())


def test_no_result_comes_from_an_unconverged_sampler(monkeypatch):
    monkeypatch.setattr(
        dirichlet_model, "STANDARD", Standard(1.05, 5000, 0.01, ((50, 30, 0.8, 3),))
    )
    with pytest.raises(ConvergenceError, match=r"district '0'.*R-hat"):
        mrp_ei.transfers(*simulate(dirichlet, districts=1)[:2], method="multinomial-dirichlet")


def test_a_huge_district_is_refused():
    table = pd.DataFrame(np.ones((3000, 4), int)).rename_axis("unit")
    with pytest.raises(InputError, match="48,000 cells"):
        mrp_ei.transfers(table, table, method="greiner-quinn")
