"""Small simulated inputs with known answers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

EXAMPLE = Path(__file__).parents[1] / "data" / "example"
LOYAL = np.array([[0.8, 0.12, 0.08], [0.1, 0.75, 0.15], [0.25, 0.15, 0.6]])


def election(
    seed=0, districts=3, units=40, size=300, chances=LOYAL, mixing=3.0, noise=0.0, to=None
):
    """Wide FROM and TO tables, and every unit's true table."""
    rng = np.random.default_rng(seed)
    rows = list("ABCDEFGH"[: len(chances)])
    to = to or list("ABCDEFGH"[: chances.shape[1]])
    cells = []
    for district in range(districts):
        for unit in range(units):
            x = rng.multinomial(size, rng.dirichlet(np.full(len(rows), mixing)))
            local = softmax(np.log(chances + 1e-300) + noise * rng.normal(size=len(to)), axis=1)
            table = rng.multinomial(x, local)
            cells += [
                (f"D{district}", unit, row, column.format(district), table[r, c])
                for r, row in enumerate(rows)
                for c, column in enumerate(to)
            ]
    truth = pd.DataFrame(cells, columns=["district", "unit", "from", "to", "count"])
    before, after = (
        truth.pivot_table("count", ["district", "unit"], side, "sum").reset_index()
        for side in ("from", "to")
    )
    return before.rename_axis(columns=None), after.rename_axis(columns=None), truth


def by_district(truth):
    return truth.groupby(["district", "from", "to"], as_index=False)["count"].sum()


def long(wide):
    return wide.melt(["district", "unit"], var_name="option", value_name="votes").dropna()


def poll(seed=0, areas=30, respondents=2000, options=3, unsampled=0):
    """A survey, a frame, area predictors and true shares, from the model that MRP assumes."""
    rng = np.random.default_rng(seed)
    names, ages = [f"a{i}" for i in range(areas)], ["young", "middle", "old", "oldest"]
    frame = pd.MultiIndex.from_product([names, ages, ["f", "m"]], names=["area", "age", "sex"])
    codes, frame = frame.codes, frame.to_frame(index=False)
    frame["count"] = rng.integers(50, 500, len(frame))
    wealth = rng.normal(size=areas)
    logits = (
        rng.normal(0, 0.3, (areas, options))[codes[0]] + rng.normal(0, 0.4, (4, options))[codes[1]]
    )
    logits += np.outer(codes[2], rng.normal(0, 0.4, options))
    logits += np.outer(wealth[codes[0]], rng.normal(0, 0.3, options))
    chances = softmax(logits, axis=1)
    asked = rng.choice(np.flatnonzero(~frame["area"].isin(names[:unsampled])), respondents)
    survey = frame.iloc[asked].drop(columns="count").reset_index(drop=True)
    survey["vote"] = np.array(list("wxyz"))[rng.multinomial(1, chances[asked]).argmax(axis=1)]
    votes = pd.DataFrame(chances * frame[["count"]].to_numpy(), columns=list("wxyz"[:options]))
    truth = votes.groupby(frame["area"]).sum().reset_index()
    truth = truth.melt("area", var_name="option", value_name="votes")
    region = np.where(np.arange(areas) % 2, "north", "south")
    return (
        survey,
        frame,
        pd.DataFrame(
            {"area": names, "wealth": wealth[np.argsort(np.argsort(names))], "region": region}
        ),
        truth,
    )


def two_elections(seed=0, areas=24, respondents=4000, keen=0.0):
    """People with a past and a present vote. Those who vote `w` are `keen` to answer surveys.

    Returns a survey, a frame, past results, present results, and everyone.
    """
    rng = np.random.default_rng(seed)
    area, options = np.repeat(np.arange(areas), 3000), np.array(list("wxy"))
    age = rng.binomial(2, rng.uniform(0.3, 0.7, areas)[area])
    leaning = rng.normal(0, 0.6, (areas, 3))[area] + np.outer(age, [0.4, 0, -0.4])
    past = (leaning + rng.gumbel(size=leaning.shape)).argmax(axis=1)
    logits = 3.5 * np.eye(3)[past] + 0.6 * leaning + [0, 0.5, 0]
    vote = (logits + rng.gumbel(size=leaning.shape)).argmax(axis=1)
    people = pd.DataFrame(
        {
            "area": [f"a{i:02d}" for i in area],
            "age": np.array(["18-29", "30-59", "60+"])[age],
            "past": options[past],
            "vote": options[vote],
            "opinion": np.where(rng.random(len(area)) < 0.2 + 0.6 * (vote == 0), "yes", "no"),
        }
    )
    survey = people.sample(respondents, weights=np.exp(keen * (vote == 0)), random_state=seed)
    frame = people.value_counts(["area", "age"]).reset_index()
    before, after = (
        people.value_counts(["area", c]).reset_index().set_axis(["area", "option", "votes"], axis=1)
        for c in ("past", "vote")
    )
    return survey, frame, before, after, people
