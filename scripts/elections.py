"""Elections with a survey, a past result and a known answer, as settings for `estimate`."""

import numpy as np
import pandas as pd
from common import US_2020, data, read

SCOTLAND = "vote ~ gender + ethnicity + (1|age) + (1|quals) + (1|area)"
BRITAIN = {2015: 2010, 2017: 2015, 2019: 2017, 2024: 2019}


def real(name, formula=None, **settings):
    """The settings, and the truth as votes by area."""
    tables = {table: data(name, table) for table in ("survey", "frame", "areas", "past_results")}
    formula = formula or data(name, "survey").with_name("formula.txt").read_text().strip()
    return tables | settings | {"formula": formula}, votes(name)


def votes(name):
    """The true result as people, taking each area's size from the frame if it is in shares."""
    truth = read(name, "truth")
    if "share" in truth:
        people = read(name, "frame").groupby("area")["count"].sum()
        truth = truth.assign(votes=truth.pop("share") * truth["area"].map(people))
    return truth


def england_wales():
    name = "opinion/england_wales_2024"
    return real(name, standing=data(name, "standing"))


def britain(year, size, seed=0):
    """A real election, with a simulated survey of voters that has no bias. Sex means nothing."""
    settings, truth = england_wales()
    if year != 2024:
        results = read("gb_2010_2019", "results").set_index("year")
        truth, past = (results.loc[y].reset_index(drop=True) for y in (year, BRITAIN[year]))
        halves = (truth.groupby("area")["votes"].sum() / 2).reset_index(name="count")
        truth, past = (table.query("option != 'did_not_vote'") for table in (truth, past))
        settings |= {"areas": data("gb_2010_2019", "areas"), "past_results": past}
        settings["frame"] = halves.merge(pd.Series(["Female", "Male"], name="sex"), "cross")
    rng = np.random.default_rng(seed)
    asked = truth.sample(size, replace=True, weights="votes", random_state=rng)
    survey = asked.assign(vote=asked["option"], sex=rng.choice(["Female", "Male"], size))
    return settings | {"survey": survey[["area", "sex", "vote"]], "standing": truth}, truth


def surveys():
    """The real surveys, by name. The last item of each is the options that are scored."""
    return {
        "us_2020": (*real("us_2020", US_2020), ["dem", "rep"]),
        "us_2020 with past vote": (
            *real("us_2020", US_2020, past_vote="vote_2016"),
            ["dem", "rep"],
        ),
        "us_2016": (*real("opinion/us_2016"), []),
        "scotland_2021": (*real("scotland_2021", SCOTLAND, exclude="DNV"), []),
        "london_2016": (*real("opinion/london_2016"), []),
    }


def national(truth):
    return truth.groupby("option", as_index=False)["votes"].sum()
