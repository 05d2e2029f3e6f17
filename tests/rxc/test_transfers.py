import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import LOYAL, by_district, election, long

import mrp_ei
from mrp_ei import DataWarning, InputError

CANDIDATES = ["a{}", "b{}", "c{}"]


def error(flows, truth):
    return mrp_ei.score(flows, by_district(truth))["error_index"]


def assert_margins(flows, before, after):
    for side, wide in (("from", before), ("to", after)):
        sums = flows.counts.sum(["district", side])
        totals = long(wide).groupby(["district", "option"])["votes"].sum()
        wanted = totals[pd.MultiIndex.from_frame(sums.labels.astype(str))].to_numpy(float)
        np.testing.assert_allclose(sums.point, wanted, atol=1e-3)
        np.testing.assert_allclose(sums.values - wanted[:, None], 0, atol=1e-3)


@given(
    st.integers(0, 10_000),
    st.integers(1, 3),
    st.sampled_from([1, 2, 15]),
    st.sampled_from([2, 30, 50_000]),
    st.integers(1, 8),
    st.integers(1, 8),
    st.sampled_from([0.1, 3.0]),
    st.sampled_from([0.0, 1.0]),
)
def test_every_table_and_draw_respects_the_totals(
    seed, districts, units, size, height, width, mixing, noise
):
    chances = np.random.default_rng(seed).dirichlet(np.full(width, 0.4), height)
    before, after, _ = election(seed, districts, units, size, chances, mixing, noise)
    flows = mrp_ei.transfers(before, after, draws=100)
    assert_margins(flows, before, after)
    table = flows.summary()
    assert (
        table["lower"].between(0, table["share"]) & table["upper"].between(table["share"], 1 + 1e-9)
    ).all()
    pairs = long(before).merge(long(after), on=["district", "unit"])
    most = (
        pairs[["votes_x", "votes_y"]]
        .min(axis=1)
        .groupby([pairs[c] for c in ("district", "option_x", "option_y")])
        .sum()
    )
    most = most[pd.MultiIndex.from_frame(flows.counts.labels.astype(str))].to_numpy()
    assert (flows.counts.values.max(axis=1) <= most + 1e-6 * units * size).all()


@pytest.mark.parametrize("pool", [True, False])
def test_a_known_table_is_recovered(pool):
    before, after, truth = election(districts=5)
    scores = mrp_ei.score(mrp_ei.transfers(before, after, pool=pool), by_district(truth))
    assert scores["error_index"] < 3
    assert scores["coverage"] > 0.9


def test_long_and_wide_tables_agree():
    before, after, _ = election(to=CANDIDATES)
    wide = mrp_ei.transfers(before, after).summary()
    pd.testing.assert_frame_equal(mrp_ei.transfers(long(before), long(after)).summary(), wide)


def test_a_text_column_and_float_labels_change_nothing():
    before, after, _ = election()
    untidy = after.assign(venue="school", unit=after["unit"].astype(float).astype(str))
    with pytest.warns(DataWarning, match="'venue' holds text"):
        found = mrp_ei.transfers(before, untidy).summary()
    pd.testing.assert_frame_equal(found, mrp_ei.transfers(before, after).summary())


def test_shares_with_a_total_column_are_counts():
    before, after, _ = election(districts=1)
    shares = after.assign(**{c: after[c] / 300 for c in "ABC"})
    expected = mrp_ei.transfers(before.assign(Total=300), after).counts.point
    np.testing.assert_allclose(
        mrp_ei.transfers(before, shares.assign(total=300)).counts.point, expected, rtol=1e-6
    )
    with pytest.raises(InputError, match="look like shares"):
        mrp_ei.transfers(before, shares)


def test_a_district_fitted_alone_ignores_the_others():
    before, after, _ = election()
    together = mrp_ei.transfers(before, after, pool=False).summary().query("district == 'D1'")
    alone = mrp_ei.transfers(
        before.query("district == 'D1'"), after.query("district == 'D1'")
    ).summary()
    pd.testing.assert_frame_equal(together.reset_index(drop=True), alone)


