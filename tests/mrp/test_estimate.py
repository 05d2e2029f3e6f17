import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from simulated import poll

import mrp_ei
from mrp_ei import DataWarning, InputError

FORMULA = "vote ~ sex + wealth + (1|age) + (1|area)"


def fit(survey, frame, areas, formula=FORMULA, **options):
    """The model alone: these surveys have no error that it cannot see."""
    return mrp_ei.estimate(formula, survey, frame, areas=areas, survey_error=0, **options)


def gap(first, second):
    """Differences between two fits' area means, in posterior sds, and the ratios of their sds."""
    a, b = first.summary(), second.summary()
    return ((a["share"] - b["share"]) / b["sd"]).abs(), a["sd"] / b["sd"]


@pytest.mark.parametrize("options", [2, 4])
def test_intervals_hold_on_data_from_the_model(options):
    scores = []
    for seed in range(12):
        *inputs, truth = poll(seed, options=options, unsampled=5)
        scores.append(mrp_ei.score(fit(*inputs, draws=400), truth, level=0.9))
    assert 0.85 < pd.DataFrame(scores)["coverage"].mean() < 0.95


@pytest.mark.parametrize(
    "formula",
    [FORMULA, "vote ~ sex*wealth + (1|area:age) + (wealth|age) + (1|region/area)", "vote ~ 1"],
)
def test_poststratification_equals_the_naive_sum(formula):
    survey, frame, areas, _ = poll()
    opinion = fit(survey, frame, areas, formula, draws=100)
    model = opinion.model
    cells = model.frame.to_pandas()
    area, cell = np.divmod(np.arange(len(cells)), len(model.person))
    design = model.area_design[area * (model.stratum.max() + 1) + model.stratum[cell]]
    design = (design + model.person_design[model.person[cell]]).toarray()
    chances = softmax(np.einsum("np,pkd->nkd", design, model.coefficients), axis=1)
    people = pd.DataFrame(
        (chances * cells[["count"]].to_numpy()[..., None]).reshape(len(cells), -1)
    )
    for by in (["area"], ["age"], ["region", "sex"]):
        naive = people.groupby([cells[v] for v in by]).sum().to_numpy().reshape(-1, 100)
        np.testing.assert_allclose(opinion.counts_by(by).values, naive)


def test_a_saturated_model_gives_the_weighted_cell_means():
    survey, frame, areas, _ = poll(areas=2, respondents=60_000)
    means = pd.crosstab(
        [survey[c] for c in ("area", "age", "sex")], survey["vote"], normalize="index"
    )
    counts = frame.set_index(["area", "age", "sex"])["count"]
    naive = (
        means.mul(counts, axis=0).groupby("area").sum().div(counts.groupby("area").sum(), axis=0)
    )
    found = fit(survey, frame, areas, "vote ~ area*age*sex").summary()["share"]
    np.testing.assert_allclose(found, naive.to_numpy().ravel(), atol=0.002)


def test_each_unsampled_area_gets_its_own_draw():
    opinion = fit(*poll(unsampled=2)[:3], "vote ~ (1|area)")
    first, second, sampled = (
        opinion.draws.sel(area=a, option="w").values.ravel() for a in ("a0", "a1", "a2")
    )
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.3
    assert first.std() / first.mean() > 1.3 * sampled.std() / sampled.mean()
    assert opinion.record.diagnostics["unsampled_areas"] == ["a0", "a1"]


def test_no_option_is_a_reference():
    survey, frame, areas, _ = poll()
    renamed = survey.assign(vote=survey["vote"].replace({"w": "zz"}))
    first = fit(survey, frame, areas).summary().query("option == 'w'").reset_index()
    second = fit(renamed, frame, areas).summary().query("option == 'zz'").reset_index()
    assert ((first["share"] - second["share"]).abs() / first["sd"]).max() < 0.12


