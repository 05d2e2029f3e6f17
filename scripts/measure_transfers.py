"""The default transfer estimator on split tickets, race and simulations. About two minutes."""

from itertools import product

import numpy as np
import pandas as pd
from common import NZ, SPLIT_TICKETS, data, read
from scipy.special import softmax

import mrp_ei
from mrp_ei.validation.scores import compare, covered

RACE = ["north_carolina", "southern_counties"]
MEASURES = ["error_index", "coverage", "coverage_50", "width", "interval_score"]


def study(title, names, **options):
    found = mrp_ei.validate([data(name, "from").parent for name in names], **options)
    scores = found.scores().query("by in ['overall', 'election', 'cell size']")
    print(f"\n{title}\n{scores.set_index('group')[MEASURES].round(3)}")
    print("Mean over elections:", scores.query("by == 'election'")["error_index"].mean().round(2))
    return found


def fitted(name, **options):
    parties = data(name, "parties") if name in NZ else None
    return mrp_ei.transfers(data(name, "from"), data(name, "to"), parties=parties, **options)


def by_party(name):
    """An election's true national table, with candidates under their parties."""
    truth = read(name, "truth").merge(
        read(name, "parties").rename(columns={"option": "to"}), how="left"
    )
    truth["to"] = truth["party"].fillna(truth["to"])
    return truth.groupby(["from", "to"], as_index=False)["count"].sum()


pooled = study("Pooled, merged at 3%", SPLIT_TICKETS, merge_below=[0.03])
print(pooled.coverage_model().round(3))
study("Pooled, full tables", SPLIT_TICKETS, merge_below=[0])
study(
    "Each district alone, no labels", SPLIT_TICKETS, merge_below=[0.03], pool=False, parties=False
)
study("New Zealand without party labels", NZ, merge_below=[0.03], parties=False)
study("With a simulated survey of 3,000", NZ, merge_below=[0.03], survey_size=3000)
study("Race", RACE, merge_below=[0])

print("\nNational sums by party: coverage of all cells, and of cells with 1% of the votes")
for name in NZ:
    cells = compare(fitted(name).total(), by_party(name))
    cells = cells[cells["to"].isin(cells["from"])]
    large = cells[cells["true_count"] > 0.01 * cells["true_count"].sum()]
    print(
        name, len(cells), covered(cells).mean().round(3), len(large), covered(large).mean().round(3)
    )

print("\nUnits: coverage of all cells, and of those whose true share is not 0 or 1")
for name in RACE:
    cells = compare(fitted(name), data(name, "unit_truth"))
    inner = cells[cells["true_share"].between(0, 1, inclusive="neither")]
    print(name, covered(cells).mean().round(3), covered(inner).mean().round(3))

print("\nnz_2008 with 2005's true national table as a prior")
known = by_party("nz_2005").replace({"Māori Party": "Maori Party"})
known = known.replace({"United Future New Zealand": "United Future"})
flows = fitted("nz_2008", known=known, merge_below=0.03)
print(mrp_ei.score(flows, data("nz_2008", "truth"))[MEASURES].round(3).to_dict())

print("\nInferred ties that match New Zealand's stated ones: all, and those with 3% of the votes")
for name in NZ:
    flows = mrp_ei.transfers(data(name, "from"), data(name, "to"), merge_below=0.03)
    links = flows.parties.astype(str).query("basis == 'inferred'").rename(columns={"to": "option"})
    large = links[links["option"].isin(flows.summary()["to"])]
    print(name, [f"{len(t.merge(read(name, 'parties')))} of {len(t)}" for t in (links, large)])

print("\nTurnout in michigan_2006, by age and by earlier turnout")
voters = read("michigan_2006", "voters").assign(
    primary_2006=read("michigan_2006", "truth")["option"] == "voted"
)
voters["age"] = pd.cut(voters["age"], [0, 29, 44, 64, 200])
for row in ["age", "general_2002", "primary_2002", "primary_2004"]:
    pair = voters[["unit", row, "primary_2006"]].set_axis(["unit", "from", "to"], axis=1)
    pair["to"] = pair["to"].astype(int)
    before, after = (pd.crosstab(pair["unit"], pair[side]) for side in ("from", "to"))
    truth = pair.groupby(["from", "to"]).size().reset_index(name="count")
    print(
        row, mrp_ei.score(mrp_ei.transfers(before, after), truth)[MEASURES[:2]].round(2).to_dict()
    )

print("\nSimulated with no context effect: 15 districts of 50 units, 500 voters in each")
rng = np.random.default_rng(0)
cells = pd.MultiIndex.from_product(
    [range(15), range(50), list("ABC"), list("ABC")], names=["district", "unit", "from", "to"]
)
for loyalty, noise in product((0.8, 0.95), (0.2, 0.5)):
    logits = np.log(np.where(np.eye(3), loyalty, (1 - loyalty) / 2))
    logits = logits + rng.normal(0, 0.3, (15, 1, 3, 3)) + rng.normal(0, noise, (15, 50, 3, 3))
    voters = rng.multinomial(500, rng.dirichlet([3, 3, 3], (15, 50)))
    tables = pd.Series(
        rng.multinomial(voters, softmax(logits, axis=3)).ravel(), cells, name="count"
    )
    sides = (tables.groupby(["district", "unit", s]).sum().unstack() for s in ("from", "to"))
    truth = tables.groupby(["district", "from", "to"]).sum().reset_index()
    scores = mrp_ei.score(mrp_ei.transfers(*sides), truth)
    print(f"loyalty {loyalty}, unit noise {noise}", scores[MEASURES[:2]].round(2).to_dict())
