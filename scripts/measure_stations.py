"""What changed stations and postal votes cost, on real tables whose answers are known.

The renaming and the postal voting are simulated. Give `renamed`, `shuffled` or `postal` to run
only that part.
"""

import sys

import numpy as np
import pandas as pd
from common import data, read
from scipy.special import expit, logit

import mrp_ei

SHARE = 0.2
STATIONS_IN_A_PLACE = 25
KNOWN_BY_UNIT = [
    "alaska2022_governor_final",
    "nyc2021_council35_final",
    "nyc2021_staten_rep_final",
    "aus2019_senate_tas_final",
    "pima2020_president_senate",
    "pima2020_president_sheriff",
    "pima2020_president_marijuana",
    "louisiana2025_orleans_race_party",
]
# The share who vote by post on each side, and the share of the first who do so again.
POSTAL = {
    "the same people": (0.3, 0.3, 1.0),
    "as many, 70% the same": (0.3, 0.3, 0.7),
    "twice as many": (0.2, 0.4, 0.8),
    "five times as many": (0.1, 0.5, 0.8),
}


def error(name, before, after, kind=None):
    """The error index of the districts' tables or, for Australia, of the national flows."""
    if name == "nz_2005":
        flows = mrp_ei.transfers(before, after, parties=data(name, "parties"), kind=kind, draws=100)
        return mrp_ei.score(flows, data(name, "truth"))["error_index"]
    counts = mrp_ei.transfers(before, after, kind=kind, draws=100).total().summary()
    cells = read(name, "reference").merge(
        counts.astype({"from": str, "to": str}), on=["from", "to"]
    )
    size = cells.groupby("from")["count"].transform("sum")
    return 50 * (size * (cells["share_x"] - cells["share_y"]).abs()).sum() / cells["count"].sum()


def relabelled(table, rng, shuffle):
    """A fifth of the stations get a new label, or another's of the same district."""
    units = table[["district", "unit"]].drop_duplicates().astype(str)
    units["new"] = units["unit"]
    chosen = units[rng.random(len(units)) < SHARE]
    if shuffle:
        units.loc[chosen.index, "new"] = chosen.groupby("district")["unit"].transform(
            rng.permutation
        )
    else:
        units.loc[chosen.index, "new"] = [f"new {i}" for i in rng.permutation(len(chosen))]
    table = table.astype({"district": str, "unit": str}).merge(units)
    return table.assign(unit=table["new"]).drop(columns="new")


def changed_stations(shuffle):
    for name, kind in (("nz_2005", "same-ballot"), ("flows/au_2010_preferences", "final-round")):
        before, after, rng = read(name, "from"), read(name, "to"), np.random.default_rng(0)
        changed = relabelled(after, rng, shuffle)
        errors = [error(name, before, table) for table in (after, changed)]
        print(name, "as they are {:.2f}, changed {:.2f}".format(*errors))
        # Totals that agree to the vote give a station away, so try also with them blurred.
        units = after.groupby(["district", "unit"]).ngroup()
        blur = np.exp(rng.normal(0, 0.002, units.max() + 1))[units]
        blurred = (table.assign(votes=table["votes"] * blur) for table in (after, changed))
        errors = [error(name, before, table, kind) for table in blurred]
        print(name, "blurred {:.2f}, and changed {:.2f}".format(*errors))


def by_post(cells, rates, rng):
    """Both sides' tables, with each place's postal votes as one more unit."""
    first, second, again = rates
    unit, row, column = (pd.factorize(cells[key])[0] for key in ("unit", "from", "to"))
    habit = rng.normal(0, 0.3, unit.max() + 1)[unit] + rng.normal(0, 0.5, row.max() + 1)[row]
    habit += rng.normal(0, 0.3, column.max() + 1)[column]
    people = cells["count"].round().astype(int).to_numpy()
    early = rng.binomial(people, expit(logit(first) + habit))
    late = early
    if again < 1:
        newcomers = expit(logit((second - first * again) / (1 - first)) + habit)
        late = rng.binomial(early, again) + rng.binomial(people - early, newcomers)
    cells = cells.assign(place=unit // STATIONS_IN_A_PLACE, unit=unit.astype(str))
    box = cells.assign(unit="Postal " + cells["place"].astype(str))
    for side, postal in (("from", early), ("to", late)):
        rows = pd.concat([cells.assign(votes=people - postal), box.assign(votes=postal)])
        rows = rows.rename(columns={side: "option"})
        yield rows.groupby(["place", "unit", "option"], as_index=False)["votes"].sum()


def postal_votes():
    errors, kinds = [], read("tables", "index").set_index("case")["kind"]
    for i, name in enumerate(KNOWN_BY_UNIT):
        cells, truth = read(f"tables/{name}", "truth_units"), data(f"tables/{name}", "truth")
        for case, rates in POSTAL.items():
            sides = list(by_post(cells, rates, np.random.default_rng(i)))
            for rule in ("own", "allocate"):
                flows = mrp_ei.transfers(*sides, postal=rule, kind=kinds[name], draws=100)
                table = flows.summary().query("`from` != 'Entered' and to != 'Left'")
                known = pd.read_csv(truth, keep_default_na=False)
                both = known.merge(table.astype({"from": str, "to": str}), on=["from", "to"])
                rows = both.groupby("from")[["count_x", "count_y"]].transform("sum")
                scaled = both["count_y"] * rows["count_x"] / rows["count_y"]
                index = 50 * (scaled - both["count_x"]).abs().sum() / both["count_x"].sum()
                errors.append((name, case, rule, index))
    table = pd.DataFrame(errors, columns=["table", "case", "rule", "error"])
    table = table.pivot(index="table", columns=["case", "rule"], values="error")
    print(table.round(2), table.mean().round(2), sep="\n")


parts = sys.argv[1:] or ["renamed", "shuffled", "postal"]
for part in parts:
    print(f"\n{part}")
    postal_votes() if part == "postal" else changed_stations(part == "shuffled")