def test_weights_move_the_estimate_and_widen_it():
    survey, frame, areas, _ = poll()
    plain = fit(survey, frame, areas)
    np.testing.assert_allclose(
        fit(survey.assign(w=7.0), frame, areas, weights="w").counts.point, plain.counts.point
    )
    survey["w"] = np.where(survey["vote"] == "x", 4.0, 1.0)
    weighted = fit(survey, frame, areas, "vote ~ 1", weights="w").national().iloc[1]
    share = survey["w"][survey["vote"] == "x"].sum() / survey["w"].sum()
    effective = survey["w"].sum() ** 2 / (survey["w"] ** 2).sum()
    assert weighted["share"] == pytest.approx(share, abs=0.002)
    assert weighted["sd"] == pytest.approx(np.sqrt(share * (1 - share) / effective), rel=0.12)


def test_blank_respondents_are_counted():
    survey, frame, areas, _ = poll()
    survey.loc[:9, "vote"], survey.loc[5:14, "area"] = None, " "
    with pytest.warns(DataWarning, match="Left out 15 respondents"):
        opinion = fit(survey, frame, areas)
    assert opinion.record.diagnostics["left_out_by_column"] == {"vote": 10, "area": 5}
    np.testing.assert_array_equal(
        opinion.counts.values, fit(survey[15:], frame, areas).counts.values
    )


def test_hard_data_gives_finite_answers():
    survey, frame, areas, _ = poll(respondents=300)
    survey.loc[survey["sex"] == "f", "vote"] = "w"
    survey = survey[survey["age"] != "old"]
    areas["twin"] = areas["wealth"]
    by_sex = fit(survey, frame, areas, "vote ~ sex + age + wealth + twin + (1|area)").summary("sex")
    assert np.isfinite(by_sex[["share", "sd"]]).all(axis=None)
    assert by_sex["share"][0] > 0.9


def test_unsampled_values_of_splines_and_codes():
    survey, frame, areas, _ = poll(unsampled=1)
    areas["code"] = ["09"] + ["01", "2A"] * 14 + ["01"]
    areas.loc[0, "wealth"] = 50
    opinion = fit(survey, frame, areas, "vote ~ bs(wealth, df=4) + (1|code)")
    assert opinion.summary().query("area == 'a0'")["share"].between(0.05, 0.8).all()
    assert opinion.summary("code")["code"].unique().tolist() == ["01", "2A", "09"]
    coded = fit(survey[survey["age"] != "old"], frame, areas, "vote ~ C(code) + C(age)").summary()
    assert coded["sd"][0] > 3 * coded["sd"][3]


def test_one_option_against_the_rest_and_renamed_columns():
    survey, frame, areas, _ = poll()
    expected = fit(survey.assign(vote=np.where(survey["vote"] == "w", "a", "b")), frame, areas)
    tables = [table.rename(columns={"area": "seat"}) for table in (survey, frame, areas)]
    formula = "vote[w] ~ sex + wealth + (1|age) + (1|seat)"
    opinion = fit(*tables, formula, columns={"area": "seat"})
    assert opinion.options == ["w", "not w"]
    np.testing.assert_allclose(opinion.counts.point, expected.counts.point)