def test_pooling_helps_and_candidates_are_tied_to_their_parties():
    before, after, truth = election(districts=20, units=10, mixing=8, to=CANDIDATES)
    pooled = mrp_ei.transfers(before, after)
    assert error(pooled, truth) < 0.7 * error(mrp_ei.transfers(before, after, pool=False), truth)
    links = pooled.parties.astype(str)
    assert (links["to"].str[0].str.upper() == links["party"]).sum() >= 57
    stated = mrp_ei.transfers(before, after, parties=links.rename(columns={"to": "option"}))
    assert set(stated.parties["basis"]) == {"stated"}


@pytest.mark.parametrize("pool", [True, False])
@pytest.mark.parametrize("kind", ["local survey", "national survey", "known"])
def test_other_evidence_speaks_where_the_totals_cannot(kind, pool):
    chances = LOYAL[:, [1, 2, 0]]
    before, after, truth = election(units=5, size=2000, mixing=1000, chances=chances)
    sample = truth.sample(3000, weights="count", replace=True, random_state=0)
    evidence = {
        "local survey": {"survey": sample[["district", "from", "to"]]},
        "national survey": {"survey": sample[["from", "to"]]},
        "known": {"known": election(1, chances=chances)[2].drop(columns=["district", "unit"])},
    }[kind]
    assert error(mrp_ei.transfers(before, after, pool=pool), truth) > 20
    assert error(mrp_ei.transfers(before, after, pool=pool, **evidence), truth) < 5


def test_survey_weights_count():
    before, after, truth = election(units=5, mixing=1000)
    cells = by_district(truth).rename(columns={"count": "weight"})
    survey = cells.loc[cells.index.repeat(100)]
    assert error(mrp_ei.transfers(before, after, survey=survey), truth) < 3
    assert error(mrp_ei.transfers(before, after, survey=survey.drop(columns="weight")), truth) > 15


def test_a_covariate_removes_confounding():
    rng = np.random.default_rng(0)
    urban = rng.integers(2, size=200)
    first = rng.binomial(500, 0.2 + 0.3 * urban + rng.uniform(0, 0.3, 200))
    yes = rng.binomial(500, 0.3 + 0.3 * urban)
    units = pd.DataFrame({"unit": range(200)})
    before, after = units.assign(A=first, B=500 - first), units.assign(yes=yes, no=500 - yes)

    def gap(**options):
        return mrp_ei.transfers(before, after, **options).gap("A", "B")["gap"].iloc[1]

    # The groups vote alike within a unit; over all units they differ by about 0.09.
    assert gap() > 0.17
    assert gap(covariates=units.assign(kind=np.where(urban, "town", "farm"))) == pytest.approx(
        0.09, abs=0.04
    )


def test_structural_zeros():
    chances = np.array([[0.8, 0.2, 0.0], [0.1, 0.7, 0.2], [0.2, 0.2, 0.6]])
    before, after, _ = election(chances=chances)
    flows = mrp_ei.transfers(before, after, zeros=pd.DataFrame({"from": ["A"], "to": ["C"]}))
    assert not flows.draws.sel({"from": "A", "to": "C"}).any()
    assert_margins(flows, before, after)
    with pytest.raises(InputError, match="no table with these cells empty"):
        mrp_ei.transfers(before, after, zeros=pd.DataFrame({"from": ["A", "B"], "to": "A"}))


def test_merging_makes_other_even_of_one_option():
    chances = np.array([[0.9, 0.09, 0.01], [0.2, 0.79, 0.01]])
    before, after, _ = election(chances=chances)
    table = mrp_ei.transfers(before, after, merge_below=0.03).summary()
    assert table["to"].unique().tolist() == ["A", "B", "Other"]
    assert table.query("to == 'Other'")["count"].sum() == pytest.approx(after["C"].sum())


def test_miscounts_are_scaled_and_large_ones_named():
    before, after, _ = election()
    after.loc[3, "A"] += 100
    with pytest.warns(DataWarning) as caught:
        flows = mrp_ei.transfers(before, after)
    assert "differ in 1 unit, by 100 votes" in str(caught[0].message)
    assert "D0: 3 (+100)" in str(caught[1].message)
    assert flows.summary().groupby("to")["count"].sum().tolist() == pytest.approx(
        after[list("ABC")].sum().tolist()
    )


