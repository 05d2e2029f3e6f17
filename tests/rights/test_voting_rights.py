"""The voting-rights analysis, on a simulated county whose voters are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import mrp_ei
from mrp_ei import InputError
from mrp_ei.rights import uncertainty
from mrp_ei.rights.planning import prepare
from mrp_ei.specs.voting_rights import VotingRightsSpec

pytestmark = pytest.mark.filterwarnings("ignore::poststrat.DataWarning")

UNITS, GROUPS = 80, ["black", "white"]
TURNOUT, FOR_LEE = np.array([0.4, 0.6]), np.array([0.9, 0.25])
CONTESTS = {"mayor": ["Lee", "Ray"], "clerk": ["Kim", "Fox"]}


def county(seed=0):
    rng = np.random.default_rng(seed)
    black = rng.binomial(800, np.sort(rng.beta(0.7, 1.1, UNITS)))
    people = np.column_stack([black, 800 - black])

    def chosen(people, chances):
        return rng.binomial(people, expit(logit(chances) + rng.normal(0, 0.15, (UNITS, 1))))

    voters = chosen(people, TURNOUT)
    lee, kim = chosen(voters, FOR_LEE).sum(axis=1), chosen(voters, [0.8, 0.6]).sum(axis=1)
    total = voters.sum(axis=1)
    table = pd.DataFrame(people, columns=GROUPS).assign(
        Lee=lee, Ray=total - lee, Kim=kim, Fox=total - kim, ward=np.repeat(list("ABCD"), 20)
    )
    return table.assign(unit=[f"P{i}" for i in range(UNITS)]), voters


TABLE, VOTERS = county()
PEOPLE, MAYOR = TABLE[["unit", *GROUPS]], TABLE[["unit", "Lee", "Ray"]]


def analysed(groups=PEOPLE, results=MAYOR, **options):
    return mrp_ei.voting_rights(groups, results, **{"draws": 200} | options)


def prepared(groups=PEOPLE, results=MAYOR, **options):
    return prepare(VotingRightsSpec.parse(groups=groups, results=results, **options))


@pytest.fixture(scope="module")
def found():
    methods = ["bounds", "auto", "goodman", "extreme-cases"]
    return analysed(
        TABLE, TABLE, group_columns=GROUPS, contests=CONTESTS, plan_columns="ward", methods=methods
    )


def test_turnout_support_and_preferences_are_recovered(found):
    turnout = found.turnout().query("contest == 'mayor'")
    support = found.support().query("candidate == 'Lee'")
    np.testing.assert_allclose(turnout["turnout"], TURNOUT, atol=0.04)
    np.testing.assert_allclose(support["share"], FOR_LEE, atol=0.05)
    best = found.preferred()
    assert best["preferred"].tolist() == ["Lee", "Ray", "Kim", "Kim"]
    lee_won = TABLE["Lee"].sum() > TABLE["Ray"].sum()
    assert best["won"].tolist() == [lee_won, not lee_won, True, True]
    gaps = found.polarisation().query("group == 'black'").set_index("contest")
    assert gaps["lower"]["mayor"] < 0.65 < gaps["upper"]["mayor"]
    np.testing.assert_allclose(gaps["p_polarised"], [1, 0], atol=0.02)
    assert found.summary().set_index("group")["cohesive"]["black"] == 2


def test_every_draw_adds_up_and_one_ballot_has_one_turnout(found):
    totals = found.counts.sum(["candidate"])
    true = TABLE[totals.labels["candidate"].tolist()].sum().to_numpy()
    np.testing.assert_allclose(totals.values / true[:, None], 1, rtol=1e-5)
    mayor, clerk = found.voters.values[[0, 2]]
    assert np.abs(mayor - clerk).mean() < 0.1 * mayor.std()


def test_another_election_keeps_its_own_turnout():
    later = county(1)[0][["Lee", "Ray"]].mul(np.linspace(1.2, 0.5, UNITS), axis=0).round()
    both = analysed(results={"first": MAYOR, "later": later.assign(unit=TABLE["unit"])})
    turnout = both.turnout().query("group == 'black'")["turnout"].to_numpy()
    assert turnout[1] < turnout[0] - 0.1
    assert "one ballot" not in " ".join(both.record.notes)


def test_methods_stand_side_by_side(found):
    table = found.methods().query("group == 'black' and candidate == 'Lee'").set_index("method")
    assert list(table.index) == ["auto", "bounds", "goodman", "extreme-cases"]
    assert table["lower"]["bounds"] < table["share"]["auto"] < table["upper"]["bounds"]
    rates = np.linalg.lstsq(TABLE[GROUPS], TABLE[["Lee", "Ray"]])[0][0]
    assert table["share"]["goodman"] == pytest.approx(rates[0] / rates.sum())
    most = TABLE[TABLE["black"] >= 720][["Lee", "Ray"]].sum()
    assert table["share"]["extreme-cases"] == pytest.approx(most["Lee"] / most.sum(), abs=0.002)


def test_a_plan_is_scored_by_its_districts_own_votes(found):
    wards = TABLE.groupby("ward").sum(numeric_only=True)
    results = found.district_results().query("candidate == 'Lee'")
    np.testing.assert_allclose(results["votes"], wards["Lee"])
    black = found.performance().query("group == 'black'")
    wins = 1 * (wards["Lee"] > wards["Ray"]) + (wards["Kim"] > wards["Fox"])
    assert black["wins"].tolist() == wins.tolist()
    assert set(wins) == {1, 2}
    leads = TURNOUT * (2 * FOR_LEE - 1)
    even = found.even_chance().query("contest == 'mayor'")["even_share"]
    needed = -leads[1] / (leads[0] - leads[1])
    np.testing.assert_allclose(even, [needed, 1 - needed], atol=0.02)


def test_a_plan_may_be_a_table_a_lookup_or_shapes():
    import geopandas
    from shapely import box

    precincts = geopandas.GeoDataFrame(
        TABLE[["unit"]], geometry=[box(i, 0, i + 1, 1) for i in range(UNITS)], crs=3857
    )
    halves = [box(0, 0, 30.25, 1), box(30.25, 0, UNITS, 1)]
    shapes = geopandas.GeoDataFrame({"district": ["W", "E"]}, geometry=halves, crs=3857)
    table = TABLE[["unit"]].assign(district=["W"] * 30 + ["E"] * 50, weight=400.0)
    table = pd.concat([table, pd.DataFrame([{"unit": "P30", "district": "W", "weight": 400 / 3}])])
    plans = {"map": shapes, "list": table}
    results = analysed(plans=plans, precincts=precincts).district_results()
    west = results.query("district == 'W' and candidate == 'Lee'")["votes"]
    np.testing.assert_allclose(west, [TABLE["Lee"][:30].sum() + TABLE["Lee"][30] / 4] * 2)


def test_contests_in_one_long_file_may_cover_only_some_precincts():
    long = TABLE.melt(["unit", "ward"], ["Lee", "Ray", "Kim", "Fox"], "option", "votes")
    long["office"] = np.where(long["option"].isin(["Lee", "Ray"]), "mayor", "council")
    council = long["office"] == "council"
    long["district"] = np.where(council, np.where(long["ward"] < "C", "1", "2"), "0")
    long.loc[long["district"] == "2", "option"] += " Jr"
    found = analysed(TABLE, long.drop(columns="ward"), group_columns=GROUPS, plan_columns="ward")
    assert found.contests == ["council 1", "council 2", "mayor"]
    people = found.turnout().query("contest == 'council 1'")["people"]
    np.testing.assert_allclose(people, TABLE[GROUPS][:40].sum())
    assert set(found.performance()["contests"]) == {2}


def test_a_pooled_option_and_non_voters_are_never_preferred():
    results = MAYOR.assign(Others=MAYOR["Lee"] + 7 * (np.arange(UNITS) % 3), Lee=MAYOR["Lee"] // 9)
    best = analysed(results=results.assign(**{"Did not vote": 3 + np.arange(UNITS)})).preferred()
    assert set(best["preferred"]) <= {"Lee", "Ray"}
    assert best["won"].equals(best["preferred"] == "Ray")


def test_with_several_seats_support_is_a_share_of_ballots():
    rng, chances = np.random.default_rng(0), np.array([[0.85, 0.1], [0.3, 0.7], [0.1, 0.6]])
    votes = rng.binomial(VOTERS, chances[:, None]).sum(axis=2)
    council = pd.DataFrame(votes.T, columns=list("ABC")).assign(unit=TABLE["unit"])
    with pytest.raises(InputError, match="--ballots"):
        prepared(results=council, seats=2)
    both = {"council": council, "mayor": MAYOR}
    found = analysed(results=both, seats={"council": 2}, ballots={"council": "mayor"})
    support = found.support().query("contest == 'council'")
    np.testing.assert_allclose(support["share"], chances.T.ravel(), atol=0.05)
    assert found.preferred()["preferred"][:4].tolist() == list("ABBC")
    voters = pd.DataFrame(VOTERS, columns=GROUPS).assign(unit=TABLE["unit"])
    for ready in (
        prepared(results=council.assign(cast=VOTERS.sum(axis=1)), seats=2, ballots="cast"),
        prepared(voters, council, seats=2, abstain=False),
    ):
        (contest,) = ready.contests
        assert sorted(contest.ballots) == sorted(VOTERS.sum(axis=1))


@pytest.mark.parametrize("long", [False, True])
def test_two_slates_in_a_race_for_two_seats_are_not_taken_for_two_contests(long):
    chances = np.array([[0.95, 0.05], [0.95, 0.05], [0.05, 0.95], [0.05, 0.95]])
    votes = np.random.default_rng(0).binomial(VOTERS, chances[:, None]).sum(axis=2)
    council = pd.DataFrame(votes.T, columns=list("ABCD")).assign(unit=TABLE["unit"])
    if long:
        council = council.melt("unit", var_name="option", value_name="votes")
    with pytest.raises(InputError, match="mix contests"):
        prepared(results=council)
    (contest,) = prepared(results=council, seats=2, ballots="full").contests
    assert contest.candidates == list("ABCD")


def voter_file(local):
    """Each voter's chance of being Black, from a noisy name and the precinct or the county."""
    rng, sizes = np.random.default_rng(0), VOTERS.ravel()
    unit, black = np.repeat(np.arange(UNITS).repeat(2), sizes), np.tile([1, 0], UNITS).repeat(sizes)
    prior = pd.Series(black).groupby(unit).transform("mean") if local else black.mean()
    chance = expit(logit(np.clip(prior, 0.01, 0.99)) + 2 * rng.normal(2 * black - 1))
    columns = {"pred.bla": chance, "pred.whi": 1 - chance}
    return pd.DataFrame(columns).assign(unit=TABLE["unit"].to_numpy()[unit], race=black)


