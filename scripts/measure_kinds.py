"""The default transfer estimator on every kind of question, and its stability. Five minutes."""

import numpy as np
import pandas as pd
from common import data, read
from transfer_cases import one_district

import mrp_ei

FINALISTS = {"pl_2025_rounds": ["Nawrocki", "Trzaskowski"], "fr_2022_rounds": ["Le Pen", "Macron"]}

for collection, kinds in (("tables", True), ("tables", False), ("flows", False)):
    found = mrp_ei.validate(data(collection, "index").parent, merge_below=[0], kinds=kinds)
    print(f"\n{collection}, kinds {'given' if kinds else 'inferred'}")
    print(found.families().round(3), found.cases().round(3), sep="\n")

print(
    "\nFinalists' returning voters who cross over: the worst share and upper limit of any district"
)
for case, finalists in FINALISTS.items():
    given = [read(f"flows/{case}", table) for table in ("from", "to", "electorate")]
    for tables in [given, *([list(map(one_district, given))] if "district" in given[0] else [])]:
        for electorate in (None, tables[2]):
            cells = mrp_ei.transfers(*tables[:2], electorate=electorate).among(finalists).summary()
            crossed = cells[cells["from"].isin(finalists) & (cells["from"] != cells["to"])]
            worst = crossed[["share", "upper"]].max().round(3).tolist()
            print(case, cells["district"].nunique(), "district(s)", electorate is not None, worst)


def changes(before, after, rng):
    """The two tables, after each kind of small change."""
    keys = [key for key in ("district", "unit") if key in before]
    first, second = (table.groupby(keys).ngroup() for table in (before, after))
    units = first.max() + 1
    chosen = second.isin(rng.choice(units, max(round(units / 100), 1), replace=False))

    def scaled(table, factors):
        return table.assign(votes=(table["votes"] * factors).round())

    yield "all scaled by 1%", scaled(before, rng.normal(1, 0.01, units)[first]), after
    yield "a fifth lost", before, scaled(after, np.where(chosen, 0.8, 1))
    yield (
        "miscounted",
        before,
        scaled(after, np.where(chosen, rng.uniform(0.7, 1.3, len(after)), 1)),
    )


print("\nLargest move in points, in rows with 5% of voters: the worst of five trials")
moves = []
for collection in ("tables", "flows"):
    for case in read(collection, "index")["case"]:
        given = [read(f"{collection}/{case}", table) for table in ("from", "to")]
        flows = mrp_ei.transfers(*given, draws=100)
        sizes = flows.matrix(value="count").sum(axis=1).drop("Entered", errors="ignore")
        large = sizes.index[sizes > 0.05 * sizes.sum()]
        for seed in range(5):
            for name, *tables in changes(*given, np.random.default_rng(seed)):
                gaps = mrp_ei.transfers(*tables, draws=100).matrix() - flows.matrix()
                moves.append(
                    (flows.facts.units, case, name, 100 * gaps.loc[large].abs().max().max())
                )
moves = pd.DataFrame(moves, columns=["units", "case", "change", "move"])
print(moves.pivot_table("move", ["units", "case"], "change", "max").round(1))
