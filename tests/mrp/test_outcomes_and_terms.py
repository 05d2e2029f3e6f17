"""MRP's kinds of outcome, and its terms beyond the formula."""

import itertools

import geopandas
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from shapely import box
from simulated import poll
from sklearn.linear_model import LogisticRegression

import mrp_ei
from mrp_ei import InputError
from mrp_ei.inference.logit import Logit, SharedRows
from mrp_ei.inference.terms import Layout
from mrp_ei.mrp import structured_terms

FORMULA = "vote ~ sex + (1|age) + (1|area)"
SURVEY, FRAME, AREAS, _ = poll()


def fit(formula=FORMULA, survey=SURVEY, frame=FRAME, **settings):
    return mrp_ei.estimate(formula, survey, frame, **({"survey_error": 0, "draws": 400} | settings))


def along_a_line(seed, chances, size, name="area"):
    """A survey and a frame with one variable, whose levels have these `chances` of each option."""
    rng, names = np.random.default_rng(seed), [f"n{i}" for i in range(len(chances))]
    level = rng.integers(len(names), size=size)
    vote = rng.multinomial(1, chances[level]).argmax(axis=1) + 1
    survey = pd.DataFrame({"area": "one", name: np.array(names)[level], "vote": vote})
    return survey, pd.DataFrame({"area": "one", name: names, "count": 100})


def error(opinion, chances, by="area"):
    return np.abs(opinion.summary(by)["share"] - chances.ravel()).mean()


def test_shared_rows_equal_the_same_columns_in_the_design():
    rng, layout = np.random.default_rng(0), Layout(np.ones(8), [], 4, 4, np.ones(0), np.ones(0))
    row, values = rng.integers(4, size=30), rng.normal(size=(4, 4))
    design = np.hstack([rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.5), np.eye(4)[row]])
    counts, point, offset = (
        rng.poisson(2, (30, 3)) * 1.0,
        rng.normal(size=(8, 2)),
        np.zeros((3, 30)),
    )
    split = Logit(sparse.csr_array(design), counts, layout, shared=SharedRows(row, values))
    design[:, :4] += values[row]
    whole = Logit(sparse.csr_array(design), counts, layout)
    for method in ("evaluate", "information"):
        pairs = (getattr(logit, method)(point, offset) for logit in (split, whole))
        for ours, naive in zip(*pairs, strict=True):
            np.testing.assert_allclose(ours, naive, atol=1e-9)


@pytest.mark.parametrize("column, settings", [("n", {"count": "n"}), ("count", {})])
def test_aggregated_counts_equal_their_respondents(column, settings):
    counted = fit(survey=SURVEY.value_counts().reset_index(name=column), **settings)
    np.testing.assert_allclose(counted.counts.values, fit().counts.values)
    assert counted.record.diagnostics["respondents"] == len(SURVEY)


def test_an_ordered_outcome_uses_its_order():
    shifts = np.random.default_rng(0).normal(0, 0.4, 40)
    chances = softmax(np.outer(shifts, np.arange(6) - 2.5), axis=1)
    survey, frame = along_a_line(0, chances, 1200)
    plain, ordered = (
        fit("vote ~ (1|area)", survey, frame, family=f) for f in ("categorical", "ordered")
    )
    assert error(ordered, chances) < 0.8 * error(plain, chances)
    words = ["none", "few", "some", "many", "most", "all"]
    survey["vote"] = np.array(words)[survey["vote"] - 1]
    named = fit("vote ~ (1|area)", survey, frame, order={"vote": words})
    assert named.options == words
    np.testing.assert_allclose(named.counts.values, ordered.counts.values)
    with pytest.raises(InputError, match="not plain"):
        fit("vote ~ (1|area)", survey, frame, family="ordered")


