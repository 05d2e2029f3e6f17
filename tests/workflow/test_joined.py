"""The models together: in Python, and in a project."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated import EXAMPLE

import mrp_ei
import poststrat
from mrp_ei import InputError

FORMULA = "vote ~ sex + (1|age) + (1|education) + (1|area)"
POLL = "~ age + sex + education + past_vote"
ELECTIONS = "first_election.csv", "second_election.csv"


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def frame():
    return poststrat.rake(EXAMPLE / "seed.csv", EXAMPLE / "margins.csv")


@pytest.fixture(scope="module")
def opinion(frame):
    past = {"past_vote": "past_vote", "past_results": EXAMPLE / ELECTIONS[0]}
    return mrp_ei.estimate(FORMULA, EXAMPLE / "survey.csv", frame, **past, draws=200)


def edit(old, new, path="project.toml"):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.mark.parametrize("seed", [0, 1])
def test_the_joined_answer_beats_either_alone_and_holds(seed):
    rows = mrp_ei.demo("demo", seed=seed)[1].set_index("from")
    assert rows["error"]["both"] < 0.9 * rows["error"][["survey alone", "totals alone"]].min()
    assert rows["error"]["MRP"] < rows["error"]["raw survey"] / 2
    assert rows["coverage"][["MRP", "both"]].min() > 0.88


def test_calibrated_estimates_are_the_column_sums_of_the_transfers(opinion):
    calibrated = opinion.calibrate(ELECTIONS[1])
    flows = mrp_ei.transfers(*ELECTIONS, opinion=calibrated, draws=100).summary()
    sums = flows.groupby(["district", "to"])["count"].sum()
    np.testing.assert_allclose(calibrated.summary()["count"], sums, rtol=1e-6)


def test_no_respondent_counts_twice(opinion):
    pairs = pd.read_csv("survey.csv").rename(columns={"past_vote": "from", "vote": "to"})
    with pytest.raises(InputError, match="counted twice"):
        mrp_ei.transfers(*ELECTIONS, opinion=opinion, survey=pairs)
    with pytest.raises(InputError, match="counted twice"):
        mrp_ei.exit_poll(POLL, "voters.csv", "precincts.csv", opinion=opinion, survey=pairs)
    direct, through = (
        mrp_ei.transfers(*ELECTIONS, **given).national()["sd"].mean()
        for given in ({"survey": pairs}, {"opinion": opinion})
    )
    assert through > 0.9 * direct


def test_an_opinion_that_lacks_the_from_options_is_refused(frame):
    plain = mrp_ei.estimate(FORMULA, "survey.csv", frame, draws=100)
    with pytest.raises(InputError, match="--past-vote"):
        mrp_ei.transfers(*ELECTIONS, opinion=plain)


def test_an_opinion_improves_an_exit_poll(opinion, cli):
    alone = mrp_ei.exit_poll(POLL, "voters.csv", "precincts.csv")
    opinion.save("opinion")
    arguments = ["voters.csv", "precincts.csv", "--formula", POLL, "--opinion", "opinion"]
    assert cli("exit-poll", *arguments, "--report", "--out", "poll")[0] == 0
    chosen = pd.get_dummies(pd.read_csv("truth/choices.csv")["option"])
    first, second = (
        ((p.scores() - chosen) ** 2).to_numpy().mean() for p in (alone, mrp_ei.load("poll"))
    )
    assert second < 0.97 * first
    assert "report.html" in json.loads(Path("poll/run.json").read_text())["files"]


def test_an_exit_poll_adds_vote_to_a_frame(frame, opinion):
    poll = mrp_ei.exit_poll(POLL, "voters.csv", "precincts.csv", opinion=opinion)
    split = poll.add_to(frame, "vote")
    np.testing.assert_allclose(split.margin(frame.variables).counts, frame.counts)
    cells, results = split.to_pandas().astype({"area": "str"}), pd.read_csv("precincts.csv")
    cells = cells[cells["area"].isin(results["district"])]
    by_area = cells.groupby(["area", "vote"])["count"].sum()
    np.testing.assert_allclose(
        by_area, results.groupby(["district", "option"])["votes"].sum(), atol=0.01
    )
    voters = pd.read_csv("voters.csv").join(pd.read_csv("truth/choices.csv"))
    true = pd.crosstab(voters["age"], voters["option"], normalize="index").to_numpy()
    found = pd.crosstab(
        cells["age"], cells["vote"], cells["count"], aggfunc="sum", normalize="index"
    )
    assert np.abs(found - true).to_numpy().mean() < 0.5 * np.abs(true - true.mean(axis=0)).mean()


def test_a_project_estimates_on_a_frame_with_the_exit_polls_vote():
    Path("project.toml").write_text(
        """
        frame = {seed = "seed.csv", margins = "margins.csv"}
        estimate = {survey = "survey.csv", formula = "past_vote ~ vote + (1|area)", by = "vote"}
        [exit-poll]
        voters = "voters.csv"
        results = "precincts.csv"
        formula = "~ age + education"
        add_to_frame = "vote"
        """
    )
    assert set(mrp_ei.run("project.toml").opinion.groups(["vote"])["group"]) > {"Anchor", "Delta"}
    assert mrp_ei.run("project.toml").skipped == ["frame", "exit_poll", "estimate"]


def test_a_rerun_skips_what_has_not_changed():
    edit('by = ["age", "education"]', "draws = 100")
    assert mrp_ei.run("project.toml").skipped == []
    before = Path("results/transfers/transfers.csv").read_bytes()
    assert len(mrp_ei.run(Path.cwd() / "project.toml").skipped) == 4
    assert Path("results/transfers/transfers.csv").read_bytes() == before
    edit(POLL, "~ age")
    assert mrp_ei.run("project.toml").skipped == ["frame", "estimate", "transfers"]
    Path("results/transfers/sources.csv").unlink()
    assert mrp_ei.run("project.toml").skipped == ["frame", "estimate", "exit_poll"]
    pd.read_csv("survey.csv")[1:].to_csv("survey.csv", index=False)
    assert mrp_ei.run("project.toml").skipped == ["frame"]
    assert Path("results/transfers/transfers.csv").read_bytes() != before


def test_check_names_every_fault_and_fits_nothing(cli, monkeypatch):
    monkeypatch.setattr("mrp_ei.inference.laplace.find_sds", None)
    monkeypatch.setattr("mrp_ei.rxc.auto.estimate", None)
    assert cli("check")[0] == 0
    edit("area,", "seat,", "survey.csv")
    edit("area,", "seat,", "areas.csv")
    edit(POLL, "~ agee")
    edit("Seat 01,1,Anchor,", "Seat 01,1,Anchor,-", ELECTIONS[1])
    status, printed = cli("check", "project.toml")
    assert status == 2
    for named in ("survey.csv", "areas.csv", "agee", "is negative"):
        assert named in printed
    assert not Path("results").exists()


def test_init_writes_a_project_that_runs(cli):
    assert cli("init")[0] == 2
    Path("project.toml").unlink()
    assert cli("init")[0] == 0
    project = tomllib.loads(Path("project.toml").read_text())
    assert (project["transfers"]["from"], project["transfers"]["to"]) == ELECTIONS
    assert project["exit_poll"]["results"] == "precincts.csv"
    assert project["estimate"]["formula"].startswith("vote ~ (1|age) + (1|education) + sex")
    assert cli("run", "project.toml")[0] == 0
    assert Path("results/report.html").stat().st_size > 100_000


@pytest.mark.parametrize(
    "name", ["us_2020", "scotland_2021", "nz_2005", "michigan_2006", "new_york"]
)
def test_init_understands_real_folders(real, name):
    folder = real("nz_2005", "from").parents[1] / name
    files = [path for path in folder.iterdir() if "truth" not in path.name]
    assert mrp_ei.check(mrp_ei.init(files, "own/project.toml")).ok


def test_check_reaches_every_question(cli):
    edit('formula = "vote ~ sex', 'formula = ["vote ~ 1", "sex ~ agee"]\n# ')
    status, printed = cli("check")
    assert status == 2 and "agee" in printed


def test_one_name_serves_for_areas_and_districts(cli):
    for path in Path().glob("*.csv"):
        path.write_text(re.sub(r"\A(area|district),", "seat,", path.read_text()))
    edit('"area"', '"seat"', "boundaries.geojson")
    edit("[report]", '[columns]\narea = "seat"\ndistrict = "seat"\n[report]')
    status, printed = cli("run", "project.toml")
    assert status == 0, printed
    assert cli("report", "results", "--boundaries", "boundaries.geojson")[0] == 0
