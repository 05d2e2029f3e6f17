"""Blank a quarter of past votes in `us_2020`, and see how far the states' estimates move."""

import numpy as np
import pandas as pd
from common import US_2020, data, read, timed

import mrp_ei

RESPONDENTS, REPEATS = 6000, 3
# The chance of a blank, by present vote.
PATTERNS = {"at random": {"rep": 0.25, "else": 0.25}, "by vote": {"rep": 0.4, "else": 0.15}}
TABLES = {name: data("us_2020", name) for name in ("frame", "areas", "past_results")}


def shares(survey):
    opinion = mrp_ei.estimate(US_2020, survey, past_vote="vote_2016", draws=200, **TABLES)
    return opinion.summary().query("option == 'rep'")["share"].to_numpy()


everyone, rows = read("us_2020", "survey").query("vote_2016 != ''"), []
for seed in range(REPEATS):
    survey = everyone.sample(RESPONDENTS, random_state=seed)
    whole, luck = shares(survey), np.random.default_rng(seed).random(RESPONDENTS)
    for pattern, chance in PATTERNS.items():
        blank = luck < np.where(survey["vote"] == "rep", chance["rep"], chance["else"])
        ways = {"kept": survey.assign(vote_2016=survey["vote_2016"].mask(blank))}
        for way, used in (ways | {"dropped": survey[~blank]}).items():
            found, _, seconds = timed(lambda used=used: shares(used))
            rows.append((pattern, way, 100 * np.abs(found - whole).mean(), seconds))
table = pd.DataFrame(rows, columns=["blanks", "respondents", "points", "cpu_seconds"])
print(table.groupby(["blanks", "respondents"]).mean().round(2))
