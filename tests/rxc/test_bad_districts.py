"""One bad district does not lose the rest, and odd tables get a sound answer."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import by_district, election

import mrp_ei
from mrp_ei import ConvergenceError, DataWarning, InputError
from mrp_ei.rxc import auto, fit, methods, tables

OPTIONS = list("ABC")


def scaled(table, factor, district="D1"):
    factors = np.where(table["district"] == district, factor, 1)
    return table.assign(**{option: table[option] * factors for option in OPTIONS})


def without(table, district="D1"):
    return table[table["district"] != district]


def assert_is_the_rest(flows, before, after, **options):
    assert list(flows.left_out) == ["D1"]
    rest = mrp_ei.transfers(without(before), without(after), **options)
    for name, table in rest.tables().items():
        pd.testing.assert_frame_equal(flows.tables()[name], table, check_categorical=False)


@pytest.mark.parametrize("pool", [True, False])
def test_a_district_that_overflows_is_named_and_sways_no_other(pool):
    before, after = (scaled(table, 1e14) for table in election(districts=4, units=15)[:2])
    with pytest.warns(DataWarning, match="District 'D1' has no table"):
        flows = mrp_ei.transfers(before, after, pool=pool)
    assert_is_the_rest(flows, before, after, pool=pool)


def test_a_district_whose_draws_fail_leaves_the_pool(monkeypatch):
    estimate = tables.estimate

    def failing(found, index, *rest):
        if found.models[index].problem.district.name == "D1":
            raise np.linalg.LinAlgError("singular")
        return estimate(found, index, *rest)

    monkeypatch.setattr(tables, "estimate", failing)
    before, after, _ = election(districts=4, units=15)
    assert_is_the_rest(mrp_ei.transfers(before, after), before, after)


def test_a_pool_that_fails_falls_back_to_single_districts(monkeypatch):
    def failing(problems, *rest):
        if len(problems) > 1:
            raise ConvergenceError("stalled")
        return fit.fit(problems, *rest)

    monkeypatch.setattr(auto, "fit", failing)
    before, after, _ = election(units=15)
    with pytest.warns(DataWarning, match="could not be pooled"):
        flows = mrp_ei.transfers(before, after)
    assert not flows.record.settings["pool"]
    assert flows.summary().equals(mrp_ei.transfers(before, after, pool=False).summary())


@pytest.mark.parametrize("sampler", [True, False])
def test_a_classical_method_names_its_failure(sampler, monkeypatch, cli, tmp_path):
    method = methods.METHODS["goodman"]

    def failing(task):
        if task.district.name == "D1":
            raise ConvergenceError("R-hat is 2.")
        return method.fit(task)

    monkeypatch.setitem(methods.METHODS, "goodman", replace(method, fit=failing, sampler=sampler))
    before, after, _ = election(units=15)
    before.to_csv(tmp_path / "a.csv", index=False)
    after.to_csv(tmp_path / "b.csv", index=False)
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    status, printed = cli("transfers", *files, "--method", "goodman", "--out", tmp_path / "out")
    assert status == 0
    assert "District 'D1' has no table, and is in no total. R-hat is 2." in printed
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert record["diagnostics"]["districts_left_out"] == {"D1": "R-hat is 2."}
    assert_is_the_rest(mrp_ei.load(tmp_path / "out"), before, after, method="goodman")
    with pytest.raises(ConvergenceError):
        mrp_ei.transfers(*(t[t["district"] == "D1"] for t in (before, after)), method="goodman")


def test_an_uncontested_district_does_not_change_how_the_others_are_balanced():
    before, after, _ = election(units=15)
    assert_is_the_rest(mrp_ei.transfers(before, scaled(after, 0)), before, after)


def test_impossible_zeros_lose_only_their_district():
    before, after, _ = election(units=15)
    zeros = pd.DataFrame({"district": "D1", "from": ["A", "B"], "to": "A"})
    assert "cells empty" in mrp_ei.transfers(before, after, zeros=zeros).left_out["D1"]


def test_an_erratic_district_is_named():
    before, after, truth = election(districts=12, units=20)
    rng = np.random.default_rng(0)
    after.loc[after["district"] == "D1", OPTIONS] = rng.multinomial(
        300, rng.dirichlet([0.05] * 3, 20)
    )
    with pytest.warns(DataWarning, match="In district 'D1', units with the same mix vary"):
        flows = mrp_ei.transfers(before, after)
    assert mrp_ei.score(without(flows.summary()), by_district(truth))["error_index"] < 3


def test_no_district_hides_short_of_its_mode_in_the_tolerance_of_all(monkeypatch):
    before, after, _ = election(districts=30, units=20)
    settled = mrp_ei.transfers(before, after, draws=100).summary()
    monkeypatch.setattr(fit, "TOLERANCE", 10.0)
    shares = mrp_ei.transfers(before, after, draws=100).summary()["share"]
    np.testing.assert_allclose(shares, settled["share"], atol=0.01)


def test_a_table_in_which_nobody_moves():
    before, _, _ = election(districts=6, units=20)
    with pytest.warns(DataWarning, match="hold the same counts"):
        flows = mrp_ei.transfers(before, before, draws=100)
    assert not flows.left_out
    assert np.diag(flows.matrix()).min() > 0.99
    rows = flows.counts.sum(["district", "from"])
    np.testing.assert_allclose(rows.values - rows.point[:, None], 0, atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "bounds", "goodman", "rosen-nls"])
def test_one_unit_leaves_wide_intervals(method):
    before, after, _ = election(districts=1, units=1)
    table = mrp_ei.transfers(before, after.assign(Nobody=0), method=method, draws=100).summary()
    assert table.query("to == 'Nobody'")["count"].abs().max() < 1e-6
    assert (table["upper"] - table["lower"])[table["to"] != "Nobody"].mean() > 1 / 3


@pytest.mark.parametrize("role", ["parties", "survey", "known"])
def test_other_tables_reveal_swapped_files(role):
    before, after, truth = election(to=["x", "y", "z"], units=5)
    given = {
        "parties": pd.DataFrame({"option": ["x", "y"], "party": ["A", "B"]}),
        "survey": truth[["from", "to"]],
        "known": by_district(truth),
    }
    with pytest.raises(InputError, match="swapped"):
        mrp_ei.transfers(after, before, **{role: given[role]})


def test_a_table_too_large_for_memory_is_refused():
    votes = pd.DataFrame({"unit": 1, "option": range(200), "votes": 50})
    with pytest.raises(InputError, match=r"40,000 cells, which would need 25\.6 GB"):
        mrp_ei.transfers(votes, votes)
