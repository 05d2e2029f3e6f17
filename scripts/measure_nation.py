"""MRP at national scale: time, memory, error and coverage."""

import tempfile
from pathlib import Path

import nation
from common import command, data

import mrp_ei

with tempfile.TemporaryDirectory() as folder:
    folder = Path(folder)
    inputs = [folder / "survey.csv", folder / "frame.parquet", "--formula", nation.FORMULA]
    inputs += ["--areas", data("gb_2010_2019", "areas"), "--standing", folder / "truth.csv"]
    past = ["--past-results", folder / "past.csv", "--calibrate", folder / "national.csv"]
    cases = {"textbook": [], "past results": past, "past vote": [*past, "--past-vote", "past"]}
    for respondents, unsampled in ((30_000, 0), (3_000, 1 / 3)):
        nation.write(folder, respondents, unsampled)
        for name, flags in cases.items():
            seconds, memory = command("estimate", *inputs, *flags, "--out", folder / "out")
            found = mrp_ei.score(mrp_ei.load(folder / "out"), folder / "truth.csv")
            print(
                f"{respondents:,} respondents, {name}: {seconds:.1f} s, {memory:.0f} MB, "
                f"error {found['error_points']:.2f}, coverage {found['coverage']:.0%}"
            )
