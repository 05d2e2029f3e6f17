"""Error, coverage and seat totals of MRP on real elections, beside its simple rivals.

Name parts to run only those: a few minutes each. Calibration is to the true national result alone.
The British surveys are simulated from the true results, so they have sampling error but no bias.
"""

import sys

import elections
import pandas as pd
from common import data

import mrp_ei

US_1988 = "vote ~ sex*race + rep_prev + (1|age) + (1|educ) + (1|region) + (1|area)"
MEASURES = ["error_points", "coverage", "width", "winners", "expected_winners", "brier"]


def report(title, settings, truth, options=()):
    opinion, past = mrp_ei.estimate(**settings), settings.get("past_results")
    results = {"uncalibrated": opinion, "calibrated": opinion.calibrate(elections.national(truth))}
    rows = {}
    for label, result in results.items():
        table = mrp_ei.benchmark(result, truth, past, options=options).query("option == 'all'")
        rows |= dict(table.set_index("method").rename({"estimate": label}).T)
    table = pd.DataFrame(rows).T.reindex(columns=MEASURES).astype(float)
    print(f"\n{title}\n{table.round(3).to_string(na_rep='')}", flush=True)
    return results["calibrated"]


def surveys():
    for name, (settings, truth, options) in elections.surveys().items():
        report(name, settings, truth, options)
        if "past_vote" not in settings:
            report(f"{name}, no past results", settings | {"past_results": None}, truth, options)
    tables = {table: data("us_1988", table) for table in ("survey", "frame", "areas")}
    report("us_1988", tables | {"formula": US_1988}, elections.votes("us_1988"))


def largest(opinion, truth):
    return mrp_ei.score_seats(opinion, truth).nlargest(3, "true_seats")


def seats():
    settings, truth = elections.england_wales()
    print(largest(report("england_wales_2024", settings, truth), truth).round(2))
    for size in (30_000, 3_000):
        found = {}
        for year in elections.BRITAIN:
            for seed in range(3):
                settings, truth = elections.britain(year, size, seed)
                opinion = mrp_ei.estimate(
                    **settings, calibrate=elections.national(truth), draws=300
                )
                scores = mrp_ei.benchmark(opinion, truth, settings["past_results"]).iloc[:4]
                own = largest(opinion, truth)
                found[year, seed] = scores.iloc[0][MEASURES].to_dict() | {
                    "uniform swing": scores.iloc[3]["error_points"],
                    "seats missed": (own["seats"] - own["true_seats"]).abs().mean(),
                    "seats covered": own["holds"].mean(),
                }
        table = pd.DataFrame(found).T.groupby(level=0).mean()
        print(
            f"\n{size:,} simulated respondents\n{table.round(3)}\n{table.mean().round(3)}",
            flush=True,
        )


PARTS = {part.__name__: part for part in (surveys, seats)}
for chosen in sys.argv[1:] or PARTS:
    PARTS[chosen]()
