"""The exit poll's statistics and inputs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, softmax
from simulated import EXAMPLE
from voter_files import FORMULA, OPTIONS, counted, electorate, misses, prepared

import mrp_ei
from mrp_ei import InputError
from mrp_ei.exitpoll import chunks, sampled_likelihood
from mrp_ei.inputs.columns import Histogram

MICHIGAN = (
    "~ scale(age) + I(scale(age)**2) + sex + household + general_2000 + general_2002"
    " + primary_2000 + primary_2002 + primary_2004"
)


def polled(voters, results=None, formula=FORMULA, **options):
    results = counted(voters) if results is None else results
    return mrp_ei.exit_poll(formula, voters.drop(columns="option"), results, draws=200, **options)


def said(poll):
    return " ".join(poll.record.notes + poll.record.warnings)


@pytest.fixture(scope="module")
def voters():
    return electorate()


@pytest.fixture(scope="module")
def poll(voters):
    return polled(voters)


def test_sorted_groups_are_recovered(poll, voters):
    table = misses(poll, voters, "race")
    assert table["miss"].max() < 0.06
    assert (table["miss"] < 2.5 * table["sd"]).all()


@pytest.mark.parametrize("formula", [FORMULA, "~ race"])
def test_tiny_units_do_not_blur_groups(formula):
    voters = electorate(units=4000, size=3, options=2)
    assert misses(polled(voters, formula=formula), voters, "race")["miss"].max() < 0.02


def test_holding_the_priors_sds_leads_to_the_same_fit(poll, voters, monkeypatch):
    for module in ("fit", "finishing"):
        monkeypatch.setattr(f"mrp_ei.exitpoll.{module}.FREE_PASSES", 1)
    held = polled(voters)
    assert "two readings" in said(held)
    np.testing.assert_allclose(
        held.summary("race")["share"], poll.summary("race")["share"], atol=0.005
    )


def test_scores_add_up_to_each_result_and_each_table(poll, voters):
    scores = poll.scores()
    true = pd.crosstab(voters["unit"], voters["option"])
    np.testing.assert_allclose(scores.groupby(voters["unit"]).sum(), true, atol=1e-5)
    crossed = scores.groupby([voters["race"], voters["sex"]]).mean().stack()
    np.testing.assert_allclose(poll.summary(["race", "sex"])["share"], crossed, atol=1e-7)


def test_a_pass_matches_naive_sums(voters):
    rng = np.random.default_rng(0)
    slopes, offsets = rng.normal(size=(1, 3)), rng.normal(size=(80, 3))
    with prepared("~ scale(age)", voters, counted(voters)) as ready:
        totals = ready.totals
        means, information = totals.passes.sums(slopes, offsets, True)
        moved = totals.passes.sums(slopes + 1e-6 * totals.basis[:, 0], offsets, False)[0]
    age = ((voters["age"] - voters["age"].mean()) / voters["age"].std(ddof=0)).to_numpy()
    chances = softmax(np.outer(age[:100], slopes) + offsets[0], axis=1)
    covariance = np.diag(chances.sum(axis=0)) - chances.T @ chances
    np.testing.assert_allclose(means[0], chances.sum(axis=0), rtol=1e-4)
    basis = totals.basis
    np.testing.assert_allclose(information[0, :, 0], basis.T @ covariance @ basis, rtol=1e-4)
    np.testing.assert_allclose(information[:, :, 1, 0], (moved - means) @ basis / 1e-6, atol=1e-3)


def test_the_averaged_binomial_matches_direct_maximisation():
    voters = electorate(options=2, unit_sd=0)
    design = np.column_stack(
        [np.ones(len(voters)), voters["race"] == "Latino", voters["race"] == "White"]
    )
    votes = (voters["option"] == "B").to_numpy().reshape(80, 100).sum(axis=1)

    def loss(beta):
        share = expit(design @ beta).reshape(80, 100).mean(axis=1)
        return -(votes * np.log(share) + (100 - votes) * np.log1p(-share)).sum()

    found = polled(voters, formula="~ race", model="averaged-binomial").coefficients()
    found = found[found["option"] == "B"][1:]
    assert (abs(found["effect"] - minimize(loss, np.zeros(3)).x[1:]) < found["sd"] / 2).all()


def test_the_sparse_averaged_binomial_matches_naive_sums(voters):
    import pytensor.tensor as pt

    point, results = np.random.default_rng(0).normal(size=(4, 2)), counted(voters)
    with prepared("~ race", voters, results, model="averaged-binomial") as ready:
        totals, none = ready.totals, np.zeros(3)
        likelihood = sampled_likelihood.likelihood(totals.linearise(point, none).weighed(none))
        chances = chunks.scores(
            0, totals.passes.voters.folder, *totals.logits(point @ totals.basis.T)
        )
    shares = pd.DataFrame(chances, columns=OPTIONS).groupby(voters["unit"]).mean()
    naive = (pd.crosstab(voters["unit"], voters["option"]) * np.log(shares)).sum(axis=None)
    assert likelihood(pt.as_tensor(point)).eval(mode="FAST_COMPILE") == pytest.approx(naive)


def test_nuts_agrees():
    voters = electorate(units=60, size=60, options=2)
    fast, sampled = (
        mrp_ei.exit_poll("~ race + scale(age)", voters, counted(voters), engine=engine).summary(
            "race"
        )
        for engine in ("laplace", "nuts")
    )
    assert (abs(fast["share"] - sampled["share"]) < 0.3 * sampled["sd"]).all()
    np.testing.assert_allclose(fast["sd"], sampled["sd"], rtol=0.25)


def test_an_unsorted_covariate_is_named_and_a_survey_identifies_it(poll, voters):
    assert poll.record.diagnostics["unidentified"] == ["sex"]
    assert "'sex' hardly varies between units" in said(poll)
    # The survey has too many for A, which the results correct.
    survey = voters.sample(
        2000, weights=1 + (voters["option"] == "A") / 2, random_state=0, replace=True
    )
    for asked in (survey, survey.drop(columns="unit")):
        joined = misses(polled(voters, survey=asked), voters, "sex")
        assert joined["miss"].max() < 0.03
        assert joined["sd"].max() < poll.summary("sex")["sd"].max() / 2


def test_survey_rows_that_cannot_be_used_are_counted(voters):
    survey = voters.sample(200, random_state=0).reset_index(drop=True)
    survey.loc[:4, "option"], survey.loc[5:7, "age"] = None, np.nan
    found = polled(voters, survey=survey.assign(weight=2.0)).record.diagnostics
    assert (found["respondents"], found["respondents_left_out"]) == (192, 8)
    with pytest.raises(InputError, match="'Z' is not in the results"):
        polled(voters, survey=survey.assign(option="Z"))


@pytest.mark.parametrize(
    "formula",
    [
        "~ bs(age, df=4) + race * sex",
        "~ race + scale(age):race + (1|sex)",
        "~ (1|race) + (0 + scale(age)|race) + wealth + (1|county)",
        "~ race + (1|race:district)",
    ],
)
def test_the_formula_language(formula, tmp_path):
    voters = electorate(districts=4)
    number = voters["unit"].str[1:].astype(int)
    voters = voters.assign(wealth=np.sin(number), county=number % 30)
    poll = polled(voters, formula=formula, by=["race"])
    assert misses(poll, voters, "race")["miss"].max() < 0.06
    poll.save(tmp_path)
    np.testing.assert_allclose(mrp_ei.load(tmp_path).predict(voters), poll.scores(), atol=1e-6)


@pytest.mark.parametrize("formula", ["~ 1", "~ state"])
def test_a_formula_that_tells_nobody_apart_gives_each_units_result(voters, formula):
    voters = voters.assign(state="Ohio")
    true = pd.get_dummies(voters["option"]).groupby(voters["unit"]).transform("mean")
    np.testing.assert_allclose(polled(voters, formula=formula).scores(), true, atol=1e-6)


def test_options_off_the_ballot_and_tables_by_district():
    voters = electorate(units=90, districts=30)
    voters.loc[(voters["district"] < "D2") & (voters["option"] == "C"), "option"] = "B"
    poll = polled(voters, transfers="race")
    assert poll.scores()["C"][voters["district"] < "D2"].max() < 1e-12
    assert poll.predict(voters[:1].assign(unit="new"))["C"].item() < 1e-12
    flows = poll.transfers("race")
    assert isinstance(flows, mrp_ei.Transfers)
    for side, column in (("from", "race"), ("to", "option")):
        sums = flows.counts.sum(["district", side])
        true = voters.groupby(["district", column]).size()
        true = true.reindex(pd.MultiIndex.from_frame(sums.labels.astype(str)), fill_value=0)
        np.testing.assert_allclose(sums.values, np.tile(true, (200, 1)).T, atol=1e-3)
    known = (
        voters.groupby(["district", "race", "option"])
        .size()
        .rename_axis(["district", "from", "to"])
    )
    assert mrp_ei.score(flows, known.reset_index(name="count"))["coverage"] > 0.85
    assert {"district_groups.csv", "transfers.csv"} <= set(poll.tables())


def test_new_people_and_places(poll):
    others = electorate(seed=1)
    others = others.assign(unit="new " + others["unit"]).set_axis(others.index + 5)
    chosen = pd.get_dummies(others["option"])
    for people in (others, others.drop(columns="unit")):
        scores = poll.predict(people)
        assert scores.index.equals(others.index)
        apart = (scores - chosen).groupby(others["race"]).mean()
        assert apart.abs().max(axis=None) < 0.08
    with pytest.raises(InputError, match="'Martian' is not in the voter file"):
        poll.predict(others.assign(race="Martian"))


def test_blank_covariates_keep_their_voters(voters):
    gaps = voters.assign(age=voters["age"].mask(voters.index % 9 == 0))
    gaps = gaps.assign(race=gaps["race"].mask(gaps.index % 10 == 0))
    poll = polled(gaps)
    assert poll.scores().notna().all(axis=None)
    assert poll.summary("race").groupby("race")["count"].sum()["(missing)"] == pytest.approx(800)
    assert "889 voters with no age" in said(poll)
    np.testing.assert_allclose(poll.predict(gaps), poll.scores(), atol=1e-6)
    assert len(poll.predict(gaps[["age", "race"]].assign(sex=None))) == len(gaps)


def test_files_and_counts_that_differ_are_reconciled(voters):
    results = counted(voters).query("unit != 'P0'")
    on_file = voters.query("unit != 'P1'").sample(frac=0.95, random_state=0)
    poll = polled(on_file, results)
    assert "with no result ('P0')" in said(poll)
    assert "nobody in the voter file ('P1')" in said(poll)
    assert len(poll.scores()) == len(on_file)
    matched = results.query("unit != 'P1'").groupby("option")["votes"].sum()
    np.testing.assert_allclose(poll.summary("race").groupby("option")["count"].sum(), matched)
    np.testing.assert_allclose(poll.predict(on_file), poll.scores(), atol=1e-6)


def test_abstainers_are_the_remainder(poll, voters):
    found = polled(voters, counted(voters).query("option != 'C'"), abstain=True)
    assert found.options == ["A", "B", "Did not vote"]
    np.testing.assert_allclose(found.scores(), poll.scores(), atol=1e-6)


def test_unanimous_units_and_an_option_without_votes(voters):
    voters = voters.assign(option=voters["option"].mask(voters["unit"] < "P2", "A"))
    wide = pd.crosstab(voters["unit"], voters["option"]).assign(D=0).reset_index()
    scores = polled(voters, wide).scores()
    assert list(scores) == [*OPTIONS, "D"]
    assert scores["A"][voters["unit"] < "P2"].min() > 1 - 1e-9
    assert scores["D"].max() < 1e-12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": "~ rase"}, "no column 'rase'"),
        ({"formula": "~ race + (1|unit)"}, "effect of its own"),
        ({"formula": "~ 0 + race"}, "no intercept"),
        ({"by": ["height"]}, "no column 'height'"),
        ({"model": "plain"}, "no model 'plain'"),
        ({"results": pd.DataFrame({"unit": ["x"], "A": [1], "B": [2]})}, "none of its units"),
    ],
)
def test_bad_input(voters, change, message):
    with pytest.raises(InputError, match=message):
        polled(voters, **change)


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=50), st.integers(0, 50))
def test_a_histogram_ignores_how_its_numbers_are_split(numbers, cut):
    histogram = Histogram()
    for part in (numbers[cut:], numbers[:cut]):
        histogram.add(np.array(part, dtype=float))
    np.testing.assert_array_equal(histogram.quantiles(len(numbers)), np.sort(numbers))


def test_michigan(real):
    voters, truth = pd.read_csv(real("michigan_2006", "voters")), real("michigan_2006", "truth")
    voters["band"] = pd.cut(voters["age"], [0, 29, 44, 64, 200]).astype(str)
    by = ["band", "sex", "household", "primary_2004", "primary_2002", "general_2002"]
    poll = mrp_ei.exit_poll(MICHIGAN, voters, real("michigan_2006", "results"), by=by)
    found = mrp_ei.score(poll, truth)
    assert found["brier_unit_mean"] == pytest.approx(0.2055, abs=1e-4)
    assert found["brier"] <= 0.193
    assert found["error_points"] <= 3
    assert found["coverage"] >= 0.85


def test_many_counties_with_large_effects_settle():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(1200), 40)
    age = 0.6 * rng.normal(size=1200)[unit] + 0.8 * rng.normal(size=len(unit))
    chance = expit(0.7 * age + rng.normal(0, 0.6, 200)[unit // 6] + rng.normal(0, 0.2, 1200)[unit])
    voters = pd.DataFrame({"unit": unit, "age": age, "county": unit // 6})
    voters["option"] = np.where(rng.random(len(unit)) < chance, "B", "A")
    found = polled(voters, formula="~ age + (1|county)").coefficients()
    slope = found.query("term == 'age' and option == 'B'").iloc[0]
    assert slope["effect"] == pytest.approx(0.7, abs=0.15)
    assert slope["lower"] < 0.7 < slope["upper"]


def test_a_packed_design_sums_as_the_whole_one_does(voters):
    formula, rng = "~ age + (1 + scale(age)|race) + (1|sex)", np.random.default_rng(0)
    with prepared(formula, voters, counted(voters)) as ready:
        design, local, _ = chunks.load(0, ready.totals.passes.voters.folder)
        whole, slopes = design.whole().astype(float), rng.normal(size=(design.width - 1, 3))
        information = ready.totals.passes.sums(slopes, np.zeros((80, 3)), True)[1]
    np.testing.assert_array_equal(whole[:, -2:], pd.get_dummies(voters["sex"]))
    np.testing.assert_allclose(design.squares(), whole.T @ whole, atol=1e-6)
    np.testing.assert_allclose(design.sums(local, 80), whole.reshape(80, 100, -1).sum(1), atol=1e-6)
    chances, basis = softmax(whole[:100, 1:] @ slopes, axis=1), ready.totals.basis
    each = basis.T @ (chances[..., None] * (np.eye(3) - chances[:, None])) @ basis
    np.testing.assert_allclose(
        information[0], np.einsum("nab,nc->acb", each, whole[:100]), atol=1e-6
    )


@pytest.mark.parametrize("formula", ["~ race", "~ (1|race)"])
def test_one_label_gives_the_table_that_transfers_does(voters, formula):
    people = counted(voters.assign(option=voters["race"]))
    flows = mrp_ei.transfers(people, counted(voters), kind="groups", draws=200).summary()
    poll = polled(voters, formula=formula)
    np.testing.assert_allclose(poll.summary("race")["share"], flows["share"], atol=0.005)
    np.testing.assert_allclose(poll.summary("race")["sd"], flows["sd"], rtol=0.35)
    elsewhere = poll.predict(voters.assign(unit="new " + voters["unit"]))
    assert (elsewhere - poll.scores()).groupby(voters["race"]).mean().abs().max(axis=None) < 0.02


def test_past_vote_alone_keeps_its_loyalty():
    files = (EXAMPLE / name for name in ("voters.csv", "precincts.csv"))
    groups = mrp_ei.exit_poll("~ past_vote", *files, draws=200).summary("past_vote")
    loyal = groups[groups["past_vote"] == groups["option"]].set_index("option")["share"]
    # The simulated truths are 84% and 83%.
    np.testing.assert_allclose(loyal[["Anchor", "Beacon"]], [0.84, 0.83], atol=0.08)


@pytest.mark.parametrize(
    ("limit", "engine"),
    [("sampled_likelihood.MOST_ENTRIES", "nuts"), ("tabulation.MOST_VALUES", "laplace")],
)
def test_what_is_too_large_is_refused_before_any_fitting(voters, monkeypatch, limit, engine):
    monkeypatch.setattr(f"mrp_ei.exitpoll.{limit}", 1000)
    monkeypatch.delattr("mrp_ei.exitpoll.fit._climb")
    with pytest.raises(InputError, match="would need"):
        polled(voters, engine=engine)
