import shutil
from pathlib import Path

import pandas as pd
import pytest
from simulated import EXAMPLE

from poststrat.geography import read_boundaries


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "project"))
    seats = read_boundaries("boundaries.geojson").merge(pd.read_csv("areas.csv"))
    seats.drop(columns="region").to_file("maps.gpkg", layer="seats")
    seats.dissolve("region")[["geometry"]].to_file("maps.gpkg", layer="regions")
    return seats


def by_region(table):
    return table.merge(pd.read_csv("areas.csv")).groupby("region")["votes"].sum().to_dict()


def test_votes_move_between_layers(cli):
    shapes = ["--old", "maps.gpkg", "--new", "maps.gpkg", "--new-area", "region"]
    status, printed = cli("move", "truth/results.csv", *shapes, "--out", "moved.csv")
    assert status == 0 and "by land" in printed
    moved = pd.read_csv("moved.csv").groupby("area")["votes"].sum().to_dict()
    assert moved == pytest.approx(by_region(pd.read_csv("truth/results.csv")))
    assert (
        cli("move", "truth/results.csv", *shapes, "--where", "option=Delta", "--out", "d.csv")[0]
        == 0
    )
    assert set(pd.read_csv("d.csv")["option"]) == {"Delta"}
    assert cli("move", "truth/results.csv", "--old", "maps.gpkg", "--out", "x.csv")[0] == 2
    assert "is an input" in cli("move", "moved.csv", *shapes, "--out", "moved.csv")[1]


def test_assigned_stations_are_a_lookup(cli, example):
    inside = example.representative_point()
    stations = pd.DataFrame({"unit": example["area"] + " hall", "lon": inside.x, "lat": inside.y})
    stations.to_csv("stations.csv", index=False)
    votes = example[["area"]].assign(unit=stations["unit"], votes=range(1, len(example) + 1))
    votes[["unit", "votes"]].to_csv("votes.csv", index=False)
    options = ["--x", "lon", "--y", "lat", "--area", "region", "--layer", "regions"]
    assert cli("assign", "stations.csv", "maps.gpkg", *options, "--out", "lookup.csv")[0] == 0
    assert cli("move", "votes.csv", "--lookup", "lookup.csv", "--out", "moved.csv")[0] == 0
    assert pd.read_csv("moved.csv", index_col="area")["votes"].to_dict() == by_region(votes)


def test_a_project_estimates_on_its_moved_frame(cli):
    survey = pd.read_csv("survey.csv").merge(pd.read_csv("areas.csv"))
    survey["area"] = survey.pop("region")
    survey.to_csv("survey.csv", index=False)
    Path("project.toml").write_text(
        """
        frame = {seed = "seed.csv", margins = "margins.csv"}
        move = {old = "maps.gpkg", new = "maps.gpkg", new_area = "region"}
        assign = {places = "boundaries.geojson", boundaries = "maps.gpkg", area = "region"}
        estimate = {survey = "survey.csv", formula = "vote ~ (1|area)", draws = 100}
        """
    )
    assert cli("check")[0] == 0
    for _ in ("fresh", "reused"):
        assert cli("run", "project.toml")[0] == 0
        assert set(pd.read_csv("results/estimate/estimates.csv")["area"]) == set(survey["area"])
    assigned = pd.read_csv("results/assigned.csv")[["from", "area"]]
    assert assigned.to_numpy().tolist() == pd.read_csv("areas.csv").to_numpy()[:, :2].tolist()
