import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import softmax

from mrp_ei import ConvergenceError
from mrp_ei.inference.arrow import Blocks, Factor
from mrp_ei.inference.formula import parse
from mrp_ei.inference.logit import Logit
from mrp_ei.inference.newton import maximise
from mrp_ei.inference.terms import compile_terms


@given(st.integers(0, 1000), st.integers(0, 6), st.sampled_from([1, 3, 20]))
def test_an_arrow_factor_equals_dense_algebra(seed, border, size):
    rng = np.random.default_rng(seed)
    total = border + 3 * size
    dense = rng.normal(size=(total, total))
    dense = dense + dense.T + 4 * total * np.eye(total)
    block = np.repeat([-1, 0, 1, 2], [border, size, size, size])
    dense *= (block[:, None] == block) | (block[:, None] < 0) | (block < 0)
    diagonal = np.array([dense[block == b][:, block == b] for b in range(3)])
    coupling = dense[border:, :border].reshape(3, size, border)
    batches = [
        Blocks.eliminate(diagonal[s], coupling[s], np.arange(border))
        for s in (slice(2), slice(2, 3))
    ]
    factor, inverse = Factor(dense[:border, :border], batches), np.linalg.inv(dense)
    root = factor.colour(np.eye(total))
    np.testing.assert_allclose(factor.solve(np.eye(total)), inverse, atol=1e-10)
    np.testing.assert_allclose(root @ root.T, inverse, atol=1e-10)
    np.testing.assert_allclose(factor.border_covariance(), inverse[:border, :border], atol=1e-10)
    np.testing.assert_allclose(factor.block_covariances(1)[0], inverse[-size:, -size:], atol=1e-10)


@pytest.mark.parametrize("renew_every", [1, 12])
def test_the_solver_finds_a_known_mode_from_far_away(renew_every):
    counts = np.array([0.1, 5.0, 300.0])
    mode = maximise(
        lambda x: (counts @ x - np.exp(x).sum(), counts - np.exp(x)),
        lambda x: Factor(np.diag(np.exp(x))),
        np.zeros(3),
        1e-12,
        renew_every,
    )
    np.testing.assert_allclose(mode.point, np.log(counts), atol=1e-4)


def test_the_solver_fails_loudly():
    with pytest.raises(ConvergenceError):
        maximise(lambda x: (x.sum(), np.ones(1)), lambda x: Factor(np.eye(1)), np.zeros(1), 1e-3)


def rows(n=200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(1, 9, n), "area": np.arange(n) % 30})
    return table.assign(g=rng.choice(list("abc"), n), h=rng.choice(list("uv"), n))


@pytest.fixture
def logit():
    def levels(factors):
        return pd.MultiIndex.from_product(
            [np.unique(rows()[f]) for f in factors], names=factors
        ).to_frame(index=False)

    terms = compile_terms(parse("y ~ h + (x|area) + (1|g:h)"), rows(), levels, "area")
    counts = np.random.default_rng(1).poisson(1.0, (200, 3)).astype(float)
    return Logit(terms.design(rows(), terms.terms), counts, terms.layout)


def test_logit_derivatives_match_finite_differences(logit):
    point, offset = (
        np.random.default_rng(2).normal(0, 0.2, logit.layout.size * 2),
        np.zeros((3, 200)),
    )
    gradient = logit.evaluate(point.reshape(-1, 2), offset)[1].ravel()
    numeric = approx_fprime(point, lambda p: logit.evaluate(p.reshape(-1, 2), offset)[0], 1e-7)
    np.testing.assert_allclose(gradient, numeric, atol=1e-3)
    hessian = approx_fprime(
        point, lambda p: logit.evaluate(p.reshape(-1, 2), offset)[1].ravel(), 1e-7
    )
    wide, narrow = logit.information(point.reshape(-1, 2), offset)
    assert narrow.shape == (30, 4, 4)
    np.testing.assert_allclose(wide, -hessian[:, : wide.shape[1]], atol=1e-3)
    np.testing.assert_allclose(narrow[-1], -hessian[-4:, -4:], atol=1e-3)


def test_the_offset_gives_the_mean_chances(logit):
    rng = np.random.default_rng(3)
    point, moves = (
        rng.normal(0, 0.3, (logit.layout.size, 2)),
        rng.normal(0, 0.3, (logit.layout.size, 2, 5)),
    )
    draws = point[..., None] + np.concatenate([moves, -moves], axis=2)
    naive = softmax(np.einsum("np,pcd,kc->nkd", logit.design.toarray(), draws, logit.basis), axis=1)
    shifted = logit.design @ point @ logit.basis.T + logit.averaging_offset(point, moves).T
    np.testing.assert_allclose(softmax(shifted, axis=1), naive.mean(axis=2))
