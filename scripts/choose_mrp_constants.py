"""Test the constants that act after an MRP fit, leaving out one survey at a time. Five minutes.

Each is halved and doubled in turn. For each survey, the changes that help the other surveys are
made together, and it is scored with them. The loss is the log of the mean error plus half the log
of the interval score, both with calibration and, at half the weight, without.
"""

import sys

import elections
import numpy as np
import pandas as pd

import mrp_ei
from mrp_ei.mrp.assumptions import ASSUMED

CONSTANTS = """gain_power even_share swing_slope_sd swing_slope_sd_per_change survey_slope_error
    slope_error_per_flatness local_bias local_bias_per_flatness least_believed national_change
    bias_per_flatness bias_per_recall bias_per_turnout area_error_if_anchored
    area_error_per_flatness area_error_per_change""".split()  # noqa: SIM905
# A change is made only if it lowers the others' mean loss by this much.
WORTHWHILE = 0.003
DEFAULTS = dict(vars(ASSUMED))

cases = elections.surveys() | {
    f"britain {year} {size}": (*elections.britain(year, size), [])
    for year, size in ((2015, 3_000), (2017, 30_000), (2019, 3_000), (2024, 30_000))
}
fits = {name: mrp_ei.estimate(**case[0], draws=100) for name, case in cases.items()}


def scores(name, changes):
    vars(ASSUMED).update(DEFAULTS | changes)
    (_, truth, options), found = cases[name], {}
    # Calibrating to nothing repeats the stages after the fit.
    for kind, known in {"calibrated": [elections.national(truth)], "raw": []}.items():
        row = mrp_ei.benchmark(fits[name].calibrate(known), truth, options=options).iloc[0]
        found |= {f"{kind} {key}": row[key] for key in ("error_points", "coverage")}
        loss = np.log(row["error_points"]) + np.log(row["interval_score"]) / 2
        found["loss"] = found.get("loss", 0) + loss / (1 if known else 2)
    return pd.Series(found)


def source(name):
    return name.split()[0]


trials = [(key, DEFAULTS[key] * factor) for key in sys.argv[1:] or CONSTANTS for factor in (0.5, 2)]
base = pd.DataFrame({name: scores(name, {}) for name in cases})
losses = [{name: scores(name, dict([trial]))["loss"] for name in cases} for trial in trials]
changes = pd.DataFrame(losses, pd.MultiIndex.from_tuples(trials)) - base.loc["loss"]
changes = changes.T.groupby(source).mean().T
print(f"Change in loss\n{changes.assign(mean=changes.mean(axis=1)).round(3)}\n")

held_out = {}
for name in cases:
    others = changes.drop(columns=source(name)).mean(axis=1).sort_values(ascending=False)
    held_out[name] = scores(name, dict(others[others < -WORTHWHILE].index))
print(f"With the defaults\n{base.T.round(3)}\n")
print(f"With the changes that help the other surveys\n{pd.DataFrame(held_out).T.round(3)}")
