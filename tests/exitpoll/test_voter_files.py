"""Streaming, clusters, saving, the commands and validation."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from voter_files import FORMULA, counted, electorate, misses, prepared

import mrp_ei
from mrp_ei import InputError
from mrp_ei.exitpoll.passes import Passes
from mrp_ei.validation import exit_poll_plots, voter_choices

VOTERS = electorate(units=60, size=60, districts=2)
RESULTS = counted(VOTERS)


def polled(voters=VOTERS, **options):
    return mrp_ei.exit_poll(FORMULA, voters, RESULTS, draws=100, **options)


def assert_same(one, other, order=slice(None)):
    np.testing.assert_allclose(one.scores(), other.scores().to_numpy()[order], atol=1e-6)
    pd.testing.assert_frame_equal(one.summary("race"), other.summary("race"), atol=1e-5)


@pytest.fixture(scope="module")
def poll():
    return polled()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("mrp_ei.inputs.voters.CHUNK_ROWS", 500)
    monkeypatch.setattr("poststrat.io.text.BLOCK_BYTES", 8192)


@pytest.mark.parametrize("name", ["v.csv", "v.csv.gz", "v.parquet", "v.xlsx"])
def test_format_row_order_and_chunks_do_not_matter(poll, name, small_chunks, tmp_path):
    shuffled = VOTERS.sample(frac=1, random_state=0).iloc[:, ::-1]
    write = {"parquet": shuffled.to_parquet, "xlsx": shuffled.to_excel}
    write.get(name[2:], shuffled.to_csv)(tmp_path / name, index=False)
    assert_same(polled(tmp_path / name), poll, shuffled.index)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_a_spreadsheet_saves_it(poll, encoding, small_chunks, tmp_path):
    text = VOTERS.rename(columns={"unit": "Precinct", "age": "AGE"}).to_csv(sep=";", index=False)
    text = "Électeurs;;;;;\n\n" + text.replace(".0;", ",0;") + ";;;;;\n\n"
    (tmp_path / "v.csv").write_text(text, encoding, newline="\r\n")
    assert_same(polled(tmp_path / "v.csv", columns={"unit": "precinct"}), poll)


def test_a_bad_number_late_in_a_file_is_named(small_chunks, tmp_path):
    voters = VOTERS.astype({"age": str})
    voters.loc[3000, "age"] = "forty"
    voters.to_csv(tmp_path / "v.csv", index=False)
    with pytest.raises(InputError, match="'forty' in column 'age' is not a number"):
        polled(tmp_path / "v.csv")


def test_a_cluster_gives_equal_results_though_a_worker_is_killed(small_chunks, monkeypatch):
    from distributed import LocalCluster

    here, calls, sums = polled(), [], Passes.sums
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", silence_logs=50, **settings) as cluster:
        victim = cluster.workers[0].process.process._process
        killer = threading.Timer(0.005, victim.kill)

        def killing(self, *arguments, **named):
            calls.append(self.client)
            if len(calls) == 2:
                killer.start()
            return sums(self, *arguments, **named)

        monkeypatch.setattr(Passes, "sums", killing)
        there = polled(scheduler=cluster.scheduler_address)
        assert not victim.is_alive()
    assert len(calls) > 2
    assert all(calls)
    np.testing.assert_array_equal(there.effects, here.effects)
    pd.testing.assert_frame_equal(there.scores(), here.scores(), check_exact=True)
    pd.testing.assert_frame_equal(there.summary("race"), here.summary("race"), check_exact=True)


def test_a_poll_is_saved_whole(poll, tmp_path):
    poll.save(tmp_path)
    loaded = mrp_ei.load(tmp_path)
    assert loaded.record == poll.record
    for name, table in poll.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table, check_categorical=False)
    with pytest.raises(InputError, match="with_voters"):
        loaded.summary("age")
    with pytest.raises(InputError, match="not the voters that were fitted"):
        loaded.with_voters(VOTERS.assign(age=VOTERS["age"] + 1)).summary("age")
    pd.testing.assert_frame_equal(loaded.with_voters(VOTERS).summary("age"), poll.summary("age"))
    loaded.save(tmp_path)
    assert_same(mrp_ei.load(tmp_path), poll)


def test_scores_of_a_later_run_are_not_taken_for_a_loaded_polls(poll, tmp_path):
    poll.save(tmp_path)
    loaded = mrp_ei.load(tmp_path)
    mrp_ei.exit_poll("~ sex", VOTERS, RESULTS, draws=100).save(tmp_path)
    with pytest.raises(InputError, match="another run"):
        loaded.scores()


def test_format_2_still_opens():
    folder = Path(__file__).parents[1] / "saved" / "format_2" / "exit_poll"
    loaded, table = mrp_ei.load(folder), pd.read_csv(folder / "groups.csv")
    columns = ["share", "sd"]
    np.testing.assert_allclose(loaded.groups(["race", "sex"])[columns], table[columns], rtol=1e-9)
    np.testing.assert_allclose(loaded.predict(folder / "voters.csv"), loaded.scores(), atol=1e-6)


def test_the_commands(cli, poll, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    VOTERS.to_csv("v.csv", index=False)
    RESULTS.to_csv("r.csv", index=False)
    common = ["--formula", FORMULA, "--by", "race"]
    status, printed = cli("exit-poll", "v.csv", "r.csv", *common, "--draws", 100, "--out", "poll")
    assert status == 0
    assert "'sex' hardly varies" in printed
    header = ["variable", "group", "option", "share", "sd", "lower", "upper", "count"]
    assert list(pd.read_csv("poll/groups.csv")) == header
    np.testing.assert_allclose(pd.read_parquet("poll/scores.parquet"), poll.scores(), atol=1e-6)

    common = ["validate", "--voters", "v.csv", *common, "--replications", 2, "--out", "checks"]
    assert cli(*common)[0] == 2
    assert cli(*common, "--results", "r.csv", "--method", "king")[0] == 2
    assert cli(*common, "--results", "r.csv", "--folds", 2)[0] == 0
    assert len(pd.read_csv("checks/held_out.csv")) == 180
    assert Path("checks/calibration.png").read_bytes().startswith(b"\x89PNG")


def test_score_matches_naive_sums(poll):
    found = mrp_ei.score(poll, VOTERS)
    chosen = pd.get_dummies(VOTERS["option"]).astype(float)
    means = chosen.groupby(VOTERS["unit"]).transform("mean")
    for name, chances in (("brier", poll.scores()), ("brier_unit_mean", means)):
        assert found[name] == pytest.approx(((chances - chosen) ** 2).sum(axis=1).mean() / 2)
    cells = pd.concat([misses(poll, VOTERS, name) for name in ("race", "sex")])
    assert found["error_points"] == pytest.approx(100 * cells["miss"].mean())
    with pytest.raises(InputError, match="3,599 rows for 3,600 voters"):
        mrp_ei.score(poll, VOTERS[1:])


def test_the_baseline_is_logistic_regression():
    voters = VOTERS.assign(old=VOTERS["age"] > 50, male=VOTERS["sex"] == "M")
    voters = voters.astype({"old": float, "male": float})
    with prepared("~ old + male", voters, RESULTS) as ready:
        passes, slopes = ready.totals.passes, np.array([[1.0, 0, -1], [0, 0.5, -0.5]])
        voter_choices.simulate_choices(passes, slopes, np.zeros((60, 3)), 0)
        choices = np.load(voter_choices.choices_file(0, passes.voters.folder))
        draws = voter_choices.logistic_draws(
            passes, 0 * slopes, np.zeros((60, 3)), np.full(2, 99.0), 4000, 0
        )
    design = voters[["old", "male"]] - voters[["old", "male"]].mean()
    peer = LogisticRegression(C=1e6, fit_intercept=False, tol=1e-8).fit(design, choices)
    np.testing.assert_allclose(draws.mean(axis=2), peer.coef_.T, atol=0.005)


def test_validation_is_calibrated():
    voters = electorate(options=2)
    tested = mrp_ei.validate_exit_poll(FORMULA, voters, counted(voters), replications=30, level=0.9)
    scores = tested.scores().set_index(["check", "model"])
    assert scores["coverage"].dropna().between(0.8, 0.98).all()
    errors = scores.loc["held-out units", "error"]
    assert errors["ecological"] < errors["district mean"] / 2
    shrinkage = tested.terms().set_index(["model", "term"])["shrinkage"]
    assert shrinkage["individual"].min() > 0.98
    assert shrinkage["ecological", "sex[M]"] < 0.8 < shrinkage["ecological", "race[White]"]
    ax = Figure().subplots()
    assert exit_poll_plots.shrinkage(tested.coefficients, ax) is ax
    assert [len(points.get_offsets()) for points in ax.collections] == [120, 120]


def test_a_cluster_with_no_workers_is_refused(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("mrp_ei.exitpoll.passes.PATIENCE", 2.0)
    settings = {"n_workers": 0, "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        pytest.raises(InputError, match="no workers"),
    ):
        polled(scheduler=cluster.scheduler_address)


def test_other_people_are_scored_by_a_command(poll, tmp_path):
    from typer.testing import CliRunner

    from mrp_ei.cli.commands import app

    poll.save(tmp_path / "poll")
    people = (
        VOTERS[::40].rename(columns={"unit": "box"}).assign(id=lambda t: "0" + t.index.astype(str))
    )
    people.assign(count=3).to_csv(file := tmp_path / "people.csv", index=False)

    def run(out):
        options = ["--out", out, "--keep", "id", "--column", "unit=box"]
        return CliRunner().invoke(
            app, list(map(str, ["predict", tmp_path / "poll", file, *options]))
        )

    assert [run(tmp_path / "scores.csv").exit_code for _ in range(2)] == [0, 0]
    scores = pd.read_csv(tmp_path / "scores.csv", dtype={"id": str})
    assert scores.pop("id").tolist() == people["id"].tolist()
    np.testing.assert_allclose(scores, poll.scores()[::40], atol=1e-5)
    assert isinstance(run(file).exception, InputError)
