import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from simulated import poll

import mrp_ei
from mrp_ei import DataWarning, InputError
from mrp_ei.mrp.cross_validation import cross_validate

FORMULA = "vote ~ sex + wealth + (1|age) + (1|area)"
SURVEY, FRAME, AREAS, TRUTH = poll()
RNG = np.random.default_rng(0)
SURVEY = SURVEY.assign(
    w=RNG.lognormal(0, 0.5, len(SURVEY)),
    rating=RNG.normal(5 + 2 * (SURVEY["sex"] == "f")),
    before=SURVEY["vote"].where(RNG.random(len(SURVEY)) < 0.7, RNG.permutation(SURVEY["vote"])),
)
KINDS = {
    "multi-option": {},
    "binary": {"formula": FORMULA.replace("vote", "vote['w']"), "weights": "w"},
    "ordered": {"order": {"vote": ["y", "w", "x"]}},
    "continuous": {"formula": FORMULA.replace("vote", "rating"), "family": "continuous"},
    "past vote": {"past_vote": "before", "past_results": TRUTH},
}


def fit(survey=SURVEY, formula=FORMULA, frame=FRAME, areas=AREAS, **settings):
    return mrp_ei.estimate(formula, survey, frame, areas=areas, **{"draws": 200} | settings)


def said(opinion):
    return " ".join(opinion.record.warnings + opinion.record.notes)


@pytest.mark.parametrize("settings", KINDS.values(), ids=KINDS)
def test_checks_are_quiet_on_sound_data_and_ignore_row_order(settings, tmp_path):
    opinion, shuffled = fit(**settings), fit(SURVEY.sample(frac=1, random_state=0), **settings)
    assert not said(opinion)
    opinion.save(tmp_path)
    for name in ("composition", "predictive"):
        for other in (shuffled, mrp_ei.load(tmp_path)):
            pd.testing.assert_frame_equal(opinion.checks[name], other.checks[name])
    totals = opinion.checks["composition"].groupby("variable")[["survey", "weighted", "frame"]]
    np.testing.assert_allclose(totals.sum(), 1)
    table = opinion.checks["predictive"]
    inside = table["observed"].between(table["lower"], table["upper"])
    assert inside.mean() > 0.93 and (inside == (table["z"].abs() < 1.96)).all()


def test_composition_equals_plain_shares():
    table = fit(weights="w").checks["composition"].set_index(["variable", "group"])
    survey, frame = SURVEY.merge(AREAS).assign(one=1), FRAME.merge(AREAS)
    columns = {"survey": (survey, "one"), "weighted": (survey, "w"), "frame": (frame, "count")}
    for variable in ("age", "region", "area"):
        for column, (rows, size) in columns.items():
            shares = rows.groupby(variable)[size].sum() / rows[size].sum()
            np.testing.assert_allclose(table.loc[variable, column][shares.index], shares)


def test_composition_has_past_vote_from_the_results():
    table = fit(**KINDS["past vote"]).checks["composition"].query("variable == 'before'")
    votes = TRUTH.groupby("option")["votes"].sum()
    np.testing.assert_allclose(table["frame"], votes / votes.sum(), atol=1e-3)


def test_predictive_intervals_match_simulated_repeats_of_the_survey():
    opinion = fit(formula="vote ~ (1|age) + (1|area)", weights="w", draws=2000)
    terms, effects = opinion.terms, opinion.model.coefficients
    place = {level: i for i, level in enumerate(terms["level"])}
    logits = effects[0] + sum(effects[SURVEY[v].map(place)] for v in ("age", "area"))
    repeats = np.random.default_rng(1).random(logits[:, 0].shape) < softmax(logits, axis=1)[:, 0]
    table = opinion.checks["predictive"].query("option == 'w' and variable in ['age', 'area']")
    for row in table.itertuples():
        inside = (SURVEY[row.variable] == row.group).to_numpy()
        weight = SURVEY["w"][inside]
        assert row.observed == pytest.approx(np.average(SURVEY["vote"][inside] == "w", 0, weight))
        shares = np.average(repeats[inside], 0, weight)
        assert row.expected == pytest.approx(shares.mean(), abs=0.01)
        assert 0.9 < np.mean((row.lower <= shares) & (shares <= row.upper)) < 0.995


