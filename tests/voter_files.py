"""A simulated voter file, written without the package's own simulator."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from mrp_ei.exitpoll.planning import prepare
from mrp_ei.specs.exit_poll import ExitPollSpec

FORMULA = "~ scale(age) + race + sex"
RACES, OPTIONS = ["Black", "Latino", "White"], ["A", "B", "C"]
BY_RACE = np.array([[1.2, -1.0, -0.2], [0.2, -0.3, 0.1], [-0.5, 0.6, -0.1]])
BY_AGE = np.array([-0.3, 0.4, -0.1])


def electorate(units=80, size=100, options=3, districts=1, seed=0, unit_sd=0.15):
    """The voters, with their `option`. Race and age are sorted into units, and sex is not."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(units), size)
    race = (1.3 * rng.normal(size=(units, 3))[unit] + rng.gumbel(size=(len(unit), 3))).argmax(1)
    age = 0.6 * rng.normal(size=units)[unit] + 0.8 * rng.normal(size=len(unit))
    sex = rng.integers(2, size=len(unit))
    logits = BY_RACE[race] + np.outer(age, BY_AGE) + np.outer(sex - 0.5, [0.5, -0.5, 0])
    logits += unit_sd * rng.normal(size=(units, 3))[unit]
    chances = softmax(logits[:, :options], axis=1)
    choice = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(unit), 1))).sum(axis=1)
    voters = pd.DataFrame(
        {
            "unit": [f"P{u}" for u in unit],
            "age": np.round(50 + 12 * age),
            "race": np.array(RACES)[race],
            "sex": np.array(["F", "M"])[sex],
            "option": np.array(OPTIONS)[choice],
        }
    )
    return voters.assign(district=[f"D{u % districts}" for u in unit]) if districts > 1 else voters


def counted(voters):
    """Long results."""
    keys = [name for name in ("district", "unit", "option") if name in voters]
    return voters.groupby(keys).size().reset_index(name="votes")


def misses(poll, voters, by):
    """Each group's estimate beside its truth."""
    true = voters.astype({by: str}).groupby(by)["option"].value_counts(normalize=True)
    table = poll.summary(by).join(true.rename("true"), on=[by, "option"]).fillna({"true": 0})
    return table.assign(miss=(table["share"] - table["true"]).abs())


def prepared(formula, voters, results, **settings):
    return prepare(ExitPollSpec(formula=formula, voters=voters, results=results, **settings))