def test_summaries_agree_with_each_other():
    opinion = fit(*poll()[:3], by=["age", "region"])
    by_area, groups = opinion.summary(), opinion.tables()["groups.csv"]
    assert list(by_area)[:7] == ["area", "option", "share", "sd", "lower", "upper", "p_win"]
    assert list(groups) == ["variable", "group", "option", "share", "sd", "lower", "upper", "count"]
    np.testing.assert_allclose(by_area.groupby("area")[["share", "p_win"]].sum(), 1)
    np.testing.assert_allclose(opinion.seats()["seats"], by_area.groupby("option")["p_win"].sum())
    for _, table in groups.groupby("variable"):
        np.testing.assert_allclose(
            table.groupby("option")["count"].sum(), opinion.national()["count"]
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, f, a: (s.replace("old", "olde"), f, a), "age 'olde'.*Did you mean 'old'"),
        (lambda s, f, a: (s.replace("a3", "b3"), f, a), "area 'b3'"),
        (lambda s, f, a: (s, f, a.rename(columns={"wealth": "welth"})), "'wealth'.*mean 'welth'"),
        (lambda s, f, a: (s, f, a[1:]), "area 'a0' has no row"),
        (lambda s, f, a: (s, f, a.assign(wealth=a["wealth"].shift())), "'wealth' has no value"),
        (lambda s, f, a: (s, f.assign(count=-f["count"]), a), "negative"),
        (lambda s, f, a: (s, pd.concat([f, f[:1]]), a), "more than once"),
        (lambda s, f, a: (s, pd.concat([f, f[:9].assign(area="Total")]), a), "looks like a total"),
        (lambda s, f, a: (s.assign(vote="w"), f, a), "1 option"),
        (lambda s, f, a: (s.drop(columns="vote"), f, a), "no column 'vote'"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        fit(*change(*poll()[:3]))


def test_the_fast_engine_agrees_with_nuts():
    inputs = poll(respondents=800, unsampled=2)[:3]
    means, sds = gap(fit(*inputs, draws=2000), fit(*inputs, engine="nuts", draws=2000))
    assert means.mean() < 0.08
    assert means.max() < 0.25
    assert sds.between(0.85, 1.15).mean() > 0.9


@pytest.mark.filterwarnings("ignore")
def test_a_binary_model_agrees_with_bambi():
    import bambi

    survey, frame, areas, _ = poll(options=2, respondents=800)
    ours = (
        fit(survey, frame, areas, "vote ~ sex + (1|age) + (1|area)")
        .summary()
        .query("option == 'x'")
    )
    group = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=1))
    priors = {"Intercept": bambi.Prior("Normal", mu=0, sigma=5), "1|age": group, "1|area": group}
    priors["sex"] = bambi.Prior("Normal", mu=0, sigma=2.5)
    data = survey.assign(y=(survey["vote"] == "x") * 1).astype(
        dict.fromkeys(["area", "age", "sex"], object)
    )
    model = bambi.Model("y ~ sex + (1|age) + (1|area)", data, family="bernoulli", priors=priors)
    trace = model.fit(inference_method="nutpie", chains=2, random_seed=1, progressbar=False)
    drawn = trace.posterior
    logits = (
        drawn["Intercept"].values[..., None]
        + drawn["sex"].values * (frame["sex"] == "m").to_numpy()
    )
    for factor in ("age", "area"):
        logits = (
            logits + drawn[f"1|{factor}"].sel({f"{factor}__factor_dim": list(frame[factor])}).values
        )
    people = pd.DataFrame(
        (frame["count"].to_numpy() / (1 + np.exp(-logits))).reshape(-1, len(frame)).T
    )
    shares = people.groupby(frame["area"]).sum().div(frame.groupby("area")["count"].sum(), axis=0)
    ours = ours.set_index("area")
    assert ((ours["share"] - shares.mean(axis=1)).abs() / ours["sd"]).max() < 0.2
    assert (ours["sd"] / shares.std(axis=1)).between(0.85, 1.15).mean() > 0.9


def test_real_surveys(real):
    def run(name, formula):
        return fit(real(name, "survey"), real(name, "frame"), real(name, "areas"), formula)

    us = run("us_1988", "vote ~ sex + race + rep_prev + (1|region) + (1|age) + (1|educ) + (1|area)")
    assert len(us.record.diagnostics["unsampled_areas"]) == 2
    assert mrp_ei.score(us, real("us_1988", "truth"))["error_points"] < 3.6
    scotland = run("scotland_2021", "vote ~ gender + SNP_2016 + (1|age) + (1|quals) + (1|area)")
    assert scotland.summary().shape[0] == 73 * 7
    assert scotland.seats().set_index("option")["seats"].idxmax() == "SNP"