@pytest.mark.parametrize("local", [True, False])
def test_probabilities_give_the_true_counts_whether_or_not_they_know_precincts(local):
    known = prepared(voter_file(local)).population
    assert known.groups == GROUPS
    assert ("ignoring where" in " ".join(known.notes)) != local
    misses = known.people[:, 0] - VOTERS[:, 0]
    assert np.sqrt(np.square(misses).mean()) < 2 * np.sqrt(known.covariance[:, 0, 0].mean())


def test_a_voter_file_with_labels_or_counts_is_tallied():
    voters = voter_file(True).assign(race=lambda t: np.where(t["race"], "black", "white"))
    rows = voters[["unit", "race"]]
    for table in (rows, rows.value_counts().reset_index()):
        known = prepared(table).population
        np.testing.assert_array_equal(known.people, VOTERS)
        assert known.covariance is None


def test_margins_of_error_undo_the_blurring_and_widen_the_intervals():
    rng = np.random.default_rng(0)
    sds = 20 + 0.25 * TABLE[GROUPS].to_numpy()
    noisy = PEOPLE.assign(
        **dict(zip(GROUPS, (rng.normal(TABLE[GROUPS], sds).clip(1)).T, strict=True))
    )
    stated = noisy.assign(black_moe=1.645 * sds[:, 0], white_moe=1.645 * sds[:, 1])
    exact, allowed = (analysed(own).polarisation().iloc[0] for own in (noisy, stated))
    assert allowed["gap"] > exact["gap"]
    assert allowed["sd"] > exact["sd"]
    assert allowed["lower"] < 0.65 < allowed["upper"]


