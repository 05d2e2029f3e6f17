"""What `time_against.py` times. Each function writes its inputs to a folder, and returns a verb,
its files and its settings. Inputs that are not named after a data set are simulated.
"""

import json
import math
from pathlib import Path

import nation
import numpy as np
import pandas as pd
from common import data, read
from scipy.special import softmax

import mrp_ei
import poststrat
from mrp_ei.simulation import tracker

EXAMPLE = Path(__file__).parents[1] / "data" / "example"
PLAIN = "vote ~ sex + (1|age) + (1|education) + (1|area)"


def written(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


def squares(folder, names, name="shapes", shift=0.0):
    """A grid of areas, each a hundredth of a degree wide."""
    width, features = math.isqrt(len(names) - 1) + 1, []
    for i, area in enumerate(names):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) + divmod(i, width)
        shape = {"type": "Polygon", "coordinates": [((corners + shift) / 100).tolist()]}
        features.append({"type": "Feature", "properties": {"area": area}, "geometry": shape})
    path = folder / f"{name}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def long(place, names, options, counts):
    cells = pd.MultiIndex.from_product([names, options], names=[place, "option"])
    return pd.Series(np.ravel(counts), cells, name="votes").reset_index()


def real_transfers(folder, name, *more, **settings):
    settings |= {table: data(name, table) for table in more}
    return "transfers", [data(name, "from"), data(name, "to")], settings


def one_district(folder, method):
    sides = {side: read("nz_2005", side).query("district == 'Epsom'") for side in ("from", "to")}
    return "transfers", written(folder, **sides), {"method": method, "merge_below": 0.03}


def example_estimate(folder):
    poststrat.rake(EXAMPLE / "seed.csv", EXAMPLE / "margins.csv").save(folder / "frame.csv")
    return "estimate", [EXAMPLE / "survey.csv", folder / "frame.csv"], {"formula": PLAIN}


def example_poll(folder):
    files = [EXAMPLE / "voters.csv", EXAMPLE / "precincts.csv"]
    return "exit-poll", files, {"formula": "~ age + education + past_vote"}


