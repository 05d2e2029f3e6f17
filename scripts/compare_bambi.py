"""Fit and poststratify us_2018 with mrp-ei and with bambi, side by side. About five minutes.

bambi gets every advantage: respondents collapsed to binomial cells, nutpie, two chains, and
predictions a few states at a time.
"""

import tempfile

import bambi
import numpy as np
import pandas as pd
from common import FORMULAS, command, data, read, timed

import mrp_ei

NAME, FACTORS = "us_2018", ["area", "eth", "sex", "age", "educ"]
survey, frame, areas = (read(NAME, table) for table in ("survey", "frame", "areas"))


def ours():
    return mrp_ei.estimate(FORMULAS[NAME], survey, frame, areas=areas).summary()


def theirs():
    cells = survey.groupby(FACTORS, as_index=False).agg(
        yes=("abortion", "sum"), n=("abortion", "size")
    )
    text = dict.fromkeys([*FACTORS, "region"], object)
    formula = FORMULAS[NAME].replace("abortion", "p(yes, n)")
    sd = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=1))
    priors = {"group_specific": sd}
    model = bambi.Model(formula, cells.merge(areas).astype(text), family="binomial", priors=priors)
    trace = model.fit(inference_method="nutpie", chains=2, random_seed=1, progressbar=False)
    people, shares = frame.merge(areas).astype(text).assign(n=1), {}
    for names in np.array_split(people["area"].unique(), 10):
        part = people[people["area"].isin(names)]
        predicted = model.predict(trace, data=part, inplace=False)
        group = "posterior" if "p" in predicted.posterior else "predictions"
        chances = predicted[group]["p"].values.reshape(-1, len(part))
        for area, rows in part.groupby("area").indices.items():
            shares[area] = np.average(chances[:, rows], axis=1, weights=part["count"].iloc[rows])
    return pd.DataFrame(shares)


with tempfile.TemporaryDirectory() as out:
    call = ["estimate", data(NAME, "survey"), data(NAME, "frame"), "--formula", FORMULAS[NAME]]
    runs = [command(*call, "--areas", data(NAME, "areas"), "--out", out) for _ in range(3)]
print("Whole command: {:.2f} s, {:.0f} MB".format(*min(runs)))
ours()
fast, our_seconds, our_cpu = timed(ours, repeats=5)
exact, seconds, cpu = timed(theirs)
fast = fast.query("option == '1'").set_index("area")
apart = (fast["share"] - exact.mean()).abs() / exact.std()
print(
    f"mrp-ei {our_seconds:.2f} s ({our_cpu:.2f} CPU); "
    f"bambi {bambi.__version__} {seconds:.0f} s ({cpu:.0f} CPU)"
)
print(
    f"{seconds / our_seconds:.0f} times faster; "
    f"means {apart.mean():.2f} sd apart, {apart.max():.2f} at worst"
)
