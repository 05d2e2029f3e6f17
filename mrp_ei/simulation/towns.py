"""Simulated towns of the 1850s: two censuses, three elections, and what each town was like."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from mrp_ei.runtime import stream

PARTIES = ["Anchor", "Beacon"]
CENSUSES, ELECTIONS = (1850, 1860), (1852, 1854, 1856)
NATURALISED = 0.3
# From Anchor, Beacon and not voting, to the same.
RATES = np.array([[0.78, 0.1, 0.12], [0.08, 0.8, 0.12], [0.15, 0.2, 0.65]])
# Mill towns swing to Beacon; the other covariates have no effect.
BY_MILLS = np.array([-0.2, 0.25, 0.0])


def simulate(seed: int, towns: int = 60) -> dict[str, pd.DataFrame]:
    """The tables, by file name."""
    rng = stream(seed, "towns")
    names = [f"Town {i + 1:02d}" for i in range(towns)]
    traits = pd.DataFrame(rng.normal(size=(towns, 4)), columns=["mills", "farms", "wealth", "rail"])
    native = np.round(rng.lognormal(5.8, 0.4, towns)[:, None] * [1, 1.1])
    foreign = np.round(native * rng.uniform(0, 0.2, (towns, 1)) * [1, 1.5])
    census = pd.DataFrame(
        {
            "unit": np.repeat(names, 2),
            "year": np.tile(CENSUSES, towns),
            "native": native.ravel().astype(int),
            "foreign": foreign.ravel().astype(int),
        }
    )
    people, votes = np.zeros((towns, 3), dtype=int), []
    for year in ELECTIONS:
        eligible = [int(np.interp(year, CENSUSES, row)) for row in native + NATURALISED * foreign]
        logits = np.log(RATES) + np.outer(traits["mills"], BY_MILLS)[:, None]
        rates = softmax(logits + rng.normal(0, 0.15, logits.shape), axis=2)
        people = rng.multinomial(people, rates).sum(axis=1)
        people += rng.multinomial(eligible - people.sum(axis=1), rng.dirichlet([2, 2, 1.5], towns))
        for party, counts in zip(PARTIES, people.T, strict=False):
            votes.append(
                pd.DataFrame({"unit": names, "year": year, "option": party, "votes": counts})
            )
    described = pd.concat([pd.DataFrame({"unit": names}), traits.round(2)], axis=1)
    return {"census.csv": census, "votes.csv": pd.concat(votes), "towns.csv": described}
