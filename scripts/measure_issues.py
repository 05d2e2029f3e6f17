"""MRP on 26 issue questions: fresh samples, scored against each whole survey's states.

With no argument, the table of the benchmarks, in about six minutes. With `constants`, each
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
MORE = ("urban", "unemployment", "hispanic", "white")
NOISE = tuple(f"noise{i}" for i in range(10))
CURVES = ("pvote:relig", "bs(pvote, df=4)", "(1|age:educ)", "(1|educ:region)", "(0 + pvote|race)")
CASES = {
    "six predictors": {},
    "together": {"together": True},
    "ten of noise": {"more": MORE + NOISE},
    "ten of noise, together": {"together": True, "more": MORE + NOISE},
    "5,000 respondents": {"size": 5000},
    "5,000, together": {"size": 5000, "together": True},
    "two predictors": {"more": ()},
    "interactions and a spline": {"more": MORE + CURVES},
    "15 samples": {"samples": 15},
    "15 samples, together": {"samples": 15, "together": True},
}
CHOICES = {
    "area_scale": [0.06, 0.24],
    "predictors_scale": [0.15, 0.6],
    "unrelated_weight": [3],
    "factor_breadth": [0.2, 1],
    "unshared_power": [0, 4],
}


@cache
def inputs(name):
    full, frame, areas = (
        pd.read_csv(data(f"opinion/{name}", t)) for t in ("full", "frame", "areas")
    )
    formulas = data(f"opinion/{name}", "full").with_name("formula.txt").read_text()
    return full, frame, areas, formulas.splitlines()


@cache
def one_sample(name, sample, more, size, together, assumed):
    """A row for each question. `assumed` only keys the cache."""
    (full, frame, areas, formulas), rng, rows = inputs(name), np.random.default_rng(sample), []
    formulas = [" + ".join([formula, *more]) for formula in formulas]
    survey = full.iloc[rng.choice(len(full), size, replace=False)]
    noise = pd.DataFrame(rng.normal(size=(len(areas), len(NOISE))), columns=NOISE)
    settings = {"areas": areas.join(noise), "draws": 400, "seed": sample, "borrow": together}
    for question, opinion in mrp_ei.questions(formulas, survey, frame, **settings).items():
        table = opinion.summary().query("option == '1'").set_index("area")
        truth = full.groupby("area")[question].mean()[table.index]
        held = truth.between(table["lower"], table["upper"])
        width = 100 * (table["upper"] - table["lower"])
        rows.append([(1e4 * (table["share"] - truth) ** 2).mean(), held.mean(), width.mean()])
    return pd.DataFrame(rows, columns=["MSE", "coverage", "width"])


def scores(name, more=MORE, size=1500, together=False, samples=SAMPLES):
    case = more, size, together, repr(ASSUMED)
    return pd.concat(one_sample(name, sample, *case) for sample in range(samples))


def table():
    for case, settings in CASES.items():
        each = [scores(name, **settings) for name in SURVEYS]
        mse, coverage, width = pd.concat(each).mean()
        both = " and ".join(f"{own['MSE'].mean():.1f}" for own in each)
        print(
            f"{case:25} MSE {mse:.2f} ({both}), covers {coverage:.1%}, width {width:.1f}",
            flush=True,
        )


def constants():
    for constant, values in CHOICES.items():
        default, errors = getattr(ASSUMED, constant), {}
        together = constant in ("factor_breadth", "unshared_power")
        for value in sorted([default, *values]):
            object.__setattr__(ASSUMED, constant, value)
            errors[value] = [scores(n, together=together, samples=2)["MSE"].mean() for n in SURVEYS]
        object.__setattr__(ASSUMED, constant, default)
        errors = pd.DataFrame(errors, SURVEYS)
        chosen = errors.idxmin(axis=1).to_numpy()[::-1]
        errors["chosen on the other"] = [errors.loc[k] for k in zip(SURVEYS, chosen, strict=True)]
        print(f"\n{constant}, by default {default}\n{errors.round(2)}", flush=True)


constants() if sys.argv[1:] == ["constants"] else table()
