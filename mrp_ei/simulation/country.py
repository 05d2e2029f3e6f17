"""A simulated country, built voter by voter, whose answers are known.

Voters have an outlook that no table records, and precincts have local quirks, so neither model
is exactly true of it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mrp_ei.runtime import stream
from poststrat.arrays import Floats, Ints

OPTIONS = ["Anchor", "Beacon", "Clover", "Delta", "Did not vote"]
TRAITS = {
    "age": ["18-29", "30-44", "45-64", "65+"],
    "sex": ["Female", "Male"],
    "education": ["School", "College", "Degree"],
}
REGIONS = ["South", "Midlands", "North"]
COLUMNS_OF_AREAS = 6
# Each option's appeal at the two elections, and to each step of outlook, age and education.
APPEAL = np.array([[0.9, 0.8, -0.6, -0.3, 0.5], [0.5, 0.9, -0.1, -0.6, 0.3]])
BY_OUTLOOK = np.array([0.9, -0.6, -0.9, 0.3, 0.0])
BY_AGE = np.array([0.35, 0.0, -0.35, 0.1, -0.35])
BY_EDUCATION = np.array([0.0, 0.1, 0.5, -0.3, -0.45])
HABIT = 2.2
FALSE_RECALL = 0.05
CENSUS_SAMPLE = 20_000
# The voter file covers this many seats.
SEATS_ON_FILE = 2


@dataclass(frozen=True, eq=False)
class Country:
    """Input `tables` and the `truth`, each by file name, and boundaries as GeoJSON."""

    tables: dict[str, pd.DataFrame]
    truth: dict[str, pd.DataFrame]
    boundaries: dict[str, Any]


def _pick(rng: np.random.Generator, logits: Floats) -> Ints:
    return np.asarray((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))


def simulate(seed: int, areas: int = 36, precincts: int = 30, respondents: int = 6000) -> Country:
    rng = stream(seed, "country")
    names = [f"Seat {i + 1:02d}" for i in range(areas)]
    row = np.arange(areas) // COLUMNS_OF_AREAS
    region = row * len(REGIONS) // (row.max() + 1)
    urban = rng.normal(size=areas)

    area_of = np.repeat(np.arange(areas), precincts)
    sizes = rng.lognormal(5.8, 0.6, len(area_of)).astype(int) + 20
    precinct = np.repeat(np.arange(len(area_of)), sizes)
    area = area_of[precinct]

    def by_place(of_areas: float, of_precincts: float, *shape: int) -> Floats:
        effects = of_areas * rng.normal(size=(areas, *shape))[area_of]
        return np.asarray((effects + of_precincts * rng.normal(size=effects.shape))[precinct])

    def noise() -> Floats:
        return rng.normal(size=len(area))

    age = np.digitize(noise() - 0.25 * urban[area] + by_place(0.1, 0.25), [-0.85, -0.1, 0.8])
    sex = rng.integers(2, size=len(area))
    schooling = noise() + 0.3 * urban[area] - 0.2 * age + by_place(0.15, 0.35)
    education = np.digitize(schooling, [-0.5, 0.3])
    outlook = (
        noise() + 0.2 * sex - 0.2 * urban[area] - 0.2 * (region[area] - 1) + by_place(0.25, 0.3)
    )
    leaning = np.outer(outlook, BY_OUTLOOK) + np.outer(age - 1.5, BY_AGE)
    leaning += np.outer(education - 1, BY_EDUCATION) + by_place(0.2, 0.1, len(OPTIONS))
    first = _pick(rng, APPEAL[0] + leaning)
    habit = HABIT * (first[:, None] == np.arange(len(OPTIONS)))
    second = _pick(rng, APPEAL[1] + 0.7 * leaning + habit + by_place(0.12, 0.08, len(OPTIONS)))

    coded = {"area": (area, names), "from": (first, OPTIONS), "to": (second, OPTIONS)}
    coded |= {
        name: (c, TRAITS[name]) for name, c in zip(TRAITS, (age, sex, education), strict=True)
    }
    people = pd.DataFrame(
        {k: pd.Categorical.from_codes(c, pd.Index(n)) for k, (c, n) in coded.items()}
    )
    people = people.assign(district=people["area"], unit=precinct % precincts + 1)

    def tally(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
        return rows.groupby(list(columns), observed=False).size().reset_index(name="count")

    def votes(side: str, *place: str) -> pd.DataFrame:
        return tally(people, *place, side).rename(columns={side: "option", "count": "votes"})

    # The old and the educated answer surveys far more readily.
    willing = np.exp(0.45 * age + 0.6 * education)
    asked = rng.choice(len(people), respondents, replace=False, p=willing / willing.sum())
    survey = people.iloc[asked][["area", *TRAITS, "to"]].rename(columns={"to": "vote"})
    # Some misremember, and say that they voted then as they do now.
    mistaken = stream(seed, "recall").random(respondents) < FALSE_RECALL
    survey["past_vote"] = people["from"].iloc[asked].mask(mistaken, survey["vote"])
    margins = [
        tally(people, "area", trait).rename(columns={trait: "category"}).assign(variable=trait)
        for trait in TRAITS
    ]
    past = pd.crosstab(people["area"], people["from"], normalize="index").round(4)
    described = pd.DataFrame({"area": names, "region": np.array(REGIONS)[region]})
    described = described.assign(**{f"past_{o.lower()}": past[o].to_numpy() for o in OPTIONS[:-1]})
    on_file = people[area < SEATS_ON_FILE].rename(columns={"from": "past_vote", "to": "option"})
    second_votes = votes("to", "district", "unit")
    tables = {
        "seed.csv": tally(people.iloc[rng.choice(len(people), CENSUS_SAMPLE)], *TRAITS),
        "margins.csv": pd.concat(margins)[["area", "variable", "category", "count"]],
        "survey.csv": survey,
        "areas.csv": described,
        "first_election.csv": votes("from", "district", "unit"),
        "second_election.csv": second_votes,
        "voters.csv": on_file[["district", "unit", *TRAITS, "past_vote"]],
        "precincts.csv": second_votes[second_votes["district"].isin(names[:SEATS_ON_FILE])],
    }
    truth = {
        "results.csv": votes("to", "area"),
        "table.csv": tally(people, "district", "from", "to"),
        "choices.csv": on_file[["option"]],
    }
    return Country(tables, truth, _boundaries(names))


def _boundaries(names: list[str]) -> dict[str, Any]:
    """A grid of quarter-degree squares, in the ocean."""
    features = []
    for i, name in enumerate(names):
        y, x = divmod(i, COLUMNS_OF_AREAS)
        ring = [[(x + a) / 4, (y + b) / 4] for a, b in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"area": name}, "geometry": geometry})
    return {"type": "FeatureCollection", "features": features}
