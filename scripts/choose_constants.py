"""Choose the transfer model's constants, leaving one election out at a time.

Each fold starts from the first value of every grid, improves one constant at a time on three
elections, and is scored on the fourth. The defaults are the medians of the folds' choices.

    python scripts/choose_constants.py estimates    # by error index; about 10 minutes
    python scripts/choose_constants.py intervals    # by interval score; about 5 minutes
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from common import NZ, SPLIT_TICKETS, data

import mrp_ei
from mrp_ei.rxc.constants import Constants
from poststrat.io import read_table

GRIDS = {
    "estimates": {
        "context": [0.25, 0.3, 0.35],
        "free_context": [0.3, 1.0, 1.6],
        "floating_fraction": [0.7, 0.6, 0.5],
        "power_pooled": [0.3, 0.45],
        "orphan_by_size": [0.0, -0.25, -0.5],
        "geography_labelled": [0.0, 0.3],
        "mutual_sd": [0.0, 0.6],
        "pair_sd": [0.6, 0.35],
        "own_pair_sd": [0.6, 0.3, 1.0],
        "local_sd": [0.3, 0.2],
        "large_orphan_sd": [0.3, 0.8],
    },
    "intervals": {
        "fit_uncertainty": [1.0, 0.8],
        "small_cell_discrepancy": [0.0, 0.5, 0.8],
        "discrepancy": [0.2, 0.1, 0.0],
        "context_uncertainty": [0.25, 0.15],
    },
}
TARGETS = {"estimates": ("error_index", 100, 2), "intervals": ("interval_score", 500, 2)}
# A change must gain this fraction to be kept.
WORTHWHILE = 0.002


@cache
def table(election, name):
    return read_table(data(election, name), name)


@cache
def scored(election, settings, draws):
    flows = mrp_ei.transfers(
        table(election, "from"),
        table(election, "to"),
        parties=table(election, "parties") if election in NZ else None,
        merge_below=0.03,
        draws=draws,
        constants=Constants(**dict(settings)),
    )
    return mrp_ei.score(flows, table(election, "truth"))


def fold(held_out, grids, target, draws, passes):
    def loss(settings):
        others = [election for election in SPLIT_TICKETS if election != held_out]
        return np.mean([scored(e, tuple(settings.items()), draws)[target] for e in others])

    best = {name: values[0] for name, values in grids.items()}
    for _ in range(passes):
        for name, values in grids.items():
            for value in values:
                if loss(best | {name: value}) < (1 - WORTHWHILE) * loss(best):
                    best = best | {name: value}
    held = scored(held_out, tuple(best.items()), draws)
    return best | {f"held-out {name}": held[name] for name in (target, "coverage", "coverage_50")}


if __name__ == "__main__":
    folds = {e: fold(e, GRIDS[sys.argv[1]], *TARGETS[sys.argv[1]]) for e in SPLIT_TICKETS}
    folds = pd.DataFrame(folds)
    print(folds.assign(median=folds.median(axis=1)).round(3))
