"""The default transfer estimator on every kind of question, and its stability. Two minutes."""

import numpy as np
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

print(
    "\nLargest move in points, in rows with 5% of voters: units scaled by 1%; 1 in 100 miscounted"
)
rng = np.random.default_rng(0)
for collection in ("tables", "flows"):
    for case in read(collection, "index")["case"]:
        before, after = (read(f"{collection}/{case}", table) for table in ("from", "to"))
        keys = [key for key in ("district", "unit") if key in before]
        first, second = (table.groupby(keys).ngroup() for table in (before, after))
        factors = rng.normal(1, 0.01, first.max() + 1)
        changed = second.isin(rng.choice(len(factors), -(-len(factors) // 100), replace=False))
        miscounted = after["votes"] * np.where(changed, rng.uniform(0.7, 1.3, len(after)), 1)
        flows, *others = (
            mrp_ei.transfers(*tables, draws=100)
            for tables in (
                (before, after),
                (before.assign(votes=(before["votes"] * factors[first]).round()), after),
                (before, after.assign(votes=miscounted.round())),
            )
        )
        sizes = flows.matrix(value="count").sum(axis=1)
        large = sizes.index[sizes > 0.05 * sizes.sum()]
        moves = [(other.matrix() - flows.matrix()).loc[large].abs().max().max() for other in others]
        print(case, (100 * np.array(moves)).round(1))