def test_aggregated_respondents_get_the_same_checks():
    counted = SURVEY.value_counts(["area", "age", "sex", "vote"]).reset_index(name="n")
    for name, table in fit(counted, count="n").checks.items():
        pd.testing.assert_frame_equal(table, fit().checks[name])


def voting(chance, survey=SURVEY):
    drawn = np.random.default_rng(1).random(len(survey))
    return survey.assign(vote=np.where(drawn < chance, "w", "x"))


def test_a_missing_interaction_is_named_and_the_remedy_works():
    survey = voting(0.3 + 0.4 * ((SURVEY["sex"] == "f") == SURVEY["age"].isin(["old", "young"])))
    assert "Try adding (1|age:sex)" in said(fit(survey))
    assert "misses" not in said(fit(survey, FORMULA + " + (1|age:sex)"))


def test_a_lopsided_survey_is_noted():
    survey = SURVEY[(SURVEY["age"] != "young") | (SURVEY.index % 8 == 0)]
    assert "age 'young' is 5% of it, against 24%" in said(fit(survey))


def test_small_options_are_measured_where_they_stand():
    local = SURVEY["area"].eq("a1") & (SURVEY.index % 4 == 0)
    survey = SURVEY.assign(vote=SURVEY["vote"].mask(local, "z"))
    assert "Under 2% of respondents chose 'z'" in said(fit(survey))
    standing = pd.concat([TRUTH, pd.DataFrame({"area": ["a1"], "option": "z", "votes": 1})])
    assert "Under 2%" not in said(fit(survey, standing=standing))


def test_explained_variance_is_that_of_new_respondents():
    noise = fit(voting(0.4, SURVEY.head(400)), "vote ~ sex*age + area")
    assert "explains almost nothing" in said(noise)
    signal = fit(voting(0.3 + 0.4 * (SURVEY["sex"] == "f")))
    assert signal.record.diagnostics["explained"] == pytest.approx(0.2**2 / 0.25, abs=0.03)
    assert fit(**KINDS["continuous"]).record.diagnostics["explained"] == pytest.approx(
        0.5, abs=0.03
    )


def test_perfect_separation_gives_finite_right_answers():
    opinion = fit(voting(1.0 * (SURVEY["sex"] == "f")))
    assert "tell exactly who chose" in said(opinion) and "Everyone with sex 'f'" in said(opinion)
    women = FRAME.pivot_table("count", "area", "sex", "sum").pipe(lambda t: t["f"] / t.sum(axis=1))
    found = opinion.summary().query("option == 'w'").set_index("area")["share"]
    assert (found - women).abs().max() < 0.01
    one_sided = fit(voting(0.5 + 0.5 * (SURVEY["age"] == "old")), "vote ~ age + (1|area)")
    assert "Everyone with age 'old' gave" in said(one_sided) and "exactly" not in said(one_sided)
    by_number = voting(1.0 * (SURVEY.merge(AREAS, how="left")["wealth"] > 0))
    assert "tell exactly who chose" in said(fit(by_number))


def test_collinear_predictors_are_named_and_change_no_estimate():
    opinion = fit(formula=FORMULA + " + poverty", areas=AREAS.assign(poverty=3 - AREAS["wealth"]))
    assert "'wealth', 'poverty' are collinear" in said(opinion)
    np.testing.assert_allclose(opinion.summary()["share"], fit().summary()["share"], atol=0.01)


def test_more_predictors_than_areas_leave_unsampled_areas_uncertain():
    names = [f"x{i}" for i in range(6)]
    areas = AREAS.join(pd.DataFrame(np.random.default_rng(1).normal(size=(30, 6)), columns=names))
    survey = SURVEY[SURVEY["area"].isin(["a1", "a2", "a3", "a4"])]
    opinion = fit(survey, f"vote ~ {' + '.join(names)} + (1|area)", areas=areas)
    assert "only 3 of these 6 coefficients" in said(opinion)
    assert mrp_ei.score(opinion, TRUTH)["coverage"] > 0.9


