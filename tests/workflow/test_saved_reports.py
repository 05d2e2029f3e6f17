"""`mrp-ei report DIR` writes what the command that made the folder wrote."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from simulated import EXAMPLE

PROJECT = """
frame = {seed = "seed.csv", margins = "margins.csv"}
estimate = {survey = "survey.csv", formula = "vote ~ sex", areas = "named.csv", draws = 100}
report = {title = "Our poll", boundaries = "boundaries.geojson", colours = {Anchor = "#123456"}}
"""


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "project"))


def test_a_project_keeps_its_title_maps_and_frame_after_a_move(cli, tmp_path, monkeypatch):
    Path("project.toml").write_text(PROJECT)
    areas = pd.read_csv("areas.csv")
    areas.assign(name="Town of " + areas["area"]).to_csv("named.csv", index=False)
    assert cli("run", "project.toml")[0] == 0
    first = Path("results/report.html").read_text("utf-8")
    assert all(words in first for words in ("Our poll", 'class="map"', "seed.csv", "margins.csv"))
    assert "Town of Seat 01" in first
    monkeypatch.chdir(tmp_path)
    results = Path("project").rename("moved") / "results"
    assert cli("report", results)[0] == 0
    assert (results / "report.html").read_text("utf-8") == first
    assert cli("report", results, "--title", "Renamed")[0] == 0
    assert (results / "report.html").read_text("utf-8") == first.replace("Our poll", "Renamed")


@pytest.mark.parametrize("several", [["Mayor.csv"], ["--method", "bounds", "--method", "goodman"]])
def test_contests_and_methods_keep_their_names(cli, several):
    for name in ("first_election.csv", "second_election.csv"):
        Path(name).write_text("".join(Path(name).read_text().splitlines(keepends=True)[:41]))
    shutil.copy("second_election.csv", "Mayor.csv")
    sides = ["first_election.csv", "second_election.csv", *several]
    assert cli("transfers", *sides, "--draws", 100, "--report", "--out", "flows")[0] == 0
    first = Path("flows/report.html").read_text("utf-8")
    assert cli("report", "flows")[0] == 0
    assert Path("flows/report.html").read_text("utf-8") == first
    assert Path(several[-1]).stem in first
