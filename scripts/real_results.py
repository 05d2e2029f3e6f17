"""Results on the real data, for write_reports.py."""

import numpy as np
import pandas as pd
from common import data, read

import mrp_ei
import poststrat


def shapes(name, file="boundaries.geojson"):
    return data(name, "areas").with_name(file)


def nz_2005():
    sides = data("nz_2005", "from"), data("nz_2005", "to")
    return mrp_ei.transfers(*sides, parties=data("nz_2005", "parties"))


def north_carolina():
    sides = data("north_carolina", "from"), data("north_carolina", "to")
    return mrp_ei.compare(*sides, ["auto", "goodman", "bounds"]).results


def michigan_2006():
    formula = "~ bs(age, df=4) + sex + C(household) + primary_2004 + primary_2002 + general_2002"
    tables = read("michigan_2006", "voters"), data("michigan_2006", "results")
    return mrp_ei.exit_poll(formula, *tables, by=["sex", "household", "primary_2004"])


def _opinion(name, formula, **options):
    survey, frame, areas, past = (
        data(name, t) for t in ("survey", "frame", "areas", "past_results")
    )
    return mrp_ei.estimate(formula, survey, frame, areas=areas, past_results=past, **options)


def us_2020():
    formula = "vote ~ sex + (1|eth) + (1|educ) + (1|age) + (1|region) + (1|area)"
    return _opinion("us_2020", formula, by=["sex", "age", "educ", "eth"])


def scotland_2021():
    formula = "vote ~ gender + ethnicity + (1|age) + (1|quals) + (1|area)"
    return _opinion("scotland_2021", formula, exclude=["DNV"], by=["age", "gender", "quals"])


def gb_simulated():
    """632 real seats, and 30,000 simulated respondents who lean as their seats did in 2019."""
    rng, votes = np.random.default_rng(0), read("gb_2010_2019", "results").query("year == 2019")
    shares = votes.pivot(index="area", columns="option", values="votes").fillna(0)
    shares = shares.div(shares.sum(axis=1), axis=0)
    sizes = {"sex": 2, "tenure": 2, "sector": 2, "married": 2, "age": 8, "educ": 6, "grade": 4}
    levels = {name: [f"{name} {i + 1}" for i in range(size)] for name, size in sizes.items()}
    cells = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    people = 15 * rng.lognormal(size=(len(shares), len(cells)))
    frame = poststrat.Frame(
        poststrat.labels.encode_columns(shares.index.to_frame(index=False)),
        poststrat.labels.encode_columns(cells),
        people,
    )
    survey = cells.sample(30_000, replace=True, random_state=0)
    survey["area"] = rng.choice(shares.index, len(survey))
    logits = np.log(shares.loc[survey["area"]].to_numpy() + 1e-4)
    for name in ("sex", "age", "educ"):
        codes, names = pd.factorize(survey[name])
        logits += rng.normal(0, 0.2, (len(names), logits.shape[1]))[codes]
    survey["vote"] = shares.columns[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    formula = "vote ~ sex + house_owned + qual_none + (1|age) + (1|educ) + (1|region) + (1|area)"
    areas = data("gb_2010_2019", "areas")
    return mrp_ei.estimate(
        formula, survey, frame, areas=areas, exclude=["did_not_vote"], by=["sex", "age", "educ"]
    )
