"""multinomial-dirichlet against PyEI, on North Carolina and three New Zealand districts.

    python scripts/compare_pyei.py PYTHON FOLDER

PYTHON is the interpreter of an environment that has PyEI. Its fits are kept in FOLDER.
"""

import subprocess
import sys
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
from common import read, timed

import mrp_ei


def wide(table):
    """Options under 5% are merged, as in the published study."""
    table = table.pivot(index="unit", columns="option", values="votes")
    small = table.sum() < 0.05 * table.sum().sum()
    return table.loc[:, ~small].assign(Other=table.loc[:, small].sum(axis=1))


cases = {"north_carolina": [read("north_carolina", s).set_index("unit") for s in ("from", "to")]}
for district in ("Aoraki", "Ilam", "Otago"):
    cases[district] = [
        wide(read("nz_2005", s).query("district == @district")) for s in ("from", "to")
    ]

python, folder = sys.argv[1], Path(sys.argv[2])
folder.mkdir(exist_ok=True)
for name, (x, y) in cases.items():
    if not (folder / f"{name}.npz").exists():
        np.savez(folder / "input.npz", x=x, y=y)
        script = Path(__file__).with_name("run_pyei.py")
        subprocess.run([python, script, folder / "input.npz", folder / f"{name}.npz"], check=True)

rows = {}
for name, (x, y) in cases.items():
    peer = np.load(folder / f"{name}.npz")
    flows, _, seconds = timed(lambda: mrp_ei.transfers(x, y, method="multinomial-dirichlet"))  # noqa: B023
    ours, sd = (flows.matrix(value=v).loc[x.columns, y.columns].to_numpy() for v in ("share", "sd"))
    ess, peer_ess = flows.checks["convergence"]["ess"][0], arviz_stats.ess(peer["shares"])
    apart = np.abs(ours - peer["shares"].mean(axis=(0, 1)))
    rows[name] = {
        "units": len(x),
        "cells": ours.size,
        "worst gap": apart.max(),
        "in MC errors": (apart / (sd * np.sqrt(1 / ess + 1 / peer_ess))).max(),
        "our ESS": ess,
        "our CPU s": seconds,
        "PyEI ESS": peer_ess.min(),
        "PyEI CPU s": float(peer["seconds"]),
        "ratio": ess / seconds / (peer_ess.min() / float(peer["seconds"])),
    }
    print(pd.DataFrame(rows).T.round(3), flush=True)