def test_different_electorates_become_options():
    before, after, _ = election()
    change = np.resize([40, -10], len(after)).clip(-after["A"])
    after["A"] += change
    gains, losses = change.clip(0), (-change).clip(0)
    assert_margins(
        mrp_ei.transfers(before, after), before.assign(Entered=gains), after.assign(Left=losses)
    )
    flows = mrp_ei.transfers(
        before, after, electorate=before[["district", "unit"]].assign(electors=400)
    )
    absent = [
        t.assign(**{"Did not vote": 400 - t[list("ABC")].sum(axis=1)}) for t in (before, after)
    ]
    assert_margins(flows, *absent)


def test_abstention_and_exclusion():
    before, after, _ = election(districts=1, to=["x", "y", "Did not vote"])
    votes = after.drop(columns="Did not vote")
    flows = mrp_ei.transfers(before, votes, abstain=True, exclude=["did not vote"])
    assert_margins(flows, before, after)
    table = flows.summary()
    assert set(table["to"]) == {"x", "y"}
    np.testing.assert_allclose(
        table["share"], table["count"] / table.groupby("from")["count"].transform("sum")
    )
    votes.loc[7, "x"] += 400
    with pytest.warns(DataWarning, match="more votes than people in 1 unit.*D0: 7"):
        mrp_ei.transfers(before, votes, abstain=True)
    with pytest.raises(InputError, match="swapped"):
        mrp_ei.transfers(after.drop(columns="Did not vote"), before, abstain=True)


def test_an_odd_unit_is_named():
    before, after, _ = election()
    after.loc[5, list("ABC")] = [0, 0, 300]
    flows = mrp_ei.transfers(before, after)
    assert flows.checks["outliers"].iloc[0, :2].tolist() == ["D0", "5"]
    assert any("D0: 5" in finding for finding in flows.diagnostics)


def test_narrowing_follows_the_evidence():
    varied, alike = (mrp_ei.transfers(*election(districts=1, mixing=m)[:2]) for m in (0.5, 10_000))
    assert (
        varied.checks["narrowing"]["narrowed"].min() > alike.checks["narrowing"]["narrowed"].max()
    )


def test_the_context_diagnostic_predicts_a_refit():
    before, after, _ = election(noise=0.15, mixing=10)
    stated = mrp_ei.transfers(before, after).checks["context"]
    for column, context in (("weaker", 0), ("stronger", 2)):
        refit = mrp_ei.transfers(before, after, context=context).summary()["share"]
        moved = (refit - stated["share"]).abs().max()
        assert moved > 0.005
        np.testing.assert_allclose(stated[column], refit, atol=0.25 * moved)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(unit=t["unit"] + 30), {}, "most of their units do not match"),
        (lambda t: t.replace("D1", "D 1"), {}, "district 'D1' is missing.*Did you mean 'D 1'"),
        (lambda t: pd.concat([t, t[:1]]), {}, "more than once"),
        (lambda t: t.assign(A=-t["A"]), {}, "negative"),
        (lambda t: long(t).rename(columns={"option": "party"}), {}, "option=party"),
        (lambda t: t.assign(total=1000), {}, "'total' is not the sum"),
        (lambda t: t.replace("D2", "Total"), {}, "looks like a total"),
        (lambda t: t, {"columns": {"A": "option"}}, "new name first: option=A"),
        (
            lambda t: t,
            {
                "columns": {"weight": "wgt"},
                "survey": pd.DataFrame({"from": ["A"], "to": ["A"], "wt": [1]}),
            },
            "no column 'wgt'",
        ),
        (lambda t: t, {"merge_below": 3}, "give 0.03"),
        (lambda t: t, {"exclude": ["AA"]}, "Did you mean 'A'"),
        (
            lambda t: t,
            {"survey": pd.DataFrame({"from": ["Z"], "to": ["A"]})},
            "'Z' in column 'from'",
        ),
        (
            lambda t: t,
            {"parties": pd.DataFrame({"option": ["Z"], "party": ["A"]})},
            "none of its rows",
        ),
        (
            lambda t: t,
            {"covariates": pd.DataFrame({"district": ["D0"], "unit": [0], "z": [1]})},
            "has no row",
        ),
    ],
)
def test_bad_input(change, options, message):
    before, after, _ = election()
    with pytest.raises(InputError, match=message):
        mrp_ei.transfers(before, change(after), **options)
