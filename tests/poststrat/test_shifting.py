"""The logit shift."""

import numpy as np
import pytest
from scipy.optimize import root
from scipy.special import softmax

from poststrat.shifting import logit_shifts, shift_tables


def test_shifts_equal_a_general_solver():
    rng = np.random.default_rng(0)
    logits, wanted = rng.normal(0, 3, (5, 40, 4)), 40 * rng.dirichlet([1] * 4, 5)

    def moments(shifts, active):
        chance = softmax(logits + shifts[:, None], axis=2)[active]
        return chance.sum(axis=1), chance.sum(axis=1)[..., None] * np.eye(4) - chance.mT @ chance

    shifts, solved = logit_shifts(moments, wanted, np.zeros((5, 4)), 1e-12)
    assert solved
    for own, totals, found in zip(logits, wanted, shifts, strict=True):
        exact = root(
            lambda s, z, t: (softmax(z + np.r_[0, s], 1).sum(0) - t)[1:], [0] * 3, (own, totals)
        )
        np.testing.assert_allclose(found[1:] - found[0], exact.x, atol=1e-6)


def test_tables_where_few_can_move_are_finished():
    seeds, rows = (np.eye(3) + 1e-9)[..., None], np.full((3, 1), 1e6)
    columns = rows + np.array([[2.0], [-1], [-1]])
    tables, misses = shift_tables(seeds, rows, columns, 1e-10)
    assert misses < 1e-3
    np.testing.assert_allclose(tables.sum(axis=0), columns, rtol=1e-9)


def test_lopsided_tables_with_empty_rows_and_columns_are_raked():
    rng = np.random.default_rng(0)
    seeds, true = rng.lognormal(0, 4, (2, 6, 6, 500)) * (1 + 1e6 * np.eye(6))[..., None]
    true *= (rng.random((6, 1, 500)) > 0.3) * (rng.random((6, 500)) > 0.3)
    tables = shift_tables(seeds, true.sum(axis=1), true.sum(axis=0), 1e-9)[0]
    for axis in (0, 1):
        assert (np.abs((tables - true).sum(axis=axis)) <= 1e-9 * true.sum(axis=(0, 1))).all()


def test_totals_that_no_table_has_are_reported_as_missed():
    rows, columns = np.array([[5.0], [5]]), np.array([[7.0], [3]])
    assert shift_tables(np.eye(2)[..., None], rows, columns, 1e-9)[1] == pytest.approx(2)
