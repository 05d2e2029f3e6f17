"""Quantities derived from a transfer result, against sums of its raw draws."""

import numpy as np
import pandas as pd
import pytest
from simulated import election

import mrp_ei


@pytest.fixture(scope="module")
def fitted():
    before, after, truth = election(districts=8, units=15, to=["a{}", "b{}", "c{}"])
    parties = pd.DataFrame({"option": after.columns[2:]}).assign(party=lambda t: t["option"].str[0])
    flows = mrp_ei.transfers(before, after, parties=parties)
    return flows, flows.draws.values.reshape(8, 3, 3, -1), truth


def test_sums_of_districts(fitted):
    flows, draws, _ = fitted
    np.testing.assert_allclose(
        flows.total(["D1", "D4"]).draws, (draws[1] + draws[4]).reshape(9, -1)
    )
    assert flows.national()["to"].unique().tolist() == ["A", "B", "C"]
    assert flows.matrix("d2").columns.tolist() == ["a2", "b2", "c2"]


def test_reverse_and_subset_shares(fitted):
    flows, draws, _ = fitted
    np.testing.assert_allclose(
        flows.sources()["sd"], (draws / draws.sum(1, keepdims=True)).std(3, ddof=1).ravel()
    )
    two = draws.sum(axis=0)[:, :2]
    expected = (two / two.sum(1, keepdims=True)).std(2, ddof=1).ravel()
    np.testing.assert_allclose(flows.total().among(["A", "B"]).summary()["sd"], expected)
    np.testing.assert_allclose(flows.among(["A", "B"]).national()["sd"], expected)


def test_loyalty(fitted):
    flows, draws, _ = fitted
    loyal = np.trace(draws.sum(axis=0)) / draws.sum(axis=(0, 1, 2))
    (found,) = flows.loyalty(by=[]).to_dict("records")
    assert found["sd"] == pytest.approx(loyal.std(ddof=1))
    assert found["split_upper"] == pytest.approx(1 - np.quantile(loyal, 0.025, method="weibull"))
    assert len(flows.loyalty()) == 24


def test_gaps_and_polarisation(fitted):
    flows, draws, _ = fitted
    shares = draws / draws.sum(axis=2, keepdims=True)
    gaps = shares[:, 0] - shares[:, 2]
    np.testing.assert_allclose(flows.gap("A", "C")["p_positive"], (gaps > 0).mean(axis=2).ravel())
    pairs = flows.polarisation().query("group == 'A' and versus == 'C'")
    np.testing.assert_allclose(pairs["sd"], gaps[:, 0].std(axis=1, ddof=1))
    np.testing.assert_allclose(
        pairs["p_polarised"], (shares[:, 0].argmax(1) != shares[:, 2].argmax(1)).mean(1)
    )
    assert flows.preferred()["preferred"][:3].tolist() == ["a0", "b0", "c0"]


def test_unit_tables_add_up_and_cover(fitted):
    flows, _, truth = fitted
    units = flows.unit_summary()
    np.testing.assert_allclose(
        units.groupby(["district", "from", "to"])["count"].sum(), flows.counts.point
    )
    assert mrp_ei.score(flows, truth)["coverage"] > 0.9
    chosen = flows.total(units=[("D0", 1), ("D3", 2)]).counts.sum(["from"])
    wanted = truth.query("(district == 'D0' and unit == 1) or (district == 'D3' and unit == 2)")
    np.testing.assert_allclose(
        chosen.values - wanted.groupby("from")[["count"]].sum().to_numpy(), 0, atol=1e-3
    )


def test_a_regression_carries_the_uncertainty(fitted):
    flows, draws, _ = fitted
    data = pd.DataFrame({"district": flows.districts, "z": np.arange(8.0)})
    slope = flows.regress("A", "A", "~ z", data[::-1]).iloc[1]
    point = flows.summary().query("`from` == 'A' and to.str.startswith('a')")["share"]
    assert slope["effect"] == pytest.approx(np.polyfit(data["z"], point, 1)[0])
    assert slope["sd"] > np.polyfit(data["z"], draws[:, 0, 0] / draws[:, 0].sum(axis=1), 1)[0].std()
    units = flows.units.units.assign(kind=np.resize(["x", "y"], 120))
    assert flows.regress("A", "B", "~ kind", units)["term"].tolist() == ["Intercept", "kind[y]"]
