"""One project on real data, and the demo from a cold start."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import FORMULAS, command, data, read

import mrp_ei

PROJECT = """
[frame]
seed = '{seed}'
margins = '{margins}'
use = ["age", "gender", "quals"]

[estimate]
survey = '{survey}'
areas = '{areas}'
formula = "{formula}"

[transfers]
from = '{before}'
to = '{after}'
"""

with tempfile.TemporaryDirectory() as folder:
    folder = Path(folder)
    tables = {
        name: data("scotland_2021", name).resolve()
        for name in ("seed", "margins", "survey", "areas")
    }
    formula = FORMULAS["scotland_2021"].replace(" + ethnicity", "")
    for election in ("scotland_2007", "nz_2005"):
        before, after = (data(election, name).resolve() for name in ("from", "to"))
        text = PROJECT.format(**tables, formula=formula, before=before, after=after)
        (folder / "project.toml").write_text(text)
        seconds, memory = command("run", folder / "project.toml")
        print(f"Project with {election}: {seconds:.1f} s, {memory:.0f} MB")

        flows, worst = mrp_ei.load(folder / "results" / "transfers"), 0
        for side in ("from", "to"):
            sums = flows.counts.sum(["district", side])
            totals = read(election, side).groupby(["district", "option"])["votes"].sum()
            totals = totals.rename(lambda label: " ".join(label.split()))
            wanted = totals[pd.MultiIndex.from_frame(sums.labels.astype(str))].to_numpy()
            worst = max(worst, np.abs(np.c_[sums.point, sums.values] - wanted[:, None]).max())
        print(f"  {len(flows.districts)} districts; worst margin of any draw: {worst:.1g} votes")

    frame = pd.read_csv(folder / "results" / "frame.csv")
    margins = (
        read("scotland_2021", "margins")
        .set_index(["variable", "area", "category"])
        .sort_index()["count"]
    )
    for variable in ("age", "gender", "quals"):
        wanted = margins[variable]
        wanted *= margins["age"].groupby("area").sum() / wanted.groupby("area").sum()
        found = frame.groupby(["area", variable])["count"].sum()
        print(
            f"Frame, worst miss of {variable}: {np.abs(found.to_numpy() - wanted).max():.1g} people"
        )

    cold = {"NUMBA_CACHE_DIR": str(folder / "empty")}
    for when in ("first run, compiling", "second run"):
        print(f"Demo, {when}: {command('demo', '--out', folder / 'demo', env=cold)[0]:.1f} s")
