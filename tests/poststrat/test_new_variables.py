"""Adding a variable that the census lacks."""

import numpy as np
import pandas as pd
import pytest
from census import LEVELS, census, table
from scipy.optimize import brentq
from scipy.special import expit, logit

from poststrat import Frame, InputError, rake

FRAME = rake(None, census()[0])
SHARES = np.random.default_rng(0).dirichlet([3, 3, 3], 4)
CHANCES = pd.DataFrame(
    {"age": np.repeat(LEVELS["age"], 3), "past": ["left", "none", "right"] * 4}
).assign(share=SHARES.ravel())
RESULTS = pd.DataFrame({"area": np.repeat(LEVELS["area"], 2), "option": ["left", "right"] * 4})
RESULTS["votes"] = [9000, 3000, 5000, 7000, 100, 12000, 0, 8000]


def by_option(frame):
    return frame.margin("past").counts


def test_without_totals_the_chances_split_each_cell():
    frame = FRAME.with_variable("past", CHANCES)
    np.testing.assert_allclose(by_option(frame), FRAME.margin("age").counts @ SHARES)
    np.testing.assert_allclose(frame.margin(FRAME.variables).counts, FRAME.counts)


def test_turnout_equals_a_shift_of_the_log_odds():
    chance, people = SHARES[:, 0], FRAME.margin("age").counts
    totals = pd.DataFrame({"area": LEVELS["area"], "option": "left", "share": [0.2, 0.5, 0.7, 0.9]})
    found = FRAME.with_variable("past", CHANCES, totals).margin(["age", "past"]).counts
    for area, (ages, share) in enumerate(zip(people, totals["share"], strict=True)):
        step = brentq(lambda s, a=ages, t=share: a @ (expit(logit(chance) + s) - t), -20, 20)
        np.testing.assert_allclose(found[area, ::3], ages * expit(logit(chance) + step), rtol=1e-6)


def test_unlisted_options_keep_their_chances_or_take_the_remainder():
    votes = RESULTS["votes"].to_numpy().reshape(4, 2)
    found = by_option(FRAME.with_variable("past", CHANCES, RESULTS))
    np.testing.assert_allclose(found[:, 1], FRAME.margin("age").counts @ SHARES[:, 1])
    np.testing.assert_allclose(found[:, 0] / found[:, 2], votes[:, 0] / votes[:, 1], rtol=1e-6)
    found = by_option(FRAME.with_variable("past", CHANCES, RESULTS, remainder=True))
    np.testing.assert_allclose(found[:, ::2], votes, atol=1e-3)
    np.testing.assert_allclose(found.sum(axis=1), FRAME.population)


def test_national_totals_and_chances_by_region():
    regional = pd.concat(
        [CHANCES.assign(region="north"), CHANCES.assign(region="south", share=1 / 3)]
    )
    national = pd.DataFrame({"option": ["left", "none", "right"], "share": [50, 30, 20]})
    found = by_option(FRAME.with_variable("past", regional, national))
    np.testing.assert_allclose(found.sum(axis=0) / found.sum(), [0.5, 0.3, 0.2])
    np.testing.assert_allclose(found[2] / found[2].sum(), found[3] / found[3].sum())


@pytest.mark.parametrize(
    ("chances", "totals", "message"),
    [
        (CHANCES[3:], None, "no chances for age '18-24'"),
        (CHANCES.rename(columns={"age": "ages"}), None, "no variable 'ages'. Did you mean 'age'"),
        (CHANCES.query("past == 'left'"), None, "List every option"),
        (CHANCES, RESULTS.assign(area=["a1.", *RESULTS["area"][1:]]), "Did you mean 'a1'"),
        (CHANCES, RESULTS[2:], "no totals for area 'a1'"),
        (CHANCES, RESULTS.replace("right", "rihgt"), "Did you mean 'right'"),
        (CHANCES, RESULTS.query("option == 'left'").assign(votes=1e9), "exceed the population"),
        (CHANCES.assign(share=[0, 0.5, 0.5] * 4), RESULTS, "'left' needs"),
    ],
)
def test_bad_input(chances, totals, message):
    with pytest.raises(InputError, match=message):
        FRAME.with_variable("past", chances, totals)


def test_past_vote_in_the_states(real):
    survey = pd.read_csv(real("us_2020", "survey"))
    chances = survey.value_counts(["eth", "age", "vote_2016"]).reset_index()
    results = pd.read_csv(real("us_2020", "past_results"))
    frame = Frame.read(real("us_2020", "frame"))
    frame = frame.with_variable("vote_2016", chances, results, remainder=True)
    found = table(frame, "area", "vote_2016").rename(columns={"vote_2016": "option"}).merge(results)
    assert len(found) == 150
    np.testing.assert_allclose(found["count"], found["votes"], atol=0.5)
