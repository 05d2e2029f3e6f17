"""MRP with past results, present results and ballots."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from simulated import two_elections

import mrp_ei
from mrp_ei import InputError

FORMULA = "vote ~ (1|age) + (1|area)"
SURVEY, FRAME, BEFORE, AFTER, PEOPLE = two_elections(keen=0.5)
NATION = AFTER.groupby("option", as_index=False)["votes"].sum()
AREAS = pd.DataFrame({"area": sorted(set(FRAME["area"])), "region": ["north", "south"] * 12})
PAST = {"past_results": BEFORE, "past_vote": "past"}


def fit(formula=FORMULA, survey=SURVEY, **settings):
    return mrp_ei.estimate(formula, survey, FRAME, areas=AREAS, draws=200, **settings)


def wide(table, value="votes"):
    return table.pivot(index="area", columns="option", values=value)


@pytest.fixture(scope="module")
def joined():
    return fit(**PAST, calibrate=NATION)


def test_each_step_brings_a_biased_survey_nearer(joined):
    fits = [fit(), fit(calibrate=NATION), fit(past_results=BEFORE, calibrate=NATION), joined]
    plain, calibrated, anchored, recalled = (mrp_ei.score(f, AFTER) for f in fits)
    assert calibrated["error_points"] < 0.7 * plain["error_points"]
    for better in (anchored, recalled):
        assert better["error_points"] < 0.6 * calibrated["error_points"]
        assert better["coverage"] > 0.9


def test_unflattening_restores_strongholds_that_the_survey_understates():
    # Half of the respondents are like the nation, wherever they live.
    moved = SURVEY["area"].where(np.arange(len(SURVEY)) % 2 == 0, np.roll(SURVEY["area"], 7))
    settings = {"survey": SURVEY.assign(area=moved), "past_results": BEFORE, "calibrate": NATION}
    truth = (wide(AFTER) / 3000).to_numpy()
    kept, flat = (
        wide(fit(**settings, unflatten=on).summary(), "share").to_numpy() for on in (True, False)
    )
    assert (flat.std(axis=0) < 0.7 * truth.std(axis=0)).all()
    assert np.abs(kept - truth).mean() < 0.6 * np.abs(flat - truth).mean()


def test_every_draw_meets_past_and_present_results(joined):
    flows = joined.transfers().counts
    past = wide(BEFORE).to_numpy().ravel()
    assert np.abs(flows.sum(["district", "from"]).values - past[:, None]).max() < 0.01
    np.testing.assert_allclose(flows.sum(["district", "to"]).values, joined.counts.values)
    for counts in (joined.counts_by([]), joined.counts_by("age").sum(["option"])):
        assert np.abs(counts.values - NATION[["votes"]].to_numpy()).max() < 0.05


def test_the_transfer_tables_are_near_the_truth(joined):
    truth = PEOPLE.value_counts(["area", "past", "vote"]).reset_index()
    scores = mrp_ei.score(
        joined.transfers(), truth.set_axis(["district", "from", "to", "count"], axis=1)
    )
    assert scores["error_index"] < 3
    assert scores["coverage"] > 0.85


def test_a_split_frame_equals_the_naive_sum():
    model = fit(FORMULA + " + (1|past:region) + (1|age:region)", **PAST).model.take(slice(3))

    def chances(own):
        area = own.area_design @ own.coefficients.reshape(len(own.coefficients), -1)
        person = own.person_design @ own.coefficients.reshape(len(own.coefficients), -1)
        logits = area.reshape(24, -1, 9)[:, own.stratum] + person[own.person]
        return softmax(logits.reshape(24, 3, -1, 3, 3) + own.offsets[:, None, None], axis=3)

    naive = np.einsum(
        "ac,acjd,acjkd->cjkd", model.frame.counts, chances(model.given)[:, :, 0], chances(model)
    )
    np.testing.assert_allclose(model.poststratify(["age", "past"]).values, naive.reshape(-1, 3))


def test_calibrating_afterwards_is_the_same(joined, tmp_path):
    fit(**PAST).save(tmp_path)
    later = mrp_ei.load(tmp_path).calibrate(NATION)
    np.testing.assert_allclose(later.counts.values, joined.counts.values)
    pd.testing.assert_frame_equal(later.summary(["past", "age"]), joined.summary(["past", "age"]))


@pytest.mark.parametrize(
    "level, column", [("area", "area"), ("region", "region"), ("region", "area")]
)
def test_calibration_by_place(level, column):
    known = AFTER.merge(AREAS).groupby([level, "option"], as_index=False)["votes"].sum()
    found = fit(calibrate=known.rename(columns={level: column})).summary(level)
    np.testing.assert_allclose(found["count"], known["votes"])
    assert found["sd"].max() < 1e-8


def test_an_unlisted_option_or_area_is_left_to_the_model():
    plain = fit()
    two = fit(calibrate=pd.DataFrame({"option": ["w", "x"], "share": [30, 10]})).national()
    assert two["share"][0] == pytest.approx(3 * two["share"][1])
    assert two["share"][2] == pytest.approx(plain.national()["share"][2])
    one = plain.calibrate(pd.DataFrame({"option": ["y"], "share": [0.5]})).national()
    assert one["share"][2] == pytest.approx(0.5)
    some = plain.calibrate(AFTER[AFTER["area"] != "a00"])
    np.testing.assert_allclose(some.counts.values[:3], plain.counts.values[:3], rtol=1e-6)


def test_an_option_listed_in_some_areas_is_zero_in_the_rest():
    known = AFTER[(AFTER["option"] != "y") | (AFTER["area"] > "a03")]
    named = ((SURVEY["vote"] == "y") & (SURVEY["area"] <= "a03")).sum()
    opinion = fit(calibrate=known)
    assert (wide(opinion.summary(), "upper")["y"][:4] == 0).all()
    assert any(note.startswith(f"{named} respondents named") for note in opinion.record.notes)
    before = BEFORE[(BEFORE["option"] != "y") | (BEFORE["area"] > "a03")]
    recalled = fit(past_results=before, past_vote="past")
    assert "y" not in set(recalled.transfers().summary().query("district == 'a00'")["from"])
    assert recalled.record.diagnostics["respondents"] == len(SURVEY)


def test_ballots_and_excluded_options():
    standing = AFTER[(AFTER["option"] == "w") | (AFTER["option"] == "x") & (AFTER["area"] > "a05")]
    opinion = fit(standing=standing[["area", "option"]], exclude="y")
    shares = wide(opinion.summary(), "share")
    assert list(shares) == opinion.options == ["w", "x"]
    assert (shares["w"][:6] == 1).all() and (shares["x"][6:] > 0.05).all()
    assert opinion.counts.sum(["option"]).point.min() > 5000
    absent = ((SURVEY["vote"] == "x") & (SURVEY["area"] <= "a05")).sum()
    assert opinion.record.diagnostics["respondents_off_ballot"] == absent
    with pytest.raises(InputError, match="on no ballot there"):
        opinion.calibrate(AFTER)


def test_calibration_carries_to_another_question():
    truth = (PEOPLE["opinion"] == "yes").groupby(PEOPLE["area"]).mean()
    question = "opinion ~ (1|age) + (1|area)"
    both = mrp_ei.questions([FORMULA, question], SURVEY, FRAME, calibrate=AFTER, draws=200)
    alone, carried = (
        (wide(f.summary(), "share")["yes"] - truth).abs().mean()
        for f in (fit(question), both["opinion"])
    )
    assert carried < 0.015 and carried < alone / 3


def test_unseen_error_widens_intervals_until_calibration_fixes_it():
    with_error, without = fit(), fit(survey_error=0)
    assert (with_error.national()["sd"] > 2 * without.national()["sd"]).all()
    np.testing.assert_allclose(
        with_error.summary()["share"], without.summary()["share"], atol=0.003
    )
    fixed = with_error.calibrate(with_error.national()[["option", "share"]])
    assert (fixed.summary()["sd"] < with_error.summary()["sd"]).mean() > 0.9


def test_a_turnout_model_weights_the_cells():
    rate = {"18-29": 0.1, "30-59": 0.5, "60+": 0.9}
    voted = np.random.default_rng(0).random(len(SURVEY)) < SURVEY["age"].map(rate)
    survey = SURVEY.assign(voted=np.where(voted, "yes", "no"), vote=SURVEY["vote"].where(voted))
    counts = fit(survey=survey, turnout="voted['yes'] ~ age").summary("age").groupby("age")["count"]
    np.testing.assert_allclose(
        counts.sum() / PEOPLE.groupby("age").size(), list(rate.values()), atol=0.03
    )


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"past_vote": "past"}, "Add --past-results"),
        ({"calibrate": NATION.replace("w", "ww")}, "'ww'.*named by no respondent"),
        ({"calibrate": AFTER.replace("a01", "a1")}, "Did you mean 'a01'"),
        ({"past_results": BEFORE.assign(area=["a0O", *BEFORE["area"][1:]])}, "'a0O' is not in"),
        ({"calibrate": NATION[:1]}, "lists only 'w'"),
        ({"past_results": BEFORE[BEFORE["area"] != "a02"]}, "'a02' has no result"),
        ({"past_results": NATION}, "no column 'area'"),
        ({"standing": AFTER[AFTER["option"] != "x"]}, "'x' stands nowhere"),
        ({"exclude": ["w", "x"]}, "fewer than two"),
        ({"turnout": "opinion ~ age"}, "Name the answer"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(InputError, match=message):
        fit(**settings)


def test_the_command_writes_estimates_that_are_the_tables_column_sums(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {
        "s": SURVEY,
        "f": FRAME,
        "p": wide(BEFORE).reset_index(),
        "r": AFTER,
    }.items():
        table.to_csv(f"{name}.csv", index=False)
    past = ["--past-results", "p.csv", "--past-vote", "past", "--calibrate", "r.csv"]
    status, printed = cli("estimate", "s.csv", "f.csv", "--formula", FORMULA, *past, "--out", "o")
    assert status == 0, printed
    sums = pd.read_csv("o/transfers.csv").groupby(["district", "to"])["count"].sum()
    np.testing.assert_allclose(pd.read_csv("o/estimates.csv")["count"], sums)
    np.testing.assert_allclose(sums, wide(AFTER).to_numpy().ravel())


def scored(opinion, truth, options):
    truth = truth.assign(
        true=truth.iloc[:, 2] / truth.groupby("area")[truth.columns[2]].transform("sum")
    )
    cells = opinion.summary().merge(truth[["area", "option", "true"]]).query("option in @options")
    error = 100 * (cells["share"] - cells["true"]).abs().mean()
    return error, cells["true"].between(cells["lower"], cells["upper"]).mean()


def test_us_2020_beats_uniform_swing(real):
    truth = pd.read_csv(real("us_2020", "truth"))
    opinion = mrp_ei.estimate(
        "vote ~ sex + dem_2party_2016 + white_evangelical + urbanicity + (1|area) + (1|region)"
        " + (1|eth) + (1|age) + (1|educ)",
        **{name: real("us_2020", name) for name in ("survey", "frame", "areas", "past_results")},
        past_vote="vote_2016",
        calibrate=truth.groupby("option", as_index=False)["votes"].sum(),
        draws=300,
    )
    error, coverage = scored(opinion, truth, ["dem", "rep"])
    assert error < 1.25 and coverage > 0.88


def test_scotland_2021_beats_uniform_swing(real):
    truth = pd.read_csv(real("scotland_2021", "truth")).query("option != 'DNV'")
    opinion = mrp_ei.estimate(
        "vote ~ gender + ethnicity + (1|age) + (1|quals) + (1|area)",
        **{name: real("scotland_2021", name) for name in ("survey", "frame", "past_results")},
        exclude="DNV",
        calibrate=truth.groupby("option", as_index=False)["share"].mean(),
    )
    error, coverage = scored(opinion, truth, opinion.options)
    assert error < 1.4 and coverage > 0.88


def test_us_1988_intervals_hold_without_calibration(real):
    opinion = mrp_ei.estimate(
        "vote ~ sex*race + rep_prev + (1|age) + (1|educ) + (1|region) + (1|area)",
        **{name: real("us_1988", name) for name in ("survey", "frame", "areas")},
    )
    assert scored(opinion, pd.read_csv(real("us_1988", "truth")), ["Bush"])[1] > 0.88


def test_past_votes_in_codes_are_still_choices(joined):
    codes = {"w": 1, "x": 2, "y": 99}
    coded = SURVEY.assign(past=SURVEY["past"].map(codes), vote=SURVEY["vote"].map(codes))
    before, nation = (t.assign(option=t["option"].map(codes)) for t in (BEFORE, NATION))
    found = fit(FORMULA + " + past", coded, past_vote="past", past_results=before, calibrate=nation)
    np.testing.assert_allclose(found.counts.point, joined.counts.point, rtol=1e-6)


def test_places_are_never_taken_for_the_nation():
    one = AFTER[AFTER["area"] == "a00"]
    seat = fit(calibrate=one.rename(columns={"area": "district"}))
    np.testing.assert_allclose(seat.counts.point[3:], fit().counts.point[3:], rtol=1e-6)
    with pytest.raises(InputError, match="by county"):
        fit(calibrate=one.drop(columns="area").assign(county="Fife"))


def test_one_share_is_of_the_reported_options():
    share = pd.DataFrame({"option": ["w"], "share": [0.7]})
    assert fit(calibrate=share, exclude="y").national()["share"][0] == pytest.approx(0.7)


def test_one_option_against_the_rest_takes_full_results():
    formulas = ["vote['x'] ~ (1|area)", "opinion ~ 1"]
    both = mrp_ei.questions(
        formulas, SURVEY, FRAME, calibrate=AFTER, past_results=BEFORE, draws=100
    )
    np.testing.assert_allclose(wide(both["vote"].summary(), "count")["x"], wide(AFTER)["x"])
    assert set(both["opinion"].summary("vote")["vote"]) == {"x", "not x"}


def test_a_past_walkover_is_no_result():
    before = BEFORE[(BEFORE["area"] != "a00") | (BEFORE["option"] == "w")]
    found = fit(past_vote="past", past_results=before, calibrate=NATION).summary()[:3]
    assert (found["lower"] * 3000 < wide(AFTER).loc["a00"].to_numpy()).all()


def test_a_survey_of_voters_is_not_matched_to_past_non_voters():
    survey = SURVEY.assign(past=SURVEY["past"].mask(np.arange(len(SURVEY)) % 10 == 0, "DNV"))
    absent = pd.DataFrame({"area": AREAS["area"], "option": "DNV", "votes": 3000})
    opinion = fit(survey=survey, past_vote="past", past_results=pd.concat([BEFORE, absent]))
    rows = opinion.summary("past").groupby("past")["count"].sum()
    assert rows["DNV"] / rows.sum() == pytest.approx(0.1, abs=0.01)


def test_a_misspelt_ballot_row_is_refused():
    standing = AFTER[["area", "option"]].assign(area=["a0O", *AFTER["area"][1:]])
    with pytest.raises(InputError, match="'a0O' is not in the frame"):
        fit(standing=standing)
