"""The `frame` command and [frame] reach what Python does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from census import AREAS, assert_meets, census, table

from poststrat import Frame

TRUTH, SEED = census()
TABLES = {
    "seed": SEED.replace("f", "woman").rename(columns={"count": "wt"}),
    "age": table(TRUTH, "area", "age"),
    "regional": table(TRUTH, "region", "sex", "educ"),
    "areas": AREAS,
    "rules": pd.DataFrame({"variable": ["sex"], "from": "woman", "to": "f"}),
    "chances": pd.DataFrame(
        {"sex": list("ffmm"), "voted": ["no", "yes"] * 2, "count": range(1, 5)}
    ),
    "turnout": AREAS[["area"]].assign(option="yes", share=0.6),
}
PROJECT = """
[frame]
seed = "seed.csv"
margins = ["age.csv", "regional.csv"]
weights = "wt"
areas = "areas.csv"
recode = { sex = { woman = "f" } }
bands = { age = [18, 45] }
add = "voted"
chances = "chances.csv"
totals = "turnout.csv"
integer = true
diagnostics = true
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in TABLES.items():
        rows.to_csv(f"{name}.csv", index=False)


def test_the_command_equals_the_project(cli):
    line = (
        "frame seed.csv age.csv regional.csv --weights wt --areas areas.csv --recode rules.csv "
        "--band age=18,45 --add voted --chances chances.csv --totals turnout.csv --integer "
        "--diagnostics --check seed.csv --out frame.csv"
    )
    status, printed = cli(*line.split())
    assert status == 0 and "Only seed.csv has sex 'woman'" in printed
    frame = Frame.read("frame.csv")
    voted = frame.margin("voted").counts[:, 1]
    np.testing.assert_allclose(voted, 0.6 * table(TRUTH, "area")["count"], atol=3)
    assert frame.cells["age"].unique().tolist() == ["18-44", "45+"]
    Path("project.toml").write_text(PROJECT)
    assert cli("run", Path("project.toml").resolve())[0] == 0
    for name in ("frame.csv", "frame_diagnostics.csv", "frame_misses.csv"):
        assert Path("results", name).read_text() == Path(name).read_text()


def test_frames_without_a_seed(cli):
    assert cli("frame", "age.csv", "--out", "one.csv")[0] == 0
    assert_meets(pd.read_csv("one.csv"), TABLES["age"])
    line = ["frame", "regional.csv", "age.csv", "--areas", "areas.csv", "--out", "two.parquet"]
    assert cli(*line, "--synthetic")[0] == 0
    assert_meets(pd.read_parquet("two.parquet"), TABLES["age"], TABLES["regional"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("age.csv regional.csv --areas areas.csv --populations age.csv", "more than once"),
        ("age.csv --add voted", "needs a name and chances"),
        ("age.csv --band age", "age=18,30,65"),
        ("age.csv --smooth 0.1", "Give a seed"),
        ("age.csv --check frame_misses.csv --diagnostics", "is an input"),
    ],
)
def test_bad_input_writes_nothing(cli, line, message):
    status, printed = cli("frame", *line.split(), "--out", "frame.csv")
    assert status == 2 and message in printed
    assert not Path("frame.csv").exists()