def small_areas(folder, areas, *extras, options=5, respondents=30_000, **settings):
    """32 types of person. `extras` are `past`, `spatial`, `calibrate` and `questions`."""
    rng, names = np.random.default_rng(0), [f"a{i}" for i in range(areas)]
    levels = {"area": names, "sex": list("fm"), "age": list("abcd"), "education": list("wxyz")}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["count"], parties = rng.poisson(50, len(frame)) + 1, [f"p{i}" for i in range(options)]
    past, row = rng.normal(0, 0.5, (areas, options)), rng.choice(len(frame), respondents)
    logits = past[row // 32] + rng.normal(0, 0.3, (4, options))[row // 4 % 4]
    survey = frame.iloc[row, :-1].copy()
    for name in ("vote", "q1", "q2"):
        survey[name] = np.take(parties, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    results = long("area", names, parties, (1000 * softmax(past, axis=1)).round() + 1)
    national = results.groupby("option", as_index=False)["votes"].sum()
    *files, results, national = written(folder, s=survey, f=frame, past=results, national=national)
    more = {
        "past": lambda: {"past_results": results},
        "calibrate": lambda: {"calibrate": national},
        "spatial": lambda: {"spatial": squares(folder, names)},
        "questions": lambda: {"formula": [PLAIN.replace("vote", q) for q in ("vote", "q1", "q2")]},
    }
    for extra in extras:
        settings |= more[extra]()
    return "estimate", files, {"formula": PLAIN} | settings


def britain(folder):
    nation.write(folder)
    settings = {"formula": nation.FORMULA, "areas": data("gb_2010_2019", "areas")}
    settings |= {"past_results": folder / "past.csv", "past_vote": "past"}
    settings |= {"standing": folder / "truth.csv", "calibrate": folder / "national.csv"}
    return "estimate", [folder / "survey.csv", folder / "frame.parquet"], settings


def elections(folder, options, units=300, **settings):
    rng, names = np.random.default_rng(0), [f"p{i}" for i in range(options)]
    mix = rng.dirichlet(np.full(options, 5))
    before = rng.multinomial(2000, rng.dirichlet(5 * options * mix, units))
    rates = 0.7 * np.eye(options) + 0.3 * rng.dirichlet(np.ones(options), options)
    after = rng.multinomial(before, rates).sum(axis=1)
    sides = {n: long("unit", range(units), names, t) for n, t in (("a", before), ("b", after))}
    if "place" in settings:
        sides = {n: t.assign(place=t["unit"] // 3) for n, t in sides.items()}
    if "where" in settings:
        sides = {n: pd.concat(t.assign(office=o) for o in "xyz") for n, t in sides.items()}
    return "transfers", written(folder, **sides), settings


def grouped_poll(folder, units=3000, levels=400, size=100):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(units), size)
    old = rng.random(len(unit)) < rng.beta(2, 2, units)[unit]
    group = (rng.integers(levels, size=units)[unit] + rng.geometric(0.3, len(unit))) % levels
    logits = old[:, None] * [0.8, 0, -0.8] + rng.normal(0, 0.5, (levels, 3))[group]
    votes = np.zeros((units, 3), int)
    np.add.at(votes, (unit, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)), 1)
    voters = pd.DataFrame({"unit": unit, "old": np.where(old, "y", "n"), "job": group})
    voters["job"] = "j" + voters["job"].astype(str)
    files = written(folder, voters=voters, results=long("unit", range(units), list("abc"), votes))
    return "exit-poll", files, {"formula": "~ old + (1|job)"}


def tracking(folder, respondents):
    made = tracker.tracker(respondents=respondents, areas=respondents // 20)
    *files, areas = written(folder, survey=made.survey, frame=made.frame, areas=made.areas)
    settings = {"formula": tracker.FORMULA, "areas": areas, "date": "date", "track": True}
    return "estimate", files, settings


def saved(folder, verb, areas, **settings):
    """A verb that starts from a saved estimate."""
    _, files, own = small_areas(folder, areas, "past")
    mrp_ei.estimate(own.pop("formula"), *files, **own).save(folder / "saved")
    return verb, [folder / "saved"], settings


def polarised(folder, units, contests=3):
    rng = np.random.default_rng(0)
    people = rng.multinomial(1500, rng.dirichlet([1, 0.7, 0.4], units))
    tables = {"groups": long("unit", range(units), ["white", "black", "hispanic"], people)}
    for contest in range(contests):
        votes = rng.multinomial(people, [[0.4, 0.1, 0.5], [0.05, 0.4, 0.55], [0.1, 0.2, 0.7]])
        names = [f"A{contest}", f"B{contest}"]
        tables[f"c{contest}"] = long("unit", range(units), names, votes.sum(axis=1)[:, :2])
    return "voting-rights", written(folder, **tables), {}


def redrawn(folder, verb, areas):
    names = [f"a{i}" for i in range(areas)]
    old, new = squares(folder, names), squares(folder, names, "new", 0.2)
    if verb == "assign":
        return verb, [old, new], {}
    counts = written(folder, votes=long("area", names, list("abc"), np.full((areas, 3), 100)))
    return verb, counts, {"old": old, "new": new}


def case(function, *arguments, **settings):
    return lambda folder: function(folder, *arguments, **settings)


EARLIER = {
    "`transfers`, North Carolina": case(real_transfers, "north_carolina"),
    "`estimate`, example": example_estimate,
    "`exit-poll`, example": example_poll,
    "`transfers`, NZ 2005": case(real_transfers, "nz_2005", "parties"),
    "`estimate`, 7,000 areas": case(small_areas, 7000, "past"),
    "`estimate`, 35,000 areas": case(small_areas, 35_000, "past"),
    "`estimate`, 7,000 areas, `--spatial`": case(small_areas, 7000, "past", "spatial"),
    "`estimate`, 632 seats × 3,072 cells": britain,
    "`transfers`, 20 options a side": case(elections, 20),
    "`transfers`, 60 options a side": case(elections, 60),
    "`exit-poll`, 3,000 units, 400 levels": grouped_poll,
    "`multinomial-dirichlet`, Epsom": case(one_district, "multinomial-dirichlet"),
    "`king`, North Carolina": case(real_transfers, "north_carolina", method="king"),
}
# Each takes a multiple of its usual size.
GROWING = {
    "`transfers --place`, 900 units": lambda n: case(elections, 6, 900 * n, place="place"),
    "`transfers --where`, 900 units": lambda n: case(elections, 6, 900 * n, where=["office=x"]),
    "`estimate --calibrate`, 650 areas": lambda n: case(
        small_areas, 650 * n, "past", "calibrate", respondents=6000 * n
    ),
    "three questions, 650 areas": lambda n: case(
        small_areas, 650 * n, "questions", options=3, respondents=6000 * n
    ),
    "`estimate --track`, 20 waves of 1,000": lambda n: case(tracking, 1000 * n),
    "`scenario`, 650 areas": lambda n: case(saved, "scenario", 650 * n, swing={"p0": -0.03}),
    "`report`, 650 areas": lambda n: case(saved, "report", 650 * n),
    "`voting-rights`, 200 units, 3 contests": lambda n: case(polarised, 200 * n),
    "`move`, 650 areas": lambda n: case(redrawn, "move", 650 * n),
    "`assign`, 650 areas": lambda n: case(redrawn, "assign", 650 * n),
}
TOO_LARGE = {
    "35,000 areas, 20,000 draws": case(small_areas, 35_000, "past", draws=20_000),
    "a question with 60 answers": case(small_areas, 100, options=60),
    "a table of 200 options a side": case(elections, 200),
    "300 options a side": case(elections, 300),
    "a sampler on 48,000 cells": case(elections, 4, 3000, method="multinomial-dirichlet"),
    "20,000 draws of 40,000 cells": case(elections, 200, 20, draws=20_000, method="goodman"),
    "an exit poll's term of 50,000 levels": case(grouped_poll, 20_000, 50_000, 20),
}