def test_one_respondent_does_not_decide_a_level():
    survey = pd.concat([SURVEY.query("age != 'old'"), SURVEY.query("age == 'old'").head(1)])
    unpooled, pooled = fit(survey, "vote ~ sex + age + (1|area)"), fit(survey)
    assert "Fewer than 5 respondents have age 'old'" in said(unpooled)
    assert "Fewer" not in said(pooled)
    truth = fit().summary("age").query("age == 'old'")["share"]
    for opinion in (unpooled, pooled):
        old = opinion.summary("age").query("age == 'old'")
        assert truth.between(old["lower"], old["upper"]).all()


def test_blank_outcomes_are_counted_and_change_nothing_else():
    opinion = fit(SURVEY.assign(vote=SURVEY["vote"].where(SURVEY.index >= 100)))
    assert "100 for 'vote'" in said(opinion)
    pd.testing.assert_frame_equal(
        opinion.checks["predictive"], fit(SURVEY[100:]).checks["predictive"]
    )


def validated(formulas, survey=SURVEY, **settings):
    return cross_validate(formulas, survey, FRAME, areas=AREAS, **settings)


def test_cross_validation_equals_leaving_each_area_out_by_hand():
    survey = SURVEY[SURVEY["area"].isin([f"a{i}" for i in range(6)])]
    formulas = {"rating ~ sex": "sex", "rating ~ 1": "nothing"}
    errors = pd.DataFrame(index=survey.index, columns=[*formulas], dtype=float)
    for _, held in survey.assign(nothing=0).groupby("area"):
        rest = survey.drop(held.index).assign(nothing=0)
        for formula, by in formulas.items():
            guess = held[by].map(rest.groupby(by)["rating"].mean())
            errors.loc[held.index, formula] = (held["rating"] - guess) ** 2
    table = validated([*formulas][::-1], survey, family="continuous", folds=99)
    assert table["formula"].tolist() == [*formulas]
    np.testing.assert_allclose(table["squared_error"], errors.mean(), rtol=1e-3)
    gap = errors["rating ~ 1"] - errors["rating ~ sex"]
    by_area = (gap - gap.mean()).groupby(survey["area"]).sum()
    assert table["difference_se"][1] == pytest.approx(by_area.std() * 6**0.5 / len(gap), rel=0.02)


def test_cross_validation_finds_the_true_model_and_its_log_score():
    chance = expit(SURVEY.merge(AREAS, how="left")["wealth"])
    survey = voting(chance)
    table = validated(["vote ~ area", "vote ~ wealth"], survey)
    truth = np.log(np.where(survey["vote"] == "w", chance, 1 - chance)).mean()
    assert table["formula"][0] == "vote ~ wealth"
    assert table["log_score"][0] == pytest.approx(truth, abs=0.003)
    assert table["difference"][1] < -3 * table["difference_se"][1]
    shuffled = validated(["vote ~ area", "vote ~ wealth"], survey.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(table, shuffled)


def test_cross_validation_uses_past_vote():
    plain, informed = (validated(FORMULA, folds=2, **s) for s in ({}, KINDS["past vote"]))
    assert informed["log_score"][0] > plain["log_score"][0] + 0.15


def test_cross_validation_scores_every_formula_on_the_same_respondents():
    formulas = ["vote ~ 1", "vote ~ sex"]
    with pytest.warns(DataWarning, match="Left out 300 respondents"):
        table = validated(formulas, SURVEY.assign(sex=SURVEY["sex"][300:]), folds=2)
    pd.testing.assert_frame_equal(table, validated(formulas, SURVEY[300:], folds=2), rtol=1e-3)


def test_cross_validation_refusals():
    with pytest.raises(InputError, match="not one outcome"):
        validated(["vote ~ sex", "before ~ sex"])
    with pytest.raises(InputError, match="too few"):
        validated(FORMULA, folds=1)
    with pytest.raises(InputError, match="in 1 area"):
        validated(FORMULA, SURVEY.query("area == 'a1'"))
    with pytest.raises(TypeError, match="wieghts"):
        validated(FORMULA, wieghts="weight")
