"""MRP on 26 issue questions: fresh samples, scored against each whole survey's states.

With no argument, the table of the benchmarks, in about five minutes. With `constants`, each
survey is scored with the constants that did best on the other.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from common import data

import mrp_ei
from mrp_ei.mrp.assumptions import ASSUMED

SURVEYS, SAMPLES = ["us_issues_2006", "us_issues_2010"], 5
MORE = ["urban", "unemployment", "hispanic", "white"]
NOISE = [f"noise{i}" for i in range(10)]
CASES = {
    "two predictors": {"more": []},
    "six predictors": {},
    "and ten of noise": {"more": MORE + NOISE},
    "together": {"together": True},
    "together, with the noise": {"together": True, "more": MORE + NOISE},
    "5,000 respondents": {"size": 5000},
    "5,000, together": {"size": 5000, "together": True},
}
CHOICES = {
    "area_scale": [0.06, 0.12, 0.24],
    "predictors_scale": [0.15, 0.3, 0.6],
    "shrunk_degrees": [2, 4, 30],
    "unrelated_weight": [0.1, 0.3, 1],
    "factor_breadth": [0.25, 0.5, 1],
    "unshared_power": [0, 1, 2],
    "most_factors": [1, 3],
}


@cache
def inputs(name):
    full, frame, areas = (
        pd.read_csv(data(f"opinion/{name}", t)) for t in ("full", "frame", "areas")
    )
    formulas = data(f"opinion/{name}", "full").with_name("formula.txt").read_text()
    return full, frame, areas, formulas.splitlines()


def scores(name, more=MORE, size=1500, together=False, samples=SAMPLES):
    """A row for each question and sample."""
    (full, frame, areas, formulas), rows = inputs(name), []
    formulas = [" + ".join([formula, *more]) for formula in formulas]
    for sample in range(samples):
        rng = np.random.default_rng(sample)
        survey = full.iloc[rng.choice(len(full), size, replace=False)]
        noise = pd.DataFrame(rng.normal(size=(len(areas), len(NOISE))), columns=NOISE)
        settings = {"areas": areas.join(noise), "draws": 400, "seed": sample}
        found = mrp_ei.questions(formulas, survey, frame, borrow=together, **settings)
        for question, opinion in found.items():
            table = opinion.summary().query("option == '1'").set_index("area")
            truth = full.groupby("area")[question].mean()[table.index]
            held = truth.between(table["lower"], table["upper"])
            width = 100 * (table["upper"] - table["lower"])
            rows.append([(1e4 * (table["share"] - truth) ** 2).mean(), held.mean(), width.mean()])
    return pd.DataFrame(rows, columns=["MSE", "coverage", "width"])


def table():
    for case, settings in CASES.items():
        each = [scores(name, **settings) for name in SURVEYS]
        mse, coverage, width = pd.concat(each).mean()
        both = " and ".join(f"{own['MSE'].mean():.1f}" for own in each)
        print(f"{case:25} MSE {mse:.2f} ({both}), covers {coverage:.1%}, width {width:.1f}")


def constants():
    for constant, values in CHOICES.items():
        default, errors = getattr(ASSUMED, constant), {}
        together = constant in ("factor_breadth", "unshared_power", "most_factors")
        for value in values:
            object.__setattr__(ASSUMED, constant, value)
            errors[value] = [scores(n, together=together, samples=2)["MSE"].mean() for n in SURVEYS]
        object.__setattr__(ASSUMED, constant, default)
        errors = pd.DataFrame(errors, SURVEYS)
        chosen = errors.idxmin(axis=1).to_numpy()[::-1]
        errors["chosen on the other"] = [errors.loc[k] for k in zip(SURVEYS, chosen, strict=True)]
        print(f"\n{constant}, by default {default}\n{errors.round(2)}", flush=True)


constants() if sys.argv[1:] == ["constants"] else table()
