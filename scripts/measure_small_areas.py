"""MRP on simulated neighbourhoods: time and memory as the areas grow. Several minutes.

Name numbers of areas to run only those. Each has 48 cell types and five options, and the survey
has 30,000 respondents however many areas there are.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import command
from scipy.special import softmax

import mrp_ei

FORMULA = "vote ~ sex + (1|age) + (1|education) + (1|area)"
TYPES = {"sex": list("fm"), "age": list("abcdef"), "education": list("wxyz")}
OPTIONS = np.array(list("ABCDE"))


def write(folder, count):
    rng, areas = np.random.default_rng(0), pd.Index([f"a{i}" for i in range(count)], name="area")
    cells = pd.MultiIndex.from_product([areas, *TYPES.values()], names=["area", *TYPES])
    frame = cells.to_frame(index=False).assign(count=rng.integers(5, 80, len(cells)))
    before = rng.normal([1, 1, 0, -0.5, -1], 0.5, (count, 5))
    after = before + rng.normal([0.2, -0.2, 0, 0.1, 0], 0.15, (count, 5))
    voters = rng.integers(900, 1500, (count, 1))
    past, truth = (
        pd.DataFrame((voters * softmax(logits, axis=1)).round(), areas, OPTIONS)
        for logits in (before, after)
    )
    survey = frame.sample(30_000, replace=True, random_state=rng).drop(columns="count")
    chosen = rng.multinomial(1, softmax(after, axis=1)[areas.get_indexer(survey["area"])])
    tables = {
        "frame": frame,
        "survey": survey.assign(vote=OPTIONS[chosen.argmax(axis=1)]),
        "past": past.reset_index(),
        "truth": truth.reset_index(),
        "national": truth.sum().rename_axis("option").reset_index(name="votes"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


for count in map(int, sys.argv[1:] or (3_500, 7_000, 35_000)):
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        write(folder, count)
        inputs = [folder / "survey.csv", folder / "frame.csv", "--formula", FORMULA]
        inputs += ["--past-results", folder / "past.csv", "--calibrate", folder / "national.csv"]
        seconds, memory = command("estimate", *inputs, "--out", folder / "out")
        found = mrp_ei.benchmark(folder / "out" / "estimates.csv", folder / "truth.csv").iloc[0]
        print(
            f"{count:,} areas: {seconds:.1f} s, {memory:.0f} MB, "
            f"error {found['error_points']:.2f}, coverage {found['coverage']:.0%}"
        )