def test_a_continuous_outcome_agrees_with_least_squares(tmp_path):
    rng = np.random.default_rng(1)
    rating = 50 + 8 * (SURVEY["sex"] == "m") + rng.normal(0, 10, len(SURVEY))
    opinion = fit(
        "rating ~ sex", SURVEY.assign(rating=rating), family="continuous", draws=2000, by="sex"
    )
    found, naive = opinion.summary("sex"), rating.groupby(SURVEY["sex"])
    np.testing.assert_allclose(found["share"], naive.mean(), atol=0.02)
    np.testing.assert_allclose(found["sd"], naive.sem(), rtol=0.1)
    male = FRAME[FRAME["sex"] == "m"]["count"].sum() / FRAME["count"].sum()
    assert opinion.national()["share"][0] == pytest.approx(
        naive.mean() @ [1 - male, male], abs=0.02
    )
    assert opinion.contrast("sex", "m", "f")["difference"][0] == pytest.approx(8, abs=1)
    opinion.save(tmp_path)
    pd.testing.assert_frame_equal(mrp_ei.load(tmp_path).summary("age"), opinion.summary("age"))


def test_a_continuous_outcome_has_intervals_that_hold():
    rng, held = np.random.default_rng(0), []
    for _ in range(8):
        means = pd.Series(rng.normal(0, 3, 30), AREAS["area"])
        survey = SURVEY.assign(rating=SURVEY["area"].map(means) + rng.normal(0, 10, len(SURVEY)))
        found = fit("rating ~ (1|area)", survey, family="continuous", level=0.8).summary()
        held.append(found["area"].map(means).between(found["lower"], found["upper"]).mean())
    assert 0.72 < np.mean(held) < 0.88


WAVE = expit(np.outer(np.sin(np.arange(60) / 8), [1, -1]))


def test_smooth_bands_borrow_from_their_neighbours():
    inputs = along_a_line(0, WAVE, 1200, "band")
    plain, smooth = (fit("vote ~ (1|band)", *inputs, smooth=names) for names in ([], ["band"]))
    assert error(smooth, WAVE, "band") < 0.7 * error(plain, WAVE, "band")


def test_a_spatial_term_fills_in_unsampled_areas():
    survey, frame = along_a_line(0, WAVE, 3000)
    survey = survey[survey["area"].isin(frame["area"][::2])]
    squares = [box(i / 10, 0, (i + 1) / 10, 0.1) for i in range(60)]
    shapes = geopandas.GeoDataFrame(frame[["area"]], geometry=squares, crs=4326)
    plain, spatial = (fit("vote ~ (1|area)", survey, frame, spatial=s) for s in (None, shapes))
    assert error(spatial, WAVE) < 0.6 * error(plain, WAVE)
    with pytest.raises(InputError, match="'n0' has no shape"):
        fit("vote ~ (1|area)", survey, frame, spatial=shapes[1:])


def test_many_area_predictors_are_shrunk():
    rng = np.random.default_rng(0)
    areas = pd.DataFrame(rng.normal(size=(40, 25))).add_prefix("x")
    chances = expit(np.outer(0.7 * areas["x0"], [1, -1]))
    survey, frame = along_a_line(0, chances, 1500)
    formula = f"vote ~ {' + '.join(areas)} + (1|area)"
    shrunk = fit(formula, survey, frame, areas=areas.assign(area=frame["area"]))
    raw = pd.crosstab(survey["area"], survey["vote"], normalize="index").loc[frame["area"]]
    assert error(shrunk, chances) < 0.6 * np.abs(raw - chances).to_numpy().mean()
    effects = shrunk.coefficients().query("option == '1'").set_index("term")["effect"]
    assert effects["x0"] == pytest.approx(0.7, abs=0.15)


