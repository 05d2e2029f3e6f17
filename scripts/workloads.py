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


def squares(folder, names, name="shapes", shift=0.0, label="area"):
    """A grid of areas, each a hundredth of a degree wide."""
    width, features = math.isqrt(len(names) - 1) + 1, []
    for i, area in enumerate(names):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) + divmod(i, width)
        shape = {"type": "Polygon", "coordinates": [((corners + shift) / 100).tolist()]}
        features.append({"type": "Feature", "properties": {label: area}, "geometry": shape})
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
    """32 types of person. `extras` are keys of `more`, and `settings` may replace the formula."""
    rng, names = np.random.default_rng(0), [f"a{i}" for i in range(areas)]
    levels = {"area": names, "sex": list("fm"), "age": list("abcd"), "education": list("wxyz")}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["count"], parties = rng.poisson(50, len(frame)) + 1, [f"p{i}" for i in range(options)]
    past, row = rng.normal(0, 0.5, (areas, options)), rng.choice(len(frame), respondents)
    logits = past[row // 32] + rng.normal(0, 0.3, (4, options))[row // 4 % 4]
    survey = frame.iloc[row, :-1].copy()
    for name in ("vote", "q1", "q2"):
        survey[name] = np.take(parties, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    if "tallies" in extras:
        survey = survey.assign(yes=rng.binomial(5, softmax(logits, axis=1)[:, 0]), asked=5)
    results = long("area", names, parties, (1000 * softmax(past, axis=1)).round() + 1)
    national = results.groupby("option", as_index=False)["votes"].sum()
    *files, results_file, national_file = written(
        folder, s=survey, f=frame, past=results, national=national
    )

    def uncertain():
        region = pd.DataFrame({"area": names, "region": [f"r{i % 10}" for i in range(areas)]})
        regions = results.merge(region).groupby(["region", "option"], as_index=False)["votes"].sum()
        regions["share"] = regions.pop("votes") / (100 * areas)
        own, regions = written(folder, areas=region, regions=regions.assign(sd=0.02))
        return {"areas": own, "calibrate": [national_file, regions], "chamber": areas + 10}

    def predictors():
        values = pd.DataFrame(rng.normal(size=(areas, 501))).add_prefix("x")
        return {"areas": written(folder, areas=values.assign(area=names))[0]}

    more = {
        "past": lambda: {"past_results": results_file},
        "calibrate": lambda: {"calibrate": national_file},
        "uncertain": uncertain,
        "predictors": predictors,
        "spatial": lambda: {"spatial": squares(folder, names)},
        "questions": lambda: {"formula": [PLAIN.replace("vote", q) for q in ("vote", "q1", "q2")]},
        "tallies": lambda: {"formula": PLAIN.replace("vote", "cbind(yes, asked - yes)")},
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


def two_sides(options, units, columns=None):
    """The votes before and after, and the true table."""
    rng, columns = np.random.default_rng(0), columns or options
    before = rng.multinomial(2000, rng.dirichlet(5 * options * rng.dirichlet([5] * options), units))
    rates = 0.7 * np.eye(options, columns) + 0.3 * rng.dirichlet(np.ones(columns), options)
    moves = rng.multinomial(before, rates / rates.sum(axis=1, keepdims=True))
    sides = {"from": before, "to": moves.sum(axis=1)}
    names = [f"p{i}" for i in range(max(options, columns))]
    sides = {n: long("unit", range(units), names[: t.shape[1]], t) for n, t in sides.items()}
    truth = long("from", names[:options], names[:columns], moves.sum(axis=0))
    return sides, truth.rename(columns={"option": "to", "votes": "count"})


def elections(folder, options, units=300, columns=None, **settings):
    sides = two_sides(options, units, columns)[0]
    if "place" in settings:
        sides = {n: t.assign(place=t["unit"] // 3) for n, t in sides.items()}
    if "where" in settings:
        sides = {n: pd.concat(t.assign(office=o) for o in "xyz") for n, t in sides.items()}
    if "turnout" in settings:
        sides = {n: t.assign(electorate=3000 + t["unit"] % 7 * 200) for n, t in sides.items()}
    if "seats" in settings:
        sides["to"]["votes"] *= settings["seats"]
    return "transfers", written(folder, **sides), settings


def changed_stations(folder, units, how):
    """A tenth of the stations are `renamed`, renamed with a `lookup`, or `postal`; or all have
    new `shapes`; or the tables are `zipped`.
    """
    sides, settings = two_sides(6, units)[0], {}
    old = np.array([f"s{i}" for i in range(units)], object)
    new = old.copy()
    if how in ("renamed", "lookup"):
        new[::10] = [f"new {i}" for i in range(len(new[::10]))]
    if how == "lookup":
        settings["lookup"] = written(folder, lookup=pd.DataFrame({"from": old, "to": new}))[0]
    if how == "postal":
        old[::10] = new[::10] = "Absentee " + old[::10]
        settings["postal"] = "allocate"
    if how == "shapes":
        settings["from_boundaries"] = squares(folder, old, "old", label="unit")
        settings["to_boundaries"] = squares(folder, new, "new", 0.02, label="unit")
    for (side, rows), names in zip(sides.items(), (old, new), strict=True):
        sides[side] = rows.assign(
            town="t" + (rows["unit"] // 30).astype(str), unit=names[rows["unit"]]
        )
    files = written(folder, **sides)
    if how == "zipped":
        files = [file.with_suffix(".csv.zip") for file in files]
        for file, rows in zip(files, sides.values(), strict=True):
            rows.to_csv(file, index=False, sep=";", encoding="utf-16")
    return "transfers", files, settings


def cases(folder, verb, count, units=300):
    """A folder of folders, each with two sides and their true table."""
    sides, truth = two_sides(6, units)
    for own in (folder / "cases" / f"case {i}" for i in range(count)):
        own.mkdir(parents=True, exist_ok=True)
        files = written(own, **sides, truth=truth)
    return verb, [folder / "cases"] if verb == "validate" else files[:2], {}


def grouped_poll(folder, units=3000, levels=400, size=100, options=3, **settings):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(units), size)
    old = rng.random(len(unit)) < rng.beta(2, 2, units)[unit]
    group = (rng.integers(levels, size=units)[unit] + rng.geometric(0.3, len(unit))) % levels
    logits = old[:, None] * np.linspace(0.8, -0.8, options)
    logits += rng.normal(0, 0.5, (levels, options))[group]
    votes, names = np.zeros((units, options), int), [f"p{i}" for i in range(options)]
    np.add.at(votes, (unit, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)), 1)
    voters = pd.DataFrame({"unit": unit, "old": np.where(old, "y", "n"), "job": group})
    voters["job"] = "j" + voters["job"].astype(str)
    files = written(folder, voters=voters, results=long("unit", range(units), names, votes))
    return "exit-poll", files, {"formula": "~ old + (1|job)"} | settings


def others_scored(folder, size):
    _, files, own = grouped_poll(folder, 300, 10, size)
    mrp_ei.exit_poll(own["formula"], *files).save(folder / "poll")
    return "predict", [folder / "poll", files[0]], {}


def margins_alone(folder, areas, *sizes):
    rows = [
        (f"a{area}", f"v{variable}", f"c{category}", 1e5 / size)
        for area in range(areas)
        for variable, size in enumerate(sizes)
        for category in range(size)
    ]
    margins = pd.DataFrame(rows, columns=["area", "variable", "category", "count"])
    return "frame", written(folder, margins=margins), {}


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


def polarised(folder, units, *extras, contests=3, groups=3):
    """`extras` are `plan`, `seats`, `margins` of error, and `probabilities` for each voter."""
    rng, settings = np.random.default_rng(0), {}
    names = ["white", "black", "hispanic", *(f"group {i}" for i in range(3, groups))]
    mix = rng.dirichlet(np.resize([1, 0.7, 0.4], groups), units)
    people = rng.multinomial(1500, mix)
    rates = np.resize([[0.4, 0.1, 0.5], [0.05, 0.4, 0.55], [0.1, 0.2, 0.7]], (groups, 3))
    tables = {"groups": long("unit", range(units), names, people)}
    for contest in range(contests):
        votes = rng.multinomial(people, rates).sum(axis=1)[:, :2]
        if "seats" in extras:
            votes, settings = np.repeat(votes, 2, axis=1), {"seats": 2, "ballots": "full"}
            votes = rng.binomial(votes, rng.beta(3, 1, votes.shape))
        candidates = [f"{letter}{contest}" for letter in "ABCD"[: votes.shape[1]]]
        tables[f"c{contest}"] = long("unit", range(units), candidates, votes)
    if "margins" in extras:
        tables["groups"]["moe"] = 5 + 3 * np.sqrt(tables["groups"]["votes"]).round()
    if "probabilities" in extras:
        unit = np.repeat(np.arange(units), 1500)
        race = np.eye(groups)[np.repeat(np.tile(np.arange(groups), units), people.ravel())]
        chances = (mix[unit] + 1e-3) * np.exp(4 * race + 2 * rng.normal(size=race.shape))
        chances = (chances / chances.sum(axis=1, keepdims=True)).round(4)
        tables["groups"] = pd.DataFrame(chances, columns=["pred.whi", "pred.bla", "pred.his"])
        tables["groups"]["unit"] = unit
    if "plan" in extras:
        plan = pd.DataFrame({"unit": range(units), "district": np.arange(units) // 20})
        settings["plans"] = written(folder, plan=plan)
    return "voting-rights", written(folder, **tables), settings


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
    "`estimate`, no past results": case(small_areas, 7000),
    "`estimate`, no past results, `--spatial`": case(small_areas, 7000, "spatial"),
    "`estimate`, 632 seats × 3,072 cells": britain,
    "`transfers`, 20 options a side": case(elections, 20),
    "`transfers`, 60 options a side": case(elections, 60),
    "`exit-poll`, 3,000 units, 400 levels": grouped_poll,
    "`multinomial-dirichlet`, Epsom": case(one_district, "multinomial-dirichlet"),
    "`king`, North Carolina": case(real_transfers, "north_carolina", method="king"),
}


def of_areas(*extras, **settings):
    return lambda n: case(small_areas, 650 * n, *extras, respondents=6000 * n, **settings)


def of_units(**settings):
    return lambda n: case(elections, 6, 900 * n, **settings)


# Each takes a multiple of its usual size.
GROWING = {
    "`estimate`: 3,500 areas": lambda n: case(small_areas, 3500 * n, "past"),
    "`estimate`: 30,000 respondents": lambda n: case(small_areas, 650, respondents=30_000 * n),
    "`transfers`: 9,000 units": lambda n: case(elections, 6, 9000 * n),
    "`exit-poll`: 3,000 units": lambda n: case(grouped_poll, 3000 * n, 20),
    "`exit-poll`: 600,000 voters": lambda n: case(grouped_poll, 3000, 20, 200 * n),
    **{
        f"`transfers --kind {kind}`, 900 units": of_units(kind=kind)
        for kind in ("run-off", "final-round", "second-choice", "same-ballot", "groups")
    },
    "`transfers --place`": of_units(place="place"),
    "`transfers --where --recode`": of_units(where=["office=x"], recode=["option:p5=p4"]),
    "`transfers --turnout`": of_units(turnout=True),
    "`transfers --seats`": of_units(seats=2),
    **{
        f"`transfers`, stations: {how}": lambda n, how=how: case(changed_stations, 900 * n, how)
        for how in ("renamed", "lookup", "shapes", "postal", "zipped")
    },
    "`init`, 900 units": lambda n: case(cases, "init", 1, 900 * n),
    "`validate`, 4 cases": lambda n: case(cases, "validate", 4 * n),
    "`estimate --calibrate`, 650 areas": of_areas("past", "calibrate"),
    "`estimate`, uncertain regional results, `--chamber`": of_areas("past", "uncertain"),
    "`estimate`, `q['a','b']`": of_areas(formula=PLAIN.replace("vote", "vote['p0','p1']")),
    "`estimate`, `cbind()`": of_areas("tallies"),
    "`estimate`, three questions": of_areas("questions", options=3),
    "`estimate --track`, 20 waves of 1,000": lambda n: case(tracking, 1000 * n),
    "`scenario`, 650 areas": lambda n: case(saved, "scenario", 650 * n, swing={"p0": -0.03}),
    "`report`, 650 areas": lambda n: case(saved, "report", 650 * n),
    "`voting-rights`, 200 units, 3 contests": lambda n: case(polarised, 200 * n),
    "`voting-rights`: 3 contests": lambda n: case(polarised, 200, contests=3 * n),
    **{
        f"`voting-rights`, {extra}": lambda n, extra=extra: case(polarised, 200 * n, extra)
        for extra in ("plan", "seats", "margins", "probabilities")
    },
    "`predict`, 90,000 people": lambda n: case(others_scored, 300 * n),
    "`move`, 650 areas": lambda n: case(redrawn, "move", 650 * n),
    "`assign`, 650 areas": lambda n: case(redrawn, "assign", 650 * n),
}


def of_predictors(terms, **settings):
    formula = f"vote ~ {' + '.join(terms)}"
    return case(small_areas, 1000, "predictors", formula=formula, **settings)


# Each is at its limit, and with 1 just past it.
LIMITS = {
    "250 million cells in a frame": lambda n: case(margins_alone, 1000 + n, 50, 50, 10, 10),
    "40 options in a survey": lambda n: case(small_areas, 100, options=40 + n),
    "40 options in an exit poll": lambda n: case(grouped_poll, 300, 5, 1000, 40 + n),
    "500 columns for each voter": lambda n: case(grouped_poll, 3000, 499 + n),
    "150 million in an exit poll's Jacobian": lambda n: case(
        grouped_poll, 30_000 + 5000 * n, 490, 20
    ),
    "50 million in an exit poll by NUTS": lambda n: case(
        grouped_poll, 1000, 98, 495 + 10 * n, engine="nuts"
    ),
    "6,000 coefficients": lambda n: of_predictors([f"x{i}" for i in range(299 + n)], options=21),
    "250 million in a curvature": lambda n: case(
        small_areas, 14_900 + 100 * n, options=40, draws=100
    ),
    "500 terms": lambda n: of_predictors([f"x{i}" for i in range(500 + n)], options=2),
    "50 degrees": lambda n: of_predictors([f"bs(x0, df={50 + n})"]),
    "500 million draws of areas": lambda n: case(small_areas, 9900 + 200 * n, "past", draws=10_000),
    "500 million draws of tables": lambda n: case(
        elections, 158 + n, 400, draws=20_000, method="goodman"
    ),
    "20,000 draws": lambda n: case(small_areas, 650, draws=20_000 + n),
    "250 options on one side": lambda n: case(elections, 250 + n, columns=4),
    "20,000 cells in a table": lambda n: case(elections, 141 + n),
    "25,000 cells in a sampler": lambda n: case(
        elections, 5, 1000 + n, method="multinomial-dirichlet"
    ),
    "20 groups": lambda n: case(polarised, 500, groups=20 + n),
}
