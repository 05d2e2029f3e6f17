"""Counts, weights, missing answers and codes, in the tables that list people."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import election, two_elections
from voter_files import counted, electorate

import mrp_ei
from mrp_ei import InputError
from mrp_ei.inputs.answers import answered, in_order
from mrp_ei.mrp.planning import read
from mrp_ei.specs.estimate import EstimateSpec
from poststrat import Frame
from poststrat.io import read_table
from poststrat.spec import Reading

SURVEY, FRAME, BEFORE, _, PEOPLE = two_elections(areas=6, respondents=1500)
FORMULA = "vote ~ (1|age) + (1|area)"


def study(survey, formula=FORMULA, frame=FRAME, **settings):
    return read(EstimateSpec.parse(formula=formula, survey=survey, frame=frame, **settings))


def tallied(survey):
    cell = [survey.area, survey.traits["age"].to_numpy(), survey.choice]
    return pd.DataFrame({"count": survey.count, "weight": survey.weight}).groupby(cell).sum()


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_collapsing_rows_to_counts_changes_nothing(seed, with_id, weighted):
    rng = np.random.default_rng(seed)
    people = SURVEY[["area", "age", "vote"]].sample(300, random_state=seed)
    people = people.assign(Weight=rng.choice([0.5, 2], 300)) if weighted else people
    rows = people.value_counts().reset_index()
    rows = rows.assign(id=range(len(rows))) if with_id else rows
    pd.testing.assert_frame_equal(tallied(study(rows).survey), tallied(study(people).survey))


def test_a_frame_of_two_censuses_is_not_added_up():
    frame = pd.concat([FRAME.assign(year=2011, count=FRAME["count"] + 7), FRAME.assign(year=2021)])
    with pytest.raises(InputError, match="--where 'year=2021'"):
        study(SURVEY, frame=frame)
    assert study(SURVEY, frame=frame, where="year=2021").frame.counts.sum() == len(PEOPLE)


def test_counts_under_another_name_are_refused():
    with pytest.raises(InputError, match="--column 'count=n'"):
        study(SURVEY.value_counts(["area", "age", "vote"]).reset_index(name="n"))


def test_a_weight_is_used_or_named():
    weight = 1.0 + 2 * (SURVEY["vote"] == "w")
    found = study(SURVEY.assign(weight=weight)).survey
    share = weight[SURVEY["vote"] == "w"].sum() / weight.sum()
    assert found.weight[found.choice == 0].sum() / found.weight.sum() == pytest.approx(share)
    assert "'wgt' was not used" in study(SURVEY.assign(wgt=weight)).notes[0]
    assert np.ptp(study(SURVEY.assign(weight=weight), read=["drop=weight"]).survey.weight) == 0


def test_counted_pairs_are_respondents():
    before, after, truth = election()
    pairs = truth.sample(400, weights="count", replace=True, random_state=0)[["from", "to"]]
    one, other = (
        mrp_ei.transfers(before, after, survey=rows, draws=100).counts.point
        for rows in (pairs, pairs.value_counts().reset_index())
    )
    np.testing.assert_allclose(one, other)


def test_counted_voters_with_padded_ids_are_voters():
    voters = electorate(units=30, size=40, districts=2)
    results, kinds = counted(voters), voters[["district", "unit", "race"]]
    rows = kinds.value_counts().reset_index()
    numbers = {unit: i for i, unit in enumerate(voters["unit"].unique())}
    rows["unit"] = rows["unit"].map(numbers).map("{:03}".format)
    kinds, results = (t.assign(unit=t["unit"].map(numbers)) for t in (kinds, results))
    one, other = (
        mrp_ei.exit_poll("~ race", v, results, draws=100, by="race") for v in (kinds, rows)
    )
    np.testing.assert_allclose(one.summary("race")["share"], other.summary("race")["share"], 1e-4)
    with pytest.raises(InputError, match="cannot be weighted"):
        mrp_ei.exit_poll("~ race", kinds.assign(weight=2), results)
    with pytest.raises(InputError, match="'999' in column 'age' lies far outside"):
        mrp_ei.exit_poll("~ age", kinds.assign(age=[999, *(kinds.index[1:] % 60)]), results)


def kept(values, family="continuous", **settings):
    rows = pd.DataFrame({"id": 0, "q": list(values) * 6})
    table = answered(read_table(rows, "survey", [], Reading.parse(**settings)), "q", family)
    return table.rows["q"].dropna().unique().tolist()


@pytest.mark.parametrize(
    ("answers", "codes"),
    [
        (range(11), [99, 98, -9]),
        (range(1, 6), [-1, 77, 9999]),
        (range(101), [998, 999, -8]),
        ([0, 1], [99]),
        (range(-5, 6), [-99]),
        ([-1, 1], []),
        ([-1, 0, 1], [88]),
        (range(18, 100), []),
        ([0.5, -1.25, -1.0, 3.5], [999.0]),
        (["1", "2", "3"], ["NA", "<NA>", ".a", ".", "Don't know", "Refused", "99"]),
    ],
)
def test_codes_for_no_answer(answers, codes):
    assert kept([*answers, *codes]) == list(answers)


@pytest.mark.parametrize(("scale", "code"), [(range(1, 6), 9), (range(11), -1), (range(1, 5), 8)])
def test_a_code_near_the_scale_must_be_explained(scale, code):
    with pytest.raises(InputError, match=f"--missing 'q={code}'"):
        kept([*scale, code])
    assert kept([*scale, code], missing=code) == list(scale)
    assert kept([*scale, code], missing="q=") == [*scale, code]


def test_a_code_is_not_among_the_other_answers():
    survey = SURVEY.assign(q=np.resize([1, 2, 3, 4, 99], len(SURVEY)))
    assert study(survey, "q[1, 2] ~ age").survey.left_out == {"q": 300}
    with pytest.raises(InputError, match="--missing 'q=9'"):
        study(survey.replace(99, 9), "q[1] ~ age")
    assert study(survey, "q ~ age", order={"q": [1, 2, 3, 4, 99]}).survey.left_out == {}


def test_a_code_among_area_predictors_is_refused():
    areas = pd.DataFrame({"area": sorted(FRAME["area"].unique()), "x": [3, 12, 8, 21, 5, 98]})
    assert study(SURVEY, "vote ~ x", areas=areas).frame.areas["x"].max() == 98
    with pytest.raises(InputError, match="'-999' in column 'x' lies far outside"):
        study(SURVEY, "vote ~ x", areas=areas.replace(98, -999))


def test_na_is_no_option_unless_stated():
    assert kept(["Lab", "NA", "None", "Don't know"], "categorical") == ["Lab", "None", "Don't know"]
    assert kept(["Lab", "NA"], "categorical", missing={"q": []}) == ["Lab", "NA"]


@pytest.mark.parametrize(
    "bands",
    [
        ["Under $500", "$500-$999", "$1,000-$1,999", "$2,000 or more"],
        ["bis 999 €", "1.000 bis 1.999 €", "ab 2.000 €"],
        ["Less than £900", "£900 to £9,999", "£10-20k", "Over £20k", "£1m+"],
        ["-2", "-1", "0.5", "10"],
    ],
)
def test_bands_are_ordered_by_their_amounts(bands):
    assert in_order(bands[::-1], None, "q").tolist() == list(range(len(bands)))[::-1]


def test_codes_give_order_and_match_a_coded_frame(tmp_path):
    scale = {1: "Never", 2: "At times", 3: "Often", -9: "Refused"}
    ages = dict(enumerate(sorted(FRAME["age"].unique()), 1))
    by_age = {label: code for code, label in ages.items()}
    rows = SURVEY.assign(q=np.resize(list(scale), len(SURVEY)), age=SURVEY["age"].map(by_age))
    pyreadstat.write_dta(rows, tmp_path / "s.dta", variable_value_labels={"q": scale, "age": ages})
    for frame in (FRAME, FRAME.assign(age=FRAME["age"].map(by_age))):
        found = study(tmp_path / "s.dta", "q ~ (1|age)", frame, family="ordered").survey
        assert (found.options, found.left_out) == (["Never", "At times", "Often"], {"q": 375})


def test_codes_that_enter_as_a_slope_are_named():
    survey, frame = (t.assign(age=t["age"].str[0].astype(int)) for t in (SURVEY, FRAME))
    with pytest.warns(mrp_ei.DataWarning, match="'age' enters the model as a number"):
        mrp_ei.estimate("vote ~ age + (1|area)", survey, frame, draws=100)


def test_filters_recoding_and_bands_reach_survey_and_frame():
    years = SURVEY["age"].map({"18-29": 25, "30-59": 41, "60+": 77})
    raw = pd.concat([SURVEY.assign(age=years, wave=2), SURVEY.assign(vote="w", wave=1)])
    settings = {"where": {"wave": 2}, "bands": {"age": [18, 60]}, "recode": {"vote": {"y": "x"}}}
    found = study(raw, frame=Frame.read(FRAME), **settings)
    wide = {"age": {"18-29": "18-59", "30-59": "18-59"}, "vote": {"y": "x"}}
    frame = FRAME.replace(wide).groupby(["area", "age"], as_index=False).sum()
    expected = study(SURVEY.replace(wide), frame=frame)
    pd.testing.assert_frame_equal(tallied(found.survey), tallied(expected.survey))
    np.testing.assert_array_equal(found.frame.counts, expected.frame.counts)


def test_blank_predictors_are_kept_without_bias():
    # One party's voters are far likelier to withhold their past vote, so dropping them misleads.
    rng = np.random.default_rng(0)
    blank = rng.random(len(SURVEY)) < np.where(SURVEY["vote"] == "w", 0.7, 0.1)
    survey = SURVEY.assign(past=SURVEY["past"].mask(blank, "NA"))
    survey["age"] = survey["age"].mask(rng.random(len(SURVEY)) < 0.1, "-9")
    settings = {"past_vote": "past", "past_results": BEFORE}
    found, whole = (study(rows, **settings).survey for rows in (survey, SURVEY))
    assert found.count.sum() == pytest.approx(len(SURVEY))
    tables = [
        pd.crosstab(s.traits["past"], s.choice, s.count, aggfunc="sum") for s in (found, whole)
    ]
    np.testing.assert_allclose(*tables, atol=0.015 * len(SURVEY))
    shuffled = study(survey.sample(frac=1, random_state=0), **settings).survey
    pd.testing.assert_frame_equal(tallied(shuffled), tallied(found))
    ageless = SURVEY.assign(age=SURVEY["age"].mask(blank))
    shares = [
        mrp_ei.estimate(FORMULA, rows, FRAME, draws=200).national()["share"][0]
        for rows in (SURVEY, ageless, SURVEY[~blank])
    ]
    assert abs(shares[1] - shares[0]) < 0.01 < 0.1 < abs(shares[2] - shares[0])
