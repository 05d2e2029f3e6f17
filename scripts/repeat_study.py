"""Plescia and De Sio's test of R×C methods on split tickets, with the default beside them.

    python scripts/repeat_study.py FOLDER    # about 20 minutes; resumes from FOLDER

The samplers are scored on the first two districts, by name, of each election.
"""

import sys
from dataclasses import replace

import pandas as pd
from common import NZ, SPLIT_TICKETS, data, read

import mrp_ei
from mrp_ei.validation.scores import summarise

SAMPLED = 2


def same_party():
    """Each candidate's own party: stated in New Zealand, and inferred in Scotland."""
    scotland = mrp_ei.transfers(data("scotland_2007", "from"), data("scotland_2007", "to")).parties
    tables = {name: read(name, "parties") for name in NZ}
    tables["scotland_2007"] = (
        scotland.astype(str).query("basis == 'inferred'").rename(columns={"to": "option"})
    )
    ties = (
        pd.concat(tables, names=["election"])
        .reset_index()
        .rename(columns={"option": "to", "party": "from"})
    )
    return ties[["election", "district", "from", "to"]]


def report(title, cells):
    own = cells.merge(TIES)
    rows = {}
    for run, part in cells.groupby(["method", "merge_below"], sort=False):
        mine = own[(own["method"] == run[0]) & (own["merge_below"] == run[1])]
        scores = [summarise(p, 0.95, ["election", "district"]) for p in (part, mine)]
        large = mine["row_share"] >= 0.2
        rows[run] = {
            **scores[0][["districts", "error_index", "coverage", "interval_score"]],
            "own rmse": scores[1]["rmse"],
            "own coverage": scores[1]["coverage"],
            "own, large": summarise(mine[large], 0.95)["coverage"],
            "own, small": summarise(mine[~large], 0.95)["coverage"],
        }
    print(f"\n{title}\n{pd.DataFrame(rows).T.round(3)}", flush=True)


def first_districts(election):
    names = sorted(read(election.name, "to")["district"].unique())[:SAMPLED]
    before, after = (
        read(election.name, side).query("district in @names", local_dict={"names": names})
        for side in ("from", "to")
    )
    return replace(election, before=before, after=after, parties=None)


TIES = same_party()
elections = [mrp_ei.datasets.load(data(name, "from").parent)[0] for name in SPLIT_TICKETS]
methods = ["auto", "goodman", "rosen-nls"]
everywhere = mrp_ei.validate(elections, methods=methods, merge_below=[0.05, 0], resume=sys.argv[1])
report("All districts", everywhere.cells)
print(
    everywhere.coverage_model().query("method != 'auto' and term != 'Intercept'").round(3),
    flush=True,
)

for method in ("multinomial-dirichlet", "greiner-quinn"):
    sample = list(map(first_districts, elections))
    sampled = mrp_ei.validate(
        sample, methods=[method], merge_below=[0.05], resume=sys.argv[1]
    ).cells
    same = everywhere.cells.merge(
        sampled[["election", "district", "merge_below"]].drop_duplicates()
    )
    report("The sample, merged at 5%", pd.concat([same, sampled], ignore_index=True))