def test_polls_and_dates_are_measured_from_their_reference():
    rng, size = np.random.default_rng(0), 30_000
    day, house = rng.integers(30, size=size), rng.integers(2, size=size)
    yes = rng.random(size) < expit(0.02 * day + 0.4 * house - 0.5)
    dates = (pd.Timestamp("2024-06-01") + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d")
    survey = pd.DataFrame({"area": "a0", "vote": yes, "firm": house, "asked": dates})
    for reference, logit in [
        ({}, 0.28),
        ({"reference_poll": "0"}, 0.08),
        ({"reference_poll": "1", "reference_date": "2024-06-06"}, 0.0),
    ]:
        opinion = fit("vote ~ 1", survey, poll="firm", date="asked", **reference)
        assert opinion.national()["share"][1] == pytest.approx(expit(logit), abs=0.02)
    with pytest.raises(InputError, match="is not a date"):
        fit("vote ~ 1", survey.assign(asked="1/6/24"), date="asked")


def test_priors_can_be_read_and_set():
    assert dict(fit().priors()[["term", "scale"]].to_numpy()) == {
        "Intercept": 5,
        "sex": 2.5,
        "1|age": 1,
        "1|area": pytest.approx(0.12 * np.sqrt(SURVEY["vote"].nunique() - 1)),
    }
    tight = fit(priors={"sex": 0.001, "(1 | area)": 0.001})
    effects = tight.coefficients().query("term in ['sex[m]', '1|area']")["effect"]
    assert effects.abs().max() < 0.02
    with pytest.raises(InputError, match="Did you mean 'sex'"):
        fit(priors={"sexx": 1})


def test_contrasts_and_seats_follow_the_draws():
    opinion = fit(exclude="y")
    shares = opinion.shares(["sex", "age"]).values.reshape(2, 4, 2, -1)
    gap = opinion.contrast("sex", "M", "f", by="age")
    np.testing.assert_allclose(gap["sd"], (shares[1] - shares[0]).std(axis=2, ddof=1).ravel())
    lead = opinion.contrast("option", "w", "x", by="area")
    np.testing.assert_allclose(
        lead["p_positive"], opinion.summary().query("option == 'w'")["p_win"]
    )
    seats = opinion.seat_distribution()
    mean = (seats["seats"] * seats["chance"]).groupby(seats["option"]).sum()
    np.testing.assert_allclose(mean, opinion.seats()["seats"])
    assert mean.sum() == pytest.approx(30)


def test_nuts_agrees_on_anchored_ordered_options():
    past = poll()[3]
    settings = {
        "past_results": past,
        "unflatten": False,
        "order": {"vote": list("wxy")},
        "draws": 1000,
    }
    fast, exact = (fit(engine=engine, **settings).summary() for engine in ("laplace", "nuts"))
    assert ((fast["share"] - exact["share"]).abs() / exact["sd"]).mean() < 0.1
    assert (fast["sd"] / exact["sd"]).between(0.8, 1.25).all()


def test_two_options_have_a_logistic_regressions_coefficients():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(itertools.product("abcdef", "fm"), columns=["area", "sex"]).assign(count=9)
    areas = pd.DataFrame({"area": list("abcdef"), "x": np.arange(10.0, 16)})
    survey = frame.drop(columns="count").sample(20_000, replace=True, random_state=0).merge(areas)
    x = np.column_stack([survey["sex"] == "m", survey["x"]])
    said = rng.random(len(x)) < expit(-2 + x @ [-0.5, 0.2])
    survey = survey.drop(columns="x").assign(q=np.where(said, "yes", "no"))
    opinion = mrp_ei.estimate("q ~ sex + x", survey, frame, areas=areas, draws=200)
    ours = opinion.tables()["coefficients.csv"].query("option == 'yes'")
    theirs = LogisticRegression(C=np.inf, tol=1e-8).fit(x, said)
    assert (abs(ours["effect"] - [*theirs.intercept_, *theirs.coef_[0]]) < ours["sd"] / 2).all()


def test_a_three_way_interaction_alone_fits_every_cell():
    cells = pd.DataFrame(itertools.product("fm", "yo", "hl"), columns=["sex", "age", "edu"])
    truth = np.random.default_rng(0).permutation(np.linspace(0.1, 0.9, 8))
    answers = [
        cells.assign(q=q, count=(2000 * p).round()) for q, p in [("y", truth), ("n", 1 - truth)]
    ]
    survey, frame = pd.concat(answers).assign(area="a"), cells.assign(area="a", count=9)
    opinion = mrp_ei.estimate("q['y'] ~ sex:age:edu", survey, frame, count="count", draws=100)
    found = cells.merge(
        opinion.summary(list(cells)).query("option == 'y'").astype(dict.fromkeys(cells, str))
    )
    np.testing.assert_allclose(found["share"], truth, atol=0.01)


def test_several_answers_count_as_one():
    first, second, *_ = sorted(set(SURVEY["vote"]))
    merged = SURVEY.assign(vote=SURVEY["vote"].replace(second, first))
    ours = fit(f"vote['{first}', '{second.upper()}'] ~ sex + (1|area)")
    assert ours.options == [f"{first} or {second}", f"not {first} or {second}"]
    same = fit(f"vote['{first}'] ~ sex + (1|area)", merged)
    np.testing.assert_allclose(ours.summary()["share"], same.summary()["share"])
    with pytest.raises(InputError, match="nobody's 'vote' is 'q'"):
        fit(f"vote['{first}', 'q'] ~ sex")


def test_columns_of_counts_are_their_respondents():
    wide = pd.crosstab([SURVEY["area"], SURVEY["sex"]], SURVEY["vote"])
    first, everyone = wide.columns[0], ", ".join(wide.columns)
    wide = wide.assign(count=wide.sum(axis=1)).reset_index()
    for counted, listed in [(everyone, "vote"), (f"{first}, count - {first}", f"vote['{first}']")]:
        ours, same = (
            fit(f"cbind({counted}) ~ sex + (1|area)", wide),
            fit(f"{listed} ~ sex + (1|area)"),
        )
        assert ours.options == same.options
        np.testing.assert_allclose(ours.summary()["share"], same.summary()["share"], atol=1e-6)
    with pytest.raises(InputError, match="below 0"):
        fit(f"cbind(count, {first} - count) ~ sex", wide)


def test_dont_know_stands_beside_an_ordered_scale():
    rng, scale = np.random.default_rng(0), ["1", "2", "3", "4", "5"]
    lean, unsure = rng.normal(0, 0.5, (2, 60, 1))
    chances = softmax(np.hstack([lean * np.linspace(-1, 1, 5), unsure]), axis=1)
    survey, frame = along_a_line(0, chances, 3000)
    survey["vote"] = np.array([*scale, "Don't know"])[survey["vote"] - 1]
    beside = fit("vote ~ (1|area)", survey, frame, family="ordered")
    assert beside.options == [*scale, "Don't know"]
    on_it = fit("vote ~ (1|area)", survey, frame, order={"vote": beside.options})
    assert error(beside, chances) < 0.9 * error(on_it, chances)
    survey["vote"] = survey["vote"].replace("Don't know", "Pass")
    named = fit("vote ~ (1|area)", survey, frame, order={"vote": scale}, off_scale="pass")
    np.testing.assert_allclose(named.summary()["share"], beside.summary()["share"], atol=0.005)


def test_an_area_whose_neighbours_are_outside_the_frame_is_uncertain():
    survey, frame = along_a_line(0, WAVE, 3000)
    names = [*frame["area"][:59], "abroad", frame["area"].iloc[59]]
    squares = [box(i / 10, 0, (i + 1) / 10, 0.1) for i in range(61)]
    shapes = geopandas.GeoDataFrame({"area": names}, geometry=squares, crs=4326)
    found = fit("vote ~ (1|area)", survey[survey["area"] != names[-1]], frame, spatial=shapes)
    cut_off = found.summary().set_index("area").loc[names[-1]]
    assert (cut_off["lower"] < 0.25).all() and (cut_off["upper"] > 0.75).all()


def test_a_large_maps_patterns_are_those_of_dense_algebra(monkeypatch):
    names = pd.Series([f"a{i}" for i in range(90)])
    links = [(i, j) for i in range(89) for j in (i + 1, i + 7) if j < 90 and (i < 70) == (j < 70)]
    ends = np.array([*links, *((j, i) for i, j in links)]).T
    pairs = pd.DataFrame({"area": names[ends[0]].array, "neighbour": names[ends[1]].array})
    dense = structured_terms.spatial(pairs, names, "", 1)[0].values
    monkeypatch.setattr(structured_terms, "MOST_IN_DENSE_GRAPH", 0)
    found = structured_terms.spatial(pairs, names, "", 1)[0].values
    np.testing.assert_allclose(found @ found.T, dense @ dense.T, atol=1e-4)
