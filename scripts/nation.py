"""Britain's 632 seats and their real results, with simulated people of 3,072 types."""

import numpy as np
import pandas as pd
from common import read
from scipy.special import softmax

import poststrat

SIZES = {"sex": 2, "tenure": 2, "sector": 2, "married": 2, "age": 8, "educ": 6, "grade": 4}
OPTIONS = ["con", "green", "lab", "ld", "other", "pc", "snp"]
FORMULA = (
    "vote ~ sex + tenure + sector + married + house_owned + qual_none + leave_2016_est"
    " + (1|age) + (1|educ) + (1|grade) + (1|region) + (1|area)"
)


def results(year):
    rows = read("gb_2010_2019", "results").query("year == @year")
    rows["option"] = rows["option"].where(rows["option"].isin(OPTIONS), "other")
    return rows.groupby(["area", "option"], as_index=False)["votes"].sum()


def _shifted(logits, area, table):
    """Chances whose mean in each area is its result."""
    votes = table.pivot(index="area", columns="option", values="votes")[OPTIONS].fillna(0)
    shares, odds = votes.div(votes.sum(axis=1), axis=0).to_numpy(), softmax(logits, axis=1)
    for _ in range(60):
        odds *= (shares / np.maximum(pd.DataFrame(odds).groupby(area).mean().to_numpy(), 1e-30))[
            area
        ]
        odds /= odds.sum(axis=1, keepdims=True)
    return odds


def write(folder, respondents=30_000, unsampled=0.0):
    """Seed, margins, frame, survey, and the past, national and true results."""
    rng, before, after = np.random.default_rng(0), results(2017), results(2019)
    seats = after["area"].unique()
    levels = {name: [f"{name}{i}" for i in range(size)] for name, size in SIZES.items()}
    seed = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    seed["count"] = rng.lognormal(size=len(seed))
    rows = [
        (seat, name, level, count)
        for seat in seats
        for name, own in levels.items()
        for level, count in zip(
            own, rng.multinomial(70_000, rng.dirichlet([20] * len(own))), strict=True
        )
    ]
    margins = pd.DataFrame(rows, columns=["area", "variable", "category", "count"])
    frame = poststrat.rake(seed, margins)
    frame.save(folder / "frame.parquet")

    area = np.repeat(np.arange(len(seats)), 500)
    cell = np.concatenate([rng.choice(len(row), 500, p=row / row.sum()) for row in frame.counts])
    people = frame.cells.iloc[cell].reset_index(drop=True).assign(area=seats[area])
    leaning = sum(
        rng.normal(0, 0.3, (n, len(OPTIONS)))[people[v].cat.codes] for v, n in SIZES.items()
    )
    past = rng.multinomial(1, _shifted(leaning, area, before)).argmax(axis=1)
    loyalty = 3.5 * np.eye(len(OPTIONS))[past]
    vote = rng.multinomial(1, _shifted(leaning / 2 + loyalty, area, after)).argmax(axis=1)
    people = people.assign(past=np.array(OPTIONS)[past], vote=np.array(OPTIONS)[vote])
    asked = people[rng.random(len(seats))[area] >= unsampled].sample(respondents, random_state=0)
    shares = after["votes"] / after.groupby("area")["votes"].transform("sum")
    nation = shares.groupby(after["option"]).sum().rename("votes").reset_index()
    tables = {"seed": seed, "margins": margins, "survey": asked, "past": before, "truth": after}
    for name, table in (tables | {"national": nation}).items():
        table.to_csv(folder / f"{name}.csv", index=False)
