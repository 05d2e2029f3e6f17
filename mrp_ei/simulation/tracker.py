"""A simulated tracking poll, whose groups, regions and areas each drift their own way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from poststrat.arrays import Floats
from poststrat.cells import cross

FORMULA = "vote ~ sex + wealth + (1|age) + (1|region) + (1|area)"
# Logits: how far the levels of each differ, and how far each moves from one wave to the next.
SPREADS = {"sex": 0.15, "age": 0.3, "region": 0.2, "area": 0.15}
STEPS = {"nation": 0.04, "sex": 0.01, "age": 0.03, "region": 0.025, "area": 0.02}


@dataclass(frozen=True, eq=False)
class Tracker:
    """`truth` has the people in every cell, by `date` and `option`."""

    survey: pd.DataFrame
    frame: pd.DataFrame
    areas: pd.DataFrame
    truth: pd.DataFrame


def tracker(
    waves: int = 20, respondents: int = 1000, areas: int = 50, options: int = 2, seed: int = 0
) -> Tracker:
    """Weekly `waves`, each of so many `respondents`."""
    rng, names = np.random.default_rng(seed), [f"Area {i + 1}" for i in range(areas)]
    places = pd.DataFrame({"area": names, "wealth": rng.normal(size=areas)})
    places["region"] = [f"Region {i % 5 + 1}" for i in range(areas)]
    ages = pd.DataFrame({"age": ["18-29", "30-44", "45-64", "65+"]})
    cells = cross(cross(places, pd.DataFrame({"sex": ["Female", "Male"]})), ages)
    people = rng.lognormal(8, 0.5, areas).repeat(8) * rng.uniform(0.7, 1.3, len(cells))

    logits: Floats = cells["wealth"].to_numpy()[:, None] * rng.normal(0, 0.2, (1, 1, options))
    for name, step in STEPS.items():
        level = pd.factorize(cells[name])[0] if name in cells else np.zeros(len(cells), int)
        moves = rng.normal(0, step, (waves, level.max() + 1, options))
        moves[0] = rng.normal(0, SPREADS.get(name, 0.1), moves.shape[1:])
        logits = logits + moves.cumsum(axis=0)[:, level]

    dates = pd.date_range("2024-01-01", periods=waves, freq="7D").strftime("%Y-%m-%d")
    answers = pd.DataFrame({"option": [chr(ord("A") + i) for i in range(options)]})
    truth = cross(cross(pd.DataFrame({"date": dates}), cells), answers)
    truth["count"] = (people[:, None] * softmax(logits, axis=2)).ravel()
    asked = truth.groupby("date").sample(
        respondents, replace=True, weights=truth["count"], random_state=rng
    )
    survey = asked[["date", "area", "sex", "age"]].assign(vote=asked["option"])
    frame = cells[["area", "sex", "age"]].assign(count=people)
    return Tracker(survey.reset_index(drop=True), frame, places, truth)