def test_pooled_shares_are_nearer_the_truth_and_keep_the_totals():
    rng = np.random.default_rng(0)
    true = 1000 * rng.dirichlet([12, 9, 6], 400)
    seen = rng.normal(true, 70).clip(0)
    expected, covariance = uncertainty.of_sample(seen, np.full(seen.shape, 70.0))
    assert np.square(expected - true).mean() < 0.9 * np.square(seen - true).mean()
    assert np.square(expected - true).mean() == pytest.approx(
        np.trace(covariance.mean(axis=0)) / 3, rel=0.25
    )
    np.testing.assert_allclose(expected.sum(axis=0), seen.sum(axis=0))


def test_a_result_is_saved_whole_and_plotted(found, tmp_path):
    from matplotlib.figure import Figure

    found.save(tmp_path)
    loaded = pickle.loads(pickle.dumps(mrp_ei.load(tmp_path)))
    assert set(found.tables()) < {path.name for path in tmp_path.iterdir()}
    for name, table in found.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table)
    left, right = Figure().subplots(1, 2)
    ax = mrp_ei.plot.vote_against_share(loaded, left, group="black")
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], TABLE["black"] / 800)
    root = np.sqrt(VOTERS.sum(axis=1))
    ends = np.linalg.lstsq(TABLE[GROUPS[::-1]].mul(root / 800, axis=0), TABLE["Lee"] / root)[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), ends)
    ax = mrp_ei.plot.support_across_contests(loaded, right)
    assert "mayor: Lee" in ax.get_yticklabels()[0].get_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": TABLE, "results": TABLE}, "which columns are which"),
        ({"results": MAYOR.assign(unit="x" + MAYOR["unit"])}, "nobody in the groups"),
        ({"results": MAYOR[["unit", "Lee"]]}, "more candidates than seats"),
        ({"group_columns": "black"}, "1 group"),
        ({"methods": "kling"}, "Did you mean 'king'"),
        ({"seats": {"sheriff": 2}}, "no contest 'sheriff'"),
        ({"plans": pd.DataFrame({"unit": ["x"], "district": [1]})}, "assigns none"),
        ({"groups": voter_file(True), "group_columns": ["pred.bla", "race"]}, "do not add up"),
        ({"context": 9}, "context"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        prepared(**change)


def test_votes_from_unknown_precincts_count_only_towards_who_won():
    mailed = pd.DataFrame({"unit": ["by mail"], "Lee": [0], "Ray": [5000]})
    ready = prepared(results=pd.concat([MAYOR, mailed]))
    (contest,) = ready.contests
    np.testing.assert_array_equal(contest.totals - contest.votes.sum(axis=0), [0, 5000])
    assert "('by mail')" in " ".join(ready.record.warnings)
