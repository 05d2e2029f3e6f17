"""Seat totals, expected votes, uncertain targets and revealed bias."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from simulated import two_elections

import mrp_ei
from mrp_ei import InputError
from mrp_ei.mrp import calibration

FORMULA = "vote ~ (1|age) + (1|area)"
SURVEY, FRAME, BEFORE, AFTER, _ = two_elections()
NAMES = sorted(set(FRAME["area"]))
AREAS = pd.DataFrame({"area": NAMES, "region": ["north", "south"] * 12, "electors": [3, 5] * 12})
NATION = AFTER.groupby("option", as_index=False)["votes"].sum()
TURNOUT = pd.Series(np.linspace(0.4, 0.8, 24), NAMES)
ADULTS = FRAME.assign(count=FRAME["count"] / FRAME["area"].map(TURNOUT))


def fit(survey=SURVEY, frame=FRAME, draws=100, **settings):
    return mrp_ei.estimate(FORMULA, survey, frame, areas=AREAS, draws=draws, **settings)


def wide(table, value="votes"):
    return table.pivot(index="area", columns="option", values=value)


def shares(**values):
    return pd.DataFrame({"option": list("wxy"), **values})


@pytest.fixture(scope="module")
def opinion():
    return fit(past_results=BEFORE, draws=400)


def test_seats_gains_and_winners_equal_a_plain_count(opinion):
    first = opinion.counts.values.reshape(24, 3, -1).argmax(axis=1)
    holder = wide(BEFORE).to_numpy().argmax(axis=1)[:, None]
    gains = opinion.gains()
    for i in range(3):
        won, held = first == i, holder == i
        assert opinion.seats()["seats"][i] == pytest.approx(won.sum(axis=0).mean())
        expected = [held, won & held, won & ~held, ~won & held]
        found = gains.loc[i, ["past_seats", "holds", "gains", "losses"]].astype(float)
        np.testing.assert_allclose(found, [own.sum(axis=0).mean() for own in expected])
    assert gains["gains"].sum() > 0.5
    np.testing.assert_allclose(opinion.winners()["p_hold"], (first == holder).mean(axis=1))


def test_a_party_that_no_longer_stands_loses_its_seats():
    gone = pd.DataFrame({"area": NAMES[:2], "option": "old", "votes": 5000})
    gains = fit().gains(pd.concat([BEFORE, gone])).set_index("option")
    assert gains.loc["old", ["past_seats", "losses", "change"]].tolist() == [2, 2, -2]


def test_a_majority_is_of_the_whole_chamber(opinion, tmp_path):
    drawn = opinion.seat_draws().values
    needed = round(np.median(drawn[1])) + 20
    stated = {"chamber": 2 * needed - 1, "other_seats": {"X": 20, "Speaker": 1}}
    table = opinion.seats(**stated).set_index("option")
    assert table["seats"]["Speaker"] == 1
    assert 0 < table["p_majority"]["x"] == (drawn[1] + 20 >= needed).mean() < 1
    fit(past_results=BEFORE, draws=400, **stated).save(tmp_path)
    pd.testing.assert_frame_equal(mrp_ei.load(tmp_path).seats().set_index("option"), table)
    assert "-0" not in (tmp_path / "seats.csv").read_text()
    with pytest.raises(InputError, match="20 seats are fewer than the 24"):
        fit(chamber=20)


def test_an_area_may_have_several_seats():
    found = fit(calibrate=AFTER, area_seats="electors").seats()
    expected = AREAS["electors"].groupby(wide(AFTER).idxmax(axis=1).to_numpy()).sum()
    np.testing.assert_allclose(found["seats"], expected)


@pytest.mark.parametrize(("label", "roles"), [("Did not vote", {}), ("ø", {"ø": "non-voting"})])
def test_non_voters_lead_nowhere(label, roles):
    found = fit(SURVEY.replace({"vote": {"x": label}}), roles=roles)
    assert set(found.seats()["option"]) == {"w", "y"}
    assert found.seats()["seats"].sum() == pytest.approx(24)
    assert wide(found.summary(), "p_win")[label].max() == 0


def test_a_catch_all_is_the_same_in_any_language_and_is_announced():
    def named(label, **roles):
        survey, past = SURVEY.replace({"vote": {"y": label}}), BEFORE.replace("y", label)
        found = fit(survey, past_results=past, roles=roles)
        return found.counts.point, " ".join(found.record.notes)

    (english, _), (spanish, notes) = named("Other"), named("Otros")
    np.testing.assert_allclose(spanish, english)
    np.testing.assert_allclose(named("Rest", Rest="catch-all")[0], english)
    assert "'Otros' is taken as catch-all" in notes
    assert np.abs(named("Other", Other="option")[0] - english).max() > 30


def test_too_many_draws_are_refused_before_fitting(monkeypatch):
    monkeypatch.setattr("mrp_ei.mrp.fitting.fit", None)
    monkeypatch.setattr("mrp_ei.results.cells.MOST_VALUES", 30_000)
    with pytest.raises(InputError, match="at most 416"):
        fit(draws=1000)
    with pytest.raises(InputError, match="at most 138"):
        fit(draws=200, past_results=BEFORE, past_vote="past")


def test_areas_weigh_by_their_votes_not_their_adults():
    found = fit(frame=ADULTS, past_results=BEFORE, calibrate=NATION)
    np.testing.assert_allclose(wide(found.summary(), "count").sum(axis=1), 3000, rtol=0.05)
    np.testing.assert_allclose(found.national()["count"], NATION["votes"])
    # When fewer vote, turnout falls by one amount in log-odds.
    fewer = fit(frame=ADULTS, past_results=BEFORE, survey_error=0)
    fewer = fewer.calibrate(NATION.assign(votes=0.8 * NATION["votes"]))
    rate = wide(fewer.summary(), "count").sum(axis=1) / 3000 * TURNOUT
    assert np.ptp(logit(rate) - logit(TURNOUT)) < 1e-6 and (rate < TURNOUT).all()
    exact = found.calibrate(AFTER.assign(votes=AFTER["votes"] * AFTER["area"].map(TURNOUT + 0.4)))
    assert exact.national()["sd"].max() < 1e-9


def test_a_survey_that_shows_tactical_voting_is_believed():
    rng, names = np.random.default_rng(0), [f"s{i:03}" for i in range(200)]
    before = softmax(rng.normal([0.6, 0, 0], 0.5, (200, 3)), axis=1)
    after, second = before.copy(), 1 + (before[:, 2] > before[:, 1])
    moved = 0.5 * before[range(200), 3 - second] * (before.argmax(axis=1) == 0)
    after[range(200), second] += moved
    after[range(200), 3 - second] -= moved
    past, truth = (
        pd.DataFrame(1000 * own, pd.Index(names, name="area"), list("wxy")).reset_index()
        for own in (before, after)
    )
    truth = truth.melt("area", var_name="option", value_name="votes")
    survey = truth.sample(8000, replace=True, weights="votes", random_state=rng)
    frame = pd.DataFrame({"area": names, "all": "all", "count": 1000})
    found = mrp_ei.estimate(
        "option ~ (1|area)",
        survey[["area", "option"]],
        frame,
        past_results=past,
        calibrate=truth.groupby("option", as_index=False)["votes"].sum(),
        draws=100,
    )
    seats = mrp_ei.score_seats(found, truth).set_index("option")
    lost = (before.argmax(axis=1) == 0).sum() - seats["true_seats"]["w"]
    assert lost > 20 and abs(seats["seats"] - seats["true_seats"])["w"] < 0.6 * lost
    assert mrp_ei.score(found, truth)["error_points"] < 50 * np.abs(after - before).mean()


def test_uncertain_targets_keep_their_mean_and_sd(opinion):
    for sd in ([2, 2, 1], [3, 2, 2]):
        found = opinion.calibrate(shares(share=[30, 45, 25], sd=sd)).national()
        np.testing.assert_allclose(found["share"], [0.3, 0.45, 0.25], atol=1e-6)
        np.testing.assert_allclose(100 * found["sd"], sd, rtol=0.15)
    for target in (shares(share=[0.3, 0.45, 0.25], sd=[0.02, None, None]),):
        for rows in (target, target[:1]):
            assert opinion.calibrate(rows).national()["sd"][0] == pytest.approx(0.02, rel=0.15)
    with pytest.raises(InputError, match="in the units of 'share'"):
        opinion.calibrate(shares(share=[0.3, 0.45, 0.25], sd=2))


def test_regions_and_the_nation_at_once(opinion):
    north, nation = shares(region="north", share=[40, 40, 20]), shares(share=[30, 45, 25])
    found = fit(past_results=BEFORE, calibrate=[nation, north])
    expected = [0.4, 0.4, 0.2, 0.2, 0.5, 0.3]
    np.testing.assert_allclose(found.summary("region")["share"], expected)
    np.testing.assert_allclose(
        found.summary("age").groupby("option")["count"].sum(), [21600, 32400, 18000]
    )
    # Polls of every region give the pattern, and the result the level.
    polls = pd.concat([north, shares(region="south", share=[30, 40, 30])])
    found = opinion.calibrate([polls.assign(sd=2), nation])
    np.testing.assert_allclose(found.national()["share"], [0.3, 0.45, 0.25])
    gaps = found.contrast("region", "north", "south")["difference"]
    np.testing.assert_allclose(gaps, [0.09, 0, -0.1], atol=0.015)
    with pytest.raises(InputError, match="disagrees with"):
        opinion.calibrate([polls, nation])


def test_a_large_frame_is_tabulated_nearly_as_a_small_one(monkeypatch):
    rng = np.random.default_rng(0)
    frame = FRAME.merge(pd.Series([f"t{i}" for i in range(30)], name="type"), "cross")
    frame["count"] *= rng.gamma(4, 1 / 120, len(frame))
    survey = SURVEY.assign(type=rng.choice(frame["type"].unique(), len(SURVEY)))
    settings = {"past_results": BEFORE, "past_vote": "past", "calibrate": NATION, "draws": 100}
    monkeypatch.setattr(calibration, "LARGE", 0)
    found = mrp_ei.estimate(FORMULA + " + (1|type)", survey, frame, **settings)
    exact = found.model.by_area()
    misses = found.counts.values.reshape(exact.shape) - exact
    assert 0 < np.abs(misses / exact.sum(axis=1, keepdims=True)).max() < 0.005
    rows = found.transfers().counts.sum(["district", "from"]).shares(["district"]).values
    assert np.abs(rows - wide(BEFORE).to_numpy().reshape(-1, 1) / 3000).max() < 1e-8
    assert found.national()["sd"].max() < 1e-9


def test_overreported_turnout_is_corrected():
    keen = expit(logit(TURNOUT) + 1.5)[SURVEY["area"]].to_numpy()
    voted = np.random.default_rng(0).random(len(SURVEY)) < keen
    found = fit(SURVEY.assign(vote=SURVEY["vote"].where(voted, "DNV")), ADULTS, past_results=BEFORE)
    row, true = found.national().iloc[0], 1 - FRAME["count"].sum() / ADULTS["count"].sum()
    assert row["option"] == "DNV" and (~voted).mean() < 0.2
    assert abs(row["share"] - true) < 0.03 and row["upper"] - row["lower"] > 0.15
    assert any("signs of bias" in note for note in found.record.notes)


def test_a_gap_in_recalled_vote_corrects_and_widens():
    past, true = {"past_results": BEFORE, "past_vote": "past"}, NATION["votes"][0] / 72000
    fair = fit(**past).national().iloc[0]
    biased = two_elections(keen=1.0)[0]
    found, plain = (fit(biased, **past, survey_error=e).national().iloc[0] for e in (1, 0))
    assert abs(fair["share"] - true) < 0.015
    assert abs(found["share"] - true) < 0.6 * abs(plain["share"] - true)
    assert found["sd"] > 1.5 * fair["sd"]


def test_seats_and_chances_are_scored(opinion):
    won = wide(AFTER).idxmax(axis=1)
    table, scores = mrp_ei.score_seats(opinion, AFTER), mrp_ei.score(opinion, AFTER)
    np.testing.assert_allclose(table["true_seats"], won.value_counts().sort_index())
    pd.testing.assert_frame_equal(table.iloc[:, 2:6], opinion.seats().iloc[:, 1:5])
    chances = wide(opinion.summary(), "p_win")
    assert scores["brier"] == pytest.approx(
        ((chances - pd.get_dummies(won)) ** 2).sum(axis=1).mean()
    )
    assert scores["seat_error"] == pytest.approx(
        (table["seats"] - table["true_seats"]).abs().sum() / 2
    )
    assert mrp_ei.score_seats(opinion, AFTER[AFTER["area"] > "a03"])[
        "seats"
    ].sum() == pytest.approx(20)


def test_england_and_wales_2024(real):
    def table(name):
        return real("opinion/england_wales_2024", name)

    found = mrp_ei.estimate(
        "vote ~ sex + (1|region) + (1|area)",
        **{name: table(name) for name in ("survey", "frame", "areas", "past_results", "standing")},
        calibrate=table("national"),
        draws=400,
    )
    seats = mrp_ei.score_seats(found, table("truth")).set_index("option").loc[["Con", "Lab"]]
    assert seats["true_seats"].tolist() == [116, 372] and seats["holds"].all()
    assert (seats["seats"] - seats["true_seats"]).abs().max() < 25


def test_turnout_itself_is_estimated_from_past_turnout():
    survey, past, truth = (t.replace("y", "Did not vote") for t in (SURVEY, BEFORE, AFTER))
    found = mrp_ei.estimate(
        "vote['Did not vote'] ~ (1|area)", survey, FRAME, past_results=past, draws=100
    )
    errors = wide(found.summary(), "count")["Did not vote"] - wide(truth)["Did not vote"]
    assert errors.abs().mean() < 0.03 * 3000
