"""One fit to a simulated tracker of 20 waves, beside a fit to each wave alone. Two minutes."""

import pandas as pd
from common import timed

import mrp_ei
from mrp_ei.simulation.tracker import FORMULA, tracker

TRACKERS = 3


def scored(table, truth, estimate="share"):
    both = table.astype(dict.fromkeys(truth.index.names, "str")).join(truth, on=truth.index.names)
    held = both["truth"].between(both["lower"], both["upper"])
    return 100 * (both[estimate] - both["truth"]).abs().mean(), held.mean()


def measure(seed, options):
    made, rows = tracker(options=options, seed=seed), {}
    shared = {"frame": made.frame, "areas": made.areas, "draws": 400}
    tracked, _, seconds = timed(
        lambda: mrp_ei.estimate(FORMULA, made.survey, date="date", track=True, **shared)
    )
    waves = {d: mrp_ei.estimate(FORMULA, own, **shared) for d, own in made.survey.groupby("date")}
    for by in (["area"], ["age"], []):
        people = made.truth.groupby(["date", *by, "option"])["count"].sum()
        truth = (people / people.groupby(["date", *by]).transform("sum")).rename("truth")
        alone = pd.concat(own.summary(by).assign(date=date) for date, own in waves.items())
        row = {"alone": scored(alone, truth)[0]}
        row["tracked"], row["coverage"] = scored(tracked.track(by), truth)
        for gap in (1, 5, 19):
            pairs = list(zip(tracked.dates, tracked.dates[gap:], strict=False))[::3]
            held = [
                scored(tracked.change(a, b, by), truth[b] - truth[a], "change") for a, b in pairs
            ]
            row[f"change over {gap}"] = pd.DataFrame(held)[1].mean()
        rows[options, " ".join(by) or "nation"] = row | {"CPU s": seconds}
    return pd.DataFrame(rows).T


table = pd.concat(measure(seed, options) for options in (2, 4) for seed in range(TRACKERS))
print("Mean error in points, and coverage of 95% intervals, by number of options and grouping")
print(table.groupby(level=[0, 1], sort=False).mean().round(3))
