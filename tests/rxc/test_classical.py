"""Bounds and the regressions, against direct solutions."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from scipy.special import softmax
from simulated import LOYAL, by_district, election

import mrp_ei
from mrp_ei import DataWarning, InputError
from mrp_ei.validation.scores import compare

EDGY = np.array([[0.99, 0.01, 0.0], [0.1, 0.75, 0.15], [0.25, 0.15, 0.6]])


def shares(table):
    counts = table[list("ABC")].to_numpy()
    return counts / counts.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def uneven():
    """Units of different sizes, and a rate of zero that least squares overshoots."""
    before, after, _ = election(3, districts=1, chances=EDGY, mixing=1, noise=0.4)
    for table in (before, after):
        table[list("ABC")] = table[list("ABC")].mul(1 + table["unit"] % 5, axis=0)
    return before, after


def test_bounds_equal_linear_programs():
    before, after, _ = election(districts=1, units=4, mixing=0.5)
    units = mrp_ei.transfers(before, after, method="bounds").unit_summary()
    sums = np.vstack([np.kron(np.eye(3), np.ones(3)), np.kron(np.ones(3), np.eye(3))])
    for cell in units.to_dict("records"):
        x, y = (t.loc[int(cell["unit"]), list("ABC")].to_numpy(float) for t in (before, after))
        pick = np.eye(9)["ABC".index(cell["from"]) * 3 + "ABC".index(cell["to"])]
        least, most = (abs(linprog(s * pick, A_eq=sums, b_eq=[*x, *y]).fun) for s in (1, -1))
        size = x["ABC".index(cell["from"])]
        assert [cell["lower"], cell["upper"]] == pytest.approx([least / size, most / size])


@pytest.mark.parametrize("exclude", [[], ["C"]])
def test_bounds_always_hold(exclude):
    before, after, truth = election(mixing=0.3)
    flows = mrp_ei.transfers(before, after, method="bounds", exclude=exclude)
    national = truth.groupby(["from", "to"], as_index=False)["count"].sum()
    for result, known in ((flows, truth), (flows, by_district(truth)), (flows.total(), national)):
        scores = mrp_ei.score(result, known)
        assert scores["coverage"] == 1
        assert scores["width"] < 0.85
    assert isinstance(flows, mrp_ei.Bounds) and not hasattr(flows, "polarisation")
    with pytest.raises(InputError, match="no probabilities"):
        mrp_ei.contests(before, {"a": after}, method="bounds").polarisation()


@pytest.mark.parametrize("name", ["north_carolina", "southern_counties"])
def test_bounds_hold_in_every_real_unit(real, name):
    flows = mrp_ei.transfers(real(name, "from"), real(name, "to"), method="bounds")
    assert mrp_ei.score(flows, real(name, "unit_truth"))["coverage"] == 1


def test_extreme_cases():
    before = pd.DataFrame({"unit": [1, 2, 3], "A": [95, 90, 50], "B": [5, 10, 50]})
    after = pd.DataFrame({"unit": [1, 2, 3], "x": [80, 70, 10], "y": [20, 30, 90]})
    cases = mrp_ei.transfers(before, after, method="bounds").extreme_cases(0.9)
    assert cases["from"].tolist() == ["A", "A"]
    assert cases.loc[0, ["lower", "upper", "units"]].tolist() == pytest.approx(
        [135 / 185, 150 / 185, 2]
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_goodman_is_least_squares(uneven, weighted):
    root = np.sqrt(uneven[0][list("ABC")].sum(axis=1).to_numpy() ** weighted)[:, None]
    x, y = (root * shares(table) for table in uneven)
    rates, squares, *_ = np.linalg.lstsq(x, y)
    errors = np.sqrt(np.outer(np.linalg.inv(x.T @ x).diagonal(), squares / (len(x) - 3)))
    flows = mrp_ei.transfers(*uneven, method="goodman", weighted=weighted)
    table = flows.summary()
    assert len(flows.record.warnings) == table["impossible"].any() == (not weighted)
    np.testing.assert_allclose(table["share"], rates.ravel(), atol=1e-10)
    np.testing.assert_allclose(table["sd"], errors.ravel(), rtol=1e-6)
    assert table["impossible"].tolist() == ((rates < 0) | (rates > 1)).ravel().tolist()


@pytest.mark.parametrize(
    "options", [{"method": "goodman", "constrained": True}, {"method": "rosen-nls"}]
)
def test_constrained_fits_equal_a_general_optimiser(uneven, options):
    x, y = map(shares, uneven)
    naive = minimize(
        lambda b: np.square(y - x @ b.reshape(3, 3)).sum(),
        np.full(9, 1 / 3),
        bounds=[(0, 1)] * 9,
        constraints={"type": "eq", "fun": lambda b: b.reshape(3, 3).sum(axis=1) - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(
        mrp_ei.transfers(*uneven, **options).summary()["share"], naive.x, atol=1e-5
    )


def test_goodman_bayes_covers_its_own_simulations():
    rng = np.random.default_rng(0)
    x = rng.dirichlet([3, 3], (300, 7))
    yes = 0.7 * x[..., 0] + 0.3 * x[..., 1] + rng.normal(0, 0.04, (300, 7))
    units = pd.MultiIndex.from_product([range(300), range(7)], names=["district", "unit"])
    before = pd.DataFrame(1000 * x.reshape(-1, 2), units, ["A", "B"])
    after = pd.DataFrame({"yes": 1000 * yes.ravel(), "no": 1000 - 1000 * yes.ravel()}, units)
    table = (
        mrp_ei.transfers(before, after, method="goodman-bayes", level=0.9)
        .summary()
        .query("to == 'yes'")
    )
    true = np.where(table["from"] == "A", 0.7, 0.3)
    assert 0.86 < ((table["lower"] < true) & (true < table["upper"])).mean() < 0.94


def test_rosen_with_covariates_recovers_a_confounded_table():
    rng = np.random.default_rng(0)
    z = rng.normal(size=150)
    x = rng.multinomial(
        2000, softmax(np.outer(z, [0.5, -0.5]) + rng.normal(0, 0.7, (150, 2)), axis=1)
    )
    rates = softmax(
        np.log([[0.7, 0.3], [0.4, 0.6]]) + z[:, None, None] * [[0.5, 0], [0.2, 0]], axis=2
    )
    tables = rng.multinomial(x, rates)
    before, after = (
        pd.DataFrame(t, columns=list("AB")).rename_axis("unit") for t in (x, tables.sum(1))
    )
    truth = pd.DataFrame({"from": list("AABB"), "to": list("ABAB"), "count": tables.sum(0).ravel()})
    described = pd.DataFrame({"unit": range(150), "z": z})
    cells = compare(
        mrp_ei.transfers(before, after, method="rosen-nls", covariates=described), truth
    )
    assert (cells["share"] - cells["true_share"]).abs().max() < min(0.01, 3 * cells["sd"].max())
    assert (
        mrp_ei.score(mrp_ei.transfers(before, after, method="rosen-nls"), truth)["error_index"] > 4
    )


@pytest.mark.parametrize("method", ["goodman", "goodman-bayes", "rosen-nls"])
def test_too_few_units_are_flagged(method):
    with pytest.warns(DataWarning, match="too few or too alike"):
        table = mrp_ei.transfers(*election(units=2)[:2], method=method).summary()
    np.testing.assert_allclose(table.groupby(["district", "from"])["share"].sum(), 1)


def test_an_option_that_a_method_ignores_is_refused():
    with pytest.raises(InputError, match="weighted: the method 'bounds' does not take it"):
        mrp_ei.transfers(*election()[:2], method="bounds", weighted=True)


def test_a_comparison_from_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, after, _ = election(mixing=0.5)
    before.to_csv("from.csv", index=False)
    after.to_csv("to.csv", index=False)
    methods = ["auto", "bounds", "goodman", "rosen-nls"]
    flags = [word for method in methods for word in ("--method", method)]
    flags += ["--weighted", "--units", "--polarisation", "--extreme-cases", "0.8"]
    assert cli("transfers", "from.csv", "to.csv", *flags, "--out", "out")[0] == 0
    table = pd.read_csv("out/comparison.csv")
    assert table["method"].unique().tolist() == methods
    estimates = table.query("method != 'bounds'")["share"].to_numpy().reshape(-1, 3, 3)
    assert np.abs(estimates - LOYAL).max() < 0.08
    assert len(pd.read_csv("out/bounds/extreme_cases.csv"))
    assert mrp_ei.load("out/bounds").unit_summary()["upper"].max() == 1
