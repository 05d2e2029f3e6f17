"""Small simulated results to plot and report, with labels that are easy to mishandle."""

from functools import cache

import geopandas
import numpy as np
import pandas as pd
import shapely
import simulated

import mrp_ei

SCRIPT, DOLLARS, MAORI = "<script>window.ran=1</script>", "$5 & up, $9", "Māori"
ODD = [SCRIPT, DOLLARS, MAORI]
FORMULA = "vote ~ sex + (1|age) + (1|area)"
AREAS = [*ODD, "_東京 <!--", *(f"a{i}" for i in range(4, 16))]


@cache
def poll():
    survey, frame, _, truth = simulated.poll(areas=len(AREAS), respondents=1200)
    names = {f"a{i}": name for i, name in enumerate(AREAS)} | dict(zip("wxy", ODD, strict=True))
    return [table.replace(names | {"old": "<b>old</b>"}) for table in (survey, frame, truth)]


@cache
def opinion():
    return mrp_ei.estimate(FORMULA, *poll()[:2], by=["age"], draws=200)


@cache
def average():
    survey, frame, _ = poll()
    rating = 40 + 10 * (survey["sex"] == "f") + np.random.default_rng(0).normal(0, 9, len(survey))
    return mrp_ei.estimate(
        FORMULA, survey.assign(vote=rating), frame, family="continuous", draws=200
    )


@cache
def election(groups=False, seed=0):
    """Between parties, or from groups of people to parties."""
    tables = simulated.election(seed, units=25, mixing=1.0, to=ODD)
    names = {} if groups else dict(zip("ABC", ODD, strict=True))
    places = {f"D{i}": name for i, name in enumerate(ODD)}
    return [table.rename(columns=names).replace(names | places) for table in tables]


@cache
def flows(method="auto", groups=False, seed=0):
    return mrp_ei.transfers(*election(groups, seed)[:2], method=method, draws=200)


@cache
def exit_poll():
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(40), 50)
    young = rng.random(len(unit)) < rng.random(40)[unit]
    voters = pd.DataFrame({"district": np.array(ODD)[unit % 3], "unit": unit})
    voters["age"] = np.where(young, DOLLARS, "_old")
    choice = (np.outer(young, [1.5, 0, -1]) + rng.gumbel(size=(len(unit), 3))).argmax(axis=1)
    votes = voters.assign(option=np.array(ODD)[choice]).groupby(["district", "unit", "option"])
    results = votes.size().unstack(fill_value=0).reset_index().rename_axis(columns=None)
    return mrp_ei.exit_poll("~ C(age)", voters, results, draws=200)


def squares(areas=AREAS):
    boxes = [shapely.box(i % 4, i // 4, i % 4 + 1, i // 4 + 1) for i in range(len(areas))]
    return geopandas.GeoDataFrame({"area": areas}, geometry=boxes)
