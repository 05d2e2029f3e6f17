"""A simulated census whose true table is known, and the margins that it would publish."""

import numpy as np
import pandas as pd

LEVELS = {
    "area": ["a1", "a2", "a3", "a4"],
    "age": ["18-24", "25-44", "45-64", "65+"],
    "sex": ["f", "m"],
    "educ": ["high", "low", "mid"],
}
VARIABLES = ["age", "sex", "educ"]
SHAPE = tuple(map(len, LEVELS.values()))
AREAS = pd.DataFrame({"area": LEVELS["area"], "region": ["north", "north", "south", "south"]})


def census(seed=0):
    """The true frame as a long table with regions, and an unrelated seed."""
    rng = np.random.default_rng(seed)
    truth = pd.MultiIndex.from_product(LEVELS.values(), names=LEVELS).to_frame(index=False)
    truth = truth.merge(AREAS).assign(count=1000 * rng.lognormal(size=len(truth)))
    types = truth[VARIABLES].drop_duplicates()
    return truth, types.assign(count=rng.lognormal(size=len(types)))


def table(rows, *columns):
    rows = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
    rows = rows.astype(dict.fromkeys(columns, str))
    return rows.groupby(list(columns), as_index=False)["count"].sum()


def array(frame):
    """Counts (area, age, sex, educ), with zeros for the cells that a frame lacks."""
    index = pd.MultiIndex.from_product(LEVELS.values())
    counts = table(frame, *LEVELS).set_index(list(LEVELS))["count"]
    return counts.reindex(index, fill_value=0).to_numpy().reshape(SHAPE)


def assert_meets(frame, *margins):
    for margin in margins:
        found = table(frame, *margin.columns.drop("count"))
        np.testing.assert_allclose(found["count"], margin["count"], atol=1e-3)
