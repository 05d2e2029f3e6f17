import numpy as np
import pandas as pd
import pytest
from census import VARIABLES, assert_meets, census, table

from poststrat import DataWarning, InputError, band, mismatches, rake, recode

TRUTH, SEED = census()


@pytest.mark.parametrize(
    ("values", "bands", "expected"),
    [
        ([18, 29.5, "30", 99, None], [18, 30, 65], ["18-29", "18-29", "30-64", "65+", None]),
        (
            ["16-19", "80-Inf", "Aged 20 to 24"],
            ["Under 25", "25+"],
            ["Under 25", "25+", "Under 25"],
        ),
        (
            [70, 24],
            ["18 to 24 years", "65 years and over"],
            ["65 years and over", "18 to 24 years"],
        ),
    ],
)
def test_bands(values, bands, expected):
    assert band(values, bands).astype(object).replace({np.nan: None}).tolist() == expected


@pytest.mark.parametrize(
    ("value", "bands"),
    [(17, [18, 30]), ("25-34", [18, 30]), ("old", [18, 30]), (30, ["18-30", "30-45"])],
)
def test_a_value_in_no_one_band_is_refused(value, bands):
    with pytest.raises(InputError, match=f"'{value}' does not lie within one"):
        band([value], bands)


def test_a_survey_keeps_its_rows_and_its_blanks():
    survey = pd.DataFrame(
        {"sex": ["F", " f", None, "x"], "age": [20, 20, 70, 40]}, index=list("pqrs")
    )
    done = recode(survey, {"sex": {"f": "Female"}}, bands={"age": [18, 65]})
    assert done["sex"].astype(object).fillna("").to_dict() == dict(
        zip("pqrs", ["Female", "Female", "", "x"], strict=True)
    )
    assert done["age"].tolist() == ["18-64", "18-64", "65+", "18-64"]


def test_merged_counts_are_added_up_in_tables_margins_and_frames():
    rules = pd.DataFrame({"variable": "educ", "from": ["low", "mid"], "to": "none"})
    expected = table(TRUTH.replace(["low", "mid"], "none"), "area", "educ")
    margin = table(TRUTH, "area", "educ")
    long = margin.rename(columns={"educ": "category"}).assign(variable="educ")
    assert_meets(recode(margin, rules), expected)
    np.testing.assert_allclose(recode(long, rules)["count"], expected["count"])
    assert_meets(rake(None, TRUTH).recode(rules), expected)
    assert_meets(rake(SEED, long, recode=rules), expected)


def test_a_seed_with_exact_ages_is_banded():
    margins = [table(TRUTH, "area", name) for name in VARIABLES]
    people = SEED.replace({"18-24": "20", "25-44": "31", "45-64": "64", "65+": "90"})
    frame = rake(people, margins, bands={"age": [18, 25, 45, 65]})
    np.testing.assert_allclose(frame.counts, rake(SEED, margins).counts)


def test_rules_that_do_nothing_or_disagree_are_reported():
    with pytest.warns(DataWarning, match="no table has educ 'loww'. Did you mean 'low'"):
        recode(SEED, {"educ": {"loww": "none"}})
    with pytest.raises(InputError, match="more than once"):
        recode(SEED, pd.DataFrame({"variable": "sex", "from": "f", "to": ["woman", "girl"]}))


def test_mismatches_come_with_near_matches():
    survey = pd.DataFrame({"Sex": ["Female", "M"], "educ": ["hihg", "low"], "age": [20, "65+"]})
    found = mismatches(survey, rake(None, TRUTH)).set_index(["only_in", "category"])["nearest"]
    assert found["survey"].to_dict() == {"Female": "f", "hihg": "high", "20": "18-24"}
    assert set(found["census"].index) == {"f", "high", "mid", "18-24", "25-44", "45-64"}
    assert mismatches(SEED, TRUTH).empty
