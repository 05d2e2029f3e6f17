"""Error and coverage of MRP on real elections, beside its simple rivals. A few minutes.

Name data sets to run only those. Calibration is to the true national result alone. The British
surveys are simulated from the true results, so they have sampling error but no bias.
"""

import sys
from itertools import pairwise

import numpy as np
import pandas as pd
from common import FORMULAS, US_2020, data, read

import mrp_ei
from mrp_ei.validation.benchmark import benchmark

US_1988 = "vote ~ sex*race + rep_prev + (1|age) + (1|educ) + (1|region) + (1|area)"
SCOTLAND = "vote ~ gender + ethnicity + (1|age) + (1|quals) + (1|area)"
BRITAIN = (
    "vote ~ sex + leave_2016_est + qual_none + retired + ethnicity_white + (1|region) + (1|area)"
)
MEASURES = ["error_points", "coverage", "width", "winners"]


def report(title, models, truth, past=None, options=(), **shared):
    """`models` has each model's settings for `estimate`. `truth` is votes by area."""
    national, rows = truth.groupby("option", as_index=False)["votes"].sum(), {}
    for name, settings in models.items():
        opinion = mrp_ei.estimate(**shared | settings)
        for label, result in {
            name: opinion,
            f"{name}, calibrated": opinion.calibrate(national),
        }.items():
            table = benchmark(result, truth, past, options=options)
            overall = table.query("option == 'all'").set_index("method")[MEASURES]
            rows[label] = overall.loc["estimate"]
    table = pd.concat([overall.drop("estimate"), pd.DataFrame(rows).T])
    print(f"\n{title}\n{table.round(3).to_string(na_rep='')}", flush=True)


def inputs(name):
    return {table: data(name, table) for table in ("survey", "frame", "areas")}


def votes_from_shares(name):
    """The results as people, taking each area's size from the frame."""
    truth, people = read(name, "truth"), read(name, "frame").groupby("area")["count"].sum()
    return truth.assign(votes=truth.pop("share") * truth["area"].map(people))


def us_2020():
    past = data("us_2020", "past_results")
    models = {
        "textbook": {"survey_error": 0},
        "with survey error": {},
        "past results": {"past_results": past},
        "past vote": {"past_results": past, "past_vote": "vote_2016"},
    }
    truth, shared = read("us_2020", "truth"), inputs("us_2020")
    report("us_2020: dem and rep", models, truth, past, ["dem", "rep"], formula=US_2020, **shared)


def scotland_2021():
    name = "scotland_2021"
    past, shapes = data(name, "past_results"), data(name, "areas").with_name("boundaries.geojson")
    models = {
        "textbook": {"formula": FORMULAS[name], "survey_error": 0},
        "with survey error": {"formula": FORMULAS[name]},
        "past results": {"past_results": past},
        "past results and spatial": {"past_results": past, "spatial": shapes},
    }
    shared = inputs(name) | {"formula": SCOTLAND, "exclude": "DNV"}
    report(f"{name}: six parties, of votes cast", models, votes_from_shares(name), past, **shared)


def us_1988():
    models = {
        "textbook": {"survey_error": 0},
        "with survey error": {},
        "with survey error, weights and polls": {"weights": "weight", "poll": "poll"},
    }
    report("us_1988", models, votes_from_shares("us_1988"), formula=US_1988, **inputs("us_1988"))


def simulated_survey(truth, size):
    """Respondents from seats taken at random, and a frame of the electors. Sex means nothing."""
    rng, votes = (
        np.random.default_rng(0),
        truth.pivot_table("votes", "area", "option", fill_value=0),
    )
    voters, seat = votes.sum(axis=1), rng.choice(len(votes), size)
    survey = pd.DataFrame({"area": votes.index[seat], "sex": rng.choice(["f", "m"], size)})
    ends = votes.div(voters, axis=0).to_numpy()[seat].cumsum(axis=1)
    survey["vote"] = votes.columns[(rng.random(size)[:, None] > ends).sum(axis=1)]
    frame = (voters / 2).reset_index(name="count").merge(pd.Series(["f", "m"], name="sex"), "cross")
    return {"survey": survey, "frame": frame}


def gb_2010_2019():
    name = "gb_2010_2019"
    elections = [
        (y, rows.drop(columns="year")) for y, rows in read(name, "results").groupby("year")
    ]
    for (_, past), (year, truth) in pairwise(elections):
        models = {"textbook": {"survey_error": 0}, "past results": {"past_results": past}}
        shared = {"formula": BRITAIN, "areas": data(name, "areas"), "standing": truth, "draws": 400}
        shared["exclude"] = "did_not_vote"
        for size in (30_000, 3_000):
            title = f"Britain {year}, of votes cast: a simulated survey of {size:,}"
            report(title, models, truth, past, **shared, **simulated_survey(truth, size))


CASES = {case.__name__: case for case in (us_2020, scotland_2021, us_1988, gb_2010_2019)}
for chosen in sys.argv[1:] or CASES:
    CASES[chosen]()
