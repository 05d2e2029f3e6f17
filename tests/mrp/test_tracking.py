"""One fit for every date."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mrp_ei
from mrp_ei import InputError
from mrp_ei.simulation.tracker import FORMULA, tracker

MADE = tracker(waves=8, respondents=1000, areas=30, seed=1)


def fit(survey=MADE.survey, formula=FORMULA, **settings):
    settings = {"areas": MADE.areas, "draws": 100} | settings
    return mrp_ei.estimate(formula, survey, MADE.frame, **settings)


def truth(by):
    people = MADE.truth.groupby(["date", *by, "option"])["count"].sum()
    return people / people.groupby(["date", *by]).transform("sum")


def keyed(table, keys):
    return table.astype(dict.fromkeys(keys, "str")).set_index(keys).sort_index()


@pytest.fixture(scope="module")
def tracked():
    return fit(date="date", track=True, by="age")


def test_a_tracker_beats_each_wave_alone_and_its_changes_hold(tracked):
    true, keys = truth(["area"]), ["area", "option"]
    alone = pd.concat(fit(own).summary().assign(date=d) for d, own in MADE.survey.groupby("date"))
    ours, theirs = (
        (keyed(table, ["date", *keys])["share"] - true).abs().mean()
        for table in (tracked.track(), alone)
    )
    assert ours < 0.75 * theirs
    change, (first, *_, last) = keyed(tracked.change(), keys), tracked.dates
    assert (true[last] - true[first]).between(change["lower"], change["upper"]).mean() > 0.85
    np.testing.assert_allclose(change["last"] - change["first"], change["change"])


def test_the_estimate_is_for_the_reference_date_and_survives_saving(tracked, tmp_path):
    assert tracked.dates == sorted(set(MADE.survey["date"]))
    pd.testing.assert_frame_equal(tracked.on(tracked.dates[-1]).summary(), tracked.summary())
    tracked.save(tmp_path / "out")
    loaded = mrp_ei.load(tmp_path / "out")
    pd.testing.assert_frame_equal(loaded.change(by="age"), tracked.change(by="age"))
    saved = pd.read_csv(tmp_path / "out" / "group_tracking.csv")
    np.testing.assert_allclose(saved["share"], tracked.track("age")["share"], atol=1e-6)
    with pytest.raises(InputError, match="not between"):
        tracked.on("2030-01-01")
    with pytest.raises(InputError, match="no dates"):
        fit(formula="vote ~ 1").track()


def test_a_calibration_moves_every_date_and_keeps_the_change(tracked):
    shifted = tracked.calibrate(pd.DataFrame({"option": ["A", "B"], "share": [0.4, 0.6]}))
    assert shifted.track([])["share"].iloc[-1] == pytest.approx(0.6)
    np.testing.assert_allclose(*(o.change(by=[])["change"] for o in (shifted, tracked)), atol=0.003)


def answers(logits):
    waves = MADE.survey.assign(wave=pd.factorize(MADE.survey["date"])[0])
    survey = pd.concat([waves] * 3, ignore_index=True)
    said = np.random.default_rng(0).random(len(survey)) < expit(logits(survey))
    return survey.assign(vote=said.astype(int)).drop(columns="date")


def test_groups_trend_apart_only_if_asked():
    survey = answers(lambda s: np.where(s["sex"] == "Male", 0.1, -0.1) * s["wave"])
    apart, level = (
        fit(survey, "vote['1'] ~ sex + (1|age)", date="wave", trend=names).change(by="sex")
        for names in ("sex", ())
    )
    np.testing.assert_allclose(apart["change"][::2], [-0.168, 0.168], atol=0.05)
    assert level["change"].abs().max() < 0.03
    with pytest.raises(InputError, match="region"):
        fit(survey, "vote ~ sex", date="wave", trend="region")
    with pytest.raises(InputError, match="--date"):
        fit(track=True)


def test_area_predictors_by_date():
    rng = np.random.default_rng(0)
    jobs = MADE.areas[["area"]].merge(pd.Series([0, 3, 6], name="wave"), "cross")
    jobs["jobs"] = rng.normal(size=len(jobs))
    by_wave = jobs.set_index(["area", "wave"])["jobs"]
    survey = answers(
        lambda s: 0.6 * by_wave[[*zip(s["area"], s["wave"] // 3 * 3, strict=True)]].array
    )
    found = fit(survey, "vote['1'] ~ jobs + (1|area)", areas=jobs, date="wave", reference_date=4)
    for wave, opinion in [(3, found), (0, found.on(2)), (6, found.on(7))]:
        shares = keyed(opinion.summary().query("option == '1'"), ["area"])["share"]
        assert (shares - expit(0.6 * by_wave[:, wave])).abs().max() < 0.04


def test_a_number_is_tracked():
    survey = answers(lambda s: 0.2 * s["wave"])
    found = fit(survey, "vote ~ (1|area)", date="wave", track=True, family="continuous")
    np.testing.assert_allclose(found.track([])["share"], expit(0.2 * np.arange(8)), atol=0.035)
