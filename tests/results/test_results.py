"""What must hold for every kind of result."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated import election, long, poll, two_elections

import mrp_ei
from mrp_ei import InputError
from mrp_ei.loading import KINDS
from mrp_ei.storage.migrations import respelt_formula


def opinion(order=lambda table: table, **options):
    survey, frame, areas = map(order, poll(respondents=500)[:3])
    formula = "vote ~ sex + wealth + (1|age) + (1|area)"
    return mrp_ei.estimate(formula, survey, frame, areas=areas, by=["age"], draws=100, **options)


def flows(order=lambda table: table, **options):
    before, after, _ = election(units=10, to=["A", "=B", "Māori {}"])
    return mrp_ei.transfers(order(before), order(long(after)), draws=100, **options)


def recalled(order=lambda table: table, **options):
    survey, frame, before, after = map(order, two_elections(areas=6, respondents=400)[:4])
    known = {"past_vote": "past", "past_results": before, "smooth": "age"}
    known["calibrate"] = after.groupby("option", as_index=False)["votes"].sum()
    return mrp_ei.estimate("vote ~ (1|area)", survey, frame, **known, draws=100, **options)


def rating(order=lambda table: table, **options):
    survey, frame = poll(respondents=500)[:2]
    survey["rating"] = np.arange(len(survey)) % 7 + (survey["sex"] == "f")
    settings = {"family": "continuous", "draws": 100, **options}
    return mrp_ei.estimate("rating ~ sex + (1|area)", order(survey), order(frame), **settings)


def exit_poll(order=lambda table: table, **options):
    people = two_elections(areas=12)[4].rename(columns={"area": "unit", "vote": "option"})[::5]
    results = people.value_counts(["unit", "option"]).reset_index(name="votes")
    return mrp_ei.exit_poll("~ age + past", order(people), order(results), draws=100, **options)


def classical(method):
    return pytest.param(partial(flows, method=method), id=method)


ESTIMATORS = [opinion, recalled, rating, flows, exit_poll]


@pytest.fixture(params=[*ESTIMATORS, *map(classical, ["goodman", "goodman-bayes", "rosen-nls"])])
def make(request):
    return request.param


def drawn(result):
    return result.counts_by("age").values if hasattr(result, "scores") else result.counts.values


def test_order_and_threads_do_not_matter_but_the_seed_does(make, monkeypatch):
    monkeypatch.setenv("MRP_EI_THREADS", "1")
    first = drawn(make())
    monkeypatch.setenv("MRP_EI_THREADS", "3")
    np.testing.assert_array_equal(drawn(make()), first)
    shuffled = make(lambda table: table.sample(frac=1, random_state=0).iloc[:, ::-1])
    # A streamed file is summed in its own order, which can change the last digits.
    np.testing.assert_allclose(drawn(shuffled), first, rtol=1e-6 if make is exit_poll else 0)
    assert not np.allclose(drawn(make(seed=1)), first)


def test_a_result_is_saved_whole(make, tmp_path):
    result = make(level=0.8)
    result.save(tmp_path)
    loaded = mrp_ei.load(tmp_path)
    assert loaded.draws.identical(result.draws)
    assert loaded.record == result.record
    for name, table in result.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table, check_categorical=False)
    more = "unit_summary" if make is flows else "coefficients" if make in ESTIMATORS else "sources"
    pd.testing.assert_frame_equal(getattr(loaded, more)(), getattr(result, more)())


@pytest.mark.parametrize("name", ["estimate", "transfers"])
def test_format_1_still_opens(name):
    folder = Path(__file__).parents[1] / "saved" / "format_1" / name
    table = pd.read_csv(folder / ("estimates.csv" if name == "estimate" else "transfers.csv"))
    loaded = mrp_ei.load(folder)
    np.testing.assert_allclose(loaded.summary()[["share", "sd"]], table[["share", "sd"]], rtol=1e-9)
    assert len(loaded.summary("age") if name == "estimate" else loaded.unit_summary())


@pytest.mark.parametrize("name", ["estimate", "transfers", "exit_poll"])
def test_format_2_still_opens(name):
    folder = Path(__file__).parents[1] / "saved" / "format_2" / name
    tables = mrp_ei.load(folder).tables()
    for path in (path for path in folder.glob("*.csv") if path.name != "voters.csv"):
        saved = pd.read_csv(path).select_dtypes("float").dropna(axis=1, how="all")
        if path.name == "coefficients.csv":  # Format 2 tabulated half of each log-odds ratio.
            saved *= 2
        np.testing.assert_allclose(tables[path.name][saved.columns], saved, rtol=1e-8, atol=1e-9)


def test_a_format_2_exit_poll_keeps_the_columns_that_it_was_fitted_with(tmp_path):
    """Its formula is `a:b:c + x:a:b + x*z - z:x + I((x>0)+(z>0))`, which is coded otherwise now."""
    folder = Path(__file__).parents[1] / "saved" / "format_2" / "exit_poll_interactions"
    saved, people = pd.read_csv(folder / "coefficients.csv"), pd.read_csv(folder / "people.csv")
    mrp_ei.load(folder).save(tmp_path)
    for old in map(mrp_ei.load, (folder, tmp_path)):
        np.testing.assert_allclose(old.coefficients()["effect"], saved["effect"], atol=1e-9)
        np.testing.assert_allclose(old.predict(people), people[old.options], atol=1e-6)


def test_format_3_opens_as_every_kind():
    opened = set()
    for folder in (Path(__file__).parents[1] / "saved" / "format_3").iterdir():
        result = mrp_ei.load(folder)
        opened.add(result.kind)
        tables = result.tables()
        for path in folder.glob("*.csv"):
            saved = pd.read_csv(path).select_dtypes("float").dropna(axis=1, how="all")
            found = tables[path.name][saved.columns].astype(float)
            np.testing.assert_allclose(found, saved, rtol=1e-6, atol=1e-7, err_msg=str(path))
    assert opened == set(KINDS)


def test_format_1_can_be_calibrated():
    loaded = mrp_ei.load(Path(__file__).parents[1] / "saved" / "format_1" / "estimate")
    shifted = loaded.calibrate(pd.DataFrame({"option": loaded.options, "votes": 1}))
    np.testing.assert_allclose(shifted.national()["share"], 1 / len(loaded.options))


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        mrp_ei.load(tmp_path)


def test_a_result_cannot_be_changed_even_once_pickled(make):
    result = make()
    copy = pickle.loads(pickle.dumps(result))
    for name, table in result.tables().items():
        pd.testing.assert_frame_equal(copy.tables()[name], table)
    for own in (result, copy):
        with pytest.raises(ValueError, match="read-only"):
            own.counts.values[0] = 0
        for change in (own.record.notes.append, own.record.settings["columns"].update):
            with pytest.raises(TypeError, match="read-only"):
                change({})
        for table in (own.counts.labels, *getattr(own, "checks", {}).values()):
            table["mine"] = 1
        tables = (own.counts.labels, *getattr(own, "checks", {}).values())
        assert not any("mine" in table for table in tables)


def test_xarray_and_arviz_open_the_draws(tmp_path):
    import arviz
    import xarray

    result = recalled()
    result.save(tmp_path)
    with xarray.open_datatree(tmp_path / "draws.nc") as tree:
        count = tree["posterior"]["count"].load()
    assert count.dims == ("chain", "draw", "cell")
    area = result.counts.labels["area"].iloc[-1]
    np.testing.assert_array_equal(count[0, :, count["area"] == area].T, result.draws.sel(area=area))
    table = arviz.summary(arviz.from_netcdf(tmp_path / "draws.nc"), "count", kind="stats")
    assert table.index[-1] == f"count[{area}, {result.options[-1]}]"


def test_a_failed_save_leaves_the_last_result(tmp_path, monkeypatch):
    flows().save(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("mrp_ei.storage.netcdf.write", full_disk)
    with pytest.raises(OSError, match="No space"):
        flows(seed=1).save(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_saving_replaces_old_outputs_and_nothing_else(tmp_path):
    (tmp_path / "mine.csv").write_text("keep")
    flows().save(tmp_path, dict.fromkeys(["old.csv", "edited.csv"], pd.DataFrame({"a": [1]})))
    mrp_ei.load(tmp_path).save(tmp_path)
    assert (tmp_path / "old.csv").exists()
    (tmp_path / "edited.csv").write_text("keep")
    flows(seed=np.int64(1)).save(tmp_path)
    assert not (tmp_path / "old.csv").exists()
    assert (tmp_path / "mine.csv").read_text() == (tmp_path / "edited.csv").read_text() == "keep"
    with pytest.raises(InputError, match="holds the results of 'transfers'"):
        opinion().save(tmp_path)


def test_an_input_is_never_overwritten(tmp_path):
    before, after, _ = election()
    before.to_csv(tmp_path / "national.csv", index=False)
    with pytest.raises(InputError, match="is an input"):
        mrp_ei.transfers(tmp_path / "national.csv", after).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["national.csv"]


def test_a_users_file_with_an_outputs_name_is_kept(tmp_path):
    (tmp_path / "seats.csv").write_text("mine")
    opinion().save(tmp_path)
    opinion(seed=1).save(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*kept*")] == ["mine"]


@pytest.mark.parametrize(
    ("saved", "meant"),
    [
        ("~ x**2 + a", "~ x + a"),
        ("~ I((x>0) + (z>0)) + I(2*(x>0) + (z>0))", "~ I(((x>0) or (z>0))) + I(2*(x>0) + (z>0))"),
        ("~ I(-x**2) + I(y - x**2) + (a + b)**2", "~ I((-x)**2) + I(y - x**2) + (a + b)**2"),
        ("~ exp(-(x - 5)**2 / 10)", "~ exp((-(x - 5))**2 / 10)"),
    ],
)
def test_an_earlier_formats_formula_keeps_the_meaning_it_had(saved, meant):
    assert respelt_formula(saved) == meant
